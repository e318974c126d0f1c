import { expect, test } from 'vitest';
import { Jobs } from '../../../pkg/api/batch.ts';
import { Pods } from '../../../pkg/api/core.ts';
import { useWorld } from '../../support/controller-world.ts';
import { job, task } from '../../support/jobs.ts';
import { queue } from '../../support/objects.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

async function move(to) {
  world.patch(Jobs, 'j', { spec: { queue: to } });
  await world.settle();
}

test('a Job that waits takes its group to the new queue, and its pods are made anew at no retry', async () => {
  const policies = [{ event: 'PodEvicted', action: 'RestartJob' }];
  await world.apply(queue('other'), job('j', [task('w', 2)], { policies }));
  await world.admit('j');
  const { uid } = world.group('j').metadata;

  await move('other');
  expect(world.group('j')).toMatchObject({ metadata: { uid }, spec: { queue: 'other' } });
  expect(world.get(Pods, 'j-w-1').metadata.labels['volcano.sh/queue-name']).toBe('other');
  expect(world.status('j')).toMatchObject({ phase: 'Pending', retryCount: 0 });
});

test('a Job that got a node first stays in its queue', async () => {
  await world.run(queue('other'), job('j', [task('w', 2)]));
  await move('other');
  expect(world.group('j').spec.queue).toBe('default');
  expect(world.incarnations('j-w-0')).toBe(1);
});
