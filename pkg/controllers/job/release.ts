/** Takes the controller's finalizer off pods. */
import { type Pod, Pods } from '../../api/core.ts';
import type { KubeClient } from '../../kube/client.ts';
import { tolerate } from '../context.ts';
import { TRACKING } from './names.ts';
import { isTracked } from './pod-state.ts';

const PARALLEL = 32;

export function untrack(client: KubeClient, { metadata }: Pod, resourceVersion?: string): Promise<Pod> {
  const patch = {
    metadata: { uid: metadata.uid, resourceVersion, '$deleteFromPrimitiveList/finalizers': [TRACKING] },
  };
  return client.patch(Pods, metadata, patch, { type: 'strategic' });
}

/** In every namespace. A pod that cannot be changed does not stop the others. */
export async function releaseAll(client: KubeClient): Promise<{ released: number; failures: string[] }> {
  // Listed to the end first, since the token for the next page expires in minutes.
  const tracked: Pod[] = [];
  for await (const { items } of client.pages(Pods)) tracked.push(...items.filter(isTracked));
  const failures: string[] = [];
  const remaining = tracked.values();
  const work = async () => {
    for (const pod of remaining) {
      const { namespace, name } = pod.metadata;
      await untrack(client, pod)
        .catch(tolerate(404))
        .catch((error: Error) => failures.push(`pod ${namespace}/${name}: ${error.message}`));
    }
  };
  await Promise.all(Array.from({ length: PARALLEL }, work));
  return { released: tracked.length - failures.length, failures };
}
