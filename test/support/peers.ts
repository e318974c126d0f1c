/** Builders of pod affinity and topology spread, and of nodes in zones. */
import { Nodes } from '../../pkg/api/core.ts';
import { nodes, pod } from './objects.ts';

export const HOST = 'kubernetes.io/hostname';
export const ZONE = 'topology.kubernetes.io/zone';

/** `zones({ a: 2, b: 1 })` is the nodes a-0, a-1 and b-0. */
export const zones = (sizes, options = {}) =>
  Object.entries(sizes).flatMap(([zone, count]) =>
    nodes(count, { prefix: zone, ...options, labels: { [ZONE]: zone, ...options.labels } }),
  );

export const zoneOf = (w, podName) => w.get(Nodes, w.nodeOf(podName)).metadata.labels[ZONE];

/** Another scheduler's pod on a node. */
export const resident = (name, nodeName, options) =>
  pod(name, { nodeName, schedulerName: 'default-scheduler', ...options });

export const term = (app, topologyKey, more) => ({
  labelSelector: { matchLabels: { app } },
  topologyKey,
  ...more,
});

export const required = (...terms) => ({ requiredDuringSchedulingIgnoredDuringExecution: terms });

export const preferred = (podAffinityTerm, weight = 100) => ({
  preferredDuringSchedulingIgnoredDuringExecution: [{ weight, podAffinityTerm }],
});

/** These four are options of a pod. */
export const near = (...terms) => ({ affinity: { podAffinity: required(...terms) } });
export const apart = (...terms) => ({ affinity: { podAntiAffinity: required(...terms) } });
export const app = (name, more) => ({ labels: { app: name, ...more } });
export const spread = (name, topologyKey, more) => ({
  topologySpreadConstraints: [
    term(name, topologyKey, { maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', ...more }),
  ],
});
