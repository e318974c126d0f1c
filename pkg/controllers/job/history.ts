/** A Job outlives its PodGroups, so it keeps what they and its evicted pods tell of its setbacks. */
import { formatHistory, HISTORY, JOB_HISTORY, mergeHistory, parseHistory } from '../../api/history.ts';
import { EVICTION_REASON } from '../../api/names.ts';
import { isDeleting } from '../objects.ts';
import type { Observed } from './run.ts';

export function historyOf({ job, group, pods }: Observed): string | undefined {
  // A policy may drop the group at the first eviction, before the scheduler has written to it.
  const evicted = pods.filter((pod) => isDeleting(pod) && pod.metadata.annotations?.[EVICTION_REASON]);
  const news = new Set([group, ...evicted].flatMap((each) => each?.metadata.annotations?.[HISTORY] ?? []));
  const known = job.status?.controlledResources?.[JOB_HISTORY];
  if (news.size === 0) return known;
  return formatHistory([...news].map(parseHistory).reduce(mergeHistory, parseHistory(known)));
}
