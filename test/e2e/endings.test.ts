/** The sandbox's kubelet writes what a real one does, and Jobs and `rota explain` make sense of it. */
import { pino } from 'pino';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Nodes, Pods } from '../../pkg/api/core.ts';
import { simulateKubelets } from '../../pkg/sandbox/kubelet.ts';
import { rota } from '../support/cli.ts';
import { useCluster } from '../support/e2e.ts';
import { jobStories } from '../support/job-stories.ts';
import { job, task } from '../support/jobs.ts';
import { pod } from '../support/objects.ts';
import { DELETIONS, ENDINGS, type Ending, recordUpdates, simulatedPod } from '../support/pod-endings.ts';

const cluster = useCluster();
const { reaches, until } = jobStories(cluster);
const explain = async (name: string) =>
  (await rota(['explain', name], { kubeconfig: cluster.kubeconfig })).stdout;
let updates: Awaited<ReturnType<typeof recordUpdates>>;

beforeAll(async () => {
  await cluster.addNodes(1);
  await Promise.all([cluster.startScheduler(), cluster.startController()]);
  updates = await recordUpdates(cluster.client);
});
afterAll(() => updates.stop());

test('each way in which a pod ends reaches its Job', async () => {
  const endings: [string, Ending][] = Object.entries(ENDINGS);
  await cluster.create(endings.map(([name, ending]) => job(name, [task('w', 1, simulatedPod(ending))])));

  for (const [name, { updates: expected, job: state }] of endings) {
    await expect
      .poll(() => updates.of(`${name}-w-0`)[0]?.slice(0, expected.length), { message: name })
      .toEqual(expected);
    if (state) await reaches(name, state.phase, { reason: state.reason, message: state.message });
    else {
      await expect.poll(() => updates.of(`${name}-w-0`).length).toBeGreaterThan(1);
      await cluster.kubectl('delete', 'vcjob', name);
    }
  }
  expect(await explain('no-image')).toMatch(/is Starting[\s\S]*cannot pull the image busybox/);
});

test('a deletion takes the steps of a real one, and a kubelet that restarts reports the new generation', async () => {
  const scripts = {
    running: { 'stop-code': '0' },
    unstarted: { fault: 'ImagePullBackOff' },
    ended: { 'run-time': '0s' },
  };
  for (const [name, simulated] of Object.entries(scripts)) {
    const manifest = pod(name, { nodeName: 'node-0', schedulerName: 'none', ...simulatedPod({ simulated }) });
    await cluster.create({
      ...manifest,
      metadata: { ...manifest.metadata, finalizers: ['example.com/keep'] },
    });
  }
  await expect
    .poll(() => Object.keys(scripts).map((name) => updates.of(name)[0]?.at(-1)))
    .toEqual(['Running running', 'Pending ImagePullBackOff', 'Succeeded Completed(0)']);
  await cluster.kubectl('delete', 'pods', '--all', '--wait=false');
  const stop = await simulateKubelets(cluster.client, pino({ level: 'error' }));

  try {
    for (const [name, expected] of Object.entries(DELETIONS))
      await expect.poll(() => updates.of(name)[0]?.slice(-expected.length)).toEqual(expected);
  } finally {
    stop();
  }
});

test('a Job names the dead node that holds up its restart, and goes on after its time-out', async () => {
  await cluster.addNodes(1, { prefix: 'dying', labels: { dying: 'yes' } });
  const stuck = { stopTime: '1h', terminationGracePeriodSeconds: 1, nodeSelector: { dying: 'yes' } };
  await cluster.create(job('j', [task('w', 1, stuck)], { policies: [{ event: '*', action: 'RestartJob' }] }));
  await reaches('j', 'Running');
  const status = { conditions: [{ type: 'Ready', status: 'Unknown' }] };
  await cluster.client.patch(Nodes, { name: 'dying-0' }, { status }, { subresource: 'status' });
  await cluster.client.delete(Pods, { name: 'j-w-0' });

  await reaches('j', 'Restarting', { reason: 'NodeLost', message: 'node dying-0 is not Ready' });
  expect(await explain('j')).toMatch(/kubectl delete node dying-0[\s\S]*kubectl annotate vcjob j /);
  await cluster.kubectl('annotate', 'vcjob', 'j', 'rota.sh/lost-node-timeout=0s');
  await until(Pods, 'j-w-0', { metadata: { annotations: { 'volcano.sh/job-retry-count': '1' } } });
});
