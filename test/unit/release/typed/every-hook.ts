/** A plugin as written for release 0.1.0, with every hook of that release. Do not adapt it to later changes. */
import {
  abstain,
  abstainUntil,
  boolean,
  definePlugin,
  duration,
  type Filter,
  type Hooks,
  names,
  number,
  type Plugin,
  permit,
  type Sample,
  type Scorer,
  type Vote,
  z,
} from 'rota/plugin';

const anyNode: Filter = { reason: 'without a name', mask: 'named', allows: (node) => node.name !== '' };
const level: Scorer = { mask: 'level', max: 0, score: () => 0 };

/** It tells `called` of each hook that runs. It requeues the idle jobs of some namespaces. */
export const everyHook = (called: (hook: string) => void): Plugin =>
  definePlugin({
    name: 'every-hook',
    description: 'Has every hook.',
    args: z.strictObject({
      namespaces: names.prefault('default'),
      patience: duration.prefault('1m'),
      budget: number(z.int().min(1)).prefault(1),
      quiet: boolean.prefault(true),
    }),
    create({ namespaces, patience, budget, quiet }, { flags, warn }) {
      if (!quiet && flags.enableJobOrder === false) warn('the order of jobs is off');
      const answer = <T>(hook: keyof Hooks, value: T): T => {
        called(hook);
        return value;
      };
      return {
        sessionOpen: () => called('sessionOpen'),
        sessionClose: () => called('sessionClose'),
        metrics: ({ cluster }): Sample[] =>
          answer('metrics', [
            { name: 'rota_known_jobs', help: 'Jobs.', labels: { kind: 'all' }, value: cluster.jobs.size },
          ]),
        explain: (about) => answer('explain', [`${about.name} was seen`]),

        queueOrder: (a, b) => answer('queueOrder', b.priority - a.priority),
        jobOrder: (a, b) => answer('jobOrder', b.priority - a.priority),
        taskOrder: (a, b) => answer('taskOrder', a.ordinal - b.ordinal),
        jobLane: (job) => answer('jobLane', job.labels.lane ?? ''),
        laneOrder: (a, b) => answer('laneOrder', a.createdAt - b.createdAt),
        laneBudget: () => answer('laneBudget', budget),
        jobYields: (job, ahead) => answer('jobYields', job.priority < ahead.priority),

        jobEnqueueable: () => answer('jobEnqueueable', abstain),
        jobRequeueable(job, { now }): Vote {
          called('jobRequeueable');
          if (!job.idle || !namespaces.includes(job.namespace)) return abstain;
          const due = (job.record.admittedAt ?? now) + patience;
          return now < due ? abstainUntil(due) : permit('OutOfPatience', 'it was idle for too long');
        },
        jobRequeue(job, { vote, transaction }) {
          called('jobRequeue');
          transaction.record(job, { notes: { ...job.record.notes, 'last-vote': vote.reason } });
        },
        jobPipelined: () => answer('jobPipelined', abstain),
        allocatable: (_job, charge) => answer('allocatable', charge.has('cpu') ? permit() : abstain),
        overused: () => answer('overused', abstain),
        queueCapability: () => answer('queueCapability', undefined),
        queueShare: () => answer('queueShare', undefined),
        queuePool: () => answer('queuePool', undefined),
        nodeWithholds: () => answer('nodeWithholds', undefined),
        holds: () => answer('holds', new Map()),

        jobStarving: (job) => answer('jobStarving', !job.ready),
        preemptable: (victim, claimant) => answer('preemptable', victim.job !== claimant),
        reclaimable: (victim, claimant) => answer('reclaimable', victim.job?.queue !== claimant.queue),
        queueDeserved: (queue) => answer('queueDeserved', queue.deserved),

        taskValid: () => answer('taskValid', abstain),
        shapeFilters: () => answer('shapeFilters', [anyNode]),
        shapeScorers: () => answer('shapeScorers', [level]),
        queueFilters: () => answer('queueFilters', [anyNode]),
        queueScorers: () => answer('queueScorers', [level]),
        taskFilters: () =>
          answer<Filter[]>('taskFilters', [{ reason: 'nowhere', retryOn: ['pods'], allows: () => true }]),
        taskScorers: () => answer('taskScorers', [{ max: 0, score: () => 0 }]),
        bestNode: (_task, search) => answer('bestNode', search.best()),
        gangScopes: () => answer('gangScopes', undefined),
        taskPlaced: () => called('taskPlaced'),
      };
    },
  });
