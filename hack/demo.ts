/** `npm start`: in a sandbox, an admitted Job that fits no node hands its quota to one that does. */
import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pino } from 'pino';
import { Jobs } from '../pkg/api/batch.ts';
import { Nodes } from '../pkg/api/core.ts';
import { REQUEUED, UNSCHEDULABLE } from '../pkg/api/names.ts';
import { type PodGroup, PodGroups } from '../pkg/api/scheduling.ts';
import { Store } from '../pkg/kube/store.ts';
import { simulatedNode } from '../pkg/sandbox/node.ts';
import { ROOT } from '../pkg/sandbox/paths.ts';
import { spawnRota, untilReady } from '../pkg/sandbox/rota.ts';
import { type Sandbox, startSandbox } from '../pkg/sandbox/sandbox.ts';

const EXAMPLES = join(ROOT, 'deploy/examples');
const CONFIG = join(EXAMPLES, 'requeue/scheduler.yaml');

const jobOf = (group: PodGroup) => group.metadata.ownerReferences?.[0]?.name;
const phaseOf = (group: PodGroup | undefined) => group?.status?.phase || 'Pending';
const condition = (group: PodGroup | undefined, type: string) =>
  group?.status?.conditions?.find((each) => each.type === type && each.status === 'True');

/** Prints each change of a PodGroup's phase, and each new reason for which it waits. */
function narrate(groups: Store<PodGroup>): void {
  const start = Date.now();
  groups.onChange((old, group) => {
    if (!group) return;
    const say = (text: string) =>
      console.log(
        `${((Date.now() - start) / 1000).toFixed(1).padStart(6)}s  ${jobOf(group)?.padEnd(10)}  ${text}`,
      );
    const requeue = condition(group, REQUEUED);
    const wait = condition(group, UNSCHEDULABLE);
    if (phaseOf(old) !== phaseOf(group)) {
      say(`${phaseOf(old)} → ${phaseOf(group)}${requeue ? `, requeued: ${requeue.message}` : ''}`);
    }
    if (wait && !requeue && wait.reason !== condition(old, UNSCHEDULABLE)?.reason)
      say(`waits: ${wait.message}`);
  });
}

async function show(sandbox: Sandbox): Promise<void> {
  const { client, supervisor, kubeconfig } = sandbox;
  console.log('Starting the scheduler and the controller, with 3 simulated nodes of 8 CPUs\n');
  for (const index of [0, 1, 2])
    await client.create(Nodes, simulatedNode(`node-${index}`, { cpu: 8, memory: '32Gi' }));
  const [scheduler, controller] = await Promise.all([
    spawnRota(supervisor, 'scheduler', kubeconfig, [`--scheduler-conf=${CONFIG}`]),
    spawnRota(supervisor, 'controller', kubeconfig),
  ]);
  const log = pino({ level: 'silent' });
  const [jobs, groups] = [new Store(client, Jobs, { log }), new Store(client, PodGroups, { log })];
  narrate(groups);
  await Promise.all([untilReady(scheduler), untilReady(controller), jobs.synced, groups.synced]);

  const until = (done: () => unknown) => Promise.all([scheduler.until(done), controller.until(done)]);
  const stateOf = (name: string) => jobs.get({ namespace: 'default', name })?.status?.state;
  const runsOrWaits = (name: string) =>
    stateOf(name)?.phase === 'Running' ||
    ['PodGroupPending', 'Requeued'].includes(stateOf(name)?.reason ?? '');
  for (const name of readdirSync(EXAMPLES)
    .filter((each) => each.endsWith('.yaml'))
    .sort()) {
    const file = join(EXAMPLES, name);
    console.log(`$ kubectl apply -f ${relative(ROOT, file)}`);
    await sandbox.kubectl(['apply', '--filename', file]);
    for (const { metadata } of await client.list(Jobs)) await until(() => runsOrWaits(metadata.name));
  }
  await until(() => stateOf('big')?.reason === 'Requeued' && stateOf('small')?.phase === 'Running');
  console.log(`$ kubectl get vcjob\n${await sandbox.kubectl(['get', 'vcjob'])}`);
  console.log('The Job big gave its quota back and keeps its place in line, so small runs.');
  console.log(`To try Jobs of your own: npx rota sandbox --scheduler-conf ${relative(ROOT, CONFIG)}`);
}

// However this process ends, Ctrl-C included, the sandbox's supervisor ends the others.
try {
  console.log('Starting etcd and kube-apiserver');
  const sandbox = await startSandbox();
  await show(sandbox).finally(() => sandbox.stop());
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 1;
}
