/** `rota job`, `rota queue` and `rota node`: each asks for a change, and waits to tell what came of it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { Commands, isFinished, Jobs, type Command as Order } from '../api/batch.ts';
import { type Kind, type KubeObject, Nodes, Pods } from '../api/core.ts';
import {
  DEFAULT_QUEUE,
  NEXT_ATTEMPT,
  REQUEUE_COUNT,
  REQUEUE_REQUEST,
  ROOT_QUEUE,
  SCHEDULER_STATE_PREFIX,
  SLOTS,
} from '../api/names.ts';
import { PodGroups, Queues } from '../api/scheduling.ts';
import { nodeSlots } from '../api/slots.ts';
import { formatTime } from '../api/time.ts';
import { controllerOf } from '../controllers/objects.ts';
import { followsParent } from '../controllers/queue/decide.ts';
import type { KubeClient } from '../kube/client.ts';
import {
  addClusterOptions,
  type ClusterOptions,
  installOption,
  mustGet,
  parseTarget,
  withClient,
} from './client.ts';
import { durationArgument } from './flags.ts';
import { logs } from './job-logs.ts';
import { checkMove } from './job-move.ts';
import { run } from './job-run.ts';
import { wait } from './job-wait.ts';
import { examples, printable, warn } from './output.ts';
import { create, update } from './queue-edit.ts';
import { findWorkload, podsOf, titleOf } from './workload.ts';

interface Options extends ClusterOptions {
  timeout: number;
  rotaNamespace: string;
  queue?: string;
}

interface Call extends Options {
  client: KubeClient;
  namespace: string;
}

const POLL_INTERVAL = 100;

/** A name that fails does not stop the others. */
function verb(
  name: string,
  description: string,
  act: (target: string, call: Call) => Promise<string>,
  ...samples: string[]
): Command {
  return addClusterOptions(new Command(name))
    .description(description)
    .argument('<name...>')
    .addHelpText('after', examples(...samples))
    .addOption(
      new Option('--timeout <duration>', 'how long to wait for the outcome; 0 does not wait')
        .argParser(durationArgument)
        .default(30_000, '30s'),
    )
    .action((targets: string[], options: Options) =>
      withClient(options, async (client, namespace) => {
        for (const target of targets) {
          await act(target, { ...options, client, namespace }).then(console.log, (error: Error) => {
            console.error(printable(`error: ${error.message}`));
            process.exitCode = 1;
          });
        }
      }),
    );
}

async function until<T>(timeout: number, look: () => Promise<T | false>, late: string): Promise<T> {
  for (const end = Date.now() + timeout; ; await sleep(POLL_INTERVAL)) {
    const found = await look();
    if (found) return found;
    if (Date.now() >= end) throw new Error(late);
  }
}

/** The controller deletes a Command once it has dealt with it. Resolves to the object as it is then. */
async function order<T extends KubeObject>(
  { client, namespace, timeout }: Call,
  kind: Kind<T>,
  object: T,
  action: Order['action'],
) {
  const { name, uid } = object.metadata;
  const target = { apiVersion: kind.apiVersion, kind: kind.kind as Order['target']['kind'], name, uid };
  const generateName = `${action.toLowerCase()}-`;
  const { metadata } = await client.create(Commands, {
    metadata: { namespace, generateName },
    action,
    target,
  });
  if (timeout === 0) return undefined;
  const late = `Command ${namespace}/${metadata.name} is still waiting, and takes effect once "rota controller" runs`;
  await until(timeout, async () => !(await client.get(Commands, metadata)), late);
  return mustGet(client, kind, object.metadata);
}

const suspension = (suspend: boolean) => async (target: string, call: Call) => {
  const { name } = parseTarget(target, ['job']);
  const { job } = await findWorkload(call.client, call.namespace, name);
  if (!job)
    throw new Error(`"${name}" is not a Job of batch.volcano.sh; suspend or resume it through its owner`);
  const isDone = ({ status }: typeof job) => {
    const phase = status?.state?.phase ?? 'Pending';
    if (isFinished(phase) || phase === 'Completing' || phase === 'Terminating')
      throw new Error(`job "${name}" is ${phase}, and cannot be ${suspend ? 'suspended' : 'resumed'}`);
    return phase.startsWith('Abort') === suspend;
  };
  if (isDone(job)) return `job/${name} is ${suspend ? 'already' : 'not'} suspended`;
  const after = await order(call, Jobs, job, suspend ? 'AbortJob' : 'ResumeJob');
  if (after && !isDone(after))
    throw new Error(`job "${name}" is ${after.status?.state?.phase}; its events say why`);
  return `job/${name} ${after ? '' : 'will be '}${suspend ? 'suspended' : 'resumed'}`;
};

