/** Admits a job only if its namespace's ResourceQuotas leave room for all the pods of its minimum. */
import { type ResourceQuota, ResourceQuotas } from '../api/core.ts';
import { describeAmount, parseQuantity } from '../api/quantity.ts';
import { definePlugin } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { permit, reject } from '../framework/votes.ts';
import { type Amounts, NOTHING, Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import { Buckets, derived } from '../placement/buckets.ts';
import { matchesSelector } from '../placement/selectors.ts';

/** By namespace, the jobs that may have pods to come: those that wait, and those that run below their minimum. */
function claimants({ cluster }: Session): Buckets<Job> {
  const found = new Buckets<Job>();
  for (const job of [...cluster.waiting, ...cluster.accounts.all.holders]) found.file(job.namespace, job, 1);
  return found;
}

const quotasOf = derived((quotas: Iterable<ResourceQuota>) => {
  const found = new Buckets<ResourceQuota>();
  for (const quota of quotas) found.file(quota.metadata.namespace!, quota, 1);
  return found;
});

const hardOf = ({ spec, status }: ResourceQuota) => status?.hard ?? spec?.hard ?? {};

/** A scope that only the pods can tell, such as Terminating, is left to the API server. */
function covers({ spec }: ResourceQuota, { group }: Job): boolean {
  const { priorityClassName, minResources = {} } = group?.spec ?? {};
  const sized = Object.keys(minResources).some((key) => /(^|\.)(cpu|memory)$/.test(key));
  const scopes = {
    [sized ? 'NotBestEffort' : 'BestEffort']: '',
    ...(priorityClassName && { PriorityClass: priorityClassName }),
  };
  const matchExpressions = [
    ...(spec?.scopes ?? []).map((key) => ({ key, operator: 'Exists' })),
    ...(spec?.scopeSelector?.matchExpressions ?? []).map((each) => ({ ...each, key: each.scopeName })),
  ];
  return matchesSelector({ matchExpressions }, scopes);
}

const resourceOf = (key: string): string => (key === 'count/pods' ? 'pods' : key.replace(/^requests\./, ''));

/** What the job's whole minimum takes under one key of a quota. */
function wholeOf({ group, minMember }: Job, key: string): number {
  const [stated, resource] = [group?.spec?.minResources ?? {}, resourceOf(key)];
  const quantity = stated[`requests.${resource}`] ?? stated[key] ?? stated[resource];
  return parseQuantity(key, quantity ?? (resource === 'pods' ? minMember : 0));
}

/** What the job's pods that do not exist yet will take. Those that exist are in the quota's `used`. */
function stillWanted(job: Job, quota: ResourceQuota): Amounts {
  if (!covers(quota, job)) return NOTHING;
  const taken = new Total();
  for (const { state, shape } of job.tasks)
    if (state !== 'failed' && state !== 'gone') taken.add(shape.requests);
  const wanted = new Map<string, number>();
  for (const key in hardOf(quota)) {
    const whole = wholeOf(job, key);
    // The pods' limits are not kept, so each pod stands for an equal part.
    const has = key.startsWith('limits.')
      ? Math.ceil((whole * taken.of('pods')) / Math.max(1, job.minMember))
      : taken.of(resourceOf(key));
    if (whole > has) wanted.set(key, whole - has);
  }
  return wanted;
}

const quotasFor = ({ namespace }: Job, { cluster }: Session): ResourceQuota[] => [
  ...(quotasOf(cluster.objects(ResourceQuotas)).get(namespace) ?? []),
];

/** The rest of its pods could not be made even if the namespace had no others. */
const isBeyond = (job: Job, quota: ResourceQuota): boolean =>
  [...stillWanted(job, quota).keys()].some(
    (key) => wholeOf(job, key) > parseQuantity(key, hardOf(quota)[key]!),
  );

/** For each quota, what admitted jobs still want, and the job that was last let through. */
const promises = () => new Map<ResourceQuota, { total: Total; last?: Job }>();

function promisedBesides(job: Job, quota: ResourceQuota, session: Session): Total {
  let promised = session.memo(promises).get(quota);
  if (!promised) {
    promised = { total: new Total() };
    for (const other of session.memo(claimants).get(job.namespace) ?? [])
      if (other.admitted) promised.total.add(stillWanted(other, quota));
    session.memo(promises).set(quota, promised);
  }
  if (promised.last?.admitted) promised.total.add(stillWanted(promised.last, quota));
  promised.last = job;
  return promised.total;
}

export const resourceQuota = definePlugin({
  name: 'resourcequota',
  description: "Admits a job only if its namespace's ResourceQuotas leave room for its minimum.",
  create: () => ({
    limits: (job, session) =>
      !job.admitted && quotasFor(job, session).some((quota) => isBeyond(job, quota)) ? undefined : [],
    jobEnqueueable(job, session) {
      for (const quota of quotasFor(job, session)) {
        const promised = promisedBesides(job, quota, session);
        for (const [key, wanted] of stillWanted(job, quota)) {
          const hard = parseQuantity(key, hardOf(quota)[key]!);
          const used = parseQuantity(key, quota.status?.used?.[key] ?? 0);
          if (used + promised.of(key) + wanted <= hard) continue;
          const text = (amount: number): string => describeAmount(key, amount);
          return reject(
            'ResourceQuotaExceeded',
            `ResourceQuota "${quota.metadata.name}" has too little ${key}: it allows ${text(hard)}, ` +
              `${text(used)} in use, ${text(promised.of(key))} held by admitted jobs, ${text(wanted)} wanted`,
            { retryOn: promised.of(key) > 0 ? ['quota', 'pods'] : ['quota'], hopeless: isBeyond(job, quota) },
          );
        }
      }
      return permit();
    },
  }),
});
