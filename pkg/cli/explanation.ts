/** Why a job waits: what its objects record, and what the scheduler's model adds to that. */

import { whyNotEvict } from '../actions/eviction/obstacles.ts';
import type { Job as BatchJob } from '../api/batch.ts';
import type { Pod } from '../api/core.ts';
import { HISTORY_NOTE, type History, JOB_HISTORY, mergeHistory, parseHistory } from '../api/history.ts';
import { UNSCHEDULABLE } from '../api/names.ts';
import type { Standing } from '../api/overview.ts';
import { describeAmount } from '../api/quantity.ts';
import type { PodGroup } from '../api/scheduling.ts';
import { recordedQueue } from '../api/tenancy.ts';
import { formatTime } from '../api/time.ts';
import type { Cause } from '../controllers/objects.ts';
import { barred } from '../framework/gates.ts';
import { modelsFor } from '../framework/models.ts';
import { placeGroup } from '../framework/place-group.ts';
import type { Session } from '../framework/session.ts';
import type { Account } from '../model/account.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import { readRecord } from '../model/record.ts';
import type { Diagnosis, Wait } from '../model/wait.ts';
import { describeDiagnosis } from '../placement/diagnosis.ts';
import { readNotes } from '../plugins/reservation/notes.ts';
import { postsTo } from '../quota/ledger.ts';
import { jobName } from './client.ts';
import { phaseOfGroup } from './pod-explanation.ts';
import type { Snapshot } from './snapshot.ts';

export interface Subject {
  job?: BatchJob;
  group?: PodGroup;
  pod?: Pod;
}

interface Holding {
  job: string;
  amount: string;
  /** It has a reservation, so a requeue would free nothing. */
  reserved?: boolean;
}

export interface Quota {
  /** A queue, or the cluster. */
  of: string;
  resource: string;
  cap: string;
  used: string;
  held: string;
  wanted: string;
  /** Set if this is what keeps the job waiting. */
  missing?: string;
  /** The pool whose live nodes give the cap. */
  pool?: string;
  heldBy: Holding[];
  usedBy: Holding[];
}

export interface Explanation extends Standing {
  queue?: string;
  phase: string;
  createdAt?: string;
  why?: Cause;
  /** What the scheduler stored, where the cluster now gives another reason. */
  recorded?: Cause;
  /** Why it is infeasible, where its wait does not say. */
  tooLarge?: string;
  /** The plugins of the config that had no part in this answer. */
  unevaluated?: string[];
  history?: History;
  requeues: number;
  requeued?: Cause;
  nextAttempt?: string;
  /** What plugins have to say of the job. */
  notes: string[];
  quota: Quota[];
  nodes?: {
    total: number;
    excluded: Record<string, number>;
    nearestMiss?: { node: string; device?: string; resource: string; free: string; wanted: string };
  };
}

/** A session stops at its budget, so a long backlog takes several. */
const MAX_CYCLES = 200;

