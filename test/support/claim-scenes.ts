/** Seeded clusters with devices, and pods with claims to put to both schedulers. */
import { claim, deviceClass, slice, withClaim } from './claims.ts';
import { seededIntegers } from './faults/workload.ts';
import { node, pod } from './objects.ts';
import { DEVICE, TRUE_OF_DEVICE } from './selectors.ts';

const [GPU, NIC] = ['gpu.example.com', 'nic.example.com'];
const ROOT = 'resource.kubernetes.io/pcieRoot';
const A = `device.attributes["${GPU}"]`;
const MEMORY = `device.capacity["${GPU}"].memory`;
/** None fails on a device of its class: whether kube-scheduler meets an error depends on its order of search. */
const GPU_SELECTORS = [
  `${MEMORY}.compareTo(quantity("40Gi")) >= 0`,
  `${MEMORY}.isLessThan(quantity("80G"))`,
  `${A}.model == "h100"`,
  `${A}.model.matches("^[ah]100$") && ${A}.index < 4`,
  `${A}.index % 2 == 0`,
  `${A}.driverVersion.isGreaterThan(semver("550.9.0"))`,
  `has(${A}.nvlink) && ${A}.nvlink`,
  `!${A}.?nvlink.orValue(false)`,
];

const inRack = (rack) => ({
  nodeSelectorTerms: [{ matchExpressions: [{ key: 'rack', operator: 'In', values: [rack] }] }],
});
const onNode = (name) => ({
  nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }],
});

