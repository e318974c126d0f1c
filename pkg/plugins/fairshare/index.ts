/** Shares what a queue can use between its users, by dominant resource. */
import { z } from 'zod';
import { LABEL_KEY } from '../../api/label-selector.ts';
import type { Sample } from '../../framework/hooks.ts';
import { definePlugin, number } from '../../framework/plugin.ts';
import type { Session } from '../../framework/session.ts';
import { unknownWord } from '../../framework/suggest.ts';
import { abstain, reject, type Vote } from '../../framework/votes.ts';
import { Job } from '../../model/job.ts';
import { labelOf } from '../../placement/selectors.ts';
import { halfLifeOf, percent } from '../past.ts';
import { Owed } from './owed.ts';
import { accountName, type UserShare, Users } from './users.ts';
import { isQueueResource, readVolcano, resourceName, volcanoArguments } from './volcano.ts';

/** Users can choose their labels, so there can be any number of them. */
const MAX_IN_METRICS = 200;
const GAUGES = [
  ['share', "The dominant share of its queue's cap that a user has running or admitted."],
  ['grant', "The dominant share of its queue's cap that water-filling gives a user."],
  ['past', "A user's dominant share of its queue's cap, averaged with the half-life."],
  ['budget', 'The jobs that one pass examines for a user.'],
] as const;

const count = (value: number, what: string) => number(z.number().int().min(1)).prefault(value).describe(what);

const known = {
  'user-label': z
    .string()
    .trim()
    .regex(LABEL_KEY, 'expected the key of a label, such as example.com/user')
    .optional()
    .describe("The PodGroup label that names a job's user. Without it, the namespace does."),
  'jobs-per-pass': count(300, "The jobs of a queue that one pass examines, split by its users' grants."),
  'min-jobs-per-user': count(20, 'The fewest jobs that one pass examines for each user.'),
  'half-life': halfLifeOf('Users are ordered by their past use'),
  ...volcanoArguments,
};

const args = z.looseObject(known).superRefine((given, context) => {
  for (const key of Object.keys(given).filter((each) => !(each in known))) {
    const problem = isQueueResource(key)
      ? resourceName.safeParse(given[key]).error?.issues[0]?.message
      : unknownWord('argument of fairshare', key, Object.keys(known));
    if (problem) context.addIssue({ code: 'custom', path: [key], message: problem });
  }
  if (given['half-life'] !== undefined && given['fairshare.halfLifeMinutes'] !== undefined)
    context.addIssue({
      code: 'custom',
      path: ['half-life'],
      message: 'fairshare.halfLifeMinutes says the same; keep one',
    });
});

const surveys = new WeakMap<Session, Users>();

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
    largest
      .filter((each) => each[gauge] !== undefined)
      .map((each) => ({
        name: `rota_fairshare_${gauge}`,
        help,
        labels: { queue: each.queue, user: each.user },
        value: each[gauge]!,
      })),
  );
}

export const fairshare = definePlugin({
  name: 'fairshare',
  description: 'Shares a queue between its users, in admission and in allocation.',
  args,
  create(given, { warn }) {
    const { 'user-label': label, 'jobs-per-pass': jobsPerPass, 'min-jobs-per-user': minJobsPerUser } = given;
    const volcano = readVolcano(given, warn);
    const halfLife = given['half-life'] ?? volcano?.halfLife ?? 0;
    const applies = ({ queue }: Job): boolean => !!queue && (volcano?.applies(queue) ?? true);
    const userOf = (job: Job): string => (label && labelOf(job.labels, label)) || job.namespace;
    // Each comparison of two users' jobs needs these.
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
      surveys
        .set(
          session,
          new Users(session, {
            grouping,
            jobsPerPass,
            minJobsPerUser,
            halfLife,
            resourceOf: volcano?.resourceOf,
          }),
        )
        .get(session)!;
    const describe = (job: Job, users: Users): string => {
      const { grant, past } = users.of(job);
      const lately = past === undefined ? '' : `; lately it has had ${percent(past)}`;
      return `${grouping(job)} has ${percent(users.has(job))} of it, and a fair share of ${percent(grant)}${lately}`;
    };
    const order = (a: Job, b: Job, session: Session): number => {
      if (a.priority !== b.priority) return b.priority - a.priority;
      if ((a.queue === b.queue && userOf(a) === userOf(b)) || !applies(a) || !applies(b)) return 0;
      const users = usersIn(session);
      return users.past(a) - users.past(b) || users.has(a) - users.has(b);
    };
    const owedIn = (session: Session): Owed => new Owed(session, usersIn(session));

    const isAtShare = (job: Job, session: Session): boolean =>
      (job.unmet.has(volcano!.resourceOf(job.queue!)) ||
        job.requested.has(volcano!.resourceOf(job.queue!))) &&
      usersIn(session).hasGrant(job);
    const gate = (job: Job, session: Session): Vote => {
      if (!volcano?.gate || !applies(job) || !isAtShare(job, session) || session.ledger.isGuaranteed(job))
        return abstain;
      session.retryUnless(job, `at share ${job.uid}`, (later) => !!job.queue && isAtShare(job, later));
      const headline = `its user has a fair share of ${volcano.resourceOf(job.queue!)}`;
      return reject('UserShareUsed', `${headline}: ${describe(job, usersIn(session))}`, {
        retryOn: ['quota'],
      });
    };

    return {
      sessionClose: ({ cluster, now }) => void (halfLife > 0 && cluster.past.decayed(halfLife, now)),
      grouping: () => grouping,
      jobLane: userOf,
      laneBudget: (job, session) => usersIn(session).of(job).budget,
      laneOrder: order,
      jobOrder: order,
      jobYields: (job, ahead, session) =>
        (ahead.queue === job.queue && ahead.priority > job.priority) || usersIn(session).hasGrant(job),
      jobEnqueueable(job, session) {
        if (volcano) return gate(job, session);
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
        about instanceof Job && applies(about) ? [describe(about, usersIn(session))] : [],
    };
  },
});
