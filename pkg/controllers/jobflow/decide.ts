/** One reconciliation of a JobFlow, without I/O. The controller, the simulator and `explain` all use it. */
import { isFinished, type Job, type JobPhase } from '../../api/batch.ts';
import { type FlowStatus, type FlowStep, type JobFlow, type JobTemplate, MAX_STEPS } from '../../api/flow.ts';
import type { Draft } from '../../kube/client.ts';
import { checkDependencies } from '../dependencies.ts';
import { type Cause, controllerOf, isDeleting } from '../objects.ts';
import { jobFor, jobNameOf, unappliedKeys } from './job.ts';
import {
  type JobRecord,
  phaseIn,
  recordOf,
  recordOfDeleted,
  renderRecords,
  storedRecords,
} from './records.ts';

const MAX_MESSAGE = 2048;

/** The flow, and what its namespace holds. */
export interface Observed {
  flow: JobFlow;
  template(name: string): JobTemplate | undefined;
  job(name: string): Job | undefined;
  /** Why the API server refused to create the Job of this name. */
  refusal?(name: string): string | undefined;
  now: number;
}

export interface Step {
  name: string;
  /** The name of its Job, which may not exist yet or any more. */
  job: string;
  /** The phase of its Job. Without one it is Waiting, or Skipped if the flow has ended. */
  phase: JobPhase | 'Waiting' | 'Skipped';
  /** The steps that it depends on and that are not Completed. */
  waitsFor: string[];
  /** What somebody has to put right, or what made it fail. */
  obstacle?: Cause;
}

export interface Plan {
  steps: Step[];
  create: Draft<Job>[];
  status: FlowStatus;
  /** What stops the flow or a step of it, the most serious first. */
  obstacles: Cause[];
  /** What the spec says to no effect. */
  notices: string[];
  /** To be deleted once the status is stored, since until then they are the only record of their steps. */
  remove: Job[];
}

const hasFailed = ({ phase }: Step): boolean => phase === 'Failed' || phase === 'Terminated';
const isFinal = (phase: string | undefined): boolean => phase === 'Succeed' || phase === 'Failed';
const owns = (flow: JobFlow, job: Job | undefined): job is Job =>
  job !== undefined && controllerOf(job)?.uid === flow.metadata.uid;

/** Volcano's CRD allows a flow without a spec. */
export const stepsOf = (flow: JobFlow): FlowStep[] => flow.spec?.flows ?? [];

/** Whether the flow's status has the end of this Job, so that deleting the Job loses nothing. */
export const hasRecordedEnd = (flow: JobFlow, jobName: string): boolean =>
  isFinished(phaseIn(storedRecords(flow).get(jobName)));

function specProblem(steps: FlowStep[]): Cause | undefined {
  try {
    if (steps.length === 0) throw new Error('the flow has no steps');
    if (steps.length > MAX_STEPS)
      throw new Error(`the flow has ${steps.length} steps, and the limit is ${MAX_STEPS}`);
    const graph = new Map<string, string[]>();
    for (const { name, dependsOn } of steps) {
      if (graph.has(name)) throw new Error(`two steps are named ${name}; a flow runs each template once`);
      graph.set(name, dependsOn?.targets ?? []);
    }
    checkDependencies(graph, 'step');
    return undefined;
  } catch (error) {
    return { reason: 'InvalidSpec', message: (error as Error).message };
  }
}

function currentRecords({ flow, job: jobNamed, now }: Observed): Map<string, JobRecord> {
  const records = storedRecords(flow);
  for (const name of new Set([...records.keys(), ...stepsOf(flow).map((step) => jobNameOf(flow, step))])) {
    const [job, before] = [jobNamed(name), records.get(name)];
    // An end is final, even if a cache still shows the Job as it was before.
    if (isFinished(phaseIn(before))) continue;
    if (owns(flow, job)) records.set(name, recordOf(job, before));
    else if (before) records.set(name, recordOfDeleted(before, now));
  }
  return records;
}

function obstacleToStart({ template, job, refusal }: Observed, step: Step): Cause | undefined {
  const about = (reason: string, text: string) => ({ reason, message: `step ${step.name}: ${text}` });
  if (!template(step.name)) return about('TemplateNotFound', `there is no JobTemplate ${step.name}`);
  if (job(step.job)) return about('JobNameTaken', `Job ${step.job} exists, and is not of this flow`);
  const refused = refusal?.(step.job);
  return refused ? about('FailedCreate', `cannot create Job ${step.job}: ${refused}`) : undefined;
}

