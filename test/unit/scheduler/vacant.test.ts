/** The stored room of a lost member, as a new process reads it. */
import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { times } from '../../support/eviction.ts';
import { gang, nodes, pod, podGroup } from '../../support/objects.ts';
import { apart, app, HOST, term } from '../../support/peers.ts';
import { world } from '../../support/world.ts';

const VACANT = 'scheduler.rota.sh/vacant';

/** A pair has lost the member on one node, and a new process starts on an edited record of that. */
function restartedWith(edit) {
  const w = world().apply(nodes(2), gang('pair', 2, { cpu: 5, ...app('member') }));
  w.advance().delete(Pods, 'pair-1').advance();
  const stored = JSON.parse(w.get(PodGroups, 'pair').metadata.annotations[VACANT]);
  w.patch(PodGroups, 'pair', { metadata: { annotations: { [VACANT]: JSON.stringify(edit(stored)) } } });
  w.restart();
  return w;
}

const others = () => [
  gang('large', 1, { cpu: 5 }),
  gang('shy', 1, { cpu: 1, ...apart(term('member', HOST)) }),
];
const complaints = (w) => w.events.filter(({ message }) => message.includes(VACANT));

test.each([
  ['as it was written', (stored) => stored, []],
  ['with only its requests', ({ until, rooms }) => ({ until, rooms }), ['shy-0']],
  ['with details that lack the pod', ({ until, rooms }) => ({ until, rooms, details: [{}] }), ['shy-0']],
])('the room is kept %s', (_, edit, admitted) => {
  const w = restartedWith(edit).apply(others()).advance();
  expect([w.bound(), complaints(w)]).toEqual([['pair-0', ...admitted], []]);
  expect(w.advance('20s').bound()).toEqual(['pair-0', 'large-0', 'shy-0']);
});

test.each([
  ['labels that are no map', { labels: ['member'] }],
  ['a term without a key', { apart: [{}] }],
])('a record with %s is reported, and holds up nobody', (_, traits) => {
  const w = restartedWith((stored) => ({ ...stored, details: [{ pod: traits }] }));
  expect(w.apply(others()).advance().bound()).toEqual(['pair-0', 'large-0', 'shy-0']);
  expect(complaints(w)).toHaveLength(1);
});

test("a term with an unknown operator fails nobody else's placement", () => {
  const labelSelector = { matchExpressions: [{ key: 'app', operator: 'Like', values: ['x'] }] };
  const traits = { apart: [{ topologyKey: HOST, labelSelector }] };
  const w = restartedWith((stored) => ({ ...stored, details: [{ pod: traits }] }));
  w.apply(gang('small', 1, { cpu: 1, ...app('x') })).advance();
  expect([w.bound(), w.faults]).toEqual([['pair-0', 'small-0'], []]);
});

test('150 lost members with long labels each keep their own, and their rules', () => {
  const common = Object.fromEntries([...'abcdefgh'].map((key) => [`example.com/${key}`, key.repeat(60)]));
  const member = (index) =>
    pod(`g-${index}`, {
      group: 'g',
      cpu: 5,
      labels: { ...common, app: `member-${index}` },
      ...apart(term('other', HOST)),
    });
  const w = world().apply(nodes(151), podGroup('g', { minMember: 151 }), times(151, member));
  const hostOf7 = w.advance().nodeOf('g-7');
  for (let index = 1; index <= 150; index++) w.delete(Pods, `g-${index}`);
  w.advance().restart();
  const shunning = (name) =>
    gang(`shuns-${name}`, 1, { cpu: 1, nodeSelector: { [HOST]: hostOf7 }, ...apart(term(name, HOST)) });
  w.apply(gang('other', 1, { cpu: 1, ...app('other') }), shunning('member-7'), shunning('member-8'));
  expect(w.advance().bound()).toEqual(['g-0', 'shuns-member-8-0']);
});
