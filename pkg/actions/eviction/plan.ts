/** Plans a preemptor's whole start: where its pods go, and the fewest victims that make it possible. */
import { placeGroup } from '../../framework/place-group.ts';
import { type Placements, placementsOf } from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import type { Transaction } from '../../framework/transaction.ts';
import { type Amounts, Total } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import { FOR_VICTIMS } from '../../model/reservation.ts';
import { chargeOf, type Task } from '../../model/task.ts';
import type { Right, Victim, Victims } from './victims.ts';

/** Up to this many victims times pods, a victim is also spared if the pods can go to other nodes. */
const THOROUGH = 1000;

export interface Plan {
  readonly placements: Placements;
  readonly victims: readonly Victim[];
  readonly right?: Right;
  /** What the pods are charged where they go. */
  readonly charge?: Amounts;
}

/** Where `allocate` would put the job as things stand, so that nothing is evicted for a plan that it would not carry out. */
export function tryOut(
  session: Session,
  trial: Transaction,
  job: Job,
  tasks: readonly Task[],
): Placements | undefined {
  const start = trial.checkpoint();
  const wait = placeGroup(session, trial, job, { members: job.ready ? tasks : undefined });
  const placements = placementsOf(trial.placed);
  trial.rollback(start);
  return wait ? undefined : placements;
}

/** Room first, since its victims free quota too. The caller undoes the trial. */
export function plan(victims: Victims, wanted: readonly Task[]): Plan | undefined {
  const { session, trial, preemptor, right } = victims;
  const start = trial.checkpoint();
  if (placeGroup(session, trial, preemptor, { room: victims, members: preemptor.ready ? wanted : undefined }))
    return undefined;
  let placements = placementsOf(trial.placed);
  const tasks = [...placements.keys()];
  const forRoom = [...victims.chosen];
  const charge = chargeOf(tasks);
  trial.rollback(start);
  for (const victim of forRoom) victims.suppose(victim);
  const refusal = () => session.refusesCharge(preemptor, charge);
  if (!victims.relieve(refusal, placements)) return undefined;

  const works = (): boolean => {
    const checkpoint = trial.checkpoint();
    if (refusal()) return false;
    trial.reserve(preemptor, FOR_VICTIMS, placements);
    const found = tryOut(session, trial, preemptor, tasks);
    trial.rollback(checkpoint);
    placements = found ?? placements;
    return !!found;
  };
  const thorough = victims.chosen.length * tasks.length <= THOROUGH;
  const needs = needsOf(placements);
  const isInTheWay = ({ node }: { node: NodeInfo | undefined }): boolean =>
    [...(needs.get(node!) ?? [])].some(([resource, amount]) => amount > node!.meter(resource).free);
  const needed = victims.reprieve(
    ({ pods }) => (thorough || ![...pods.values()].some(isInTheWay)) && works(),
  );
  return works() ? { placements, victims: needed, right, charge } : undefined;
}

function needsOf(placements: Placements): Map<NodeInfo, Total> {
  const needs = new Map<NodeInfo, Total>();
  for (const [{ shape }, { node }] of placements)
    needs.set(node, (needs.get(node) ?? new Total()).add(shape.requests));
  return needs;
}
