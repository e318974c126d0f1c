/** The outermost level of `placeGroup`: a gang stays on one GPU model where it can. */
import { describeAmount } from '../api/quantity.ts';
import { NO_MODEL } from '../model/flavors.ts';
import { endedByAny, type Wait } from '../model/wait.ts';
import { type ModelChoice, type ModelChoices, onModels, quotaLeft } from './models.ts';

/** So many models get a part of the message. */
const MAX_DESCRIBED = 3;

/** Calls `place` under each choice until it works. With `keepPart`, the first that lacked only room stays. */
export function placeOnModels(
  choices: ModelChoices,
  place: (keepPart: boolean) => Wait | undefined,
  keepPart = false,
): Wait | undefined {
  const { session, job } = choices;
  const failures = new Map<ModelChoice, Wait>();
  for (const list of [choices.singles(), choices.mixes()]) {
    for (const choice of list) {
      const wait = onModels(session, choice, () => place(false));
      if (!wait) return undefined;
      failures.set(choice, wait);
    }
  }
  const [kept] = [...failures].find(([, wait]) => keepPart && wait.misfit && !wait.hopeless) ?? [];
  if (kept && !onModels(session, kept, () => place(true))) return undefined;

  const waits = [...failures.values()];
  if (waits.length === 1) return waits[0];
  const singles = [...failures].filter(([choice]) => !choice.budgets);
  const open = singles.filter(([, wait]) => !wait.hopeless);
  if (open.length === 0 && choices.mayMix && !job.infeasible) {
    const [, mixed] = [...failures].findLast(([choice]) => choice.budgets) ?? [];
    // It is too large for any one model, and a mix that failed says nothing of other mixes.
    const isOfRoom = mixed?.misfit || (mixed && !mixed.hopeless);
    const shown = isOfRoom ? mixed : tooLittleOfAll(choices, waits);
    return { ...endedByAny(shown, [...waits, { ...shown, retryOn: ['room', 'quota'] }]), hopeless: false };
  }
  // By name, so that the message does not change with the order in which they were tried.
  const listed = (open.length > 0 ? open : singles).sort(([a], [b]) =>
    a.models[0]! < b.models[0]! ? -1 : 1,
  );
  const [[, shown], ...others] = listed as [[ModelChoice, Wait], ...typeof listed];
  const more = others
    .filter(([, { message }]) => message !== shown.message)
    .slice(0, MAX_DESCRIBED - 1)
    .map(([{ models }, { message }]) => `; on ${models[0] || 'nodes without a model'}, ${message}`);
  const retryOn = choices.mayMix ? (['room', 'quota'] as const) : [];
  return {
    ...endedByAny(shown, [...waits, { ...shown, retryOn }]),
    message: shown.message + more.join(''),
    wantsNodes: listed.some(([, wait]) => wait.wantsNodes),
  };
}

function tooLittleOfAll(
  { session, flavors, job, models, charge }: ModelChoices,
  waits: readonly Wait[],
): Wait {
  const left = quotaLeft(session, job, session.placementStage);
  const parts = models
    .filter((model) => model !== NO_MODEL)
    .flatMap((model) => [...flavors.partOn(model, charge)])
    .map(([name, wanted]) => `${describeAmount(name, left(name, wanted))} of ${name}`);
  return {
    reason: 'QueueFull',
    message: `queue "${job.queue!.name}" has too little of the models that it could use: what is left is ${parts.join(', ')}`,
    unplaceable: true,
    overdrawn: [],
    wantsNodes: waits.some((wait) => wait.wantsNodes),
  };
}
