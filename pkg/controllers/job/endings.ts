/** What follows for a Job from the way in which its pods end. */
import type { Pod } from '../../api/core.ts';
import { endOf, failuresOf, hasEnded } from '../../api/pod-end.ts';
import { troubleOf } from '../../api/pod-trouble.ts';
import { isDeleting, warning } from '../objects.ts';
import { isTracked } from './pod-state.ts';
import { type Incident, policyFor } from './policies.ts';
import type { Run } from './run.ts';

/** How long a pod that its kubelet rejected is kept before it is replaced. It doubles each time. */
const FIRST_BACKOFF = 2000;
const LAST_BACKOFF = 300_000;

/** One backoff serves all the rejected pods of a Job. It starts over after a quiet spell. */
function backOff({ ledger, observed: { now } }: Run, rejected: Pod[]): void {
  const last = ledger.rejection;
  if (!rejected[0] || rejected.some(({ metadata }) => metadata.uid === last?.pod)) return;
  const count = last && now < last.until + 2 * LAST_BACKOFF ? last.count : 0;
  const until = now + Math.min(FIRST_BACKOFF * 2 ** count, LAST_BACKOFF);
  ledger.rejection = { pod: rejected[0].metadata.uid, count: count + 1, until };
}

/** Enters the pods that have ended in the ledger. Returns the failures and evictions that are news. */
export function recordEndings(run: Run): Incident[] {
  const incidents: Incident[] = [];
  const rejected: Pod[] = [];
  for (const [member, pod] of run.pods) {
    const task = run.blueprint.taskOf.get(member);
    // A deleted pod loses its finalizer once its end is accounted for.
    const accounted = run.isFinished(member) || (isDeleting(pod) && !isTracked(pod));
    const end = task && !accounted && !run.isStale(member, pod) ? endOf(pod) : undefined;
    if (!end) continue;
    const failed = end === 'Failed' || (end === 'Evicted' && !policyFor(run, { event: 'PodEvicted', task }));
    if (end === 'Finished') run.ledger.succeeded.add(member);
    if (failed) run.ledger.failed.add(member);
    if (end === 'Finished' || end === 'BrokenGang' || run.isOutdated(pod)) continue;
    if (end === 'Rejected') {
      if (!isDeleting(pod)) rejected.push(pod);
      continue;
    }
    const { reason, message: text } = troubleOf(pod)!;
    // The controller is about to delete this pod, and with it the only record of why.
    if (!failed && !isDeleting(pod) && isTracked(pod)) run.notes.push(warning(reason, text));
    incidents.push({
      event: failed ? 'PodFailed' : 'PodEvicted',
      task,
      members: [member],
      exitCodes: failed ? failuresOf(pod).map(({ exitCode }) => exitCode) : undefined,
      free: end === 'Preempted' || undefined,
      text,
    });
  }
  if (run.active) backOff(run, rejected);
  return incidents;
}

/** The pod was taken away but not deleted. Its successor needs its name, so it is time for it to go. */
export function blocksSuccessor(run: Run, member: string, pod: Pod): boolean {
  const { active, blueprint, ledger } = run;
  if (!hasEnded(pod) || run.isFinished(member) || !active || blueprint.problem) return false;
  return (
    blueprint.taskOf.has(member) && (endOf(pod) !== 'Rejected' || run.reached(ledger.rejection?.until ?? 0))
  );
}
