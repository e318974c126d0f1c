/** Seeded small clusters, and pods to place on them, that mix every hard placement rule. */
import fc from 'fast-check';
import { SELECTED_NODE } from '../../pkg/placement/storage.ts';
import { node, pod, resources } from './objects.ts';
import { HOST, ZONE } from './peers.ts';
import * as storage from './storage.ts';

export const NAMESPACES = { red: { team: 'x' }, green: { team: 'x' }, blue: { team: 'y' } };
const NODES = [0, 1, 2, 3, 4, 5].map((index) => `node-${index}`);
const LABELS = { app: ['a', 'b', 'c'], rev: ['1', '2'] };
const ZONES = ['z1', 'z2', 'z3'];
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

/** In how many pods of a hundred each rule appears. One that refuses most nodes would hide the others. */
const MIXES = [
  { affinity: 35, spread: 45, volumes: 30, running: 12 },
  { affinity: 4, spread: 100, volumes: 4, running: 2 },
  { affinity: 4, spread: 10, volumes: 90, running: 2 },
  { affinity: 55, spread: 10, volumes: 4, running: 8 },
];

export class Dice {
  #stream;

  constructor(seed) {
    this.#stream = fc.sample(fc.noBias(fc.infiniteStream(fc.nat(2 ** 30))), { seed, numRuns: 1 })[0];
  }

