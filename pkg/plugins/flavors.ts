/** Quota for each GPU model. The core does the work: see `model/flavors.ts` and `framework/models.ts`. */
import { z } from 'zod';
import { LABEL_KEY } from '../api/label-selector.ts';
import { describeAmount } from '../api/quantity.ts';
import { classResource } from '../api/resource.ts';
import { DEFAULT_FLAVORS } from '../framework/model-review.ts';
import { modelsFor, quotaLeft } from '../framework/models.ts';
import { definePlugin, names } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import type { Amounts } from '../model/amounts.ts';
import { NO_MODEL } from '../model/flavors.ts';
import { Job } from '../model/job.ts';
import { isModel } from '../quota/scope.ts';
import { amountSamples } from './limits.ts';

const hasNoModels = (resource: string): boolean => resource.startsWith(classResource(''));

const key = (what: string) => z.string().trim().regex(LABEL_KEY, `expected ${what}`);

/** For each model that the job could use: what is free on the nodes, and how much of that its queue may have. */
function describe(job: Job, session: Session): string[] {
  const { capacity, used } = session.cluster;
  const flavors = session.cluster.supply.flavors!;
  const wanted = job.unmet.size > 0 ? job.unmet : job.requested;
  if (!flavors.isAskedBy(wanted)) return [];
  const left = quotaLeft(session, job, 'placement');
  const models = modelsFor(session, flavors, job.pendingTasks()).filter((model) => model !== NO_MODEL);
  return models.flatMap((model) =>
    [...flavors.partOn(model, wanted).keys()].map((name) => {
      const text = (amount: number): string => describeAmount(name, amount);
      const [offered, share] = [capacity.of(name), job.queue!.deserved.get(name)];
      const own = `its queue uses ${text(job.queue!.account.allocated.of(name))}`;
      const deserves = share === undefined ? '' : `, deserves ${text(share)}`;
      const free = `${text(Math.max(0, offered - used.of(name)))} of ${text(offered)} are free`;
      return `it can run on ${name}: ${free}; ${own}${deserves}, and may take ${text(left(name, offered))} more`;
    }),
  );
}

export const flavors = definePlugin({
  name: 'flavors',
  description:
    'Lets queues name <resource>.<model> in their quota, and charges pods by the model of their node.',
  args: z.strictObject({
    label: key('the key of a node label')
      .prefault(DEFAULT_FLAVORS.label)
      .describe("The label that holds a node's model."),
    resources: names
      .pipe(z.array(key('the name of a resource')).min(1, 'name at least one resource').max(16))
      .refine((all) => !all.some(hasNoModels), 'claimed devices have no models: make a DeviceClass for each')
      .prefault(DEFAULT_FLAVORS.resources.join())
      .describe('The resources that have models.'),
  }),
  create: ({ label, resources }) => ({
    flavors: () => ({ label, resources: [...new Set(resources)].sort() }),
    explain: (about, session) => (about instanceof Job && about.queue ? describe(about, session) : []),
    metrics(session) {
      const models = (amounts: Amounts): Amounts =>
        new Map([...amounts].filter(([name]) => isModel(session, name)));
      const { capacity, used, queues } = session.cluster;
      const offered = models(capacity);
      const withZeros = (amounts: Amounts): Amounts =>
        new Map([...offered.keys()].map((name) => [name, amounts.get(name) ?? 0]));
      return [
        ...amountSamples('rota_model_capacity', 'What the nodes offer of a model', offered),
        ...amountSamples('rota_model_used', 'What pods take of a model', withZeros(used)),
        ...queues.list.flatMap(({ name, account }) =>
          amountSamples(
            'rota_queue_model_used',
            "What a queue's pods take of a model",
            withZeros(account.allocated),
            { queue: name },
          ),
        ),
      ];
    },
  }),
});
