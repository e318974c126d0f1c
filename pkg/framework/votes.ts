/** A plugin's answer to a question. Each answer that decides something carries its reason. */
import type { Wait } from '../model/wait.ts';

export interface Permit {
  readonly verdict: 'permit';
  readonly reason: string;
  readonly message: string;
}

export type Vote =
  | Permit
  | { readonly verdict: 'reject'; readonly wait: Wait }
  | { readonly verdict: 'abstain'; readonly until: number };

export const abstain: Vote = { verdict: 'abstain', until: Infinity };

/** No opinion now, but ask again at that time. */
export const abstainUntil = (until: number): Vote => ({ verdict: 'abstain', until });

export const permit = (reason = 'Permitted', message = ''): Vote => ({ verdict: 'permit', reason, message });

/** Unless `more` says what to wait for, the job is tried again when room or quota is freed. */
export const reject = (reason: string, message: string, more?: Omit<Wait, 'reason' | 'message'>): Vote => ({
  verdict: 'reject',
  wait: { reason, message, retryOn: ['room', 'quota'], ...more },
});

/** Joins two refusals. The wait is for quota only if both are, and then it tells of the narrower account. */
export function bothWaits(first: Wait, second: Wait): Wait {
  const shown = !second.unplaceable && (first.hopeless || !first.shortages) ? first : second;
  return {
    ...shown,
    retryOn: [...(first.retryOn ?? []), ...(second.retryOn ?? [])],
    retryAt: Math.min(first.retryAt ?? Infinity, second.retryAt ?? Infinity),
    wantsNodes: first.wantsNodes && second.wantsNodes,
    shortages: first.shortages && second.shortages && [...second.shortages, ...first.shortages],
  };
}

/** Tier by tier: a rejection refuses, else a permission accepts and later tiers are not asked. */
export function countVotes<Hook>(tiers: readonly (readonly Hook[])[], ask: (hook: Hook) => Vote): Vote {
  let until = Infinity;
  for (const tier of tiers) {
    let permitted: Vote | undefined;
    let wait: Wait | undefined;
    for (const hook of tier) {
      const vote = ask(hook);
      if (vote.verdict === 'permit') permitted ??= vote;
      else if (vote.verdict === 'reject') wait = wait ? bothWaits(wait, vote.wait) : vote.wait;
      else until = Math.min(until, vote.until);
    }
    if (wait)
      return {
        verdict: 'reject',
        wait: until < (wait.retryAt ?? Infinity) ? { ...wait, retryAt: until } : wait,
      };
    if (permitted) return permitted;
  }
  return until === Infinity ? abstain : abstainUntil(until);
}
