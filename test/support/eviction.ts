/** What the tests of queues and eviction share. */
import { PodDisruptionBudgets, Pods } from '../../pkg/api/core.ts';
import { EVICTION_REASON } from '../../pkg/api/names.ts';
import { matchesSelector } from '../../pkg/placement/selectors.ts';
import { gang, priorityClass } from './objects.ts';
import { configWith, world } from './world.ts';

export const ALL_ACTIONS = 'enqueue, allocate, preempt, reclaim, backfill, requeue';
export const CAPACITY = { proportion: false, capacity: {} };

export const low = (name, size, options) =>
  gang(name, size, { priorityClassName: 'low', stopTime: '10s', ...options });
export const high = (name, size, options) => gang(name, size, { priorityClassName: 'high', ...options });
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/**
 * A world with the classes low, mid and high, in which a victim is replaced as soon as it terminates, as
 * under a ReplicaSet. `w.evicted` lists the victims' names.
 */
export function evictingWorld(plugins = {}, actions = ALL_ACTIONS, options = {}) {
  const { config = configWith(plugins, actions) } = options;
  const w = world({ ...options, config });
  // A new process has new plugins too.
  const restart = w.restart.bind(w);
  w.restart = () => {
    restart();
    w.reconfigure(config);
  };
  w.evicted = [];
  w.api.listeners.push((kind, before, after) => {
    if (kind !== Pods || !after?.metadata.deletionTimestamp || before.metadata.deletionTimestamp) return;
    const { [EVICTION_REASON]: reason, ...annotations } = after.metadata.annotations;
    if (!reason) return;
    const { name, namespace, labels } = after.metadata;
    w.evicted.push(name);
    for (const { metadata, spec, status } of w.list(PodDisruptionBudgets)) {
      const spent = { status: { disruptionsAllowed: status.disruptionsAllowed - 1 } };
      if (matchesSelector(spec.selector, labels ?? {}))
        w.api.patch(PodDisruptionBudgets, metadata, spent, true);
    }
    const metadata = { name: `${name}r`, namespace, labels, annotations };
    w.at(w.now, () => w.apply({ kind: 'Pod', metadata, spec: { ...after.spec, nodeName: undefined } }));
  });
  w.eventsOf = (reason) => w.events.filter((event) => event.reason === reason);
  return w.apply(priorityClass('low', 1), priorityClass('mid', 5), priorityClass('high', 10));
}

export const budget = (name, matchLabels, disruptionsAllowed) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name },
  spec: { selector: { matchLabels } },
  status: { observedGeneration: 1, disruptionsAllowed },
});
