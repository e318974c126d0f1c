/** Watches JobFlows and their templates, and carries out the plan that `decide` makes for each flow. */
import { isFinished, type Job, Jobs } from '../../api/batch.ts';
import { CREATED_BY_TEMPLATE, type JobFlow, JobFlows, JobTemplates } from '../../api/flow.ts';
import { isApiError, keyOf } from '../../kube/client.ts';
import type { Context } from '../context.ts';
import { controllerOf, isDeleting, isKind, normal, refOf, sameJson, warning } from '../objects.ts';
import { decide, hasRecordedEnd, type Plan, stepsOf } from './decide.ts';
import { jobNameOf } from './job.ts';
import { phaseIn, storedRecords } from './records.ts';

/** A quota or a webhook that refused a Job may allow it later, and no watch tells when. */
const RETRY_REFUSED = 30_000;
/** The status counts pods, so it would otherwise be written for each one that starts or ends. */
const REST = 200;
/** A flow can have hundreds of steps that lack a template. Its status has the rest. */
const MAX_WARNINGS = 10;

/** The annotation has the namespace, a dot and the template's name. */
function templateKeyOf({ metadata: { namespace, annotations } }: Job): string | undefined {
  const made = annotations?.[CREATED_BY_TEMPLATE];
  return made?.startsWith(`${namespace}.`) ? made.replace('.', '/') : undefined;
}

/** Returns whether a finished Job may be deleted: that of a step must wait until its flow has recorded the end. */
export function runJobFlowController(context: Context): (job: Job) => boolean {
  const { client, jobs } = context;
  const flows = context.watch(JobFlows);
  const templates = context.watch(JobTemplates);
  const keyIn = ({ metadata }: JobFlow, name: string) => keyOf({ namespace: metadata.namespace, name });
  const jobNames = (flow: JobFlow) => [
    ...stepsOf(flow).map((step) => jobNameOf(flow, step)),
    ...storedRecords(flow).keys(),
  ];
  const flowsOfJob = flows.index((flow) => jobNames(flow).map((name) => keyIn(flow, name)));
  const flowsOfTemplate = flows.index((flow) => stepsOf(flow).map(({ name }) => keyIn(flow, name)));
  const jobsOfTemplate = jobs.index(templateKeyOf);
  /** By the UID of the flow. Volcano's CRD drops the status message, so that cannot tell what is news. */
  const warned = new Map<string, Set<string>>();

  function warn(flow: JobFlow, { obstacles, notices }: Plan): void {
    const { uid } = flow.metadata;
    const all = [...obstacles, ...notices.map((message) => ({ reason: 'NotActedOn', message }))];
    const causes = all.slice(0, MAX_WARNINGS);
    for (const { reason, message } of causes) {
      const known = warned.get(uid)?.has(message) || flow.status?.state?.message?.includes(message);
      if (!known) context.record(JobFlows, flow, warning(reason, message));
    }
    warned.set(uid, new Set(causes.map(({ message }) => message)));
  }

  const work = context.workQueue('jobflow', 8, async (key) => {
    const flow = flows.get(refOf(key));
    if (!flow || isDeleting(flow)) return {};
    const { namespace } = flow.metadata;
    const fetched = new Map<string, Job | undefined>();
    const refusals = new Map<string, string>();
    const job = (name: string) => fetched.get(name) ?? jobs.get({ namespace, name });
    // A deleted Job fails the flow for good, so a cache that lags must not be taken for a deletion.
    for (const [name, record] of storedRecords(flow)) {
      const cached = job(name);
      if (!isFinished(phaseIn(record)) && (!cached || controllerOf(cached)?.uid !== flow.metadata.uid))
        fetched.set(name, await client.get(Jobs, { namespace, name }));
    }
    const plan = () =>
      decide({
        flow,
        job,
        template: (name) => templates.get({ namespace, name }),
        refusal: (name) => refusals.get(name),
        now: Date.now(),
      });

    await jobs.writeEach(plan().create, async (draft) => {
      const name = draft.metadata.name!;
      try {
        // Strict, since the CRD cannot check the field names in a patch.
        fetched.set(name, await client.create(Jobs, draft, { strict: true }));
        context.record(JobFlows, flow, normal('Created', `created Job ${name}`));
      } catch (error) {
        if (!isApiError(error, 400, 403, 413, 422)) throw error;
        refusals.set(name, error.message);
      }
      return fetched.get(name);
    });
    const outcome = plan();
    const { status, remove } = outcome;
    if (!sameJson(flow.status, status))
      await flows.shows(await client.replace(JobFlows, { ...flow, status }, { subresource: 'status' }));
    warn(flow, outcome);
    for (const each of remove) await context.remove(Jobs, each);
    return { rest: REST, wakeAt: refusals.size > 0 ? Date.now() + RETRY_REFUSED : undefined };
  });
  work.follow(flows, (flow) => keyOf(flow.metadata));
  flows.onChange((old, current) => current || warned.delete(old!.metadata.uid));
  const wake = (users: JobFlow[]) => {
    for (const { metadata } of users) work.add(keyOf(metadata));
  };
  jobs.onChange((old, current) => wake(flowsOfJob(keyOf((current ?? old)!.metadata))));
  templates.onChange((old, current) => wake(flowsOfTemplate(keyOf((current ?? old)!.metadata))));

  const listing = context.workQueue('jobtemplate', 4, async (key) => {
    const template = templates.get(refOf(key));
    const names = jobsOfTemplate(key).map(({ metadata }) => metadata.name);
    const status = { jobDependsOnList: names.length > 0 ? names.sort() : undefined };
    if (template && !sameJson(template.status, status))
      await templates.shows(
        await client.replace(JobTemplates, { ...template, status }, { subresource: 'status' }),
      );
    return { rest: REST };
  });
  listing.follow(templates, (template) => keyOf(template.metadata));
  listing.follow(jobs, templateKeyOf);

  return (job) => {
    const owner = controllerOf(job);
    if (!isKind(owner, JobFlows)) return true;
    const flow = flowsOfJob(keyOf(job.metadata)).find(({ metadata }) => metadata.uid === owner?.uid);
    return !flow || isDeleting(flow) || hasRecordedEnd(flow, job.metadata.name);
  };
}
