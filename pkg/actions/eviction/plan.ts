/** Plans a claimant's whole start: where its pods go, and the fewest victims that make it possible. */
import { type Placements, placeByClearing } from '../../framework/clearing.ts';
import { chargeOf } from '../../framework/gang.ts';
import type { Session } from '../../framework/session.ts';
import type { Transaction } from '../../framework/transaction.ts';
import { Total } from '../../model/amounts.ts';
import type { NodeInfo } from '../../model/node.ts';
import { nominationOf } from '../../model/nomination.ts';
import type { Task } from '../../model/task.ts';
import { placeGang } from '../gang.ts';
import type { Victim, Victims } from './victims.ts';

/** Up to this many victims times pods, a victim is also spared if the pods can go to other nodes. */
const THOROUGH = 1000;

export interface Plan {
  readonly placements: Placements;
  readonly victims: readonly Victim[];
}

/** Where the pods would go as things stand, each to its planned node if it can. It changes nothing. */
export function tryOut(
  session: Session,
  trial: Transaction,
  planned: ReadonlyMap<Task, NodeInfo | undefined>,
): Placements | undefined {
  const [first] = planned.keys();
  if (session.refusesCharge(first!.job!, chargeOf(planned.keys()))) return undefined;
  const start = trial.checkpoint();
  const placements = new Map<Task, NodeInfo>();
  for (const [task, wanted] of planned) {
    const search = session.search(task);
    const node = wanted && search.fits(wanted) ? wanted : session.choose(task, search);
    if (!node) break;
    session.place(trial, task, node);
    placements.set(task, node);
  }
  trial.rollback(start);
  return placements.size === planned.size ? placements : undefined;
}

/** Room first, since its victims free quota too. It leaves the trial as it was. */
export function plan(victims: Victims, tasks: readonly Task[]): Plan | undefined {
  const { trial, claimant, stock } = victims;
  const { session } = stock;
  const charge = chargeOf(tasks);
  const refusal = () => session.refusesCharge(claimant, charge);
  const refused = refusal();
  if (refused && !refused.shortages && !refused.overdrawn) return undefined;

  const start = trial.checkpoint();
  let placements = placeByClearing(session, trial, tasks, victims);
  if (!placements) return undefined;
  const forRoom = [...victims.chosen];
  trial.rollback(start);
  for (const victim of forRoom) victims.suppose(victim);
  let result: Plan | undefined;
  if (victims.relieve(refusal)) {
    const thorough = victims.chosen.length * tasks.length <= THOROUGH;
    const needs = needsOf(placements);
    const isInTheWay = ({ node }: { node: NodeInfo | undefined }): boolean =>
      [...(needs.get(node!) ?? [])].some(([resource, amount]) => amount > node!.meter(resource).free);
    const needed = victims.reprieve(({ pods }) => {
      if (!thorough && ([...pods.values()].some(isInTheWay) || refusal())) return false;
      const found = tryOut(session, trial, placements!);
      placements = found ?? placements;
      return !!found;
    });
    if (starts(session, trial, placements)) result = { placements, victims: needed };
  }
  trial.rollback(start);
  return result;
}

function needsOf(placements: Placements): Map<NodeInfo, Total> {
  const needs = new Map<NodeInfo, Total>();
  for (const [{ shape }, node] of placements)
    needs.set(node, (needs.get(node) ?? new Total()).add(shape.requests));
  return needs;
}

/** Asks `allocate` itself, so that nothing is evicted for a plan that it would not carry out. */
function starts(session: Session, trial: Transaction, placements: Placements): boolean {
  const job = [...placements.keys()][0]!.job!;
  for (const [task, node] of placements) trial.nominate(task, nominationOf(task, node));
  return job.ready || !placeGang(session, trial, job);
}