  int = (low, high) => low + (this.#stream.next().value % (high - low + 1));
  pick = (...options) => options[this.int(0, options.length - 1)];
  /** What `make` gives, in that many cases of a hundred. */
  maybe = (percent, make = () => true) => (this.int(1, 100) <= percent ? make() : undefined);
  some = (low, high, make) => Array.from({ length: this.int(low, high) }, (_, index) => make(index));
}

const namespaceOf = (d) => d.pick('red', 'red', 'red', 'green', 'blue');
const topologyKey = (d) => d.pick(HOST, HOST, ZONE, ZONE, 'rack');

export const podLabels = (d) => ({
  app: d.pick(...LABELS.app),
  ...d.maybe(70, () => ({ rev: d.pick(...LABELS.rev) })),
});

function selector(d, labels) {
  const app = d.pick(labels.app, d.pick(...LABELS.app));
  const expression = (operator, values) => ({ matchExpressions: [{ key: 'app', operator, values }] });
  const odd = [{}, undefined, expression('Exists'), expression('DoesNotExist'), expression('NotIn', [app])];
  if (d.maybe(20)) return d.pick(...odd);
  return d.pick({ matchLabels: { app } }, expression('In', [...new Set([app, d.pick(app, 'c')])]));
}

function affinityTerm(d, labels) {
  const labelSelector = selector(d, labels);
  return {
    labelSelector,
    topologyKey: topologyKey(d),
    namespaces: d.maybe(20, () => d.some(1, 2, () => namespaceOf(d))),
    namespaceSelector: d.maybe(25, () => d.pick({}, { matchLabels: { team: d.pick('x', 'y') } })),
    ...(labelSelector && d.maybe(30, () => ({ [d.pick('matchLabelKeys', 'mismatchLabelKeys')]: ['rev'] }))),
  };
}

function constraint(d, labels, key) {
  const labelSelector = selector(d, labels);
  const soft = d.maybe(15);
  return {
    labelSelector,
    topologyKey: key,
    maxSkew: d.pick(1, 1, 1, 2),
    whenUnsatisfiable: soft ? 'ScheduleAnyway' : 'DoNotSchedule',
    minDomains: soft ? undefined : d.maybe(30, () => d.int(2, 5)),
    nodeAffinityPolicy: d.pick(undefined, 'Honor', 'Ignore', 'Ignore'),
    nodeTaintsPolicy: d.pick(undefined, 'Honor', 'Ignore'),
    matchLabelKeys: labelSelector && d.maybe(25, () => ['rev']),
  };
}

/** Affinity and anti-affinity, each in about `percent` of the pods, and spread. */
export function peerRules(d, labels, percent, spreadPercent) {
  const terms = () => ({
    [REQUIRED]: d.some(1, d.pick(1, 2), () => affinityTerm(d, labels)),
    preferredDuringSchedulingIgnoredDuringExecution: d.maybe(30, () => [
      { weight: d.int(1, 100), podAffinityTerm: affinityTerm(d, labels) },
    ]),
  });
  return {
    affinity: { podAffinity: d.maybe(percent, terms), podAntiAffinity: d.maybe(percent, terms) },
    topologySpreadConstraints: d.maybe(spreadPercent, () =>
      [...new Set(d.some(1, 2, () => topologyKey(d)))].map((key) => constraint(d, labels, key)),
    ),
  };
}

export function someNode(d, name) {
  const labels = {
    [ZONE]: d.maybe(88, () => d.pick(...ZONES)),
    rack: d.maybe(85, () => d.pick('1', '2', '3')),
  };
  const taint = () => [
    { key: 'pool', value: 'gpu', effect: d.pick('NoSchedule', 'NoExecute', 'PreferNoSchedule') },
  ];
  return node(name, { cpu: 8, labels, taints: d.maybe(25, taint), unschedulable: d.maybe(4) });
}

const somewhere = (d) =>
  d.pick(
    undefined,
    storage.nodeTerms(ZONE, d.pick(...ZONES), d.pick(...ZONES)),
    storage.nodeTerms(HOST, d.pick(...NODES), d.pick(...NODES), d.pick(...NODES)),
  );

/** Everything is in the namespace `red`. Returns the objects and the names of the claims. */
function someStorage(d) {
  const size = () => d.pick('1Gi', '1Gi', '2Gi', '3Gi');
  const zoneLabel = () => ({
    [d.pick(ZONE, 'failure-domain.beta.kubernetes.io/zone')]: d.pick('z1', 'z2', 'z1__z3', 'z2__z3'),
  });
  const bound = d.some(8, 8, (index) =>
    storage.boundClaim(`bound-${index}`, {
      namespace: 'red',
      on: d.maybe(50, () => somewhere(d)),
      labels: d.maybe(30, zoneLabel),
      accessModes: [d.pick('ReadWriteOnce', 'ReadWriteMany', 'ReadWriteOncePod')],
    }),
  );
  const free = d.some(5, 9, (index) => ({
    ...storage.volume(`free-${index}`, {
      class: d.pick('static', 'static', 'static', 'zonal'),
      size: size(),
      on: somewhere(d),
      labels: { tier: d.pick('fast', 'slow') },
      accessModes: d.pick(['ReadWriteOnce'], ['ReadWriteOnce', 'ReadWriteMany']),
      volumeMode: d.maybe(15, () => 'Block'),
      claimRef: d.maybe(15, () => ({ namespace: 'red', name: `open-${index}` })),
    }),
    status: { phase: d.maybe(10, () => 'Released') ?? 'Available' },
  }));
  const open = d.some(10, 10, (index) =>
    storage.claim(`open-${index}`, {
      class:
        d.maybe(8, () => d.pick('immediate', 'missing')) ?? d.pick('static', 'static', 'zonal', 'tracked'),
      size: size(),
      accessModes: [d.maybe(20, () => 'ReadWriteMany') ?? 'ReadWriteOnce'],
      selector: d.maybe(20, () => ({ matchLabels: { tier: 'fast' } })),
      metadata: { namespace: 'red', annotations: d.maybe(10, () => ({ [SELECTED_NODE]: d.pick(...NODES) })) },
    }),
  );
  const allowedTopologies = [{ matchLabelExpressions: [{ key: ZONE, values: ['z1', d.pick('z2', 'z3')] }] }];
  const capacity = (zone) => {
    const fields = { metadata: { name: zone, namespace: 'red' }, maximumVolumeSize: d.maybe(30, size) };
    return storage.storageCapacity(zone, 'tracked', { [ZONE]: zone }, size(), fields);
  };
  const objects = [
    storage.storageClass('static', { provisioner: false }),
    storage.storageClass('zonal', { provisioner: 'zonal.example.com', allowedTopologies }),
    storage.storageClass('tracked'),
    storage.storageClass('immediate', { volumeBindingMode: 'Immediate' }),
    storage.trackingDriver(),
    ZONES.map(capacity),
    NODES.flatMap((name) => d.maybe(60, () => storage.attachLimit(name, d.int(1, 3))) ?? []),
    d.some(2, 2, (index) => storage.attachment(`bound-${index}`, d.pick(...NODES))),
    bound,
    free,
    open,
  ];
  const names = (claims) => claims.map(({ metadata }) => metadata.name);
  return { objects: objects.flat(2), bound: names(bound.map(([, claim]) => claim)), open: names(open) };
}

function podOptions(d, claims, volumePercent) {
  const mounted = d.maybe(volumePercent, () => new Set(d.some(1, 2, () => d.pick(...claims))));
  const iscsi = { targetPortal: 'portal.invalid', iqn: 'iqn.2001-04.com.example:disk', lun: 0 };
  const disk = d.maybe(8, () => ({ name: 'disk', iscsi: { ...iscsi, readOnly: d.pick(true, false) } }));
  const port = () => ({ containerPort: 80, hostPort: 80, protocol: d.pick('TCP', 'UDP') });
  return {
    namespace: mounted ? 'red' : namespaceOf(d),
    labels: podLabels(d),
    volumes: [...storage.mounts(...(mounted ?? [])), ...(disk ? [disk] : [])],
    container: { ports: d.maybe(10, () => [port()]) },
  };
}

/** Some are being resized, some have finished, and some are to be made terminating. */
function runningPod(d, index, claims, mix) {
  const options = podOptions(d, claims, 25);
  const { affinity } = peerRules(d, options.labels, mix.running, 0);
  const made = pod(`running-${index}`, {
    ...options,
    affinity,
    cpu: 1,
    nodeName: d.pick(...NODES),
    schedulerName: 'other',
  });
  const requests = () => resources({ cpu: d.pick('500m', 3) });
  const resized = () => ({
    phase: 'Running',
    conditions: d.maybe(40, () => [
      { type: 'PodResizePending', status: 'True', reason: d.pick('Infeasible', 'Deferred') },
    ]),
    containerStatuses: [
      { name: 'main', resources: { requests: requests() }, allocatedResources: requests() },
    ],
  });
  const status = d.maybe(8, () => ({ phase: 'Succeeded' })) ?? d.maybe(25, resized);
  return { ...made, status, terminating: !status && d.maybe(15) };
}

function probePod(d, index, claims, pin, mix) {
  const options = podOptions(d, claims, mix.volumes);
  const rules = peerRules(d, options.labels, mix.affinity, mix.spread);
  const byName = {
    nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [pin] }] }],
  };
  const rack = { key: 'rack', operator: d.pick('Gt', 'Lt', 'NotIn'), values: [d.pick('1', '3')] };
  const required = pin
    ? d.pick(byName, storage.nodeTerms(HOST, pin))
    : d.maybe(30, () => d.pick(somewhere(d), { nodeSelectorTerms: [{ matchExpressions: [rack] }] }));
  return pod(`probe-${index}`, {
    ...options,
    ...rules,
    affinity: { ...rules.affinity, nodeAffinity: required && { [REQUIRED]: required } },
    nodeSelector: pin ? undefined : d.maybe(8, () => ({ rack: d.pick('1', '2') })),
    tolerations: d.maybe(65, () => [d.pick({ operator: 'Exists' }, { key: 'pool', value: 'gpu' })]),
    cpu: d.maybe(15, () => d.pick(3, 4, 5, 6)) ?? '100m',
  });
}

/** Every other probe is pinned to one node. */
export function scene(seed, probeCount) {
  const d = new Dice(seed);
  const { objects, bound, open } = someStorage(d);
  const namespaces = Object.entries(NAMESPACES).map(([name, labels]) => ({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, labels },
  }));
  const mix = MIXES[seed % MIXES.length];
  const running = d.some(mix.spread / 5, 28, (index) => runningPod(d, index, bound, mix));
  const probes = d.some(probeCount, probeCount, (index) => {
    const pin = index % 2 === 0 ? d.pick(...NODES) : undefined;
    return { pin, pod: probePod(d, index, [...bound, ...open], pin, mix) };
  });
  return {
    nodes: NODES,
    objects: [...namespaces, ...NODES.map((name) => someNode(d, name)), ...objects, ...running],
    probes,
  };
}
