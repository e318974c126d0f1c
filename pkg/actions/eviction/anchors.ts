/** An anchor is the last pod that meets the required affinity of a pod that is planned or nominated. It is no victim. */
import type { Session } from '../../framework/session.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import { isNominated, yieldsTo } from '../../model/reservation.ts';
import type { Task } from '../../model/task.ts';
import { termsOf } from '../../placement/peer-terms.ts';

/** Where a member of the preemptor is to go, as far as that has been planned. */
export type NodeOf = (member: Task) => NodeInfo | undefined;

const follows = (task: Task): boolean => !!termsOf(task)?.near[0];

export class Anchors {
  readonly #session: Session;
  readonly #preemptor: Job;
  readonly #members: Task[];

  constructor(session: Session, preemptor: Job) {
    this.#session = session;
    this.#preemptor = preemptor;
    this.#members = preemptor.pendingTasks().filter(follows);
  }

  /** Whether one of these pods is an anchor once the others have gone. */
  include(pods: readonly Task[], nodeOf: NodeOf): boolean {
    const [session, preemptor] = [this.#session, this.#preemptor];
    const { cluster, now } = session;
    const areNeeded = (task: Task, node: NodeInfo | undefined): boolean =>
      !!node &&
      pods.some((pod) => termsOf(task)?.near[0]?.selects(pod, cluster)) &&
      !!session.fit(task).neighbours?.needs(node, pods);
    if (this.#members.some((member) => areNeeded(member, nodeOf(member)))) return true;
    for (const { job, task, node } of cluster.rooms.repelling) {
      if (!task || job === preemptor || !isNominated(job) || !areNeeded(task, node)) continue;
      if (yieldsTo(job, preemptor, preemptor.requested, now)) continue;
      session.retryOn(preemptor, ['pods']);
      return true;
    }
    return false;
  }
}
