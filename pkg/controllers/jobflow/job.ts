/** The Job that a step makes from its template. */
import type { Job, JobSpec } from '../../api/batch.ts';
import {
  CREATED_BY_FLOW,
  CREATED_BY_TEMPLATE,
  type FlowStep,
  type JobFlow,
  JobFlows,
  type JobTemplate,
} from '../../api/flow.ts';
import { DEFAULT_QUEUE } from '../../api/names.ts';
import type { Draft } from '../../kube/client.ts';
import { isMap, ownedBy } from '../objects.ts';

const MAX_LABEL = 63;
/** What identifies an item of a list, most specific first: a volume mount has a name too. */
const MERGE_KEYS = ['mountPath', 'containerPort', 'name'];
/** Volcano's CRD writes these into every patch, so there they cannot be told from a user's choice. */
const CRD_DEFAULTS = { queue: DEFAULT_QUEUE, maxRetry: 3 };

export const jobNameOf = ({ metadata }: JobFlow, step: FlowStep): string => `${metadata.name}-${step.name}`;

function mergeLists(base: unknown[], patch: unknown[]): unknown[] {
  const key = MERGE_KEYS.find((each) => [...base, ...patch].every((item) => isMap(item) && each in item));
  if (!key || patch.length === 0) return patch;
  const idOf = (item: unknown) => (item as Record<string, unknown>)[key];
  const result = [...base];
  for (const item of patch) {
    const position = result.findIndex((each) => idOf(each) === idOf(item));
    if (position < 0) result.push(item);
    else result[position] = merge(result[position], item);
  }
  return result;
}

/** Like a strategic merge patch, without its directives. Null removes a key. */
function merge(base: unknown, patch: unknown): unknown {
  if (Array.isArray(base) && Array.isArray(patch)) return mergeLists(base, patch);
  if (!isMap(patch)) return patch;
  const result = new Map(Object.entries(isMap(base) ? base : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) result.delete(key);
    else result.set(key, merge(result.get(key), value));
  }
  return Object.fromEntries(result);
}

/** Gives tasks their default names, so that a patch can address them. */
function withTaskNames(spec: Record<string, unknown>): Record<string, unknown> {
  if (!Array.isArray(spec.tasks)) return spec;
  return { ...spec, tasks: spec.tasks.map((task, position) => ({ name: `default${position}`, ...task })) };
}

/** The keys of the step's patch that would reset the template to a default of the CRD, and are not applied. */
export function unappliedKeys({ patch }: FlowStep, { spec }: JobTemplate): string[] {
  return Object.entries(CRD_DEFAULTS)
    .filter(
      ([key, value]) => patch?.jobSpec?.[key] === value && (spec[key as keyof JobSpec] ?? value) !== value,
    )
    .map(([key]) => key);
}

function specOf(step: FlowStep, template: JobTemplate): JobSpec {
  if (!step.patch?.jobSpec) return template.spec;
  const patch = { ...step.patch.jobSpec };
  for (const key of unappliedKeys(step, template)) delete patch[key];
  return merge(withTaskNames(template.spec), withTaskNames(patch)) as JobSpec;
}

export function jobFor(flow: JobFlow, step: FlowStep, template: JobTemplate): Draft<Job> {
  const { namespace, name } = flow.metadata;
  const annotations = {
    [CREATED_BY_FLOW]: `${namespace}.${name}`,
    [CREATED_BY_TEMPLATE]: `${namespace}.${step.name}`,
  };
  return {
    metadata: {
      name: jobNameOf(flow, step),
      namespace,
      labels: Object.fromEntries(
        Object.entries(annotations).filter(([, value]) => value.length <= MAX_LABEL),
      ),
      annotations,
      ownerReferences: ownedBy(JobFlows, flow.metadata),
    },
    spec: specOf(step, template),
  };
}
