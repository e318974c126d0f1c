/** Checks Rota's guarantees against a history of one namespace. It uses none of the scheduler's accounting. */
import { ADMITTED_AT, GROUP_NAME, NEXT_ATTEMPT, REQUEUE_COUNT, SLOTS } from '../../../pkg/api/names.ts';
import { parseAmounts, podRequests } from '../../../pkg/api/requests.ts';
import { cardFault, hasSwapped } from '../cards.ts';
import { claimNamesOf, GPUS, givenTwice, takenDevices, whyNotStartable } from '../claims.ts';

const ended = (pod) => ['Succeeded', 'Failed'].includes(pod.status?.phase);
const occupies = (pod) => pod.spec.nodeName && !ended(pod);
const works = (pod) => occupies(pod) && !pod.metadata.deletionTimestamp;
const groupOf = (pod) => pod.metadata.annotations?.[GROUP_NAME];
const slotsOf = ({ metadata }) => Number(metadata.annotations?.[SLOTS]?.match(/^\d{1,9}$/) ?? 0);
const needs = (pod) => podRequests(pod.spec).set('pods', 1).set(SLOTS, slotsOf(pod));
const clocksOf = ({ metadata: { annotations = {} } }) => ({
  count: Number(annotations[REQUEUE_COUNT] ?? 0),
  admittedAt: annotations[ADMITTED_AT],
  nextAttempt: annotations[NEXT_ATTEMPT],
});

export class Checker {
  violations = [];
  /** The objects that exist now, by kind and name. */
  objects = Object.fromEntries(
    ['Pod', 'Node', 'PodGroup', 'Queue', 'Job', 'ResourceClaim'].map((kind) => [kind, new Map()]),
  );
  /** The names of the Jobs that have completed. */
  completed = new Set();
  /** The names of Jobs that the test itself deletes. */
  withdrawn = new Set();
  changes = 0;
  binds = 0;
  bindsWithClaims = 0;
  requeues = 0;
  longestPartial = 0;
  /** A bind can arrive after its node has gone, and is then held to the node's last size. */
  #sizes = new Map();
  /** By group name: the names of its pods that have succeeded. */
  #succeeded = new Map();
  #everBound = new Set();
  #partialSince = new Map();
  #partialLimit;
  #now;

  /** A gang may be partial for `partialLimit` milliseconds on the clock `now`. */
  constructor({ partialLimit, now }) {
    this.#partialLimit = partialLimit;
    this.#now = now;
  }

  /** Takes the next change. A deletion has no object. */
  record(kind, name, object) {
    const old = this.objects[kind].get(name);
    if (object) this.objects[kind].set(name, object);
    else this.objects[kind].delete(name);
    this.changes++;
    if (kind === 'Node' && object) {
      this.#sizes.set(name, parseAmounts(object.status.allocatable).set(SLOTS, slotsOf(object)));
    }
    if (kind === 'Pod') this.#podChanged(name, old, object);
    if (kind === 'PodGroup') this.#groupChanged(name, old, object);
    if (kind === 'Job') this.#jobChanged(name, object);
    if (kind === 'ResourceClaim') this.#note(givenTwice([...this.objects.ResourceClaim.values()]));
  }

  /** Throws if any guarantee has been broken so far. */
  verify() {
    for (const name of this.#partialSince.keys()) this.#timeGang(name);
    if (this.violations.length > 0) throw new Error(this.violations.slice(0, 10).join('\n'));
  }

  #note(fault) {
    if (fault) this.violations.push(fault);
  }

