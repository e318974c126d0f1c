/** `rota job wait`, and how a workload of any kind tells that it has ended. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { KubeObject, Pod } from '../api/core.ts';
import { failuresOf } from '../api/pod-end.ts';
import { PodGroups } from '../api/scheduling.ts';
import type { KubeClient } from '../kube/client.ts';
import { watch } from '../kube/watch.ts';
import { addClusterOptions, type ClusterOptions, withClient } from './client.ts';
import { durationArgument } from './flags.ts';
import { examples, printable, warnings } from './output.ts';
import { findWorkload, podsOf, TARGET_HELP, titleOf, type Workload } from './workload.ts';

export interface Ending {
  phase: string;
  succeeded: boolean;
  message?: string;
}

type Condition = { type?: string; status?: string; message?: string };
type Ended = KubeObject & {
  status?: { state?: { phase?: string; message?: string }; phase?: string; conditions?: Condition[] };
};

/** As `timeout` exits. */
const TIMED_OUT = 124;
export const LONGEST_TIMER = 2 ** 31 - 1;
const ENDLESS = ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'LeaderWorkerSet', 'CronJob'];
const SUCCESSES = ['Completed', 'Complete', 'Succeeded', 'Succeed'];
const FAILURES = ['Failed', 'Terminated'];

/** Jobs and JobFlows have a state, pods and PodGroups have a phase, and other batch kinds set a condition. */
export function endingOf({ status = {} }: Ended): Ending | undefined {
  const { state, phase, conditions = [] } = status;
  const own = { type: state?.phase ?? phase, status: 'True', message: state?.message };
  const found = [own, ...conditions].find(
    ({ type = '', status }) => status === 'True' && [...SUCCESSES, ...FAILURES].includes(type),
  );
  return found && { phase: found.type!, succeeded: SUCCESSES.includes(found.type!), message: found.message };
}

/** Resolves when the workload has ended or is deleted. A suspended job can still be resumed. */
export function untilEnded(client: KubeClient, { kind, object }: Workload): Promise<Ending> {
  const { namespace, name, uid } = object.metadata;
  const deleted = { phase: 'Deleted', succeeded: false };
  return new Promise((resolve) => {
    let seen = false;
    const end = (ending: Ending | undefined) => {
      if (!ending) return;
      watching.stop();
      resolve(ending);
    };
    const handlers = {
      upsert(current: KubeObject) {
        seen = true;
        end(current.metadata.uid === uid ? endingOf(current) : deleted);
      },
      remove: (_: unknown, last?: KubeObject) => end((last && endingOf(last)) ?? deleted),
    };
    const selection = { namespace, fieldSelector: `metadata.name=${name}` };
    const watching = watch(client, kind, handlers, { ...selection, log: warnings });
    void watching.synced.then(() => seen || end(endingOf(object) ?? deleted));
  });
}

/** The code of the container that failed first, since the others often fail because of it. */
export function exitStatusOf(pods: Pod[]): number {
  const failures = pods.filter(({ status }) => status?.phase === 'Failed').flatMap(failuresOf);
  const [first] = failures.sort((a, b) => Date.parse(a.finishedAt!) - Date.parse(b.finishedAt!));
  // A shell sees only the lowest byte, which must not read as success.
  return (first?.exitCode ?? 1) & 255 || 1;
}

async function outcome(client: KubeClient, workload: Workload): Promise<number> {
  let ending = await untilEnded(client, workload);
  // A PodGroup is Completed however its pods have ended.
  const unsure = workload.kind === PodGroups;
  const pods = ending.succeeded && !unsure ? [] : await podsOf(client, workload);
  if (unsure && pods.some(({ status }) => status?.phase === 'Failed'))
    ending = { phase: 'Failed', succeeded: false };
  const { phase, succeeded, message } = ending;
  console.log(printable(`${titleOf(workload)} ${phase}${message ? `: ${message}` : ''}`));
  return succeeded ? 0 : phase === 'Deleted' ? 1 : exitStatusOf(pods);
}

export const wait = addClusterOptions(new Command('wait'))
  .description("Wait for a job to end, and exit with its status: 0, or its failed container's code, or 1.")
  .argument('<name>', TARGET_HELP)
  .option('--timeout <duration>', `give up after this long, with the status ${TIMED_OUT}`, durationArgument)
  .addHelpText(
    'after',
    examples('rota job wait train && echo done', 'rota job wait jobset/sweep --timeout 2h'),
  )
  .action((target: string, options: ClusterOptions & { timeout?: number }) =>
    withClient(options, async (client, namespace) => {
      const { timeout } = options;
      if (timeout && timeout > LONGEST_TIMER) throw new Error('--timeout can be at most 596h');
      const workload = await findWorkload(client, namespace, target);
      if (ENDLESS.includes(workload.kind.kind)) throw new Error(`a ${workload.kind.kind} never ends`);
      const waits = [outcome(client, workload)];
      if (timeout !== undefined && !endingOf(workload.object)) waits.push(sleep(timeout, -1, { ref: false }));
      const status = await Promise.race(waits);
      if (status < 0) console.error(`error: ${titleOf(workload)} has not ended; "rota explain" says why`);
      process.exitCode = status < 0 ? TIMED_OUT : status;
    }),
  );
