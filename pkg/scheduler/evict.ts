/** Carries out evictions, through the Eviction API. */
import { Pods } from '../api/core.ts';
import { EVICTION_REASON } from '../api/names.ts';
import type { Eviction } from '../framework/outcome.ts';
import { isApiError } from '../kube/errors.ts';
import { type Context, isKnown } from './context.ts';
import { type Flow, retryPause, send } from './outbox.ts';

const RETRY = { base: 1000, max: 30_000 };

/** It keeps trying for as long as the pod is there: the rest of its gang is on its way out. */
export function* evict(context: Context, eviction: Eviction): Flow {
  const { task, reason, message } = eviction;
  const { namespace, name, uid } = task;
  const ref = { namespace, name };
  const annotation = { metadata: { uid, annotations: { [EVICTION_REASON]: reason } } };
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: ref,
    deleteOptions: { preconditions: { uid } },
  };
  const wanted = (): boolean =>
    isKnown(context.cluster, task) && task.state === 'leaving' && task.goneBy === undefined;

  let annotated = false;
  for (let failures = 1; wanted(); failures++) {
    let error: Error | undefined;
    if (!annotated) error = (yield* send({ verb: 'patch', kind: Pods, ref, body: annotation })).error;
    annotated = !error;
    error ??= (yield* send({ verb: 'post', kind: Pods, ref, subresource: 'eviction', body })).error;
    if (!error) {
      context.event(task, 'Warning', 'Evict', `${reason}: ${message}`);
      return context.host.evicted?.(eviction);
    }
    if (isApiError(error, 404)) return;
    context.report(
      task,
      'EvictionRefused',
      `cannot evict it (${reason}), and will keep trying: ${error.message}`,
    );
    yield retryPause(failures, RETRY.base, RETRY.max);
  }
}
