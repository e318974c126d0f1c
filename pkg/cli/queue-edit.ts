/** `rota queue create` and `rota queue update`. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { ROOT_QUEUE } from '../api/names.ts';
import { type Queue, Queues } from '../api/scheduling.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { type ClusterOptions, mustGet, parseTarget, withClient } from './client.ts';
import { addConnectionOptions } from './connection.ts';
import { quantityArgument, wholeNumber } from './flags.ts';
import { examples, type Format, outputOption, print } from './output.ts';

/** Null removes a resource. */
type Changes = Record<string, string | null>;

export interface QueueOptions extends ClusterOptions {
  weight?: number;
  priority?: number;
  parent?: string;
  capability?: Changes;
  deserved?: Changes;
  guarantee?: Changes;
  reclaimable?: 'true' | 'false';
  dequeueStrategy?: 'fifo' | 'traverse';
  dryRun?: boolean;
  output?: Format;
}

function resources(text: string, before: Changes = {}): Changes {
  const entries = text.split(',').map((item) => {
    const [, name, amount] = /^\s*([\w./-]+?)\s*(?:-|=\s*(\S+))\s*$/.exec(item) ?? [];
    if (!name) throw new InvalidArgumentError('Expected a list such as cpu=8,memory=32Gi,nvidia.com/gpu=4.');
    return [name, amount === undefined ? null : quantityArgument(name)(amount)];
  });
  return { ...before, ...Object.fromEntries(entries) };
}

/** A merge patch of the spec, with only what the flags name. */
export function specOf(options: QueueOptions) {
  const { weight, priority, parent, capability, deserved, guarantee, reclaimable, dequeueStrategy } = options;
  return {
    weight,
    priority,
    parent,
    capability,
    deserved,
    guarantee: guarantee && { resource: guarantee },
    reclaimable: reclaimable && reclaimable === 'true',
    dequeueStrategy,
  };
}

/** The API server takes any parent, and the queue would then admit nothing. */
async function checkParent(client: KubeClient, name: string, parent: string | undefined): Promise<void> {
  const seen = new Set<string>();
  for (let above = parent; above && above !== ROOT_QUEUE && !seen.has(above); ) {
    if (above === name) throw new Error(`queue "${name}" cannot be below "${parent}", which is below it`);
    seen.add(above);
    above = (await mustGet(client, Queues, { name: above })).spec?.parent;
  }
}

async function createQueue(target: string, options: QueueOptions): Promise<void> {
  const { name } = parseTarget(target, ['queue']);
  const { capability, deserved, guarantee, output } = options;
  if ([capability, deserved, guarantee].some((list) => Object.values(list ?? {}).includes(null)))
    throw new Error('a new queue has no resource to remove');
  const spec = specOf(options) as Queue['spec'];
  const manifest = { apiVersion: Queues.apiVersion, kind: Queues.kind, metadata: { name }, spec };
  if (options.dryRun) return print(output, manifest, () => `queue/${name} created (dry run)`);
  await withClient(options, async (client) => {
    await checkParent(client, name, options.parent);
    const created = await client.create(Queues, manifest, { strict: true }).catch((error) => {
      throw isApiError(error, 409)
        ? new Error(`queue "${name}" exists; "rota queue update" changes it`)
        : error;
    });
    print(output, created, () => `queue/${name} created`);
  });
}

async function updateQueue(target: string, options: QueueOptions): Promise<void> {
  const { name } = parseTarget(target, ['queue']);
  const spec = specOf(options);
  if (Object.values(spec).every((value) => value === undefined))
    throw new Error('give at least one setting to change, such as --weight or --capability');
  await withClient(options, async (client) => {
    const { dryRun, output } = options;
    await mustGet(client, Queues, { name });
    await checkParent(client, name, options.parent);
    const updated = await client.patch(Queues, { name }, { spec }, { strict: true, dryRun });
    print(output, updated, () => `queue/${name} updated${dryRun ? ' (dry run)' : ''}`);
  });
}

const editor = (name: string): Command =>
  addConnectionOptions(new Command(name))
    .argument('<name>')
    .option('--capability <list>', 'the most that it may use, such as cpu=64,nvidia.com/gpu=8', resources)
    .option('--deserved <list>', 'its share under the capacity plugin', resources)
    .option('--guarantee <list>', 'what no other queue may use', resources)
    .option('-w, --weight <number>', 'its share under the proportion plugin', wholeNumber(1, 65_535))
    .option('--priority <number>', 'a higher one is served first', wholeNumber(0, 2 ** 31 - 1))
    .option('--parent <queue>', 'the queue above it')
    .addOption(
      new Option('--reclaimable <bool>', 'whether others may take back what it borrowed').choices([
        'true',
        'false',
      ]),
    )
    .addOption(
      new Option('--dequeue-strategy <name>', 'with fifo, no job passes one that waits').choices([
        'fifo',
        'traverse',
      ]),
    )
    .option('--dry-run', 'change nothing; with -o, print the result')
    .addOption(outputOption());

export const create = editor('create')
  .description('Create a queue.')
  .addHelpText('after', examples('rota queue create research --capability cpu=64,nvidia.com/gpu=8'))
  .action(createQueue);

export const update = editor('update')
  .description('Change the settings that the flags name. In a list, "cpu-" removes that resource.')
  .addHelpText('after', examples('rota queue update research --weight 2 --capability memory=1Ti,cpu-'))
  .action(updateQueue);
