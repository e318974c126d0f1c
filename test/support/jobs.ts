/** Terse builders of Jobs, CronJobs and Commands. They need no cluster. */
import { podTemplate } from './objects.ts';

const BATCH = 'batch.volcano.sh/v1alpha1';
const plain = (object) => JSON.parse(JSON.stringify(object));

/** `task('worker', 2, { cpu: 1, minAvailable: 1 })`. What is not a field of a task goes to `podTemplate`. */
export function task(name, replicas = 1, options = {}) {
  const { minAvailable, maxRetry, policies, dependsOn, partitionPolicy, topologyPolicy, ...pod } = options;
  const fields = { minAvailable, maxRetry, policies, dependsOn, partitionPolicy, topologyPolicy };
  return plain({ name, replicas, ...fields, template: podTemplate(pod) });
}

/** `job('train', [task('worker', 2)], { queue: 'q', labels })`. Other keys go into the spec. */
export function job(name, tasks = [task('main')], { namespace, labels, annotations, ...spec } = {}) {
  const metadata = { name, namespace, labels, annotations };
  return plain({ apiVersion: BATCH, kind: 'Job', metadata, spec: { ...spec, tasks } });
}

export function cronJob(name, schedule, { template = job(name).spec, ...spec } = {}) {
  const jobTemplate = { spec: template };
  return plain({
    apiVersion: BATCH,
    kind: 'CronJob',
    metadata: { name },
    spec: { schedule, ...spec, jobTemplate },
  });
}

/** `command('AbortJob', 'train')`. Its name is generated, so it takes `create` and not `apply`. */
export function command(action, name, { namespace, uid } = {}) {
  return plain({
    apiVersion: 'bus.volcano.sh/v1alpha1',
    kind: 'Command',
    metadata: { generateName: `${name}-`, namespace },
    action,
    target: { kind: action.endsWith('Queue') ? 'Queue' : 'Job', name, uid },
  });
}

const FLOW = 'flow.volcano.sh/v1alpha1';

export function jobTemplate(name, tasks, spec) {
  return { ...job(name, tasks, spec), apiVersion: FLOW, kind: 'JobTemplate' };
}

/** `jobFlow('f', { a: [], b: ['a'] })`: each step with its targets, or with all its fields. */
export function jobFlow(name, steps, spec = {}) {
  const flows = Object.entries(steps).map(([step, fields]) => ({
    name: step,
    ...(Array.isArray(fields) ? { dependsOn: { targets: fields } } : fields),
  }));
  return { apiVersion: FLOW, kind: 'JobFlow', metadata: { name }, spec: { ...spec, flows } };
}