function obstacleToEnd({ flow, job: jobNamed }: Observed, step: Step): Cause | undefined {
  const about = (reason: string, text: string) => ({
    reason,
    message: `step ${step.name}: Job ${step.job} ${text}`,
  });
  if (step.phase === 'Aborted') return about('JobSuspended', 'is suspended (Aborted) until it is resumed');
  if (!hasFailed(step)) return undefined;
  const job = jobNamed(step.job);
  if (!owns(flow, job)) return about('JobFailed', 'did not complete, and has been deleted');
  const why = job.status?.state?.message;
  return about('JobFailed', `is ${step.phase}${why ? `: ${why}` : ''}`);
}

function noticesOf({ flow, template: templateNamed }: Observed): string[] {
  return stepsOf(flow).flatMap((step) => {
    const template = templateNamed(step.name);
    const probed = Object.values(step.dependsOn?.probe ?? {}).some((checks) => checks.length > 0);
    return [
      ...(probed ? ['probe has no effect, so it waits only for its targets to complete'] : []),
      ...(template ? unappliedKeys(step, template) : []).map(
        (key) => `a patch cannot reset ${key} to its default, so the template's applies`,
      ),
    ].map((text) => `step ${step.name}: ${text}`);
  });
}

function phaseOf({ status }: JobFlow, steps: Step[], valid: boolean) {
  const before = status?.state?.phase;
  if (isFinal(before)) return before;
  if (steps.some(hasFailed)) return 'Failed';
  if (valid && steps.every(({ phase }) => phase === 'Completed')) return 'Succeed';
  const begun = steps.some(({ phase }) => phase === 'Running' || phase === 'Completed');
  return begun || before === 'Running' ? 'Running' : 'Pending';
}

export function decide(observed: Observed): Plan {
  const { flow } = observed;
  const specs = stepsOf(flow);
  const problem = specProblem(specs);
  const records = currentRecords(observed);
  const isDone = (name: string) => phaseIn(records.get(jobNameOf(flow, { name }))) === 'Completed';
  const steps = specs.map((spec): Step => {
    const job = jobNameOf(flow, spec);
    if (records.has(job))
      return { name: spec.name, job, phase: phaseIn(records.get(job)) ?? 'Pending', waitsFor: [] };
    const waitsFor = [...new Set(spec.dependsOn?.targets)].filter((name) => !isDone(name));
    return { name: spec.name, job, phase: 'Waiting', waitsFor };
  });
  const phase = phaseOf(flow, steps, !problem);
  const create: Draft<Job>[] = [];
  for (const [index, step] of steps.entries()) {
    if (step.phase !== 'Waiting') step.obstacle = obstacleToEnd(observed, step);
    else if (isFinal(phase)) step.phase = 'Skipped';
    else step.obstacle = obstacleToStart(observed, step);
    if (step.phase === 'Waiting' && !problem && !step.obstacle && step.waitsFor.length === 0)
      create.push(jobFor(flow, specs[index]!, observed.template(step.name)!));
  }

  const obstacles = isFinal(phase)
    ? steps.filter(hasFailed).flatMap(({ obstacle }) => obstacle ?? [])
    : [problem, ...steps.map(({ obstacle }) => obstacle)].flatMap((cause) => cause ?? []);
  const notices = noticesOf(observed);
  if (phase === 'Succeed')
    for (const { name } of steps.filter((step) => step.phase === 'Skipped'))
      notices.push(`step ${name}: it was added after the flow had ended, and is not run`);
  const reason = obstacles[0]?.reason ?? (notices.length > 0 ? 'NotActedOn' : undefined);
  const message = [...obstacles.map((cause) => cause.message), ...notices].join('; ').slice(0, MAX_MESSAGE);
  // The first account of a failure is the fullest, since the Job may be deleted later.
  const failure = flow.status?.state?.phase === 'Failed' && flow.status.state.reason && flow.status.state;
  const clears = phase === 'Succeed' && flow.spec?.jobRetainPolicy === 'delete';
  const jobs = clears ? [...records.keys()].map(observed.job) : [];
  return {
    steps,
    create,
    status: { ...renderRecords(records), state: failure || { phase, reason, message: message || undefined } },
    obstacles: failure ? [{ reason: failure.reason!, message: failure.message ?? '' }] : obstacles,
    notices,
    remove: jobs.filter((job) => owns(flow, job)).filter((job) => !isDeleting(job)),
  };
}
