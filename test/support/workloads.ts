/** The recommended config, and the controllers that make pods while a story runs. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { Pods } from '../../pkg/api/core.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { ROOT } from '../../pkg/sandbox/paths.ts';
import { pod, podGroup } from './objects.ts';

const RECOMMENDED = parse(readFileSync(join(ROOT, 'deploy/chart/scheduler.yaml'), 'utf8'));

/** The chart's config. `recommended('preempt', 'reclaim')` has those actions too, after `allocate`. */
export function recommended(...evicting) {
  const actions = RECOMMENDED.actions.replace('allocate', ['allocate', ...evicting].join(', '));
  return { ...structuredClone(RECOMMENDED), actions };
}

/** Runs `act` once, just after the object of that name first meets `holds`. */
export function once(w, kind, name, holds, act) {
  let done = false;
  w.api.listeners.push((changed, _before, after) => {
    if (done || changed !== kind || after?.metadata.name !== name || !holds(after)) return;
    done = true;
    w.at(w.now, () => act(after));
  });
}

/** As a Job's controller does: it creates the group now, and the pods once that is admitted. */
export function afterAdmission(w, [group, ...pods]) {
  const isAdmitted = ({ status }) => status?.phase === 'Inqueue';
  once(w, PodGroups, group.metadata.name, isAdmitted, () => w.apply(pods));
  return w.apply(group);
}

export const ownedBy = ({ metadata: { name, uid } }, manifest) => ({
  ...manifest,
  metadata: {
    ...manifest.metadata,
    ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }],
  },
});

/**
 * A Spark app: a group with a minimum of one, and the pod `<name>-driver`. Once that runs, it creates
 * `<name>-exec-0` and so on, and it ends with the first of those. Other options are those of the pods.
 */
export function spark(w, name, { executors, minCpu, queue, runTime, ...options }) {
  const driver = `${name}-driver`;
  const executor = (i) => pod(`${name}-exec-${i}`, { ...options, group: name, runTime });
  const hasPhase =
    (phase) =>
    ({ status }) =>
      status?.phase === phase;
  once(w, Pods, driver, hasPhase('Running'), (owner) =>
    w.apply(Array.from({ length: executors }, (_, i) => ownedBy(owner, executor(i)))),
  );
  once(w, Pods, `${name}-exec-0`, hasPhase('Succeeded'), () => w.finish(driver));
  const { priorityClassName } = options;
  return w.apply(
    podGroup(name, { queue, priorityClassName, minResources: { cpu: minCpu } }),
    pod(driver, { ...options, group: name }),
  );
}

/** From now on, the list gets `<job> <reason>` for each requeue. */
export function watchRequeues(w) {
  const requeues = [];
  const { onCycle } = w;
  w.onCycle = (outcome) => {
    onCycle(outcome);
    requeues.push(...outcome.requeues.map(({ job, reason }) => `${job.name} ${reason}`));
  };
  return requeues;
}
