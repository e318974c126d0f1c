/** Plays the kubelet: starts bound pods, finishes them on time, and completes their deletion. */
import { type Pod, Pods } from '../api/core.ts';
import { hasEnded } from '../api/pod-end.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { watch } from '../kube/watch.ts';
import type { Logger } from '../telemetry/log.ts';
import { admit, awaitsCards } from './device-plugin.ts';
import { nextStep, type Tracked } from './pod-script.ts';

const RETRY_AFTER = 1000;
const LONGEST_TIMER = 2 ** 31 - 1;

type Timed = Tracked & { timer?: NodeJS.Timeout };

/** Serves the pods on every node for which `isSimulated` holds, until the returned function is called. */
export async function simulateKubelets(
  client: KubeClient,
  log: Logger,
  isSimulated: (node: string) => boolean = () => true,
): Promise<() => void> {
  const pods = new Map<string, Timed>();

  /** A kubelet admits one pod at a time. */
  const admissions = new Map<string, Promise<unknown>>();

  async function serveCards({ metadata }: Pod): Promise<void> {
    const all = await client.list(Pods);
    const pod = all.find((each) => each.metadata.uid === metadata.uid);
    if (!pod || !awaitsCards(pod)) return;
    const { writes, status } = admit(pod, all, Date.now());
    for (const [{ metadata: ref }, annotations] of writes)
      await client.patch(Pods, ref, { metadata: { annotations } });
    if (status) await client.patch(Pods, metadata, { status }, { subresource: 'status' });
  }

  function admitInTurn(pod: Pod): Promise<void> {
    const node = pod.spec.nodeName!;
    const turn = (admissions.get(node) ?? Promise.resolve()).then(() => serveCards(pod));
    admissions.set(node, Promise.allSettled([turn]));
    return turn;
  }

  function later(tracked: Timed, wait: number): void {
    if (Number.isFinite(wait)) tracked.timer = setTimeout(advance, Math.min(wait, LONGEST_TIMER), tracked);
  }

  async function advance(tracked: Timed): Promise<void> {
    clearTimeout(tracked.timer);
    const { pod } = tracked;
    const { uid, name, resourceVersion } = pod.metadata;
    const step = nextStep(tracked, Date.now());
    try {
      if (awaitsCards(pod)) await admitInTurn(pod);
      else if (step === 'delete') await client.delete(Pods, pod.metadata, { uid, gracePeriodSeconds: 0 });
      else if ('wait' in step) later(tracked, step.wait);
      else {
        const patch = { metadata: { resourceVersion }, status: step.status };
        await client.patch(Pods, pod.metadata, patch, { subresource: 'status' });
      }
    } catch (error) {
      // The watch brings whatever changed the pod under us.
      if (isApiError(error, 404) || isApiError(error, 409) || pods.get(uid)?.pod !== pod) return;
      log.warn(`cannot update pod ${name}, and will keep trying: ${error}`);
      later(tracked, RETRY_AFTER);
    }
  }

  function remove({ uid }: { uid: string }): void {
    clearTimeout(pods.get(uid)?.timer);
    pods.delete(uid);
  }

  function upsert(pod: Pod): void {
    if (!isSimulated(pod.spec.nodeName!)) return;
    const tracked = Object.assign(pods.get(pod.metadata.uid) ?? { inherited: hasEnded(pod) }, { pod });
    pods.set(pod.metadata.uid, tracked);
    void advance(tracked);
  }

  const bound = watch(client, Pods, { upsert, remove }, { log, fieldSelector: 'spec.nodeName!=' });
  await bound.synced;
  return () => {
    bound.stop();
    for (const uid of pods.keys()) remove({ uid });
  };
}
