/** `rota job`, `rota queue` and `rota node`: each asks for a change, and waits to tell what came of it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { Commands, isFinished, Jobs, type Command as Order } from '../api/batch.ts';
import { type Kind, type KubeObject, Nodes } from '../api/core.ts';
import {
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
import { followsParent } from '../controllers/queue/decide.ts';
import type { KubeClient } from '../kube/client.ts';
import {
  addClusterOptions,
  type ClusterOptions,
  findJob,
  installOption,
  mustGet,
  parseTarget,
  withClient,
} from './client.ts';
import { durationArgument } from './flags.ts';
import { examples, printable } from './output.ts';

interface Options extends ClusterOptions {
  timeout: number;
  rotaNamespace: string;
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
): Command {
  return addClusterOptions(new Command(name))
    .description(description)
    .argument('<name...>')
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
  const { job } = await findJob(call.client, 'job', { namespace: call.namespace, name });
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
  const { job, group } = await findJob(client, kind, { namespace, name });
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
  .description('Suspend, resume or requeue jobs.')
  .addHelpText('afterAll', examples('rota job suspend train -n team-a', 'rota job requeue podgroup/wide'))
  .addCommand(
    verb('suspend', "Stop a Job's pods and free its quota. Finished work is kept.", suspension(true)),
  )
  .addCommand(verb('resume', 'Let a suspended Job queue again.', suspension(false)))
  .addCommand(verb('requeue', 'Make an Inqueue job hand back its quota, and back off.', requeue));

export const queue = new Command('queue')
  .description('Open or close queues.')
  .addHelpText('afterAll', examples('rota queue close research', 'rota queue open research'))
  .addCommand(verb('open', 'Let a queue start jobs again.', opening(true)).addOption(installOption()))
  .addCommand(
    verb('close', 'Start no more jobs of a queue. Pods that run go on.', opening(false)).addOption(
      installOption(),
    ),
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
