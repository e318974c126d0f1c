/** Puts what a job lacks into words. */
import { describeAmount } from '../api/quantity.ts';
import type { Job } from '../model/job.ts';
import type { Wait } from '../model/wait.ts';
import type { Lack, Stage } from './ledger.ts';

const isBeyondLimit = ({ limit, resource, wanted }: Lack): boolean =>
  (limit.kind === 'cap' || limit.kind === 'overcommit') && wanted > limit.of(resource);

/** The configured cap is in the way, and not only the size of the cluster. */
const isOverCap = ({ limit, resource, missing }: Lack): boolean =>
  limit.kind === 'cap' && missing() + limit.of(resource) > limit.base!(resource);

function describe({ limit, account, resource, used, held, reserved, wanted }: Lack, job: Job): string {
  const text = (amount: number): string => describeAmount(resource, amount);
  const { kind, name, pool } = limit;
  const [most, base = 0] = [limit.of(resource), limit.base?.(resource)];
  // A victim's stopping pods stand in for part of its minimum, which it wants all the same.
  const stopping = job.admitted
    ? 0
    : Math.min(used, job.allocated.of(resource), job.minResources.get(resource) ?? 0);
  const figures = (others: string): string =>
    `${text(used)} in use${stopping > 0 ? ` (${text(stopping)} by its own stopping pods)` : ''}, ${others}, ${text(wanted + stopping)} wanted`;
  if (kind === 'share') {
    const kept = reserved > 0 ? `, ${text(reserved)} more is kept for jobs that are next` : '';
    const rest = most < base ? 'other queues want the rest' : "Rota's pods can use no more";
    return `${name} has its share of ${resource}: it deserves ${text(most)} and uses ${text(used)}${kept}, and ${rest}`;
  }
  if (kind === 'guarantee')
    return `the rest of the ${resource} of ${name} is guaranteed to other queues: it has ${text(most)}, ${figures(`${text(held)} guaranteed and idle`)}`;
  if (kind === 'supply') {
    const kept = reserved > 0 ? `, ${text(reserved)} kept for jobs that are next` : '';
    return `the rest of the ${resource} of ${name} is kept for jobs that have started: it has ${text(most)}, ${figures(`${text(held)} that they still need${kept}`)}`;
  }
  if (kind === 'overcommit')
    return `${name} has too little ${resource}: it offers ${text(base)} and admits up to ${text(most)}, ${figures(`${text(held)} held by admitted jobs`)}`;
  const others =
    reserved > 0
      ? `${text(reserved)} kept for jobs that are next`
      : `${text(account.held.of(resource) - (job.usage?.held.get(resource) ?? 0))} held by admitted jobs`;
  const bound =
    most >= base
      ? `cap ${text(base)}${pool ? ` (${pool.figure})` : ''}`
      : `the cluster leaves it ${text(most)}${base < Infinity ? ` of its cap of ${text(base)}` : ''}`;
  const doubt = pool && !pool.live ? ' while its pool has no live figure' : '';
  return `${name} has too little ${resource}${doubt}: ${bound}, ${figures(others)}`;
}

const REASONS = {
  cap: 'QueueFull',
  guarantee: 'QueueFull',
  overcommit: 'ClusterFull',
  supply: 'ClusterFull',
  share: 'QueueShareUsed',
};

export function refusalFor(lacks: readonly Lack[], job: Job, stage: Stage): Wait {
  const never = lacks.find(isBeyondLimit);
  const shown = never ?? lacks.find(isOverCap) ?? lacks[0]!;
  const { kind } = shown.limit;
  // More nodes raise a live cap, but not a configured one, nor a guarantee within a capped parent.
  const wantsNodes = lacks.every((lack) =>
    lack.limit.kind === 'guarantee' ? !!lack.limit.used : !isOverCap(lack) || lack.limit.pool?.live,
  );
  const facts = { message: describe(shown, job), wantsNodes, unplaceable: stage !== 'admission' };
  if (never) return { reason: kind === 'cap' ? 'QueueTooSmall' : REASONS[kind], hopeless: true, ...facts };
  const all = [shown, ...lacks.filter((lack) => lack !== shown)];
  const holdsCount = stage === 'admission' || (job.ready && lacks.every(({ limit }) => limit.kind === 'cap'));
  return {
    reason: REASONS[kind],
    retryOn: ['quota'],
    [holdsCount ? 'shortages' : 'overdrawn']: all,
    ...facts,
  };
}
