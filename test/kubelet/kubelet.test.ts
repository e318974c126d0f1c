/** Jobs on a real kubelet and containerd. */
import { afterEach, describe, expect, test } from 'vitest';
import { Jobs } from '../../pkg/api/batch.ts';
import { Pods } from '../../pkg/api/core.ts';
import { job, task } from '../support/jobs.ts';
import { node, pod, priorityClass } from '../support/objects.ts';
import { DELETIONS, ENDINGS, type Ending } from '../support/pod-endings.ts';
import { REGISTRY } from './build.ts';
import { eventually, running, shell, TRAP, useGuest } from './cluster.ts';
import { NODE } from './guest.ts';

const cluster = useGuest();
const RUNNING = { phase: 'Running' };
const on = (event: string, action: string) => ({ policies: [{ event, action }] });
const limits = (amounts: object) => ({ container: { resources: { limits: amounts } } });
const incarnations = (name: string) => cluster.updates.of(`${name}-w-0`).length;

/** The kubelet writes what the sandbox's does, and the Job and `rota explain` say what became of the pod. */
async function endsAsSimulated(name: keyof typeof ENDINGS): Promise<void> {
  const { updates, job: state }: Ending = ENDINGS[name];
  await cluster.writes(name, updates);
  if (state) await cluster.reaches(name, state);
  if (state?.message)
    await eventually(async () => expect(await cluster.explain(name)).toMatch(state.message!));
}

describe.concurrent('a pod that is left alone', () => {
  // A kubelet reports only what lasts until it next looks.
  const LINGER = 'sleep 15';
  const PODS = {
    success: running(LINGER),
    failure: running(`${LINGER}; exit 1`),
    oom: running(`${LINGER}; exec tail /dev/zero`, limits({ memory: '32Mi' })),
    'no-command': running('', { container: { command: ['/no/such/command'] } }),
    'init-failure': running('true', { initContainers: [{ name: 'setup', ...shell('exit 7') }] }),
    sidecar: running(LINGER, {
      initContainers: [
        { name: 'sidecar', restartPolicy: 'Always', ...shell(TRAP.replace('exit 0', 'exit 143')) },
      ],
    }),
    'crash-loop': running(`${LINGER}; exit 1`, { restartPolicy: 'OnFailure' }),
    deadline: running(TRAP, { activeDeadlineSeconds: 60 }),
    'full-disk': running(
      `${LINGER}; head -c 8000000 /dev/zero >/big; ${TRAP}`,
      limits({ 'ephemeral-storage': '2Mi' }),
    ),
  };

  test.for(Object.keys(PODS) as (keyof typeof PODS)[])('%s', async (name) => {
    await cluster.submit(name, PODS[name]);
    await endsAsSimulated(name).finally(() => cluster.remove(name));
  });

  test('a missing image is named, and its pod can be deleted', async () => {
    await cluster.submit('no-image', running('true', { container: { image: `${REGISTRY}/missing:1` } }));
    await endsAsSimulated('no-image');
    expect(await cluster.explain('no-image')).toMatch('job/no-image is Starting');

    await cluster.kubectl('delete', 'pod', 'no-image-w-0', '--wait=false');
    await cluster.writes('no-image', DELETIONS.unstarted.slice(0, 1));
    await cluster.remove('no-image');
  });

  test('an exit code matches in the second container', async () => {
    const containers = [
      { name: 'a', ...shell('true') },
      { name: 'b', ...shell('exit 17') },
    ];
    const policies = [{ exitCode: 17, action: 'TerminateJob' }];
    await cluster.submit('second', running('', { containers }), { policies });
    await cluster.reaches('second', { phase: 'Terminated', message: /exit code 17 in container b/ });
    await cluster.remove('second');
  });

  test('the pod of a deleted node raises PodEvicted', async () => {
    await cluster.apply(node('doomed', { unschedulable: true }));
    await cluster.submit('orphan', running(TRAP, { nodeName: 'doomed' }), on('PodEvicted', 'AbortJob'));
    await eventually(() => expect(incarnations('orphan')).toBe(1));
    await cluster.kubectl('delete', 'node', 'doomed');
    await cluster.reaches('orphan', { phase: 'Aborted', reason: 'PodEvicted' });
    await cluster.remove('orphan');
  });
});

