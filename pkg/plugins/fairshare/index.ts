/** Shares what a queue can use between its users, by dominant resource. */
import { z } from 'zod';
import { LABEL_KEY } from '../../api/label-selector.ts';
import type { Sample } from '../../framework/hooks.ts';
import { definePlugin, number } from '../../framework/plugin.ts';
import type { Session } from '../../framework/session.ts';
import { abstain, reject } from '../../framework/votes.ts';
import { Job } from '../../model/job.ts';
import { labelOf } from '../../placement/selectors.ts';
import { Owed } from './owed.ts';
import { accountName, type UserShare, Users } from './users.ts';

/** Users can choose their labels, so there can be any number of them. */
const MAX_IN_METRICS = 200;
const GAUGES = [
  ['share', "The dominant share of its queue's cap that a user has running or admitted."],
  ['grant', "The dominant share of its queue's cap that water-filling gives a user."],
  ['budget', 'The jobs that one pass examines for a user.'],
] as const;

const count = (value: number, what: string) => number(z.number().int().min(1)).prefault(value).describe(what);

const args = z.strictObject({
  'user-label': z
    .string()
    .trim()
    .regex(LABEL_KEY, 'expected the key of a label, such as example.com/user')
    .optional()
    .describe("The PodGroup label that names a job's user. Without it, the namespace does."),
  'jobs-per-pass': count(300, "The jobs of a queue that one pass examines, split by its users' grants."),
  'min-jobs-per-user': count(20, 'The fewest jobs that one pass examines for each user.'),
});

const surveys = new WeakMap<Session, Users>();
const percent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;

/** Every user of every queue. Undefined if the plugin is off. */
export function userShares(session: Session): UserShare[] | undefined {
  // The plugin's own hook makes the survey, since only it has the arguments.
  for (const hook of session.tiers.all('metrics')) hook(session);
  const users = surveys.get(session);
  return users && sharesOf(users, session);
}

const sharesOf = (users: Users, { cluster }: Session): UserShare[] =>
  cluster.queues.list.flatMap((queue) => [...users.in(queue).values()]);

function samples(shares: UserShare[]): Sample[] {
  const largest = shares.sort((a, b) => b.share + b.grant - a.share - a.grant).slice(0, MAX_IN_METRICS);
  return GAUGES.flatMap(([gauge, help]) =>
    largest.map((each) => ({
      name: `rota_fairshare_${gauge}`,
      help,
      labels: { queue: each.queue, user: each.user },
      value: each[gauge],
    })),
  );
}

export const fairshare = definePlugin({
  name: 'fairshare',
  description: 'Shares a queue between its users, in admission and in allocation.',
  args,
  create({ 'user-label': label, 'jobs-per-pass': jobsPerPass, 'min-jobs-per-user': minJobsPerUser }) {
    const userOf = (job: Job): string => (label && labelOf(job.labels, label)) || job.namespace;
    // Each comparison of two jobs needs these.
    const names = new WeakMap<object, string>();
    const grouping = (job: Job): string => {
      let name = names.get(job.group!);
      if (name === undefined) {
        name = accountName(userOf(job), job.queue!.name);
        names.set(job.group!, name);
      }
      return name;
    };
    const usersIn = (session: Session): Users =>
      surveys.get(session) ??
      surveys.set(session, new Users(session, { grouping, jobsPerPass, minJobsPerUser })).get(session)!;
    const describe = (job: Job, users: Users): string =>
      `${grouping(job)} has ${percent(users.has(job))} of it, and a fair share of ${percent(users.of(job).grant)}`;
    const order = (a: Job, b: Job, session: Session): number => {
      if (a.priority !== b.priority) return b.priority - a.priority;
      if (!a.queue || !b.queue || grouping(a) === grouping(b)) return 0;
      const users = usersIn(session);
      return users.has(a) - users.has(b);
    };
    const owedIn = (session: Session): Owed => new Owed(session, usersIn(session));

    return {
      jobLane: userOf,
      laneBudget: (job, session) => usersIn(session).of(job).budget,
      laneOrder: order,
      jobOrder: order,
      jobYields: (job, ahead, session) =>
        (ahead.queue === job.queue && ahead.priority > job.priority) || usersIn(session).hasGrant(job),
      jobEnqueueable(job, session) {
        const users = usersIn(session);
        const { waiter, resource } = session.memo(owedIn).keptFrom(job) ?? {};
        if (!waiter || !resource) return abstain;
        const isOwed = (later: Session): boolean => later.memo(owedIn).lacking(waiter).includes(resource);
        session.retryUnless(job, `owed ${waiter.uid} ${resource}`, isOwed);
        // The reason and headline of a full queue: a backlog is not rewritten each time that the two alternate.
        const headline = `queue "${job.queue!.name}" has too little ${resource}`;
        const message = `${headline}: what is free is kept for a user below their share; ${describe(job, users)}`;
        return reject('QueueFull', message, { retryOn: ['quota'], wantsNodes: job.wait?.wantsNodes });
      },
      metrics: (session) => samples(sharesOf(usersIn(session), session)),
      explain: (about, session) =>
        about instanceof Job && about.queue ? [describe(about, usersIn(session))] : [],
    };
  },
});
