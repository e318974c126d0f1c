/** What a job may evict depends on the GPU model that it would take, so a plan is made for each. */
import { type ModelChoice, ModelChoices, onModels } from '../../framework/models.ts';
import { compareItems } from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import type { Amounts } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { chargeOf, type Task } from '../../model/task.ts';
import type { Plan } from './plan.ts';

/** What `charge` would come to under each choice of models. */
export function chargesOf(session: Session, job: Job, tasks: readonly Task[], charge: Amounts): Amounts[] {
  const choices = ModelChoices.of(session, job, tasks, tasks, charge);
  return choices ? [...choices.singles(), ...choices.mixes()].map((each) => each.most(charge)) : [charge];
}

/** The highest priority that it evicts, and then the number of pods. */
const priceOf = ({ victims }: Plan): number[] => [
  victims.reduce((highest, { job }) => Math.max(highest, job.priority), -Infinity),
  victims.reduce((pods, victim) => pods + victim.pods.size, 0),
];

/** The cheapest plan on one model or, without any, the first on several. */
export function cheapestOnModels(
  session: Session,
  job: Job,
  tasks: readonly Task[],
  plan: (charge: Amounts) => Plan | undefined,
): Plan | undefined {
  const charge = chargeOf(tasks);
  const choices = ModelChoices.of(session, job, tasks);
  if (!choices) return plan(charge);
  const planOn = (choice: ModelChoice) => onModels(session, choice, () => plan(choice.most(charge)));
  const [cheapest] = [...choices.singles()]
    .flatMap((choice) => planOn(choice) ?? [])
    .sort((a, b) => compareItems(priceOf(a), priceOf(b)));
  if (cheapest) return cheapest;
  for (const choice of choices.mixes()) {
    const found = planOn(choice);
    if (found) return found;
  }
  return undefined;
}
