import { expect, test } from 'vitest';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { gang, nodes, queue } from '../../support/objects.ts';
import { world } from '../../support/world.ts';

test('a dry run writes nothing, and follows the phases that the live scheduler stores', () => {
  const w = world({ dryRun: true }).apply(nodes(1, { cpu: 8 }), queue('q', { capability: { cpu: 4 } }));
  w.apply(gang('first', 1, { cpu: 3, queue: 'q', nodeSelector: { disk: 'none' } })).advance();
  w.apply(gang('second', 1, { cpu: 3, queue: 'q' })).advance();
  expect([w.job('first').phase, w.job('second').phase]).toEqual(['Inqueue', 'Pending']);

  w.patch(PodGroups, 'first', { status: { phase: 'Inqueue' } }).advance();
  const annotations = { 'scheduler.rota.sh/next-attempt': '2027-01-01T00:00:00Z' };
  w.patch(PodGroups, 'first', { metadata: { annotations }, status: { phase: 'Pending' } }).advance();
  expect([w.job('first').phase, w.job('second').active]).toEqual(['Pending', 1]);
  expect([w.writes, w.events]).toEqual([[], []]);
});
