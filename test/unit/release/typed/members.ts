/** Reads the members of the types of release 0.1.0, each as the type that it had. Do not adapt it to later changes. */
import type { Hooks, Job, NodeInfo, QueueInfo, Session, Shape, Task, Vote } from 'rota/plugin';

type Amounts = ReadonlyMap<string, number>;
type Strings = Readonly<Record<string, string | undefined>>;
type Account = QueueInfo['account'];
type Wait = Extract<Vote, { verdict: 'reject' }>['wait'];
type Search = Parameters<NonNullable<Hooks['bestNode']>>[1];
type Maybe<T> = T | undefined;

const cores = (amounts: Amounts): number => (amounts.get('cpu') ?? 0) / 1000;
const namesOf = (items: Iterable<{ readonly name: string }>): string[] =>
  [...items].map(({ name }) => name).sort();

export const readShape = (shape: Shape) => ({
  key: shape.key satisfies string,
  requests: cores(shape.requests),
  charge: cores(shape.charge),
  cpu: shape.cpu satisfies number,
  memory: shape.memory satisfies number,
  others: shape.others.map(({ resource, amount }): [string, number] => [resource, amount]),
  slots: shape.slots satisfies number,
  bestEffort: shape.bestEffort satisfies boolean,
  nodeSelector: shape.nodeSelector satisfies Maybe<Strings>,
  nodeAffinity: shape.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
  tolerations: shape.tolerations.map(({ operator }) => operator),
  hostPorts: shape.hostPorts.map(({ ip, port, protocol }) => `${protocol} ${ip}:${port}`),
  images: shape.images satisfies readonly string[],
  problem: shape.problem satisfies Maybe<string>,
});

export const readTask = (task: Task) => ({
  uid: task.uid satisfies string,
  key: `${task.namespace}/${task.name}`,
  job: task.job?.name,
  state: task.state satisfies string,
  node: task.node?.name,
  nominatedTo: task.nomination?.node.name,
  nominatedFor: task.nomination?.job.name,
  role: task.role satisfies string,
  labels: task.labels satisfies Strings,
  annotations: task.annotations satisfies Strings,
  createdAt: task.createdAt satisfies number,
  ordinal: task.ordinal satisfies number,
  priority: task.priority satisfies number,
  priorityClassName: task.priorityClassName satisfies Maybe<string>,
  mayPreempt: task.mayPreempt satisfies boolean,
  hasPeerRules: !!(task.peers?.affinity ?? task.peers?.antiAffinity ?? task.peers?.spread),
  volumes: task.volumes?.length,
  hasResourceClaims: task.hasResourceClaims satisfies boolean,
  deadline: task.deadline satisfies Maybe<number>,
  startedAt: task.startedAt satisfies Maybe<number>,
  goneBy: task.goneBy satisfies Maybe<number>,
  evicting: task.evicting satisfies boolean,
  wait: task.wait?.reason,
  refusedUntil: task.refusal?.until,
  shape: readShape(task.shape),
});

export const readWait = (wait: Wait) => ({
  reason: wait.reason satisfies string,
  message: wait.message satisfies string,
  retryOn: wait.retryOn satisfies Maybe<readonly string[]>,
  retryAt: wait.retryAt satisfies Maybe<number>,
  transient: !!wait.transient,
  unplaceable: !!wait.unplaceable,
  hopeless: !!wait.hopeless,
  wantsNodes: !!wait.wantsNodes,
  perTask: !!wait.perTask,
  shortages: wait.shortages?.map((each) => [each.account.name, each.resource, each.missing()]),
  overdrawn: wait.overdrawn?.map((each) => each.resource),
  misfit: wait.misfit && {
    never: wait.misfit.never satisfies boolean,
    excluded: [...wait.misfit.excluded.values()].reduce((sum, count) => sum + count, 0),
    nearest: wait.misfit.nearest?.node,
  },
});

export const readJob = (job: Job) => ({
  uid: job.uid satisfies string,
  key: `${job.namespace}/${job.name}`,
  group: job.group?.spec?.queue,
  queue: job.queue?.name,
  labels: job.labels satisfies Strings,
  annotations: job.annotations satisfies Strings,
  createdAt: job.createdAt satisfies number,
  priority: job.priority satisfies number,
  minMember: job.minMember satisfies number,
  minRoles: Object.fromEntries(job.minRoles),
  minResources: cores(job.minResources),
  invalid: job.invalid?.reason,
  phase: job.phase satisfies string,
  admitted: job.admitted satisfies boolean,
  idle: job.idle satisfies boolean,
  ready: job.ready satisfies boolean,
  active: job.active satisfies number,
  tasks: namesOf(job.tasks),
  pendingTasks: namesOf(job.pendingTasks()),
  count: { pending: job.count.pending, running: job.count.running, leaving: job.count.leaving },
  allocated: job.allocated.of('cpu') / 1000,
  requested: cores(job.requested),
  unmet: cores(job.unmet),
  held: job.entry && cores(job.entry.held),
  lacks: [job.lacks('present'), job.lacks('placed'), job.lacks('confirmed')],
  workersLacking: job.roleLacks('worker', 'placed'),
  spare: namesOf([...job.tasks].filter((task) => task.node && job.canSpare(task))),
  succeeded: [...(job.succeeded?.keys() ?? [])],
  vacancies: job.vacancies?.claims.length ?? 0,
  record: {
    phase: job.record.phase satisfies string,
    admittedAt: job.record.admittedAt satisfies Maybe<number>,
    requeues: job.record.requeues satisfies number,
    nextAttempt: job.record.nextAttempt satisfies Maybe<number>,
    requeued: job.record.requeued?.reason,
    brokenSince: job.record.brokenSince satisfies Maybe<number>,
    notes: job.record.notes satisfies Strings,
  },
  wait: job.wait && readWait(job.wait),
});

