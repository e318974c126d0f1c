/** Builders of resource claims, and what the API objects say of devices. */
import { Pods } from '../../pkg/api/core.ts';
import { classResource, ResourceClaims, takenBy } from '../../pkg/api/resource.ts';
import { DRA_DRIVER, gpuClass, gpuSlice } from '../../pkg/sandbox/dra-driver.ts';
import { nodes } from './objects.ts';

const apiVersion = 'resource.k8s.io/v1';

/** What queues call the sandbox's GPUs. */
export const GPUS = classResource(DRA_DRIVER);
export const LARGE = `device.capacity["${DRA_DRIVER}"].memory.compareTo(quantity("80Gi")) >= 0`;
export const SAME_ROOT = { matchAttribute: 'resource.kubernetes.io/pcieRoot' };

/** The class, and node-0, node-1, … with so many GPUs each. The first four of a node are large. */
export function gpuNodes(count, gpus, options) {
  const hosts = nodes(count, options);
  return [gpuClass(), ...hosts, ...hosts.map(({ metadata }) => gpuSlice(metadata.name, gpus))];
}

export const deviceClass = (name, expression, spec) => ({
  apiVersion,
  kind: 'DeviceClass',
  metadata: { name },
  spec: { selectors: expression ? [{ cel: { expression } }] : undefined, ...spec },
});

/** `devices` are names or objects. `spec` says where they are, and may replace the pool. */
export const slice = (name, driver, devices, spec) => ({
  apiVersion,
  kind: 'ResourceSlice',
  metadata: { name },
  spec: {
    driver,
    pool: { name, generation: 1, resourceSliceCount: 1 },
    devices: devices.map((each) => (each.name ? each : { name: each })),
    ...spec,
  },
});

/** `count` may be 'All'. `where` is a CEL expression. */
export const option = ({ count = 1, where, className = DRA_DRIVER, ...rest } = {}) => ({
  deviceClassName: className,
  ...(count === 'All' ? { allocationMode: 'All' } : { allocationMode: 'ExactCount', count }),
  ...(where && { selectors: [{ cel: { expression: where } }] }),
  ...rest,
});

/** One request called gpu, from what `option` takes. Or `requests` by name, where an array lists alternatives. */
function specOf({ requests, constraints, config, ...single }) {
  const request = ([name, each]) =>
    Array.isArray(each)
      ? { name, firstAvailable: each.map((one, index) => ({ name: `choice-${index}`, ...option(one) })) }
      : { name, exactly: option(each) };
  return {
    devices: { requests: Object.entries(requests ?? { gpu: single }).map(request), constraints, config },
  };
}

export const claim = (name, { namespace, ...wanted } = {}) => ({
  apiVersion,
  kind: 'ResourceClaim',
  metadata: { name, namespace },
  spec: specOf(wanted),
});

export const template = (name, { namespace, ...wanted } = {}) => ({
  apiVersion,
  kind: 'ResourceClaimTemplate',
  metadata: { name, namespace },
  spec: { spec: specOf(wanted) },
});

/** Options for `pod` and `gang`. */
export const fromTemplate = (...names) => ({
  resourceClaims: names.map((name) => ({ name, resourceClaimTemplateName: name })),
});
export const withClaim = (...names) => ({
  resourceClaims: names.map((name) => ({ name, resourceClaimName: name })),
});

export const claimNamesOf = ({ spec, status }) =>
  [...(spec.resourceClaims ?? []), ...(status?.resourceClaimStatuses ?? [])].flatMap(
    ({ resourceClaimName }) => resourceClaimName ?? [],
  );

/** As `node-0/gpu-1`, from a world's API objects. */
export const devicesOf = (w, podName) =>
  claimNamesOf(w.get(Pods, podName)).flatMap(
    (name) =>
      w
        .get(ResourceClaims, name)
        ?.status?.allocation?.devices.results.map(({ pool, device }) => `${pool}/${device}`) ?? [],
  );

export const takenDevices = (claims) => claims.flatMap(({ status }) => takenBy(status?.allocation));

/** Says so if two of these claims have one device. */
export function givenTwice(claims) {
  const seen = new Set();
  const twice = takenDevices(claims).find((id) => seen.has(id) || !seen.add(id));
  return twice && `device ${twice} is in two claims`;
}

/** Says why a kubelet would not start this bound pod. `claimNamed` gives the claims of its namespace. */
export function whyNotStartable(pod, claimNamed) {
  const { name, uid } = pod.metadata;
  const names = claimNamesOf(pod);
  if (names.length < (pod.spec.resourceClaims?.length ?? 0))
    return `${name} is bound before its claims exist`;
  for (const each of names) {
    const { allocation, reservedFor } = claimNamed(each)?.status ?? {};
    if (!allocation || !reservedFor?.some((consumer) => consumer.uid === uid))
      return `${name} is bound, and claim ${each} is not reserved for it`;
    const hosts = allocation.nodeSelector?.nodeSelectorTerms[0].matchFields?.[0].values;
    if (hosts && !hosts.includes(pod.spec.nodeName))
      return `${name} is on ${pod.spec.nodeName}, and its devices on ${hosts}`;
  }
  return undefined;
}
