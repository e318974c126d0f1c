/** Builders of storage manifests. */
export const DRIVER = 'disk.example.com';
const STORAGE = 'storage.k8s.io/v1';

/** Node affinity, or the `required` part of a volume's, for these values of a label. */
export const nodeTerms = (key, ...values) => ({
  nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values }] }],
});

/** It waits for the first consumer. `provisioner: false` makes it a class of static volumes. */
export const storageClass = (name, { provisioner = DRIVER, ...fields } = {}) => ({
  apiVersion: STORAGE,
  kind: 'StorageClass',
  metadata: { name },
  provisioner: provisioner || 'kubernetes.io/no-provisioner',
  volumeBindingMode: 'WaitForFirstConsumer',
  ...fields,
});

/** `volume('v', { class: 'local', size: '2Gi', on: nodeTerms(…) })`. Other keys go into the spec. */
export const volume = (name, { class: storageClassName, size = '1Gi', on, labels, ...spec } = {}) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name, labels },
  spec: {
    storageClassName,
    capacity: { storage: size },
    accessModes: ['ReadWriteOnce'],
    csi: { driver: DRIVER, volumeHandle: name },
    nodeAffinity: on && { required: on },
    ...spec,
  },
  status: { phase: 'Available' },
});

export const claim = (name, { class: storageClassName, size = '1Gi', metadata, ...spec } = {}) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name, ...metadata },
  spec: {
    storageClassName,
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: size } },
    ...spec,
  },
});

export const BOUND = { 'pv.kubernetes.io/bind-completed': 'yes' };

/** A volume and a claim of the same name, bound to each other. */
export function boundClaim(
  name,
  { namespace = 'default', accessModes = ['ReadWriteOnce'], ...options } = {},
) {
  return [
    volume(name, { ...options, accessModes, claimRef: { namespace, name } }),
    claim(name, { metadata: { namespace, annotations: BOUND }, accessModes, volumeName: name }),
  ];
}

/** The `volumes` of a pod. */
export const mounts = (...claims) =>
  claims.map((claimName, index) => ({ name: `data-${index}`, persistentVolumeClaim: { claimName } }));

export const attachLimit = (nodeName, count) => ({
  apiVersion: STORAGE,
  kind: 'CSINode',
  metadata: { name: nodeName },
  spec: { drivers: [{ name: DRIVER, nodeID: nodeName, allocatable: { count } }] },
});

export const attachment = (persistentVolumeName, nodeName) => ({
  apiVersion: STORAGE,
  kind: 'VolumeAttachment',
  metadata: { name: `${persistentVolumeName}-${nodeName}` },
  spec: { attacher: DRIVER, nodeName, source: { persistentVolumeName } },
});

/** The driver, as one that publishes what it has left. */
export const trackingDriver = () => ({
  apiVersion: STORAGE,
  kind: 'CSIDriver',
  metadata: { name: DRIVER },
  spec: { storageCapacity: true },
});

export const storageCapacity = (name, storageClassName, matchLabels, capacity, fields = {}) => ({
  apiVersion: STORAGE,
  kind: 'CSIStorageCapacity',
  metadata: { name },
  storageClassName,
  nodeTopology: { matchLabels },
  capacity,
  ...fields,
});
