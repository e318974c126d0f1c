/** Gets the claims of placed pods bound. The pods keep their room meanwhile, and are bound only afterwards. */
import { type PersistentVolumeClaim, PersistentVolumeClaims, PersistentVolumes } from '../api/core.ts';
import { isApiError, isTransient, WriteRefused } from '../kube/errors.ts';
import type { VolumeChoice } from '../model/assignment.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { Task } from '../model/task.ts';
import type { Wait } from '../model/wait.ts';
import { claimKey, claimsOf, isBound, reaches, SELECTED_NODE, volumeOf } from '../placement/storage.ts';
import { VolumeLedger } from '../placement/volume-ledger.ts';
import { type Context, isKnown } from './context.ts';
import { type Flow, type Request, retryPause, send } from './outbox.ts';

const BOUND_BY_CONTROLLER = 'pv.kubernetes.io/bound-by-controller';
const SETBACK_BACKOFF = { base: 5000, max: 300_000 };

/** One pod's unbound claim. */
export interface Need {
  readonly task: Task;
  readonly claim: PersistentVolumeClaim;
  readonly choice: VolumeChoice | undefined;
}

/** What a need calls for next. */
type Step = 'ready' | 'wait' | { problem: string } | { request: Request; version: string | undefined };

/** For each claim that carries our choice, the version of the last copy that did not. */
type Written = Map<string, string | undefined>;

export function needsOf(cluster: Cluster, tasks: readonly Task[]): Need[] {
  const ledger = cluster.tally(VolumeLedger);
  return tasks
    .filter((task) => task.volumes && ledger.timeout !== undefined)
    .flatMap((task) =>
      claimsOf(task, cluster).map((claim) => ({ task, claim, choice: ledger.choiceFor(claim) })),
    )
    .filter(({ claim }) => !isBound(claim));
}

/** Returns whether all `tasks` can be bound now. If not, all must be released. */
export function* bindVolumes(
  context: Context,
  tasks: readonly Task[],
  needs: readonly Need[],
): Flow<boolean> {
  const { cluster, host } = context;
  const job = tasks[0]!.job!;
  const { timeout = 0 } = cluster.tally(VolumeLedger);
  const deadline = host.now() + timeout;
  const written: Written = new Map();
  const open = new Set(needs);
  const stands = (task: Task): boolean =>
    task.state === 'binding' && isKnown(cluster, task) && task.node!.ready;
  try {
    for (let round = 1; tasks.every(stands); round++) {
      for (const need of open) {
        if (!stands(need.task)) return false;
        let step = nextStep(cluster, need, written);
        if (typeof step === 'object' && 'request' in step) step = yield* write(need, step, written);
        if (step === 'ready') open.delete(need);
        else if (step !== 'wait') return setBack(context, need, step.problem);
      }
      const [first] = open;
      if (!first) return tasks.every(stands);
      if (host.now() >= deadline) return setBack(context, first, `was not bound within ${timeout / 1000}s`);
      const message = `the pods have nodes, and wait for their volumes: ${describe(first)} is not bound yet`;
      show(cluster, job, { reason: 'WaitingForVolumes', message, transient: true });
      yield retryPause(round, 25, 500);
    }
    return false;
  } finally {
    show(cluster, job, undefined);
  }
}

function nextStep(cluster: Cluster, { task, claim: { metadata }, choice }: Need, written: Written): Step {
  const key = claimKey(metadata);
  const claim = cluster.objects(PersistentVolumeClaims).get(key);
  if (claim?.metadata.uid !== metadata.uid || claim.metadata.deletionTimestamp)
    return { problem: 'was deleted' };
  if (isBound(claim)) {
    const volume = volumeOf(claim, cluster);
    if (!volume) return 'wait';
    return reaches(volume, task.node!)
      ? 'ready'
      : { problem: `got a volume that ${task.node!.name} cannot reach` };
  }
  if (!choice) return { problem: 'has no volume to bind or provision' };

  if (!choice.volume) {
    const { annotations, resourceVersion: version } = claim.metadata;
    const selected = annotations?.[SELECTED_NODE];
    if (selected === choice.node) written.set(key, version);
    if (written.has(key) && written.get(key) === version) return 'wait';
    // A provisioner removes the annotation to ask for another node.
    if (selected || written.has(key)) return { problem: `cannot be provisioned for ${choice.node}` };
    const body = { metadata: { resourceVersion: version, annotations: { [SELECTED_NODE]: choice.node } } };
    return { request: { verb: 'patch', kind: PersistentVolumeClaims, ref: metadata, body }, version };
  }

  const { name } = choice.volume.metadata;
  const volume = cluster.objects(PersistentVolumes).get(name);
  const holder = volume?.spec?.claimRef;
  if (!volume || (holder && claimKey(holder) !== key)) return { problem: `lost volume "${name}"` };
  const version = volume.metadata.resourceVersion;
  if (holder?.uid === metadata.uid || (written.has(key) && written.get(key) === version)) return 'wait';
  const { namespace, uid } = metadata;
  const body = {
    metadata: {
      resourceVersion: version,
      annotations: holder ? undefined : { [BOUND_BY_CONTROLLER]: 'yes' },
    },
    spec: {
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name: metadata.name, uid },
    },
  };
  return { request: { verb: 'patch', kind: PersistentVolumes, ref: { name }, body }, version };
}

/** Each write names the version that it was decided on, so one whose outcome is unknown can be sent again. */
function* write(
  { claim }: Need,
  { request, version }: Extract<Step, { request: Request }>,
  written: Written,
): Flow<'wait' | { problem: string }> {
  const { error } = yield* send(request);
  if (!error) written.set(claimKey(claim.metadata), version);
  const passing =
    !error || isTransient(error) || isApiError(error, 404, 409) || error instanceof WriteRefused;
  return passing ? 'wait' : { problem: `cannot be bound: ${error.message}` };
}

const describe = ({ task, claim }: Need): string => `claim "${claim.metadata.name}" of pod ${task.name}`;

function setBack(context: Context, need: Need, problem: string): false {
  const { setbacks } = context.cluster.tally(VolumeLedger);
  const count = (setbacks.get(need.task)?.count ?? 0) + 1;
  const until = context.host.now() + retryPause(count, SETBACK_BACKOFF.base, SETBACK_BACKOFF.max);
  setbacks.set(need.task, { count, until, message: `${describe(need)} ${problem}` });
  return false;
}

function show(cluster: Cluster, job: Job, wait: Wait | undefined): void {
  const { waits } = cluster.tally(VolumeLedger);
  if (wait) waits.set(job, wait);
  else waits.delete(job);
  const shown = job.wait?.reason === 'WaitingForVolumes';
  if (wait ? !job.wait && job.phase === 'Inqueue' : shown) cluster.update(job, { wait });
}
