/** `rota explain`: why a job waits, and what would end the wait. */
import { Command } from 'commander';
import { Pods } from '../api/core.ts';
import { describeHistory } from '../api/history.ts';
import { DEFAULT_SCHEDULER_NAMES } from '../api/names.ts';
import { formatDuration } from '../api/time.ts';
import type { Workload as Owning } from '../controllers/podgroup/decide.ts';
import { isApiError, type KubeClient, type Ref } from '../kube/client.ts';
import { jobName, knownKind, withClient } from './client.ts';
import { diagnose, type Explanation, type Quota, recorded, type Subject } from './explanation.ts';
import { describeFlow, readFlows } from './flows.ts';
import { endingOf } from './job-wait.ts';
import { age, examples, type Format, outputOption, print, table } from './output.ts';
import { findPlaced, type PodTrouble, podLines, withPods } from './pod-explanation.ts';
import { addSnapshotOptions, type SnapshotOptions, takeSnapshot } from './snapshot.ts';
import { describePlace, describeStart, readOverview, withOverview } from './standing.ts';
import { findWorkload, podsOf, TARGET_HELP, type Workload } from './workload.ts';

const HOLDERS_SHOWN = 3;
const MEANINGS: Record<string, string> = {
  Pending: 'it holds no quota yet',
  Inqueue: 'it holds quota, and waits for nodes',
  Starting: 'its pods have nodes, but too few of them run',
  Unknown: 'only a part of its gang is on nodes',
};

/** The reasons whose advice is to wait, which is no use to a job that could never start. */
const PASSING = [
  ...['QueueFull', 'ClusterFull', 'QueueShareUsed', 'BehindInQueue', 'ResourceQuotaExceeded'],
  ...['NotEnoughResources', 'RequeueBackoff', 'NotRecorded', 'CanStart'],
];

/** What would unblock a job, by the reason of its wait. */
function advise(explanation: Explanation, { namespace, name }: Ref): string | undefined {
  const { why, phase, queue, quota, nodes, reserved } = explanation;
  if (explanation.infeasible && PASSING.includes(why?.reason ?? ''))
    return 'waiting will not help: ask for less, or for fewer pods at once, or have nodes or quota added';
  if (why?.reason === 'CanStart' && explanation.unevaluated)
    return 'see what the plugins that were not evaluated ask of it, or check that "rota scheduler" runs';
  if (reserved && why?.reason !== 'CanStart' && why?.reason !== 'NotEnoughTasks')
    return 'wait for running pods to end; its reservation keeps what they free';
  const self = `${namespace}/${name}`;
  const short = quota.find((each) => each.missing);
  const freed = short ? `${short.resource} ${short.missing} must be freed` : 'quota must be freed';
  const holder = short?.heldBy.find((each) => !each.reserved && each.job !== self)?.job.split('/');
  const requeue = holder ? `, take quota back (rota job requeue ${holder[1]} -n ${holder[0]})` : '';
  // A cap that is not what binds is no use raising.
  const byCluster = why?.message.includes('the cluster leaves it');
  const grow = short?.pool ? `add nodes to ${short.pool}` : byCluster ? 'add nodes' : 'raise its cap';
  const miss = nodes?.nearestMiss;
  const room = `wait for pods to end${miss ? ` (on ${miss.node}, say)` : ''}, add nodes, or ask for less`;
  const advice: Record<string, string> = {
    QueueFull: `${freed}: wait for the queue's jobs to end${requeue}, or ${grow}`,
    ClusterFull: `${freed}: wait for jobs to end${requeue}, or add nodes`,
    QueueTooSmall: `waiting will not help: ask for less, ${byCluster ? 'or have nodes added' : 'use another queue, or give this one more'}`,
    QueueShareUsed: "wait for the queue's jobs to end, or raise its weight",
    QueueClosed: `open the queue: rota queue open ${/"(.+?)"/.exec(why?.message ?? '')?.[1] ?? queue}`,
    QueueNotFound: `create the queue ${queue}, or name another (rota get queues, rota job move)`,
    InvalidQueue: `mend the queue: kubectl edit queue ${queue}`,
    NamespaceNotAllowed: `use another queue, or have an admin open ${queue} to the namespace ${namespace}`,
    UserShareUsed: "wait for this user's other jobs in the queue to end",
    QueueNotLeaf: `name a queue below ${queue} (rota get queues)`,
    BehindInQueue: 'wait for the jobs ahead of it to start, or give it a higher priority',
    ResourceQuotaExceeded: `wait for pods of the namespace to end, or raise its quota: kubectl get resourcequota -n ${namespace}`,
    WaitingForVictims: 'wait for the evicted pods to stop; their room is promised to it',
    NotEnoughResources: room,
    NoNodeFits:
      "waiting will not help: ask for less, loosen the pod's selector, affinity or tolerations, or add a node that fits",
    TopologyUnavailable:
      'waiting will not help: name a tier that exists (rota get topology), use the mode soft, or have the admin set up the topology',
    RequeueBackoff: `it starts as soon as it fits: ${room}`,
    NotEnoughTasks: 'create the missing pods, or lower minMember',
    ClaimNotReady: `check that what it names exists: kubectl get resourceclaims,resourceclaimtemplates,deviceclasses -n ${namespace}`,
    InvalidClaim: 'waiting will not help: mend the claim or its template, and make the pod anew',
    PodGroupNotFound: 'create the PodGroup, or check that "rota controller" runs',
    NoPods: `see its events: kubectl events -n ${namespace}`,
    CanStart: 'nothing is in its way; if this lasts, check that "rota scheduler" runs',
    OtherScheduler: 'to have Rota place it, create it with spec.schedulerName: volcano',
  };
  return phase === 'Suspended' ? `rota job resume ${name} -n ${namespace}` : advice[why?.reason ?? ''];
}

