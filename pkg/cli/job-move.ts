/** What `rota job move` checks before it changes a job's queue. */
import { isFinished } from '../api/batch.ts';
import { DEFAULT_QUEUE } from '../api/names.ts';
import { hasEnded } from '../api/pod-end.ts';
import { PodGroups } from '../api/scheduling.ts';
import { queueObstacle } from '../controllers/job/obstacles.ts';
import { controllerOf } from '../controllers/objects.ts';
import { QUEUE_ANNOTATION } from '../controllers/podgroup/decide.ts';
import type { KubeClient } from '../kube/client.ts';
import { knownQueues } from './standing.ts';
import { podsOf, titleOf, type Workload } from './workload.ts';

/** Why the queue would start no job, as far as the user may see. */
export async function obstacleIn(client: KubeClient, queue: string, rotaNamespace: string) {
  const queues = await knownQueues(client, rotaNamespace);
  const status = queues?.find(({ name }) => name === queue);
  const around = {
    queue: () => status && { status },
    hasChildren: () => !!queues?.some(({ parent }) => parent === queue),
  };
  return queues && queueObstacle(queue, around)?.message;
}

/** Resolves to the queue that it is in. */
export async function checkMove(
  client: KubeClient,
  workload: Workload,
  queue: string,
  rotaNamespace: string,
): Promise<string> {
  const { job, kind, object, groups } = workload;
  const title = titleOf(workload);
  if (!job && (kind !== PodGroups || controllerOf(object)))
    throw new Error(`${title} takes its queue from its owner's spec, or the annotation ${QUEUE_ANNOTATION}`);
  const phase = job?.status?.state?.phase;
  if (isFinished(phase)) throw new Error(`${title} is ${phase}, and waits in no queue`);
  const from = (job ?? groups[0])?.spec?.queue || DEFAULT_QUEUE;
  if (from === queue) return from;
  if (
    phase === 'Running' ||
    (await podsOf(client, workload)).some((pod) => pod.spec.nodeName && !hasEnded(pod))
  )
    throw new Error(`${title} has pods on nodes${job ? '; suspend it, move it, and resume it' : ''}`);
  const obstacle = await obstacleIn(client, queue, rotaNamespace);
  if (obstacle) throw new Error(obstacle);
  return from;
}
