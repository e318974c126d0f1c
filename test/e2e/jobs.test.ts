import { beforeAll, expect, test } from 'vitest';
import { Pods } from '../../pkg/api/core.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { useCluster } from '../support/e2e.ts';
import { jobStories } from '../support/job-stories.ts';
import { job, task } from '../support/jobs.ts';
import { queue } from '../support/objects.ts';

const cluster = useCluster();
const { reaches, gone, podsOf } = jobStories(cluster);

beforeAll(async () => {
  await cluster.addNodes(1);
  await cluster.create(queue('default'));
  await cluster.startController();
});

test('a Job gets its PodGroup first and its pods once admitted, and completes', async () => {
  await cluster.apply(
    job('sum', [task('main', 2, { cpu: 1, nodeName: 'node-0' })], { plugins: { ssh: [], svc: [] } }),
  );
  const { metadata } = await reaches('sum', 'Pending', { reason: 'WaitingForAdmission' });
  expect(await podsOf('sum')).toEqual([]);

  const name = `sum-${metadata.uid}`;
  await cluster.client.patch(PodGroups, { name }, { status: { phase: 'Inqueue' } });
  await reaches('sum', 'Running', { running: 2 });
  await cluster.finishPod('sum-main-0');
  await cluster.finishPod('sum-main-1');
  await reaches('sum', 'Completed', { succeeded: 2 });
  await gone(PodGroups, name);
  await cluster.kubectl('delete', 'pod', 'sum-main-0');
  await gone(Pods, 'sum-main-0');
});
