/** Shares GPUs between pods, with Volcano's vGPU device plugin. */
import { z } from 'zod';
import { VGPU_NUMBER } from '../../api/vgpu.ts';
import { boolean, definePlugin, number } from '../../framework/plugin.ts';
import { abstain, reject } from '../../framework/votes.ts';
import { Card, type CardOrder, type CardWish } from '../../model/cards.ts';
import type { Cluster } from '../../model/cluster.ts';
import type { NodeInfo } from '../../model/node.ts';
import { forCardSize } from '../../model/shape.ts';
import type { Filter, Scorer } from '../../placement/rules.ts';
import { EXCLUDED } from '../../placement/rules.ts';
import { explainCards, type Fitting, FULLEST, fitsCards, pickCards } from './fit.ts';
import { cardKind, fittingOf } from './kind.ts';

const ORDERS = { binpack: FULLEST, spread: (card) => card.uses.length } satisfies Record<string, CardOrder>;
const LAST_FIRST: CardOrder = (_card, _request, index) => -index;

const refused = (what: string) =>
  boolean
    .prefault(false)
    .refine((on) => !on, `Rota does not support ${what}; deviceshare.VGPUEnable shares NVIDIA GPUs`)
    .describe(`Must be false: ${what} is not supported.`);

const NO_LOCK = 'No effect: binds to a node always take turns, and Rota never writes to nodes.';
const NO_GEOMETRIES = 'No effect: dynamic MIG and other resource names are not supported.';
const labelValue = z.union([z.string(), z.boolean(), z.number()]).transform(String);

const args = z.strictObject({
  'deviceshare.VGPUEnable': boolean.prefault(false).describe('Place pods that ask for parts of GPUs.'),
  'deviceshare.SchedulePolicy': z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(['', 'binpack', 'spread'], 'expected binpack or spread'))
    .prefault('')
    .describe(
      '`binpack` takes the card with the most memory in use, and `spread` that with the fewest tenants.',
    ),
  'deviceshare.ScheduleWeight': number(z.number().min(0))
    .prefault(0)
    .describe('The weight of that policy in the choice of the node.'),
  'deviceshare.GPUExclusiveRules': z
    .array(
      z.record(z.string(), labelValue).refine((rule) => Object.keys(rule).length > 0, 'a rule needs a label'),
    )
    .prefault([])
    .describe('A list of label maps. Two pods that match the same map never share a card.'),
  'deviceshare.NodeLockEnable': boolean.optional().describe(NO_LOCK),
  'deviceshare.KnownGeometriesCMName': z.string().optional().describe(NO_GEOMETRIES),
  'deviceshare.KnownGeometriesCMNamespace': z.string().optional().describe(NO_GEOMETRIES),
  'deviceshare.GPUSharingEnable': refused('the older gpushare by memory'),
  'deviceshare.GPUNumberEnable': refused('the older gpushare by number'),
  'deviceshare.AscendHAMiVNPUEnable': refused('Ascend vNPU by HAMi'),
  'deviceshare.AscendMindClusterVNPUEnable': refused('Ascend vNPU by MindCluster'),
});

const empties = new WeakMap<readonly Card[], Card[]>();

function emptied({ cards }: NodeInfo): Card[] {
  const empty = empties.get(cards) ?? cards.map(({ spec }) => new Card(spec));
  empties.set(cards, empty);
  return empty;
}

function cardFilter(fitting: Fitting, cardsOf: (node: NodeInfo) => readonly Card[]): Filter {
  return {
    reason: 'without suitable cards',
    allows: (node) => fitsCards(cardsOf(node), fitting),
    explain: (node) => explainCards(node, cardsOf(node), fitting),
  };
}

function filtersFor(wish: CardWish): Filter[] {
  const now = cardFilter({ wish }, (node) => node.cards);
  return [
    { ...cardFilter({ wish }, emptied), mask: `cards ${wish.key}` },
    {
      ...now,
      exclude(columns, scores) {
        const { values } = columns.of(`cards ${wish.key}`, (node) => (now.allows(node) ? 0 : EXCLUDED));
        for (let index = 0; index < scores.length; index++) scores[index]! += values[index]!;
      },
    },
  ];
}

/** Each card that the pod would get earns up to 100 points: for being full, or for having been idle. */
function scorerFor(wish: CardWish, policy: keyof typeof ORDERS, weight: number): Scorer {
  const points = ({ memory, spec, uses }: Card): number =>
    policy === 'binpack' ? memory / spec.memory || 0 : Number(uses.length === 1);
  const score = (node: NodeInfo): number => {
    const { cards } = pickCards(node.cards, { wish }, ORDERS[policy]);
    return cards.reduce(
      (sum, card, index) => sum + (card === node.cards[index] ? 0 : 100 * weight * points(card)),
      0,
    );
  };
  return {
    score,
    addScores(columns, scores) {
      const { values } = columns.of(`card scores ${wish.key}`, score);
      for (let index = 0; index < scores.length; index++) scores[index]! += values[index]!;
    },
  };
}

export const deviceShare = definePlugin({
  name: 'deviceshare',
  description: "Places pods on parts of GPUs, for Volcano's vGPU device plugin.",
  args,
  create(given, { warn }) {
    const { 'deviceshare.SchedulePolicy': policy, 'deviceshare.ScheduleWeight': weight } = given;
    const rules = given['deviceshare.GPUExclusiveRules'];
    for (const [key, { description }] of Object.entries(args.shape))
      if (description?.startsWith('No effect') && given[key as keyof typeof given])
        warn(`${key}: ${description}`);
    if (weight > 0 && !policy)
      warn('deviceshare.ScheduleWeight has no effect without deviceshare.SchedulePolicy');
    if (!given['deviceshare.VGPUEnable']) {
      warn('deviceshare has no effect without deviceshare.VGPUEnable');
      return {};
    }
    const sizedFor = new WeakMap<Cluster, number>();
    return {
      sessionOpen({ cluster }) {
        const smallest = cluster.nodes.smallestCard;
        if (sizedFor.get(cluster) === smallest) return;
        sizedFor.set(cluster, smallest);
        for (const task of cluster.tasks.values()) {
          const shape = task.node ? task.shape : forCardSize(task.shape, () => smallest);
          if (shape !== task.shape) cluster.change(task, { shape });
        }
      },
      deviceKind: (scene) =>
        cardKind(rules, (pod, node) =>
          policy ? ORDERS[policy] : (scene.tiers.all('cardOrder')[0]?.(pod, node, scene) ?? LAST_FIRST),
        ),
      taskValid(task, session) {
        const { problem, requests = [] } = task.shape.cards ?? {};
        if (requests.some(({ served }) => !served)) {
          const message = `a container asks for vGPU memory without ${VGPU_NUMBER}: it is charged for one card, but the device plugin will give it none`;
          session.report(task, 'InvalidPod', message);
        }
        if (!problem) return abstain;
        const facts = { retryOn: [], unplaceable: true, hopeless: true };
        return reject(
          'Unsupported',
          `a pod's vGPU request cannot be served: pod ${task.name}: ${problem}`,
          facts,
        );
      },
      shapeFilters: ({ cards }) => (cards ? filtersFor(cards) : []),
      shapeScorers: ({ cards }) => (cards && policy && weight > 0 ? [scorerFor(cards, policy, weight)] : []),
      taskFilters(task) {
        const fitting = task.shape.cards && fittingOf(task, rules);
        return fitting?.avoids && [cardFilter(fitting, (node) => node.cards)];
      },
    };
  },
});
