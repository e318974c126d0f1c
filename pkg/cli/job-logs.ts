/** `rota job logs`: the output of every rank, each line with a prefix. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type Pod, Pods } from '../api/core.ts';
import { isApiError, isTransient, type KubeClient } from '../kube/client.ts';
import { backoff } from '../kube/errors.ts';
import { watch } from '../kube/watch.ts';
import { addClusterOptions, type ClusterOptions, withClient } from './client.ts';
import { wholeNumber } from './flags.ts';
import { endingOf, LONGEST_TIMER, untilEnded } from './job-wait.ts';
import { examples, printable, warn, warnings } from './output.ts';
import { findWorkload, podsOf, TARGET_HELP, titleOf, type Workload } from './workload.ts';

export interface LogOptions {
  follow?: boolean;
  pod?: string;
  container?: string;
  tail?: number;
  timestamps?: boolean;
}

/** One run of one container. */
export interface Source {
  pod: Pod;
  container: string;
  id: string;
  prefix: string;
}

type Client = Pick<KubeClient, 'request' | 'get'>;

const MAX_FOLLOWED = 500;
const MAX_FAILURES = 5;

const statusesOf = ({ status }: Pod) => [
  ...(status?.initContainerStatuses ?? []),
  ...(status?.containerStatuses ?? []),
];

/** The containers that have started, and that the flags ask for. */
export function sourcesOf(pod: Pod, job: string, options: LogOptions): Source[] {
  const { name, uid } = pod.metadata;
  const rank = name.startsWith(`${job}-`) ? name.slice(job.length + 1) : name;
  if (options.pod && options.pod !== name && options.pod !== rank) return [];
  const all = statusesOf(pod);
  return all
    .filter(({ name }) => name === (options.container ?? name))
    .filter(({ state, lastState }) => state?.running || state?.terminated || lastState?.terminated)
    .map(({ name: container, restartCount }) => ({
      pod,
      container,
      id: `${uid} ${container} ${restartCount}`,
      prefix: all.length > 1 && !options.container ? `[${rank}/${container}]` : `[${rank}]`,
    }));
}

async function stillRuns(client: Client, { pod, container, id }: Source): Promise<boolean> {
  const now = await client.get(Pods, pod.metadata);
  const status = now && statusesOf(now).find(({ name }) => name === container);
  return (
    Boolean(status?.state?.running) && id === `${now!.metadata.uid} ${container} ${status!.restartCount}`
  );
}

/**
 * Proxies and kubelets end a quiet stream, so a followed one is resumed. The server resumes at a whole second,
 * and each line's timestamp tells which ones have been written already.
 */
export async function copyLog(
  client: Client,
  source: Source,
  { follow, tail, timestamps }: LogOptions,
  write: (text: string) => void,
): Promise<void> {
  const { namespace, name } = source.pod.metadata;
  let last = '';
  for (let failures = 0; ; await sleep(backoff(failures + 1))) {
    const resumedAt = last;
    const query = new URLSearchParams({ container: source.container, timestamps: 'true' });
    if (follow) query.set('follow', 'true');
    if (resumedAt) query.set('sinceTime', `${resumedAt.slice(0, 19)}${resumedAt.replace(/^.*\.\d+/, '')}`);
    else if (tail !== undefined) query.set('tailLines', `${tail}`);
    let partial = '';
    const take = (line: string): string => {
      const stamp = /^\d{4}-\d\d-\d\dT\S+(?= )/.exec(line)?.[0];
      if (stamp && last === resumedAt && stamp <= resumedAt) return '';
      last = stamp ?? last;
      failures = 0;
      return `${source.prefix} ${stamp && !timestamps ? line.slice(stamp.length + 1) : line}\n`;
    };
    const onText = (text: string): void => {
      const lines = (partial + text).split('\n');
      partial = lines.pop()!;
      write(lines.map(take).join(''));
    };
    try {
      const path = `/api/v1/namespaces/${namespace}/pods/${name}/log?${query}`;
      await client.request({ method: 'GET', path, onText, timeout: follow ? LONGEST_TIMER : undefined });
      if (partial) write(take(partial));
      if (!follow || !(await stillRuns(client, source))) return;
    } catch (error) {
      // A job that restarts deletes its pods.
      if (follow && isApiError(error, 404)) return;
      if (!follow || !isTransient(error) || ++failures >= MAX_FAILURES) throw error;
    }
  }
}

