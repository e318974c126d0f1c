/** The arguments of Volcano's plugin of the same name. With any of them, the plugin orders and admits as that one does. */
import { z } from 'zod';
import { GPU } from '../../api/names.ts';
import { boolean, names, number } from '../../framework/plugin.ts';
import type { QueueInfo } from '../../model/queue.ts';

const PREFIX = 'fairshare.';
const QUEUE_RESOURCE = `${PREFIX}resourceKey.`;
const DEFAULT_HALF_LIFE = 240;
const RECORD = 'No effect: past use is always kept in the record of usage.';
const UNUSED = ['stateNamespace', 'stateConfigMap', 'flushIntervalSeconds'].map((name) => PREFIX + name);

export const resourceName = z
  .string('expected the name of a resource')
  .trim()
  .min(1, 'expected the name of a resource');
export const isQueueResource = (key: string): boolean =>
  key.startsWith(QUEUE_RESOURCE) && key !== QUEUE_RESOURCE;

export const volcanoArguments = {
  'fairshare.targetQueues': names
    .optional()
    .describe("Volcano's: the queues that it applies to. Unset: all."),
  'fairshare.resourceKey': resourceName
    .optional()
    .describe(
      `Volcano's: the one resource that counts, or ${QUEUE_RESOURCE}<queue> for one queue. Unset: ${GPU}.`,
    ),
  'fairshare.halfLifeMinutes': number(z.number().positive())
    .optional()
    .describe(`Volcano's: the same as half-life. Unset: ${DEFAULT_HALF_LIFE}.`),
  'fairshare.enableEnqueueGate': boolean
    .optional()
    .describe("Volcano's: admit no job of a user who has a max-min share of the resource. Unset: false."),
  'fairshare.persistState': boolean.optional().describe(RECORD),
  'fairshare.stateNamespace': z.string().optional().describe(RECORD),
  'fairshare.stateConfigMap': z.string().optional().describe(RECORD),
  'fairshare.flushIntervalSeconds': number().optional().describe(RECORD),
};

export interface VolcanoSettings {
  readonly halfLife: number;
  readonly gate: boolean;
  applies(queue: QueueInfo): boolean;
  resourceOf(queue: QueueInfo): string;
}

export function readVolcano(
  given: z.output<z.ZodObject<typeof volcanoArguments>> & Record<string, unknown>,
  warn: (message: string) => void,
): VolcanoSettings | undefined {
  if (!Object.keys(given).some((key) => key.startsWith(PREFIX))) return undefined;
  for (const key of UNUSED)
    if (key in given) warn(`${key} has no effect: past use is kept in the record of usage`);
  if (given['fairshare.persistState'] === false)
    warn('fairshare.persistState: false has no effect: past use is always kept');
  const targets = given['fairshare.targetQueues'] ?? [];
  const own = Object.keys(given)
    .filter(isQueueResource)
    .map((key) => [key.slice(QUEUE_RESOURCE.length), resourceName.parse(given[key])] as const);
  const resources = new Map(own);
  return {
    halfLife: 60_000 * (given['fairshare.halfLifeMinutes'] ?? DEFAULT_HALF_LIFE),
    gate: given['fairshare.enableEnqueueGate'] ?? false,
    applies: ({ name }) => targets.length === 0 || targets.includes(name),
    resourceOf: ({ name }) => resources.get(name) ?? given['fairshare.resourceKey'] ?? GPU,
  };
}
