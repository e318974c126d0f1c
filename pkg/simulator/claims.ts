/** Plays Kubernetes' controller of resource claims: makes them from templates, and frees them after their pods. */
import { type Pod, Pods } from '../api/core.ts';
import { hasEnded } from '../api/pod-end.ts';
import {
  CLAIM_FINALIZER,
  type ResourceClaim,
  ResourceClaims,
  ResourceClaimTemplates,
} from '../api/resource.ts';
import type { Ref } from '../kube/client.ts';
import type { MemoryApi } from './api.ts';

/** `later` runs a step once the controller has got round to it. */
export function controlClaims(api: MemoryApi, later: (step: () => void) => void): void {
  let made = 0;
  const isLive = (namespace: string | undefined, { name, uid }: { name: string; uid: string }): boolean => {
    const pod = api.get(Pods, { namespace, name });
    return pod?.metadata.uid === uid && !hasEnded(pod);
  };

  function generate(ref: Ref): void {
    const pod = api.get(Pods, ref);
    if (!pod || hasEnded(pod) || pod.metadata.deletionTimestamp) return;
    const { namespace, name, uid } = pod.metadata;
    const known = pod.status?.resourceClaimStatuses ?? [];
    const added = (pod.spec.resourceClaims ?? []).flatMap((entry) => {
      const template = api.get(ResourceClaimTemplates, {
        namespace,
        name: entry.resourceClaimTemplateName ?? '',
      });
      if (!template || known.some((each) => each.name === entry.name)) return [];
      const ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }];
      const metadata = { namespace, name: `${name}-${entry.name}-${made++}`, ownerReferences };
      const draft = { metadata, spec: template.spec.spec };
      return { name: entry.name, resourceClaimName: api.create(ResourceClaims, draft).metadata.name };
    });
    if (added.length > 0) api.patch(Pods, ref, { status: { resourceClaimStatuses: [...known, ...added] } });
  }

  function free(ref: Ref): void {
    const claim = api.get(ResourceClaims, ref);
    if (!claim) return;
    const { namespace, finalizers, ownerReferences } = claim.metadata;
    const { reservedFor = [] } = claim.status ?? {};
    const kept = reservedFor.filter((each) => each.resource !== 'pods' || isLive(namespace, each));
    const owner = ownerReferences?.find(({ kind, controller }) => controller && kind === 'Pod');
    if (kept.length === 0 && owner && !isLive(namespace, owner)) api.delete(ResourceClaims, ref);
    else if (kept.length === reservedFor.length) return;
    else if (kept.length > 0) api.patch(ResourceClaims, ref, { status: { reservedFor: kept } });
    else {
      const metadata = { finalizers: finalizers?.filter((each) => each !== CLAIM_FINALIZER) };
      api.patch(ResourceClaims, ref, { metadata, status: null });
    }
  }

  api.listeners.push((kind, before, after) => {
    if (kind === ResourceClaims && (after as ResourceClaim | undefined)?.status)
      later(() => free(after!.metadata));
    if (kind === ResourceClaimTemplates)
      for (const { metadata } of api.list(Pods)) later(() => generate(metadata));
    const pod = kind === Pods ? ((after ?? before) as Pod) : undefined;
    if (!pod?.spec.resourceClaims?.length) return;
    if (!before) later(() => generate(pod.metadata));
    if (after && !hasEnded(pod)) return;
    for (const { resourceClaimName: name } of [
      ...pod.spec.resourceClaims,
      ...(pod.status?.resourceClaimStatuses ?? []),
    ])
      if (name) later(() => free({ namespace: pod.metadata.namespace, name }));
  });
}