function holdings(list: Quota['heldBy'], resource: string): string {
  const rest = list.length - HOLDERS_SHOWN;
  const named = list
    .slice(0, HOLDERS_SHOWN)
    .map(({ job, amount, reserved }) => `${job} (${resource} ${amount}${reserved ? ', reserved' : ''})`);
  return named.join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export interface Answer extends Explanation {
  kind: string;
  namespace: string;
  name: string;
  node?: string;
  unblock?: string;
  /** What is wrong with its pods that have a node. */
  pods?: PodTrouble[];
  /** For an owner of several. The rest of the answer is about the first. */
  gangs?: { name: string; phase: string; reason?: string }[];
  /** The user may not read the whole cluster, so this is only what the scheduler recorded. */
  recordedOnly?: boolean;
}

export function answer(kind: string, { namespace = '', name }: Ref, explanation: Explanation): Answer {
  return { kind, namespace, name, ...explanation, unblock: advise(explanation, { namespace, name }) };
}

/** A headline, and lines with their labels. A line without one goes on from the last. */
export function linesOf(answer: Answer, now: number): { title: string; rows: [string, string][] } {
  const { kind, name, namespace, queue, phase, why, recorded, nodes, requeues, requeued, nextAttempt } =
    answer;
  const rows: [string, string][] = [];
  const add = (label: string, ...lines: (string | false | undefined)[]) => {
    for (const [index, line] of lines.filter(Boolean).entries())
      rows.push([index > 0 ? '' : `${label}:`, `${line}`]);
  };
  // The count and the time of a backoff get a line of their own.
  const message =
    why?.reason === 'RequeueBackoff'
      ? why.message.replace(/^[^;]*/, 'it backs off after a requeue')
      : why?.message;
  const [gang, ...others] = answer.gangs ?? [];
  add(
    'Gangs',
    gang && `${gang.name} is explained here`,
    ...others
      .slice(0, HOLDERS_SHOWN)
      .map(({ name, phase, reason }) => `${name} is ${phase}${reason ? ` (${reason})` : ''}`),
    others.length > HOLDERS_SHOWN && `and ${others.length - HOLDERS_SHOWN} more`,
  );
  add('Why', why && `${message} (${why.reason})`);
  const seemsPassing = answer.infeasible && PASSING.includes(why?.reason ?? '');
  add('Too large', answer.tooLarge ?? (seemsPassing && 'it could not start even if nothing else ran'));
  const place = describePlace(answer);
  add('Place', place && `${place} in queue "${queue}"`);
  add(
    'Expected',
    answer.expectedStart && `to start ${describeStart(answer, now)}, at ${answer.expectedStart}`,
  );
  add('Recorded', recorded && `${recorded.message} (${recorded.reason})`);
  add('Pods', ...podLines(answer));
  const short = answer.quota.filter((each) => each.missing);
  for (const { of, resource, cap, used, held, wanted, heldBy, usedBy } of short.length > 0
    ? short
    : answer.quota) {
    // A recorded message has the amounts of its own time.
    const figures = `cap ${cap}, ${used} in use, ${held} held by admitted jobs, ${wanted} wanted`;
    const told = message?.includes(`${of} has too little ${resource}: ${answer.recordedOnly ? figures : ''}`);
    add('Quota', !told && `${resource} in ${of}: ${figures}`);
    add('Held by', holdings(heldBy, resource));
    add('Used by', short.length > 0 && holdings(usedBy, resource));
  }
  const miss = nodes?.nearestMiss;
  add(
    'Nodes',
    ...Object.entries(nodes?.excluded ?? {}).map(([rule, count]) => `${count} of ${nodes?.total} ${rule}`),
    miss &&
      `nearest miss: ${miss.device ? `${miss.device} of ` : ''}${miss.node} has ${miss.resource} ${miss.free} free, and the pod wants ${miss.wanted}`,
  );
  const left = Date.parse(nextAttempt ?? '') - now;
  add(
    'Requeues',
    requeues > 0 &&
      `${requeues} so far${left > 0 ? `; next attempt in ${formatDuration(left)}, at ${nextAttempt}` : ''}`,
    requeued && `the last because ${requeued.message} (${requeued.reason})`,
  );
  add('History', ...describeHistory(answer.history ?? {}, (at) => `${age(at, now)} ago`));
  add(
    'Eviction',
    ...Object.entries(answer.noEviction ?? {}).map(([action, cause]) => `no ${action}: ${cause}`),
  );
  add('Policy', ...answer.notes);
  add('To unblock', answer.unblock);
  add(
    'Note',
    answer.recordedOnly &&
      'this is what the scheduler recorded; you may not list the whole cluster, so amounts may have moved',
    answer.unevaluated &&
      `not evaluated, as only the scheduler has the code: ${answer.unevaluated.join(', ')}; --plugin loads it`,
  );
  const waits = why && !answer.pods?.some(({ reason }) => reason === why.reason);
  const ofJob =
    phase === 'Running' && waits ? 'it has its minimum, and more of its pods wait' : MEANINGS[phase];
  const meaning = kind === 'pod' ? answer.node && `it is on node ${answer.node}` : queue && ofJob;
  const facts = [`namespace ${namespace}`, queue && `queue ${queue}`, `age ${age(answer.createdAt, now)}`];
  const title = `${kind}/${name} is ${phase}${meaning ? `: ${meaning}` : ''} (${facts.filter(Boolean).join(', ')})`;
  return { title, rows };
}

export function describe(answer: Answer, now: number): string {
  const { title, rows } = linesOf(answer, now);
  return rows.length > 0 ? `${title}\n\n${table(rows)}` : title;
}

/** Of several gangs, the first that waits is explained. Without any, a pod is, since it may name another scheduler. */
async function subjectOf(client: KubeClient, workload: Workload): Promise<Subject> {
  const { job, kind, groups } = workload;
  const group = groups.find((each) => recorded({ group: each }).why) ?? groups[0];
  if (job || (group && kind !== Pods)) return { job, group };
  const pods = await podsOf(client, workload);
  return { group, pod: pods.find(({ spec }) => !spec.nodeName) ?? pods[0] };
}

/** For an owner that has neither a group nor pods. */
function withoutPods({ object }: Workload): Explanation {
  const { spec, status }: Owning = object;
  const ending = endingOf(object);
  const failure = status?.conditions?.find(
    ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
  );
  const idle = spec?.suspend ? 'it is suspended' : spec?.replicas === 0 && 'it is scaled to zero';
  const message = failure?.message ?? (idle || 'its controller has created no pod');
  return {
    ...recorded({}),
    phase: ending?.phase ?? 'Pending',
    createdAt: object.metadata.creationTimestamp,
    why: ending ? undefined : { reason: idle ? 'Idle' : 'NoPods', message },
  };
}

async function explainWorkload(
  client: KubeClient,
  workload: Workload,
  options: SnapshotOptions,
): Promise<Answer> {
  const { word, kind, object, groups } = workload;
  const subject = await subjectOf(client, workload);
  if (!(subject.job ?? subject.group ?? subject.pod))
    return answer(word, object.metadata, withoutPods(workload));
  const [explained, overview] = await Promise.all([
    explain(client, subject, options),
    readOverview(client, options.rotaNamespace),
  ]);
  const scheduled = answer(word, object.metadata, withOverview(explained, subject, overview, Date.now()));
  const found = withPods(scheduled, subject, await findPlaced(client, subject), Date.now());
  // An owner can end before its group or its pods show it.
  const ending = subject.job || kind === Pods ? undefined : endingOf(object);
  if (ending) return { ...found, phase: ending.phase, why: undefined, unblock: undefined };
  if (groups.length < 2) return found;
  const gangs = [subject.group!, ...groups.filter((group) => group !== subject.group)].map((group) => {
    const { phase, why } = recorded({ group });
    return { name: jobName(group), phase, reason: why?.reason };
  });
  return { ...found, gangs };
}

async function explain(
  client: KubeClient,
  subject: Subject,
  options: SnapshotOptions,
): Promise<Explanation & Partial<Answer>> {
  const stored = recorded(subject);
  const { pod, group } = subject;
  const { nodeName: node, schedulerName = '' } = pod?.spec ?? {};
  if (node) return { ...stored, node };
  if (pod && !(options.schedulerName ?? DEFAULT_SCHEDULER_NAMES).includes(schedulerName))
    return {
      ...stored,
      why: { reason: 'OtherScheduler', message: `it waits for ${schedulerName}, not for Rota` },
    };
  if (!pod && (!group || (!stored.why && !MEANINGS[stored.phase]))) return stored;
  try {
    return diagnose(subject, await takeSnapshot(client, options));
  } catch (error) {
    if (!isApiError(error, 403)) throw error;
    const why = stored.why ?? { reason: 'NotRecorded', message: 'the scheduler has recorded no reason yet' };
    return { ...stored, why, recordedOnly: true };
  }
}

export const command = addSnapshotOptions(new Command('explain'))
  .description('Say why a job or any other workload waits, and what would unblock it.')
  .argument('<kind/name>', TARGET_HELP)
  .argument('[name]', 'the name, if a space parts it from the kind')
  .addOption(outputOption())
  .addHelpText(
    'after',
    examples(
      'rota explain job/train -n team-a',
      'rota explain deployment/serve',
      'rota explain pod/train-worker-0 -o json',
    ),
  )
  .action((first: string, second: string | undefined, options: SnapshotOptions & { output?: Format }) => {
    const target = second ? `${first}/${second}` : first;
    return withClient(options, async (client, namespace) => {
      const [word = '', name] = target.split('/');
      if (name !== undefined && knownKind(word, ['jobflow'])) {
        const [flow] = await readFlows(client, { namespace, name });
        return print(options.output, flow, () => describeFlow(flow!, Date.now()));
      }
      const found = await explainWorkload(client, await findWorkload(client, namespace, target), options);
      print(options.output, found, () => describe(found, Date.now()));
    });
  });
