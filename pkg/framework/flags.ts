/** Volcano's per-plugin switches, and the hooks that each turns off. */
import type { HookName } from './hooks.ts';

/** A flag with no hooks is one that no plugin of Rota has a use for. */
export const FLAG_HOOKS = {
  enableJobOrder: ['jobOrder', 'laneOrder'],
  enableTaskOrder: ['taskOrder'],
  enableQueueOrder: ['queueOrder', 'queueTurn'],
  enableJobEnqueued: ['jobEnqueueable'],
  enableJobRequeueable: ['jobRequeueable'],
  enableJobPipelined: ['jobPipelined'],
  enabledAllocatable: ['allocatable'],
  enabledOverused: ['overused'],
  enablePredicate: ['taskValid', 'shapeFilters', 'queueFilters', 'taskFilters', 'gangScopes', 'taskPlaced'],
  enableNodeOrder: ['shapeScorers', 'queueScorers', 'taskScorers', 'cardOrder'],
  enableBestNode: ['bestNode'],
  enablePreemptable: ['preemptable'],
  enableReclaimable: ['reclaimable', 'queueDeserved'],
  enablePreemptive: [],
  enableJobStarving: ['jobStarving'],
  enableJobReady: [],
  enableHierarchy: [],
  enableTargetJob: [],
  enableReservedNodes: [],
  enabledVictim: [],
  enabledClusterOrder: [],
  enabledHyperNodeOrder: ['domainScorer'],
  enabledHyperNodeGradient: [],
  enabledSubJobReady: [],
  enabledSubJobPipelined: [],
  enabledSubJobOrder: [],
} satisfies Record<string, HookName[]>;

export type Flag = keyof typeof FLAG_HOOKS;

/** The flags that the config gives. */
export type Flags = Readonly<Partial<Record<Flag, boolean>>>;