/** All that a user who can read only their own namespace gets. */
export function recorded({ job, group, pod }: Subject): Explanation {
  const record = group && readRecord(group, () => {});
  const state = job?.status?.state;
  const unschedulable = group?.status?.conditions?.findLast(
    ({ type, status }) => type === UNSCHEDULABLE && status === 'True',
  );
  const ofPod = pod?.status?.conditions?.find(
    ({ type, status }) => type === 'PodScheduled' && status === 'False',
  );
  // Pods that are missing are the controller's business, and it knows why.
  const ofJob =
    state?.reason && state.reason !== 'PodGroupPending' && state.reason !== 'Requeued' ? state : undefined;
  const causes = pod?.spec.nodeName
    ? []
    : [ofPod?.reason === UNSCHEDULABLE ? undefined : ofPod, ofJob, unschedulable, ofPod];
  const cause = causes.find(Boolean);
  const history = mergeHistory(
    parseHistory(job?.status?.controlledResources?.[JOB_HISTORY]),
    parseHistory(record?.notes[HISTORY_NOTE]),
  );
  const jobPhase = state?.phase === 'Aborted' ? 'Suspended' : state?.phase;
  const groupSpeaks = record && (!jobPhase || jobPhase === 'Pending' || jobPhase === 'Running');
  return {
    queue: group || job ? recordedQueue((group ?? job)!) : undefined,
    phase: (pod ? pod.status?.phase : groupSpeaks ? phaseOfGroup(record.phase, job) : jobPhase) ?? 'Pending',
    createdAt: (pod ?? job ?? group)?.metadata.creationTimestamp,
    why: cause && { reason: cause.reason ?? '', message: cause.message ?? '' },
    history: Object.keys(history).length > 0 ? history : undefined,
    requeues: record?.requeues ?? 0,
    requeued: record?.requeued,
    nextAttempt: record?.nextAttempt === undefined ? undefined : formatTime(record.nextAttempt),
    notes: [],
    quota: [],
  };
}

export const notesOn = (about: Job | QueueInfo, session: Session): string[] =>
  session.tiers.all('explain').flatMap((hook) => hook(about, session));

const nameOf = ({ namespace, group }: Job): string => `${namespace}/${jobName(group!)}`;

function quotasOf(job: Job, session: Session) {
  const { cluster } = session;
  const plain = job.unmet.size > 0 ? job.unmet : job.requested;
  const { flavors } = cluster.supply;
  const models = flavors && job.queue ? modelsFor(session, flavors, job.pendingTasks()) : [];
  const wanted = new Map([...plain, ...models.flatMap((model) => [...flavors!.partOn(model, plain)])]);
  const caps = new Map(job.queue?.path.map((queue) => [queue.account, session.capability(queue)]));
  caps.set(cluster.accounts.all, cluster.capacity);
  const pools = new Map(job.queue?.path.map((queue) => [queue.account, session.pool(queue)]));
  const holdings = (account: Account, column: 'held' | 'allocated', resource: string): Holding[] =>
    [...cluster.jobs.values()]
      .filter((each) => each.group && postsTo(each, account) && each.usage![column].has(resource))
      .map((each) => ({
        job: nameOf(each),
        amount: each.usage![column].get(resource)!,
      }))
      .sort((a, b) => b.amount - a.amount)
      .map(({ job, amount }) => ({ job, amount: describeAmount(resource, amount) }));
  return [...caps].flatMap(([account, cap]) =>
    [...wanted].map(([resource, amount]) => {
      const isCluster = account === cluster.accounts.all;
      const text = (value: number) => describeAmount(resource, value);
      const pool = pools.get(account);
      const quota: Quota = {
        of: account.name,
        resource,
        cap: text(cap.get(resource) ?? (isCluster ? 0 : Infinity)),
        used: text((isCluster ? cluster.used : account.allocated).of(resource)),
        held: text(account.held.of(resource)),
        wanted: text(amount),
        pool: pool?.live ? pool.name : undefined,
        heldBy: holdings(account, 'held', resource),
        usedBy: holdings(account, 'allocated', resource),
      };
      return { account, quota, capped: !isCluster && cap.has(resource) };
    }),
  );
}

function nodesOf({ excluded, nearest }: Diagnosis, total: number): Explanation['nodes'] {
  const text = (amount: number) => describeAmount(nearest!.resource, amount);
  return {
    total,
    excluded: Object.fromEntries([...excluded].sort((a, b) => b[1] - a[1])),
    nearestMiss: nearest && { ...nearest, free: text(nearest.free), wanted: text(nearest.wanted) },
  };
}

/** The nodes get lines of their own. */
function causeOf({ reason, message, misfit }: Wait): Cause {
  const counts = misfit && misfit.excluded.size > 0 && describeDiagnosis(misfit);
  return { reason, message: counts ? message.replace(counts, '').replace(/[:,] (?=;|$)/, '') : message };
}

