/** Prefers to put some roles of a job on one node, and others apart. */
import { z } from 'zod';
import { ROLE_AFFINITY, ROLE_ANTI_AFFINITY, ROLE_ORDER } from '../api/names.ts';
import { definePlugin } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { dominantShare, Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import { compareText, isActive, type Task } from '../model/task.ts';
import { weight } from './arguments.ts';

const MAX_LENGTH = 2048;

/** For each role, the roles that it is related to. */
type Relation = Map<string, Set<string>>;

/** Pods that should share a node. */
interface Bucket {
  readonly tasks: Task[];
  /** For each role: the members that attract it, less those that repel it. */
  readonly pull: Map<string, number>;
  size: number;
}

interface Plan {
  readonly apart: Relation;
  readonly bucketOf: Map<Task, Bucket>;
  /** The pods of one bucket follow each other, so that they find their node before others fill it. */
  readonly rank: Map<Task, number>;
  readonly largest: number;
}

const rolesIn = (text = ''): string[] => text.split(/[\s,]+/).filter(Boolean);

/** `ps,worker;chief` relates ps to worker, and chief to itself. */
function relationOf(text = ''): Relation {
  const relation: Relation = new Map();
  for (const group of text.split(';').map((each) => [...new Set(rolesIn(each))])) {
    for (const role of group) {
      const others = group.length === 1 ? group : group.filter((other) => other !== role);
      relation.set(role, new Set([...(relation.get(role) ?? []), ...others]));
    }
  }
  return relation;
}

function readRoles(job: Job, session: Session) {
  const texts = [ROLE_AFFINITY, ROLE_ANTI_AFFINITY, ROLE_ORDER].map((key) => {
    const text = job.annotations[key] ?? '';
    if (text.length <= MAX_LENGTH) return text;
    session.report(
      job,
      'InvalidAnnotation',
      `${key} is longer than ${MAX_LENGTH} characters, and is ignored`,
    );
    return '';
  });
  const [together, apart] = [relationOf(texts[0]), relationOf(texts[1])];
  const order = rolesIn(texts[2]!.replaceAll(';', ','));
  const known = new Set([
    ...Object.keys(job.group?.spec?.minTaskMember ?? {}),
    ...[...job.tasks].map(({ role }) => role),
  ]);
  const unknown = [...together.keys(), ...apart.keys(), ...order].find((role) => !known.has(role));
  if (unknown && job.lacks('present') === 0)
    session.report(
      job,
      'InvalidAnnotation',
      `the task topology names the task "${unknown.slice(0, 64)}", which no pod of the job has`,
    );
  return { together, apart, order };
}

function planOf(job: Job, session: Session): Plan {
  const { together, apart, order } = readRoles(job, session);
  const buckets: Bucket[] = [];
  const bucketOf = new Map<Task, Bucket>();
  const open = (): Bucket => buckets[buckets.push({ tasks: [], pull: new Map(), size: 0 }) - 1]!;
  const join = (task: Task, bucket: Bucket): void => {
    const { pull } = bucket;
    for (const role of together.get(task.role) ?? []) pull.set(role, (pull.get(role) ?? 0) + 1);
    for (const role of apart.get(task.role) ?? []) pull.set(role, (pull.get(role) ?? 0) - 1);
    bucket.size += dominantShare(task.shape.requests, session.cluster.capacity);
    bucket.tasks.push(task);
    bucketOf.set(task, bucket);
  };
  /** The roles that need the most buckets go first, so that the others are dealt out among them. */
  const turnOf = ({ role }: Task): number => {
    if (order.includes(role)) return order.indexOf(role) - order.length;
    if (apart.get(role)?.has(role)) return 0;
    return together.has(role) ? ([...together.get(role)!].some((other) => other !== role) ? 1 : 2) : 3;
  };
  const grouped = [...job.tasks]
    .filter(({ role }) => together.has(role) || apart.has(role))
    .sort((a, b) => turnOf(a) - turnOf(b) || a.ordinal - b.ordinal || compareText(a.name, b.name));

  const onNode = new Map<NodeInfo, Bucket>();
  for (const task of grouped.filter(isActive))
    join(task, onNode.get(task.node!) ?? onNode.set(task.node!, open()).get(task.node!)!);
  const pending = grouped.filter(({ state }) => state === 'pending');
  for (const task of pending) {
    let best: Bucket | undefined;
    let most = 0;
    for (const bucket of buckets) {
      const pull = bucket.pull.get(task.role) ?? 0;
      if (pull < most || (pull === most && best && bucket.size >= best.size)) continue;
      best = bucket;
      most = pull;
    }
    join(task, best ?? open());
  }
  session.spend(5 * job.tasks.size + ((pending.length * buckets.length) >> 3));
  buckets.sort((a, b) => b.tasks.length - a.tasks.length);
  const ranked = buckets.flatMap(({ tasks }) => tasks.filter(({ state }) => state === 'pending'));
  return {
    apart,
    bucketOf,
    rank: new Map(ranked.map((task, index) => [task, index])),
    largest: buckets[0]?.tasks.length ?? 1,
  };
}

const plans = (): Map<Job, Plan> => new Map();

function planFor({ job }: Task, session: Session): Plan | undefined {
  if (!job || !(ROLE_AFFINITY in job.annotations || ROLE_ANTI_AFFINITY in job.annotations)) return undefined;
  const known = session.memo(plans);
  return known.get(job) ?? known.set(job, planOf(job, session)).get(job);
}

/** How many of these pods the node has room for together. */
function fitting(node: NodeInfo, counts: ReadonlyMap<Shape, number>): number {
  const taken = new Total();
  let sum = 0;
  for (const [{ requests }, count] of counts) {
    let fit = count;
    for (const [resource, amount] of requests)
      fit = Math.max(0, Math.min(fit, Math.floor((node.meter(resource).free - taken.of(resource)) / amount)));
    taken.add(requests, fit);
    sum += fit;
  }
  return sum;
}

export const taskTopology = definePlugin({
  name: 'task-topology',
  description: `Prefers to put the tasks of a job together or apart, by ${ROLE_AFFINITY} and ${ROLE_ANTI_AFFINITY}.`,
  args: z.strictObject({ 'task-topology.weight': weight.prefault(1).describe('The weight of this plugin.') }),
  create: (given) => ({
    taskOrder(a, b, session) {
      const rank = a.job === b.job && a.state === 'pending' ? planFor(a, session)?.rank : undefined;
      return rank ? (rank.get(a) ?? rank.size) - (rank.get(b) ?? rank.size) : 0;
    },
    taskScorers(task, session) {
      const plan = planFor(task, session);
      const bucket = plan?.bucketOf.get(task);
      if (!plan || !bucket) return undefined;
      const toCome = new Map([[task.shape, 0]]);
      for (const { state, shape } of bucket.tasks)
        if (state === 'pending') toCome.set(shape, (toCome.get(shape) ?? 0) + 1);
      const repelled = plan.apart.get(task.role);
      const scale = (100 * given['task-topology.weight']) / plan.largest;
      const score = (node: NodeInfo): number => {
        let count = fitting(node, toCome);
        for (const other of node.tasks) {
          if (other.job !== task.job || !isActive(other)) continue;
          count += Number(plan.bucketOf.get(other) === bucket) - Number(!!repelled?.has(other.role));
        }
        return scale * count;
      };
      return [{ score, max: scale * bucket.tasks.length }];
    },
  }),
});