  #pods(test) {
    return [...this.objects.Pod.values()].filter(test);
  }

  #podChanged(name, old, pod) {
    const group = groupOf(pod ?? old);
    const succeeded = this.#succeeded.get(group) ?? new Set();
    if (pod?.spec.nodeName && !old?.spec.nodeName) {
      this.binds++;
      if (pod.spec.resourceClaims) this.bindsWithClaims++;
      this.#note(whyNotStartable(pod, (claim) => this.objects.ResourceClaim.get(claim)));
      this.#everBound.add(group);
      this.#checkNode(pod);
      this.#checkQueue(pod);
    }
    if (pod && (hasSwapped(pod) || pod.status?.reason === 'UnexpectedAdmissionError'))
      this.violations.push(`the device plugin did not give pod ${name} its own cards`);
    if (!old) {
      const job = this.objects.Job.get(pod.metadata.ownerReferences?.[0].name);
      const members = new Set(
        this.#pods((each) => groupOf(each) === group).map((each) => each.metadata.name),
      );
      if (succeeded.has(name)) this.violations.push(`pod ${name} was made again after it had succeeded`);
      else if (job && new Set([...members, ...succeeded]).size > job.spec.tasks[0].replicas) {
        this.violations.push(`pod ${name} is one too many for its Job`);
      }
    }
    if (pod?.status?.phase === 'Succeeded') this.#succeeded.set(group, succeeded.add(name));
    this.#timeGang(group);
  }

  #takes(pod, resource) {
    if (resource !== GPUS) return needs(pod).get(resource) ?? 0;
    return takenDevices(claimNamesOf(pod).flatMap((name) => this.objects.ResourceClaim.get(name) ?? []))
      .length;
  }

  #checkLimits(what, limits, pods, newcomer) {
    for (const [resource, limit] of limits) {
      const used = pods.reduce((sum, pod) => sum + this.#takes(pod, resource), 0);
      if (used <= limit || !this.#takes(newcomer, resource)) continue;
      const names = pods.map((pod) => pod.metadata.name).join(', ');
      this.violations.push(
        `${newcomer.metadata.name} took ${what} to ${used} ${resource} of ${limit}: ${names}`,
      );
    }
  }

  #checkNode(pod) {
    const { nodeName } = pod.spec;
    const size = this.#sizes.get(nodeName) ?? [];
    const limits = new Map([...[...needs(pod).keys()].map((resource) => [resource, 0]), ...size]);
    const pods = this.#pods((each) => occupies(each) && each.spec.nodeName === nodeName);
    this.#checkLimits(`node ${nodeName}`, limits, pods, pod);
    const node = this.objects.Node.get(nodeName);
    const fault = node && cardFault(node, pods, pod);
    if (fault) this.violations.push(`${pod.metadata.name} was bound to ${nodeName}, and ${fault}`);
  }

  /** A pod belongs to a queue through its PodGroup, and so to none while that is missing or new. */
  #checkQueue(pod) {
    const queueOf = (each) => {
      const group = this.objects.PodGroup.get(groupOf(each));
      return (group?.status?.phase ?? 'Pending') === 'Pending' && each !== pod
        ? undefined
        : group?.spec.queue;
    };
    const name = queueOf(pod);
    const limits = parseAmounts(this.objects.Queue.get(name)?.spec.capability);
    const pods = this.#pods((each) => works(each) && queueOf(each) === name);
    this.#checkLimits(`queue ${name}`, limits, pods, pod);
  }

  #timeGang(name) {
    const working = this.#pods((pod) => groupOf(pod) === name && works(pod)).length;
    const minimum = this.objects.PodGroup.get(name)?.spec.minMember ?? 0;
    const partial = working > 0 && working + (this.#succeeded.get(name)?.size ?? 0) < minimum;
    const since = this.#partialSince.get(name) ?? this.#now();
    const lasted = this.#now() - since;
    this.longestPartial = Math.max(this.longestPartial, lasted);
    if (lasted > this.#partialLimit)
      this.violations.push(`gang ${name} was partial for ${Math.round(lasted)} ms`);
    if (partial && lasted <= this.#partialLimit) this.#partialSince.set(name, since);
    else this.#partialSince.delete(name);
  }

  /** Running resets a group's clocks, and need not have been written. So only groups that never ran are checked. */
  #groupChanged(name, old, group) {
    this.#timeGang(name);
    if (!old || !group || this.#everBound.has(name) || group.metadata.labels?.garbled) return;
    const [before, after] = [clocksOf(old), clocksOf(group)];
    const [from, to] = [old.status?.phase, group.status?.phase];
    const broken = (what) =>
      this.violations.push(`group ${name} ${what}: ${JSON.stringify({ before, after })}`);
    if (after.count > before.count) this.requeues++;
    if (after.count < before.count) broken('forgot a requeue');
    if (to === 'Inqueue' && !after.admittedAt) broken('is Inqueue with no admission time');
    if (after.count !== before.count) return;
    if (from === 'Inqueue' && to === 'Inqueue' && after.admittedAt !== before.admittedAt) {
      broken('had its admission time changed');
    }
    if (to === 'Pending' && before.nextAttempt && after.nextAttempt !== before.nextAttempt) {
      broken('had its backoff changed');
    }
    const fitsNowhere = group.metadata.labels?.unplaceable;
    if (fitsNowhere && Date.parse(after.admittedAt) < Date.parse(before.nextAttempt)) {
      broken('was admitted during its backoff');
    }
  }

  #jobChanged(name, job) {
    const phase = job?.status?.state?.phase;
    if (phase === 'Completed' && !this.completed.has(name)) {
      this.completed.add(name);
      const done = this.#succeeded.get(`${name}-${job.metadata.uid}`)?.size ?? 0;
      if (done < job.spec.minAvailable)
        this.violations.push(`Job ${name} completed after only ${done} successes`);
    }
    if (['Failed', 'Aborted', 'Terminated'].includes(phase)) this.violations.push(`Job ${name} is ${phase}`);
    if (!job && !this.completed.has(name) && !this.withdrawn.delete(name)) {
      this.violations.push(`Job ${name} was lost`);
    }
  }
}
