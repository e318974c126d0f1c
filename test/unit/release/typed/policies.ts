/** Small plugins as written for release 0.1.0, one for each less obvious hook. Do not adapt them to later changes. */
import {
  abstain,
  definePlugin,
  type Filter,
  type Hooks,
  type Job,
  type NodeInfo,
  type Plugin,
  type QueueInfo,
  reject,
  type Session,
} from 'rota/plugin';

type Claim = Parameters<Session['cluster']['addClaim']>[0];
type Pool = NonNullable<ReturnType<Session['pool']>>;
type Hold = NonNullable<ReturnType<ReturnType<NonNullable<Hooks['holds']>>['get']>>;

const named = (name: string, create: () => Hooks): Plugin => definePlugin({ name, create });

/** The cores that an annotation on the queue gives. */
function coresIn({ annotations }: QueueInfo, key: string): Map<string, number> | undefined {
  const text = annotations[key];
  return text === undefined ? undefined : new Map([['cpu', Number(text) * 1000]]);
}

/** Keeps the minimum of each job with the label `vip` from all others, until it starts. */
export const vip = named('vip', () => ({
  holds({ cluster }) {
    const holds = new Map<Job, Hold>();
    for (const job of cluster.waiting) {
      if (!job.labels.vip || job.ready) continue;
      holds.set(job, { keeps: (_account, resource, _other) => job.minResources.get(resource) ?? 0 });
    }
    return holds;
  },
}));

export const annotated = named('annotated', () => ({
  queueCapability: (queue) => coresIn(queue, 'cap'),
  queueShare: (queue) => coresIn(queue, 'share'),
  queueDeserved: (queue) => coresIn(queue, 'deserved'),
}));

/** Puts a queue with the annotation `pool` in a pool that is as large as that queue's guarantee. */
export const pooled = named('pooled', () => ({
  queuePool(queue, { cluster }): Pool | undefined {
    if (!queue.annotations.pool) return undefined;
    const Total = cluster.capacity.constructor as new () => Pool['capacity'];
    return {
      name: `pool "${queue.annotations.pool}"`,
      capacity: new Total().add(queue.guarantee),
      used: queue.account.allocated,
      accounts: [queue.account],
      live: true,
      figure: 'its guarantee',
    };
  },
}));

/** A queue that uses four cores starts nothing more. */
export const rationed = named('rationed', () => ({
  overused: ({ queue }) =>
    queue && queue.account.allocated.of('cpu') >= 4000
      ? reject('RationUsed', 'the queue has had its ration', { retryOn: ['quota'] })
      : abstain,
}));

/** Keeps a gang within the rack of its first member, and tries each rack in turn. */
export const racks = named('racks', () => {
  const within = (rack: string | undefined): Filter => ({
    reason: 'in another rack',
    allows: (node) => node.labels.rack === rack,
  });
  return {
    taskFilters({ job }) {
      const first = [...(job?.tasks ?? [])].find((task) => task.node)?.node;
      return first && [within(first.labels.rack)];
    },
    shapeScorers: () => [{ mask: 'first-rack', score: (node) => (node.labels.rack === 'a' ? 10_000 : 0) }],
    gangScopes: (tasks, { cluster }) =>
      [...new Set(cluster.nodes.list.map((node) => node.labels.rack))].map((rack) => ({
        tasks,
        scope: () => within(rack),
      })),
  };
});

export const storage = named('storage', () => ({
  nodeWithholds: (node: NodeInfo) => (node.labels.storage ? ['cpu'] : undefined),
}));

/** Refuses a job twice, with nothing to wait for, and each time asks for another session at once. */
export const thirdTime = named('third-time', () => {
  const refusals = new Map<Job, Set<Session>>();
  return {
    jobEnqueueable(job, session) {
      const sessions = (refusals.get(job) ?? new Set<Session>()).add(session);
      refusals.set(job, sessions);
      if (sessions.size > 2) return abstain;
      session.postpone(job);
      return reject('NotYet', 'it is not the third time', { retryOn: [] });
    },
  };
});

export type Alarm = (parking: Session['cluster']['parking'], job: Job) => void;

export const ALARMS: Record<string, Alarm> = {
  wake: (parking, job) => parking.wake(job),
  wakeAll: (parking) => parking.wakeAll(),
  raise: (parking) => parking.raise('storage'),
};

/** Refuses jobs until that time. Their waits do not say so: the plugin wakes them itself. */
export const gate = (opens: number, alarm: Alarm): Plugin =>
  named('gate', () => {
    const refused = new Set<Job>();
    return {
      jobEnqueueable(job, { now }) {
        if (now >= opens) return abstain;
        refused.add(job);
        return reject('GateShut', 'the gate is shut', { retryOn: ['storage'] });
      },
      sessionClose(session) {
        session.wakeAt(opens);
        if (session.now < opens) return;
        for (const job of refused) alarm(session.cluster.parking, job);
        refused.clear();
      },
    };
  });

/** Until that time, keeps room on the node that a job's annotation `seat` names, against all but higher priorities. */
export const seats = (until: number): Plugin =>
  named('seats', () => {
    const claims = new Map<Job, Claim>();
    return {
      sessionOpen(session) {
        const { cluster, now } = session;
        session.wakeAt(until);
        if (now >= until) {
          for (const claim of claims.values()) cluster.removeClaim(claim);
          if (claims.size > 0) cluster.parking.raise('room');
          claims.clear();
          return;
        }
        for (const job of cluster.waiting) {
          const node = cluster.nodes.get(job.annotations.seat ?? '');
          const [task] = job.tasks;
          if (!node || !task || claims.has(job)) continue;
          const claim: Claim = {
            job,
            node,
            shape: task.shape,
            ofPlugin: true,
            yieldsTo: (other, _now) => other.priority > task.priority,
          };
          claims.set(job, claim);
          cluster.addClaim(claim);
          session.report(job, 'Seated', `room is kept on ${node.name}`);
        }
      },
    };
  });

/** A job with the label `doomed` is voted out while it has pods on nodes, and they are evicted. */
export const doom = named('doom', () => ({
  jobRequeueable: (job) =>
    job.labels.doomed && job.active > 0
      ? { verdict: 'permit', reason: 'Doomed', message: 'it is doomed' }
      : abstain,
  jobRequeue(job, { vote, transaction }) {
    for (const task of job.tasks) if (task.node) transaction.evict(task, vote.reason, vote.message);
  },
}));
