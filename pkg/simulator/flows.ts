/** Runs JobFlows in a world, by the decisions of the real JobFlow controller. */
import { z } from 'zod';
import { type Job, Jobs } from '../api/batch.ts';
import { type JobFlow, JobFlows, JobTemplates } from '../api/flow.ts';
import { jobSpec } from '../api/schemas/job.ts';
import { decide } from '../controllers/jobflow/decide.ts';
import { controllerOf } from '../controllers/objects.ts';
import { keyOf } from '../kube/client.ts';
import { podSpec } from './schemas.ts';
import type { World } from './world.ts';

/** A patch is free-form, so only the Job that it leads to can be checked. */
const pods = z.object({ tasks: z.array(z.object({ template: z.object({ spec: podSpec }) })) });

/** Returns the function that hears of each Job whose phase has changed. */
export function runFlows(world: World, warn: (message: string) => void): (job: Job) => void {
  const { api } = world;
  const flows = new Map<string | undefined, JobFlow>();
  /** The API in memory does not get a Job's status. */
  const jobs = new Map<string, Job>();

  function sync(uid: string | undefined): void {
    const flow = flows.get(uid);
    if (!flow) return;
    const { namespace, name: flowName } = flow.metadata;
    const { create, status, obstacles, notices } = decide({
      flow,
      template: (name) => api.get(JobTemplates, { namespace, name }),
      job: (name) => jobs.get(keyOf({ namespace, name })) ?? api.get(Jobs, { namespace, name }),
      now: world.now,
    });
    flows.set(uid, { ...flow, status });
    for (const text of [...obstacles.map(({ message }) => message), ...notices])
      warn(`JobFlow ${flowName}: ${text}`);
    for (const { metadata, spec: given } of create) {
      const { data: spec, error = pods.safeParse(spec).error } = jobSpec.safeParse(given);
      const [issue] = error?.issues ?? [];
      if (issue)
        throw new Error(
          `JobFlow ${flowName}: the patch for Job ${metadata.name} is invalid: ${z.core.toDotPath(issue.path)}: ${issue.message}`,
        );
      api.create(Jobs, { metadata: { ...metadata, name: metadata.name! }, ...{ spec } });
    }
  }

  api.listeners.push((kind, _, after) => {
    if (kind === JobFlows) flows.set(after!.metadata.uid, after as JobFlow);
    const touched = kind === JobFlows ? [after!.metadata.uid] : kind === JobTemplates ? flows.keys() : [];
    for (const uid of touched) world.at(world.now, () => sync(uid));
  });
  return (job) => {
    const uid = controllerOf(job)?.uid;
    if (!uid) return;
    jobs.set(keyOf(job.metadata), job);
    world.at(world.now, () => sync(uid));
  };
}
