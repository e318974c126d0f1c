import { expect, test } from 'vitest';
import { Jobs } from '../../../pkg/api/batch.ts';
import { Pods } from '../../../pkg/api/core.ts';
import { useWorld } from '../../support/controller-world.ts';
import { job, task } from '../../support/jobs.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

const tasks = (replicas, options) => [task('w', replicas, { cpu: 1, ...options })];

async function scale(...args) {
  world.patch(Jobs, 'j', { spec: { tasks: tasks(...args) } });
  await world.settle();
}

test('new replicas join the minimum of a running gang only as they are placed', async () => {
  await world.run(job('j', tasks(2)));
  await scale(4);
  expect(world.names(Pods)).toHaveLength(4);
  expect(world.group('j').spec).toMatchObject({
    minMember: 2,
    minTaskMember: { w: 2 },
    minResources: { cpu: '2' },
  });

  world.startPod('j-w-2');
  await world.settle();
  expect(world.group('j').spec.minMember).toBe(3);
});

test('a gang that has lost its nodes starts again at its whole new size', async () => {
  await world.run(job('j', tasks(2)));
  await scale(4);
  for (const name of ['j-w-0', 'j-w-1']) world.evict(name, 'BrokenGang');
  await world.settle();
  expect(world.group('j').spec).toMatchObject({ minMember: 4, minResources: { cpu: '4' } });
});

test('a minimum that the user raises counts at once', async () => {
  await world.run(job('j', tasks(2)));
  await scale(4, { minAvailable: 4 });
  expect(world.group('j').spec.minMember).toBe(4);
});

test('a large Job gets a tenth of its pods in a pass, so that passes do not multiply with its size', async () => {
  await world.apply(job('j', [task('w', 12_000)]));
  world.setGroup('j', { phase: 'Inqueue' });
  while (world.api.list(Pods).length === 0) await world.settle(10);
  await world.settle(50);
  expect(world.api.list(Pods)).toHaveLength(1200);
});
