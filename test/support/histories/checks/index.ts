/**
 * What must hold in every history. A new invariant is a file here, and a line in this list. A check judges
 * from API objects and from the names in a session's outcome, never from the scheduler's model.
 */
import type { Pod } from '../../../../pkg/api/core.ts';
import type { Outcome } from '../../../../pkg/framework/outcome.ts';
import type { Run } from '../run.ts';
import { cardRoom } from './cards.ts';
import { claimRoom } from './claims.ts';
import { loneGang } from './lone-gang.ts';
import { modelRoom } from './models.ts';
import { guaranteedRoom, nodeRoom, queueRoom } from './overbooking.ts';
import { overviewLeavesNoTrace } from './overview.ts';
import { evictionPaysOff, requeuePaysOff } from './payoff.ts';
import { noSpinning, rest } from './rest.ts';
import { restartChangesNothing, wakingChangesNothing } from './sleep.ts';
import { starvation } from './starvation.ts';
import { domains } from './topology.ts';
import { victims } from './victims.ts';
import { wholeGangs } from './whole-gangs.ts';

export interface Verdicts {
  /** Counts a situation in which the property could have failed. */
  tested(): void;
  fail(message: string): void;
  /** Fails, and ends the run. */
  abandon(message: string): never;
}

export interface Watcher {
  /** A session has ended, and none of its writes has been sent. */
  cycle?(outcome: Outcome): void;
  /** The API server has stored a bind. */
  bound?(pod: Pod): void;
  outsideEvent?(): void;
  /** The time between two steps has passed. */
  waited?(time: string): void;
  restarting?(): void;
  restarted?(): void;
  /** Outside events have stopped, and no pod has started or ended for an hour. */
  settled?(): void;
  /** Pods were still starting or ending two days after the last outside event. */
  unsettled?(): void;
}

export interface Check {
  name: string;
  appliesTo?(settings: Record<string, unknown>): boolean;
  watch(run: Run, verdicts: Verdicts): Watcher;
}

/** At the end of a run they take turns in this order. Waking and restarting go last, as they can unstick a job. */
export const CHECKS: Check[] = [
  nodeRoom,
  queueRoom,
  guaranteedRoom,
  claimRoom,
  cardRoom,
  modelRoom,
  wholeGangs,
  victims,
  domains,
  loneGang,
  noSpinning,
  rest,
  evictionPaysOff,
  requeuePaysOff,
  starvation,
  overviewLeavesNoTrace,
  wakingChangesNothing,
  restartChangesNothing,
];
