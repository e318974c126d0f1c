/** What a DRA driver for GPUs publishes. The attributes are named as in NVIDIA's. */
import { DeviceClasses, ResourceSlices } from '../api/resource.ts';

/** The name of the driver, and of its class. */
export const DRA_DRIVER = 'gpu.example.com';

export const gpuClass = () => ({
  apiVersion: DeviceClasses.apiVersion,
  kind: DeviceClasses.kind,
  metadata: { name: DRA_DRIVER },
  spec: { selectors: [{ cel: { expression: `device.driver == "${DRA_DRIVER}"` } }] },
});

/** Every four GPUs share a PCIe root. Those of the first root have 80Gi, and the others 40Gi. */
export function gpuSlice(nodeName: string, count: number) {
  const devices = Array.from({ length: count }, (_, index) => ({
    name: `gpu-${index}`,
    attributes: {
      type: { string: 'gpu' },
      uuid: { string: `GPU-${nodeName}-${index}`.slice(-64) },
      productName: { string: index < 4 ? 'Simulated 80GB' : 'Simulated 40GB' },
      driverVersion: { version: '570.86.15' },
      'resource.kubernetes.io/pcieRoot': { string: `pci0000:0${index >> 2}` },
    },
    capacity: { memory: { value: index < 4 ? '80Gi' : '40Gi' } },
  }));
  return {
    apiVersion: ResourceSlices.apiVersion,
    kind: ResourceSlices.kind,
    metadata: { name: `${nodeName}-${DRA_DRIVER}` },
    spec: {
      driver: DRA_DRIVER,
      nodeName,
      pool: { name: nodeName, generation: 1, resourceSliceCount: 1 },
      devices,
    },
  };
}