describe('a pod among others', () => {
  afterEach(async ({ task: { result } }) => {
    if (result?.state === 'fail')
      console.error(await cluster.guest.run('tail /var/log/pods/*/*/*.log; true'));
    await cluster.remove('--all');
    await cluster.kubectl('delete', 'pods', '--all');
  });

  test('the pods of a gang reach each other over ssh, as root and under fsGroup', async () => {
    const sshd =
      'ssh-keygen -q -t ed25519 -N "" -f /tmp/key && exec /usr/bin/sshd -D -e -f /dev/null -h /tmp/key';
    const call =
      'until ssh -o ConnectTimeout=20 "$(cat /etc/volcano/worker.host)" hostname; do sleep 3; done';
    const tasks = [
      task('master', 1, {
        container: shell(call),
        securityContext: { fsGroup: 2000 },
        ...on('TaskCompleted', 'CompleteJob'),
      }),
      task('worker', 1, { container: shell(sshd), terminationGracePeriodSeconds: 1 }),
    ];
    await cluster.apply(job('mpi', tasks, { plugins: { ssh: [], svc: [] } }));
    await eventually(async () => {
      await cluster.guest.publishHosts();
      expect((await cluster.client.get(Jobs, { name: 'mpi' }))?.status?.state?.phase).toBe('Completed');
    });
    expect(await cluster.guest.run('cat /var/log/pods/default_mpi-master-0_*/main/*')).toMatch(
      /stdout F mpi-worker-0$/m,
    );
  });

  test("Rota's preemption uses up no retry, though the victim exits with 0", async () => {
    await cluster.apply(priorityClass('urgent', 1000));
    await cluster.submit('low', running(TRAP, { cpu: '600m' }), {
      maxRetry: 1,
      ...on('PodEvicted', 'RestartJob'),
    });
    await cluster.reaches('low', RUNNING);
    await cluster.submit('high', running('true', { cpu: '600m' }), { priorityClassName: 'urgent' });

    await cluster.writes('low', ['Succeeded Completed(0) EvictionByEvictionAPI terminating 2/2']);
    await cluster.reaches('high', { phase: 'Completed' });
    await cluster.reaches('low', RUNNING, { version: 1 });
    expect((await cluster.client.get(Jobs, { name: 'low' }))?.status?.retryCount ?? 0).toBe(0);
  });

  test('a pod that its kubelet preempts runs again, though it exits with 0', async () => {
    await cluster.submit('displaced', running(TRAP, { cpu: '600m' }));
    await cluster.reaches('displaced', RUNNING);
    const critical = { cpu: '600m', nodeName: NODE, priorityClassName: 'system-node-critical' };
    await cluster.apply(pod('critical', running('true', { ...critical, schedulerName: 'none' })));

    await endsAsSimulated('displaced');
    await cluster.writes('displaced', ['Running running'], 1);
    await cluster.reaches('displaced', RUNNING);
  });

  test('a pod that its kubelet rejects is replaced until there is room', async () => {
    const large = running(TRAP, { cpu: '600m', nodeName: NODE });
    await cluster.apply(pod('blocker', { ...large, schedulerName: 'none' }));
    await cluster.kubectl('wait', 'pod/blocker', '--for=condition=Ready', '--timeout=5m');
    await cluster.submit('rejected', large, { maxRetry: 1, ...on('*', 'RestartJob') });

    await cluster.writes('rejected', ENDINGS.rejected.updates, 1);
    await cluster.reaches('rejected', { phase: 'Pending', reason: 'Rejected', message: /OutOfcpu/ });
    await cluster.kubectl('delete', 'pod', 'blocker');
    await cluster.reaches('rejected', RUNNING);
  });

  test('while the controller is down and the kubelet restarts, finished work stays done and killed work does not', async () => {
    const waits = 'until nc -l -p 7000 </dev/null; do sleep 1; done';
    await Promise.all([cluster.submit('done', running(waits)), cluster.submit('killed', running(TRAP))]);
    await Promise.all([cluster.reaches('done', RUNNING), cluster.reaches('killed', RUNNING)]);
    await cluster.stopOnHost('controller');
    await cluster.guest.run('nc 127.0.0.1 7000');
    await cluster.writes('done', ['Succeeded Completed(0)']);
    await cluster.kubectl('delete', 'pod', 'done-w-0', 'killed-w-0', '--wait=false');
    await cluster.writes('killed', DELETIONS.running);
    await cluster.guest.restartKubelet();
    await cluster.writes('done', DELETIONS.ended).finally(() => cluster.startOnHost('controller'));

    await cluster.reaches('done', { phase: 'Completed' });
    await cluster.writes('killed', ['Running running'], 1);
    expect(incarnations('done')).toBe(1);
  });

  test('memory pressure evicts a pod', async () => {
    await cluster.submit('memory-pressure', running(TRAP));
    await cluster.reaches('memory-pressure', RUNNING);
    await cluster.guest.restartKubelet(
      "--eviction-soft='memory.available<99%'",
      // Long enough for the new kubelet to have taken its pod over first.
      '--eviction-soft-grace-period=memory.available=20s',
    );
    await endsAsSimulated('memory-pressure').finally(() => cluster.guest.restartKubelet());
  });

  test('a Job names the dead node that holds up its restart, and goes on after its time-out', async () => {
    const quick = running(TRAP, { terminationGracePeriodSeconds: 5 });
    await cluster.submit('stuck', quick, on('PodEvicted', 'RestartJob'));
    await cluster.reaches('stuck', RUNNING);
    await cluster.guest.stopKubelet();
    try {
      await cluster.kubectl('delete', 'pod', 'stuck-w-0', '--wait=false');
      await cluster.reaches('stuck', { phase: 'Restarting', reason: 'NodeLost', message: /node guest/ });
      expect(await cluster.explain('stuck')).toMatch(/node guest is not Ready[\s\S]*lost-node-timeout/);
      await cluster.kubectl('annotate', 'vcjob', 'stuck', 'rota.sh/lost-node-timeout=1s');
      await cluster.reaches('stuck', { phase: 'Pending' });
    } finally {
      await cluster.guest.startKubelet();
    }
    await cluster.reaches('stuck', RUNNING, { retryCount: 1 });
  });

  test('a reboot fails a pod', async () => {
    await cluster.submit('reboot', running(TRAP));
    await cluster.reaches('reboot', RUNNING);
    await cluster.guest.reboot();
    await endsAsSimulated('reboot');
  });
});

test('Rota runs Jobs from its own pods, and after helm uninstall their pods can be deleted', async () => {
  await Promise.all([cluster.stopOnHost('scheduler'), cluster.stopOnHost('controller')]);
  await cluster.guest.importImage('rota');
  await cluster.install(1);
  await Promise.all([cluster.submit('short', running('true')), cluster.submit('left', running(TRAP))]);
  await Promise.all([cluster.reaches('short', { phase: 'Completed' }), cluster.reaches('left', RUNNING)]);
  const finalizers = async () => (await cluster.client.get(Pods, { name: 'left-w-0' }))!.metadata.finalizers;
  expect(await finalizers()).toEqual(['rota.sh/job-tracking']);

  await cluster.helm('uninstall', 'rota');
  expect(await finalizers()).toBeUndefined();
  await cluster.kubectl('delete', 'pod', 'left-w-0', '--timeout=5m');
  expect(await cluster.kubectl('get', 'clusterroles')).not.toMatch('rota');
}, 2_400_000);