/** One container's failure does not stop the others. */
function copy(client: Client, source: Source, options: LogOptions): Promise<void> {
  return copyLog(client, source, options, (text) => process.stdout.write(text)).catch((error: Error) => {
    console.error(printable(`error: ${source.prefix} ${error.message}`));
    process.exitCode = 1;
  });
}

/** Takes up pods as they start, those of a retry too, until the job has ended. */
async function follow(client: KubeClient, workload: Workload, options: LogOptions): Promise<void> {
  const copies = new Map<string, Promise<void>>();
  let open = 0;
  let warned = false;
  const takeUp = (pod: Pod): void => {
    for (const source of sourcesOf(pod, workload.object.metadata.name, options)) {
      if (copies.has(source.id)) continue;
      if (open >= MAX_FOLLOWED) {
        if (!warned) warn(`only ${MAX_FOLLOWED} containers are followed at once; --pod chooses one`);
        warned = true;
        return;
      }
      open++;
      copies.set(
        source.id,
        copy(client, source, options).finally(() => open--),
      );
    }
  };
  const upsert = (pod: Pod): void =>
    void workload.owns(pod).then(
      (owned) => owned && takeUp(pod),
      (error: Error) => warn(`pod ${pod.metadata.name} is left out: ${error.message}`),
    );
  const pods = watch(client, Pods, { upsert, remove() {} }, { ...workload.selection, log: warnings });
  await untilEnded(client, workload);
  pods.stop();
  // The watch of pods may be behind that of the job.
  for (const pod of await podsOf(client, workload)) takeUp(pod);
  await Promise.all(copies.values());
}

function checkChoice(pods: Pod[], title: string, { pod, container }: LogOptions): void {
  const names = pods.map(({ metadata }) => metadata.name);
  if (pod && !names.some((name) => name === pod || name.endsWith(`-${pod}`)))
    throw new Error(`${title} has no pod "${pod}"; "rota get pods --job" lists them`);
  const containers = new Set(
    pods.flatMap(({ spec }) => [...(spec.initContainers ?? []), ...spec.containers].map(({ name }) => name)),
  );
  if (container && !containers.has(container))
    throw new Error(`${title} has no container "${container}"; it has ${[...containers].join(', ')}`);
}

export const logs = addClusterOptions(new Command('logs'))
  .description("Print the output of all a job's pods, each line after its pod's name.")
  .argument('<name>', TARGET_HELP)
  .option('-f, --follow', 'wait for pods to start, and print until the job ends')
  .option('--pod <name>', 'only this pod, such as worker-0')
  .option('-c, --container <name>', 'only this container')
  .option('--tail <lines>', 'only the last lines of each container', wholeNumber(0, 2 ** 31 - 1))
  .option('--timestamps', 'give the time of each line')
  .addHelpText('after', examples('rota job logs train -f', 'rota job logs train --pod worker-0 --tail 20'))
  .action((target: string, options: ClusterOptions & LogOptions) =>
    withClient(options, async (client, namespace) => {
      const workload = await findWorkload(client, namespace, target);
      const title = titleOf(workload);
      const pods = await podsOf(client, workload);
      if (pods.length > 0) checkChoice(pods, title, options);
      const sources = pods.flatMap((pod) => sourcesOf(pod, workload.object.metadata.name, options));
      const ended = endingOf(workload.object);
      if (options.follow && !ended) {
        if (sources.length === 0) console.error(`Waiting for ${title} to start; "rota explain" says why.`);
        return follow(client, workload, options);
      }
      if (sources.length === 0) {
        throw new Error(
          ended
            ? `${title} is ${ended.phase}, and has no pod left that ran`
            : `no pod of ${title} has started; -f waits for them, and "rota explain" says why`,
        );
      }
      for (const source of sources) await copy(client, source, { ...options, follow: false });
    }),
  );