async function requeue(target: string, { client, namespace, timeout }: Call): Promise<string> {
  const { kind, name } = parseTarget(target, ['job', 'podgroup']);
  const { job, groups } = await findWorkload(client, namespace, target);
  const group = groups.find(({ status }) => status?.phase === 'Inqueue') ?? groups[0];
  const refusal = (phase = 'Pending') =>
    new Error(`${kind} "${name}" is ${phase}; only an Inqueue job with no pods on nodes can be requeued`);
  if (group?.status?.phase !== 'Inqueue') throw refusal(group?.status?.phase ?? job?.status?.state?.phase);
  const request = formatTime(Date.now());
  const change = { uid: group.metadata.uid, annotations: { [REQUEUE_REQUEST]: request } };
  await client.patch(PodGroups, group.metadata, { metadata: change });
  if (timeout === 0) return `${kind}/${name} will be requeued`;
  const answered = async () => {
    const now = await mustGet(client, PodGroups, group.metadata);
    return now.metadata.annotations?.[`${SCHEDULER_STATE_PREFIX}requeue-request`] === request && now;
  };
  const late = 'the request is still waiting, and takes effect once a scheduler with the action requeue runs';
  const { metadata, status } = await until(timeout, answered, late);
  const { [REQUEUE_COUNT]: count, [NEXT_ATTEMPT]: next } = metadata.annotations!;
  if (count === group.metadata.annotations?.[REQUEUE_COUNT]) throw refusal(status?.phase);
  return `${kind}/${name} requeued${next ? `; next attempt at ${next}, or once it fits` : ', and admitted again'}`;
}

async function move(target: string, call: Call): Promise<string> {
  const { client, namespace, timeout, queue = '', rotaNamespace } = call;
  const workload = await findWorkload(client, namespace, target);
  const { kind, object, groups } = workload;
  const title = titleOf(workload);
  const from = await checkMove(client, workload, queue, rotaNamespace);
  if (from === queue) return `${title} is already in queue ${queue}`;
  await client.patch(kind, object.metadata, { metadata: { uid: object.metadata.uid }, spec: { queue } });
  if (timeout === 0) return `${title} will be moved to queue ${queue}`;
  const followed = async () => {
    const group = groups[0] && (await client.get(PodGroups, groups[0].metadata));
    return !group || group.spec?.queue === queue;
  };
  const late = `${title} is still in queue ${from}: it moves once "rota controller" runs and it has no pods on nodes`;
  await until(timeout, followed, late);
  return `${title} moved from queue ${from} to ${queue}`;
}

async function deleteJob(target: string, { client, namespace, timeout }: Call): Promise<string> {
  const workload = await findWorkload(client, namespace, target);
  const { kind, object, word } = workload;
  const { name, uid } = object.metadata;
  const title = titleOf(workload);
  // A bare name must not delete a Deployment that happens to have it.
  if (word === 'job' && kind.kind !== 'Job')
    throw new Error(`"${name}" is a ${kind.kind}; to delete it, say ${kind.kind.toLowerCase()}/${name}`);
  const owner = controllerOf(object);
  if (kind === PodGroups && owner)
    throw new Error(`${title} belongs to ${owner.kind} ${owner.name}; delete that`);
  const pods = kind === PodGroups ? [] : await podsOf(client, workload);
  await client.delete(kind, object.metadata, { uid, propagationPolicy: 'Background' });
  const uids = new Set(pods.map(({ metadata }) => metadata.uid));
  // Until then, a new job of the same name could not create its pods.
  const gone = async () =>
    (await client.list(Pods, workload.selection)).every(({ metadata }) => !uids.has(metadata.uid));
  if (timeout > 0)
    await until(timeout, gone, '').catch(() => warn(`some pods of ${title} have not stopped yet`));
  return `${title} deleted`;
}

async function deleteQueue(target: string, { client, timeout }: Call): Promise<string> {
  const { name } = parseTarget(target, ['queue']);
  if (name === ROOT_QUEUE || name === DEFAULT_QUEUE) throw new Error(`the queue ${name} cannot be deleted`);
  const { metadata, status } = await mustGet(client, Queues, { name });
  const children = (await client.list(Queues)).filter(({ spec }) => spec?.parent === name);
  if (children.length > 0)
    throw new Error(
      `queue "${name}" has queues below it: ${children.map((each) => each.metadata.name).join(', ')}`,
    );
  const { pending = 0, inqueue = 0, running = 0, unknown = 0 } = status ?? {};
  if (pending + inqueue + running + unknown > 0)
    throw new Error(`queue "${name}" still has jobs: see "rota get jobs -A --queue ${name}"`);
  await client.delete(Queues, metadata, { uid: metadata.uid });
  const gone = async () => !(await client.get(Queues, metadata));
  if (timeout > 0)
    await until(timeout, gone, `queue "${name}" is marked for deletion, and a finalizer keeps it`);
  return `queue/${name} deleted`;
}