export const readNode = (node: NodeInfo, shape: Shape) => ({
  name: node.name satisfies string,
  uid: node.uid satisfies Maybe<string>,
  index: node.index satisfies number,
  labels: node.labels satisfies Strings,
  annotations: node.annotations satisfies Strings,
  taints: node.taints.map(({ key }) => key),
  ready: node.ready satisfies boolean,
  cordoned: node.cordoned satisfies boolean,
  schedulable: node.schedulable satisfies boolean,
  allocatable: cores(node.allocatable),
  images: node.images.size,
  tasks: namesOf(node.tasks),
  claims: [...node.claims].map(({ job, shape }) => [job.name, shape.cpu]),
  cpu: [node.cpu.offered, node.cpu.used, node.cpu.free, node.cpu.unsized],
  memory: node.memory.used satisfies number,
  pods: node.pods.used satisfies number,
  freeGpus: node.meter('nvidia.com/gpu').free,
  hasRoom: node.hasRoomFor(shape) satisfies boolean,
  isLargeEnough: node.isLargeEnoughFor(shape) satisfies boolean,
});

const readAccount = (account: Account) => ({
  name: account.name satisfies string,
  allocated: account.allocated.of('cpu') / 1000,
  held: cores(account.held),
  stuck: cores(account.stuck),
  elastic: cores(account.elastic),
  demand: cores(account.demand),
  holders: namesOf(account.holders),
  jobs: account.jobs satisfies number,
});

export const readQueue = (queue: QueueInfo, session: Session) => ({
  name: queue.name satisfies string,
  object: queue.object?.metadata.name,
  annotations: queue.annotations satisfies Strings,
  state: queue.state satisfies string,
  createdAt: queue.createdAt satisfies number,
  weight: queue.weight satisfies number,
  priority: queue.priority satisfies number,
  capability: cores(queue.capability),
  capInForce: cores(session.capability(queue)),
  deserved: cores(queue.deserved),
  guarantee: cores(queue.guarantee),
  problem: queue.problem satisfies Maybe<string>,
  path: queue.path.map(({ name }) => name),
  jobs: queue.jobs satisfies number,
  pool: session.pool(queue)?.name,
  account: readAccount(queue.account),
});

export const readSearch = (search: Search, node: NodeInfo) => ({
  best: search.best()?.name,
  bestElsewhere: search.best((each) => each !== node)?.name,
  fits: search.fits(node) satisfies boolean,
  excluded: search.score(node) === -Infinity,
  fitting: namesOf(search.fitting()),
  eligible: namesOf(search.eligible()),
});

class PodsOnNodes {
  total = 0;

  count(_task: Task, _node: NodeInfo, sign: 1 | -1): void {
    this.total += sign;
  }
}

const byTeam = (job: Job): Maybe<string> => job.labels.team;

export const readCluster = ({ cluster }: Session) => ({
  jobs: [...cluster.jobs.keys()].sort(),
  tasks: cluster.tasks.size,
  waiting: namesOf(cluster.waiting),
  nodes: cluster.nodes.list.map(({ name }) => name),
  nodesStale: cluster.nodes.stale satisfies boolean,
  queues: cluster.queues.list.map(({ name }) => name),
  capacity: cluster.capacity.of('cpu') / 1000,
  used: cores(cluster.used),
  nominees: [...cluster.nominees].map(([job, charge]) => [job.name, cores(charge)]),
  claims: cluster.claims.size,
  podsOnNodes: cluster.tally(PodsOnNodes).total,
  all: readAccount(cluster.books.all),
  teams: [...cluster.books.by(byTeam).values()].map(readAccount),
});

const fresh = (): object => ({});

/** Asks the session about a waiting job, and tries its first pod without `other`. It leaves nothing changed. */
export function readSession(session: Session, job: Job, other: Task) {
  const [task] = job.pendingTasks().sort(session.compareTasks);
  if (!task || !job.queue || !other.job || !other.node) throw new Error('the scene is not as expected');
  const { node } = other;
  const { work } = session;
  session.spend(1);
  const asked = {
    now: session.now satisfies number,
    action: session.action satisfies string,
    actions: session.actions satisfies readonly string[],
    awake: session.jobs.has(job),
    spent: session.work - work,
    memoized: Object.is(session.memo(fresh), session.memo(fresh)),
    hasGang: session.tiers.has('gang'),
    jobOrder: Math.sign(session.compareJobs(job, other.job)),
    queueOrder: session.compareQueues(job.queue, job.queue),
    pipelined: session.vote('jobPipelined', job).verdict,
    refusesCharge: session.refusesCharge(job, new Map([['cpu', 1_000_000]]))?.reason,
    refusesTask: session.refusesTask(task)?.reason,
    waiter: session.waiterFor(other.job, { outranking: true })?.name,
    guarded: session.guard(() => 'done', job),
    before: readSearch(session.search(task), node),
    never: session.search(task).misfit().never,
  };
  const trial = session.begin();
  let undone = false;
  trial.suppose(other);
  const without = readSearch(session.search(task), node);
  const checkpoint = trial.checkpoint();
  session.place(trial, task, session.choose(task, session.search(task)) ?? node);
  trial.also(() => {
    undone = true;
  });
  const placed = trial.placed.map((each) => [each.name, each.node?.name]);
  trial.rollback(checkpoint);
  const left = trial.placed.length;
  trial.rollback();
  return { ...asked, without, placed, left, undone, after: readSearch(session.search(task), node) };
}