/** What stops the job as things stand, found by a trial that leaves the model as it is. */
function waitInTrial(session: Session, job: Job): Wait | undefined {
  const members = job.ready ? session.pendingInOrder(job).slice(0, 1) : undefined;
  const place = () => session.at('placement', () => placeGroup(session, session.begin(), job, { members }));
  if (members?.length === 0) return undefined;
  return barred(job) ?? session.guard(() => (job.admitted ? place() : session.refusesAdmission(job)));
}

/** Lets the scheduler try the job, in memory. The amounts are those from before it tried. */
export function diagnose(subject: Subject, { scheduler, guessed, unevaluated, live }: Snapshot): Explanation {
  const stored = recorded(subject);
  const { cluster, host } = scheduler;
  const { group, pod } = subject;
  const task = pod && cluster.tasks.get(pod.metadata.uid);
  const job = task?.job ?? (group && cluster.jobs.get(`${group.metadata.namespace}/${group.metadata.name}`));
  if (!job) return stored;
  const session = scheduler.engine.view(host.now());
  const quotas = quotasOf(job, session);
  const notesNow = (view: Session) => (job.queue?.object ? notesOn(job, view) : []);
  const notesBefore = notesNow(session);
  const [first] = task ? [task] : job.pendingTasks().sort(session.compareTasks);
  const search = first?.state === 'pending' && job.queue?.object ? session.search(first) : undefined;
  const misfit = search && !search.best() ? search.misfit() : undefined;

  const { active, phase } = job;
  for (let cycle = 0; !live && cycle < MAX_CYCLES && (cycle === 0 || scheduler.dueAt <= host.now()); cycle++)
    scheduler.cycle();
  const tried = live ? waitInTrial(scheduler.engine.preview(host.now()), job) : (task?.wait ?? job.wait);
  const wait = task?.node ? undefined : tried;
  const moves = job.active > active ? 'placed' : job.admitted && phase === 'Pending' ? 'admitted' : undefined;
  const ready = moves && { reason: 'CanStart', message: `it can be ${moves} now` };
  const found = ready && (!wait || wait.transient) ? ready : wait && causeOf(wait);
  const differs = found && stored.why && found.reason !== stored.why.reason;
  const trustsRecord = differs && (guessed || live || (wait?.transient && !ready));

  // Plugins take up their stored state, such as reservations, only in a cycle.
  const after = scheduler.engine.view(host.now());
  const isReserved = (each: Job): boolean =>
    live ? readNotes(each).since !== undefined : after.ledger.isGuaranteed(each);
  const reserved = new Set([...cluster.waiting].filter((each) => each.group && isReserved(each)).map(nameOf));
  const quota = quotas.flatMap(({ account, quota, capped }) => {
    const short = (wait?.shortages ?? wait?.overdrawn)?.find(
      (each) => each.account === account && each.resource === quota.resource,
    );
    const missing =
      short && short.missing() > 0 ? describeAmount(quota.resource, short.missing()) : undefined;
    const heldBy = quota.heldBy.map((each) => (reserved.has(each.job) ? { ...each, reserved: true } : each));
    return short || capped ? [{ ...quota, missing, heldBy }] : [];
  });
  const blocked = wait?.misfit ?? misfit;
  return {
    ...stored,
    why: trustsRecord ? stored.why : (found ?? stored.why),
    recorded: differs && !trustsRecord ? stored.why : undefined,
    reserved: isReserved(job) || undefined,
    infeasible: (!!wait && !job.feasible && !trustsRecord) || undefined,
    noEviction: trustsRecord ? undefined : whyNotEvict(scheduler.engine.preview(host.now()), job),
    unevaluated,
    notes: job.active > active ? notesBefore : notesNow(after),
    quota,
    nodes: blocked && nodesOf(blocked, cluster.nodes.list.length),
  };
}