const opening = (open: boolean) => async (target: string, call: Call) => {
  const { name } = parseTarget(target, ['queue']);
  if (!open && name === ROOT_QUEUE) throw new Error('the root queue never closes');
  const queue = await mustGet(call.client, Queues, { name });
  const namespace = call.rotaNamespace;
  const after = await order({ ...call, namespace }, Queues, queue, open ? 'OpenQueue' : 'CloseQueue');
  if (!after) return `queue/${name} will be ${open ? 'opened' : 'closed'}`;
  const state = after.status?.state ?? 'Open';
  if ((state === 'Open') === open)
    return `queue/${name} ${open ? 'opened' : 'closed'}${state === 'Closing' ? '; it is Closing until its jobs have gone' : ''}`;
  const cause = followsParent(after)
    ? 'a queue above it is closed'
    : `is Rota installed in ${namespace}? See --rota-namespace`;
  throw new Error(`queue "${name}" is still ${state}: ${cause}`);
};

export const job = new Command('job')
  .description('Run jobs, read their logs, wait for them, and move, suspend or delete them.')
  .addHelpText(
    'after',
    examples('rota job run hello --image busybox -- echo hello', 'rota job logs hello -f'),
  )
  .addCommand(run)
  .addCommand(logs)
  .addCommand(wait)
  .addCommand(
    verb(
      'delete',
      'Delete a job with its pods and their logs.',
      deleteJob,
      'rota job delete train',
      'rota job delete jobset/sweep',
    ),
  )
  .addCommand(
    verb(
      'move',
      'Put a job that is not running in another queue. It keeps its age.',
      move,
      'rota job move train --queue research',
    )
      .requiredOption('-q, --queue <name>', 'the new queue')
      .addOption(installOption()),
  )
  .addCommand(
    verb(
      'suspend',
      "Stop a Job's pods and free its quota. Finished work is kept.",
      suspension(true),
      'rota job suspend train -n team-a',
    ),
  )
  .addCommand(verb('resume', 'Let a suspended Job queue again.', suspension(false), 'rota job resume train'))
  .addCommand(
    verb(
      'requeue',
      'Make an Inqueue job hand back its quota, and back off.',
      requeue,
      'rota job requeue podgroup/wide',
    ),
  );

export const queue = new Command('queue')
  .description('Create, change, delete, open or close queues.')
  .addHelpText(
    'after',
    examples('rota queue create research --capability cpu=64', 'rota queue close research'),
  )
  .addCommand(create)
  .addCommand(update)
  .addCommand(
    verb(
      'delete',
      'Delete a queue that has no jobs, and no queues below it.',
      deleteQueue,
      'rota queue delete research',
    ),
  )
  .addCommand(
    verb('open', 'Let a queue start jobs again.', opening(true), 'rota queue open research').addOption(
      installOption(),
    ),
  )
  .addCommand(
    verb(
      'close',
      'Start no more jobs of a queue. Pods that run go on.',
      opening(false),
      'rota queue close research',
    ).addOption(installOption()),
  );

export const node = new Command('node')
  .description("Set a node's slots.")
  .addHelpText('afterAll', examples('rota node slots node-1 16', 'rota node slots node-1 0'))
  .addCommand(
    addClusterOptions(new Command('slots'))
      .description('Set how many slots a node has. 0 makes it an ordinary node. Nothing is evicted.')
      .argument('<name>')
      .argument('<count>')
      .action((target: string, count: string, options: ClusterOptions) => {
        const { name } = parseTarget(target, ['node']);
        const { slots, problem } = nodeSlots({ annotations: { [SLOTS]: count } });
        if (problem || count.includes('-'))
          throw new Error(problem ?? 'slots cannot be negative; 0 removes them');
        return withClient(options, async (client) => {
          await client.patch(Nodes, { name }, { metadata: { annotations: { [SLOTS]: `${slots}` } } });
          console.log(`node/${name} ${slots > 0 ? `has ${slots} slots` : 'is an ordinary node'}`);
        });
      }),
  );
