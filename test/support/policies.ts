/** What the unit tests of the policy plugins share. */
import { Pods } from '../../pkg/api/core.ts';
import { sampleCluster } from '../../pkg/scheduler/metrics.ts';
import { gang } from './objects.ts';

/** One-pod jobs `<prefix>-000`, `<prefix>-001`, …, of one core unless the options say otherwise. */
export const singles = (prefix, count, options = {}) =>
  Array.from({ length: count }, (_, i) =>
    gang(`${prefix}-${String(i).padStart(3, '0')}`, 1, { cpu: 1, ...options }),
  );

/** Such jobs in the namespace of that name. */
export const jobsOf = (user, count, options = {}) => singles(user, count, { namespace: user, ...options });

/** A gang whose pods need `slots` each. */
export function slotGang(name, size, slots, { annotations, ...options } = {}) {
  const minResources = { 'rota.sh/slots': slots * (options.minMember ?? size) };
  const marks = { 'rota.sh/slots': String(slots), ...annotations };
  return gang(name, size, { annotations: marks, group: { minResources }, ...options });
}

/** For each prefix, how many of its pods are on nodes. */
export const running = (w, ...prefixes) => prefixes.map((prefix) => w.bound(`${prefix}-`).length);

export const livePods = (w) =>
  w
    .list(Pods)
    .filter(({ spec, status }) => spec.nodeName && !['Succeeded', 'Failed'].includes(status?.phase));

export function metric(w, name, labels = {}) {
  const matches = (sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value);
  return sampleCluster(w.scheduler).find((sample) => sample.name === name && matches(sample))?.value;
}

export function explain(w, about) {
  const session = w.scheduler.engine.view(w.now);
  return session.tiers.all('explain').flatMap((hook) => hook(about, session));
}