export function claimScene(seed, probeCount) {
  const between = seededIntegers(seed * 7919);
  const oneIn = (count) => between(1, count) === 1;
  const oneOf = (...items) => items[between(0, items.length - 1)];
  const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
  const root = () => (oneIn(8) ? {} : { [ROOT]: { string: `pci${between(0, 1)}` } });
  const gpu = (index) => ({
    name: `gpu-${index}`,
    attributes: {
      model: { string: oneOf('a100', 'h100', 't4') },
      index: { int: index },
      driverVersion: { version: oneOf('535.1.0', '550.54.15', '550.9.0') },
      numa: oneIn(6) ? { string: '0' } : { int: between(0, 1) },
      ...(oneIn(2) && { nvlink: { bool: !oneIn(3) } }),
      ...root(),
    },
    capacity: { memory: { value: oneOf('16Gi', '40Gi', '80Gi') } },
  });
  const nic = (index) => ({ name: `nic-${index}`, attributes: root() });

  const nodes = times(5, (index) => `node-${index}`);
  const slices = nodes.flatMap((nodeName) => {
    const devices = times(between(0, 7), gpu);
    const parts = oneIn(3) ? [devices.slice(0, 2), devices.slice(2)] : [devices];
    const pool = { name: nodeName, generation: 2, resourceSliceCount: parts.length + Number(oneIn(8)) };
    const outdated = { nodeName, pool: { ...pool, generation: 1, resourceSliceCount: 1 } };
    return [
      ...parts.map((part, index) => slice(`${nodeName}-gpus-${index}`, GPU, part, { nodeName, pool })),
      ...(oneIn(4) ? [slice(`${nodeName}-old`, GPU, times(8, gpu), outdated)] : []),
      ...(oneIn(2) ? [slice(`${nodeName}-nics`, NIC, times(between(1, 2), nic), { nodeName })] : []),
    ];
  });
  if (oneIn(2)) slices.push(slice('rack-a', NIC, times(2, nic), { nodeSelector: inRack('a') }));
  if (oneIn(3)) slices.push(slice('fabric', NIC, times(1, nic), { allNodes: true }));

  // Some devices are taken, or only watched, by claims that pods can share.
  const allocated = slices
    .filter(({ metadata }) => !metadata.name.endsWith('-old'))
    .flatMap(({ spec }) => spec.devices.filter(() => oneIn(4)).map(({ name }) => ({ spec, device: name })))
    .map(({ spec: { driver, pool, nodeName, nodeSelector }, device }, index) => {
      const admin = oneIn(5) ? { adminAccess: true } : {};
      const results = [{ request: 'gpu', driver, pool: pool.name, device, ...admin }];
      return {
        ...claim(`taken-${index}`, { namespace: 'lab', className: driver, ...admin }),
        status: {
          allocation: { devices: { results }, nodeSelector: nodeName ? onNode(nodeName) : nodeSelector },
          reservedFor: [{ apiGroup: 'example.com', resource: 'things', name: 'thing', uid: 'thing' }],
        },
      };
    });

  const option = () => {
    const className = oneOf(GPU, GPU, GPU, GPU, 'large', NIC);
    const where = className !== NIC && oneIn(2) ? oneOf(...GPU_SELECTORS) : undefined;
    return { className: oneIn(80) ? 'missing' : className, where, count: oneOf(1, 1, 1, 1, 2, 2, 3, 'All') };
  };
  // After one device for `All` in a later alternative, kube-scheduler 1.34 goes on with the first alternative.
  const alternative = (index) => {
    const given = option();
    return index > 0 && given.count === 'All' ? { ...given, count: 1 } : given;
  };
  function wanted() {
    const requests = Object.fromEntries(
      times(oneOf(1, 1, 2, 2, 3), (index) => [
        `r${index}`,
        oneIn(4) ? times(between(2, 3), alternative) : option(),
      ]),
    );
    const names = Object.entries(requests).flatMap(([name, each]) =>
      each.length ? [name, `${name}/choice-0`] : name,
    );
    const constraint = () => ({
      matchAttribute: oneOf(ROOT, `${GPU}/numa`, `${GPU}/model`),
      requests: oneIn(2) ? undefined : [...new Set(times(2, () => oneOf(...names)))],
    });
    // kube-scheduler takes a constraint that `All` cannot meet on one node for an error on every node.
    const hasAll = Object.values(requests)
      .flat()
      .some(({ count }) => count === 'All');
    return { requests, constraints: !hasAll && oneIn(2) ? times(between(1, 2), constraint) : undefined };
  }

  const claims = [];
  const probes = times(probeCount, (index) => {
    const own = oneIn(10) ? [{ ...option(), adminAccess: true }] : times(oneOf(1, 1, 1, 2), wanted);
    const made = own.map((each, at) => claim(`probe-${index}-${at}`, { namespace: 'lab', ...each }));
    claims.push(...made);
    const shared = allocated.length > 0 && oneIn(8) ? [oneOf(...allocated)] : [];
    const names = [...made, ...shared].map(({ metadata }) => metadata.name);
    // An incomplete pool is an error for `All` too, so such a pod is asked about one node.
    const pin = JSON.stringify(own).includes('"All"') ? oneOf(...nodes) : undefined;
    const nodeSelector = pin && { 'kubernetes.io/hostname': pin };
    return { pin, pod: pod(`probe-${index}`, { namespace: 'lab', nodeSelector, ...withClaim(...names) }) };
  });

  const objects = [
    lab({ 'resource.kubernetes.io/admin-access': 'true' }),
    ...nodes.map((name) => node(name, { labels: { rack: oneOf('a', 'b') } })),
    ...[GPU, NIC].map((driver) => deviceClass(driver, `device.driver == "${driver}"`)),
    deviceClass('large', `device.driver == "${GPU}" && ${MEMORY}.isGreaterThan(quantity("20Gi"))`),
    ...slices,
    ...allocated,
    ...claims,
  ];
  return { objects, probes, nodes };
}

const lab = (labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'lab', labels } });

/** One device, and a pod for each selector that is true of it, for its negation, and for one that fails. */
export function selectorScene() {
  const expressions = [...TRUE_OF_DEVICE.flatMap((each) => [each, `!(${each}\n)`]), `${A}.colour == "red"`];
  return {
    nodes: ['node-0'],
    objects: [
      lab(),
      node('node-0'),
      deviceClass(GPU),
      slice('gpus', GPU, [DEVICE], { nodeName: 'node-0' }),
      ...expressions.map((where, index) => claim(`selector-${index}`, { namespace: 'lab', where })),
    ],
    probes: expressions.map((_, index) => ({
      pod: pod(`selector-${index}`, { namespace: 'lab', ...withClaim(`selector-${index}`) }),
    })),
  };
}
