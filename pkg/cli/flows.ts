/** `rota get flows` and `rota explain jobflow/NAME`: which step waits for what. Both need only one namespace. */
import { type Job, Jobs } from '../api/batch.ts';
import { type JobFlow, JobFlows, type JobTemplate, JobTemplates } from '../api/flow.ts';
import { decide, type Step } from '../controllers/jobflow/decide.ts';
import type { Cause } from '../controllers/objects.ts';
import { isApiError, type KubeClient, keyOf, type Ref } from '../kube/client.ts';
import { notFound } from './client.ts';
import type { Listing } from './listings.ts';
import { age, table } from './output.ts';

const STEPS_NAMED = 3;

export interface FlowAnswer {
  kind: 'jobflow';
  namespace: string;
  name: string;
  phase: string;
  createdAt?: string;
  why?: Cause;
  /** `why` is the cause that a step's Job gives for its own wait. */
  steps: (Step & { why?: Cause })[];
  notes: string[];
  unblock?: string;
}

/** The controller's words for a Job that the API server refused, which cannot be worked out again from here. */
function storedRefusal({ status }: JobFlow, job: string): string | undefined {
  return status?.state?.message?.split(`cannot create Job ${job}: `)[1]?.split('; step ')[0];
}

function advise({ namespace, name, phase, why, steps }: FlowAnswer): string | undefined {
  const where = `-n ${namespace}`;
  const blocked = steps.find(({ obstacle }) => obstacle);
  const advice: Record<string, string> = {
    InvalidSpec: `correct its steps: kubectl edit jobflow ${name} ${where}`,
    TemplateNotFound: `create the JobTemplate ${blocked?.name} in namespace ${namespace}`,
    JobNameTaken: `delete the other Job: kubectl delete vcjob ${blocked?.job} ${where}`,
    FailedCreate: "correct the step's patch or its template",
    JobSuspended: `rota job resume ${blocked?.job} ${where}`,
    JobFailed: 'a failed flow stays failed: delete it and apply it again',
  };
  if (why) return advice[why.reason];
  if (phase === 'Succeed') return undefined;
  if (steps.some((step) => step.phase === 'Waiting' && step.waitsFor.length === 0))
    return 'nothing is in the way of its next step; if this lasts, check that "rota controller" runs';
  const pending = steps.find((step) => step.phase === 'Pending');
  return pending && `see why its Job waits: rota explain job/${pending.job} ${where}`;
}

export function explainFlows(
  flows: JobFlow[],
  templates: JobTemplate[],
  jobs: Job[],
  now: number,
): FlowAnswer[] {
  const templatesByKey = new Map(templates.map((each) => [keyOf(each.metadata), each]));
  const jobsByKey = new Map(jobs.map((each) => [keyOf(each.metadata), each]));
  return flows.map((flow) => {
    const { namespace = '', name, creationTimestamp: createdAt } = flow.metadata;
    const job = (name: string) => jobsByKey.get(keyOf({ namespace, name }));
    const { status, steps, obstacles, notices } = decide({
      flow,
      job,
      template: (name) => templatesByKey.get(keyOf({ namespace, name })),
      refusal: (name) => storedRefusal(flow, name),
      now,
    });
    const answer: FlowAnswer = {
      kind: 'jobflow',
      namespace,
      name,
      phase: status.state!.phase!,
      createdAt,
      why: obstacles[0],
      steps: steps.map((step) => {
        const { reason, message = '' } = (step.phase === 'Pending' && job(step.job)?.status?.state) || {};
        return reason ? { ...step, why: { reason, message } } : step;
      }),
      notes: notices,
    };
    return { ...answer, unblock: advise(answer) };
  });
}

/** All flows of the namespace, or of the cluster. With a name, only that one. */
export async function readFlows(
  client: KubeClient,
  { namespace, name }: Partial<Ref>,
): Promise<FlowAnswer[]> {
  // Flows come first, so that no Job which one of them records is newer than the list of Jobs.
  const all = await client.list(JobFlows, { namespace }).catch((error) => {
    throw isApiError(error, 404)
      ? new Error('this cluster has no JobFlows: rota crds | kubectl apply -f -')
      : error;
  });
  const flows = all.filter(({ metadata }) => name === undefined || metadata.name === name);
  if (name !== undefined && flows.length === 0) throw notFound('jobflow', { namespace, name });
  const [templates, jobs] = await Promise.all([
    client.list(JobTemplates, { namespace }),
    client.list(Jobs, { namespace }),
  ]);
  return explainFlows(flows, templates, jobs, Date.now());
}

function detailOf({ name, waitsFor, obstacle, why, phase }: FlowAnswer['steps'][number]): string {
  const cause = obstacle ?? why;
  return [
    phase === 'Waiting' && waitsFor.length > 0 && `waits for ${waitsFor.join(', ')}`,
    cause && `${cause.message.replace(`step ${name}: `, '')} (${cause.reason})`,
  ]
    .filter(Boolean)
    .join('; ');
}

const completed = ({ steps }: FlowAnswer): number =>
  steps.filter(({ phase }) => phase === 'Completed').length;

export function describeFlow(answer: FlowAnswer, now: number): string {
  const { name, namespace, phase, createdAt, why, steps, notes, unblock } = answer;
  const progress = `${completed(answer)} of ${steps.length} steps have completed`;
  const title = `jobflow/${name} is ${phase}: ${progress} (namespace ${namespace}, age ${age(createdAt, now)})`;
  const rows = steps.map((step) => {
    const made = step.phase !== 'Waiting' && step.phase !== 'Skipped';
    return [step.name, step.phase, made ? step.job : '-', detailOf(step)];
  });
  const lines = [
    ...(why ? [['Why:', `${why.message} (${why.reason})`]] : []),
    ...notes.map((note) => ['Note:', note]),
    ...(unblock ? [['To unblock:', unblock]] : []),
  ];
  return [title, table([['STEP', 'PHASE', 'JOB', 'DETAIL'], ...rows]), table(lines)]
    .filter(Boolean)
    .join('\n\n');
}

export function listFlows(answers: FlowAnswer[], now: number, withNamespace: boolean): Listing {
  const few = (names: string[]) =>
    names.slice(0, STEPS_NAMED).join(',') +
      (names.length > STEPS_NAMED ? `,+${names.length - STEPS_NAMED}` : '') || '-';
  const entries = answers.map((item) => {
    const { namespace, name, phase, createdAt, why, steps } = item;
    const inPhase = (...phases: Step['phase'][]) =>
      few(steps.filter((step) => phases.includes(step.phase)).map((step) => step.name));
    const row = [
      namespace,
      name,
      phase,
      `${completed(item)}/${steps.length}`,
      inPhase('Running', 'Restarting', 'Completing'),
      inPhase('Pending'),
      inPhase('Waiting'),
      age(createdAt, now),
      why?.reason ?? '',
      why?.message ?? '',
    ];
    return { item, rows: [row.slice(withNamespace ? 0 : 1)] };
  });
  const columns = 'NAMESPACE NAME PHASE COMPLETED RUNNING PENDING WAITING AGE REASON +MESSAGE'.split(' ');
  return { columns: columns.slice(withNamespace ? 0 : 1), entries };
}
