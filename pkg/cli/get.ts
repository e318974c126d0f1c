/** `rota get`: queues, jobs, users and nodes, as the scheduler sees them. */
import { once } from 'node:events';
import { Command } from 'commander';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { kindWord, notFound, withClient } from './client.ts';
import { listFlows, readFlows } from './flows.ts';
import { differ, type Filters, getJobs, getPods, narrow, phasesArgument, watchJobs } from './get-jobs.ts';
import { listTopology } from './get-topology.ts';
import { type Listing, listNodes, listQueues, listUsages, listUsers } from './listings.ts';
import { examples, type Format, outputOption, print, printable, table, warn } from './output.ts';
import { addSnapshotOptions, type SnapshotOptions, takeSnapshot } from './snapshot.ts';
import { readOverview } from './standing.ts';

interface Options extends SnapshotOptions, Filters {
  allNamespaces?: boolean;
  watch?: boolean;
  output?: Format;
}

export const KINDS = ['queue', 'job', 'pod', 'user', 'node', 'podgroup', 'jobflow', 'topology'] as const;
const FROM_MODEL = { queue: listQueues, user: listUsers, node: listNodes, topology: listTopology };

/** The kinds that each flag applies to. */
const FLAGS: [flag: keyof Options, kinds: string[]][] = [
  ['queue', ['job', 'podgroup', 'pod']],
  ['selector', ['job', 'podgroup', 'pod']],
  ['phase', ['job', 'podgroup', 'pod']],
  ['watch', ['job', 'podgroup']],
  ['job', ['pod']],
];

async function list(
  client: KubeClient,
  kind: (typeof KINDS)[number],
  namespace: string | undefined,
  options: Options,
): Promise<Listing> {
  const published = () => readOverview(client, options.rotaNamespace);
  if (kind === 'job' || kind === 'podgroup') return getJobs(client, namespace, options, await published());
  if (kind === 'jobflow') return listFlows(await readFlows(client, { namespace }), Date.now(), !namespace);
  if (kind === 'pod') return getPods(client, namespace, options);
  try {
    const { scheduler, unevaluated } = await takeSnapshot(
      client,
      options,
      kind !== 'node' && kind !== 'topology',
    );
    if (unevaluated) warn(`not evaluated, as only the scheduler has the code: ${unevaluated.join(', ')}`);
    return FROM_MODEL[kind](scheduler.engine.view(Date.now()));
  } catch (error) {
    if (!isApiError(error, 403)) throw error;
    const overview = kind === 'queue' && (await published());
    if (overview) return listUsages(overview.queues);
    throw new Error(
      `"get ${kind === 'topology' ? kind : `${kind}s`}" sums up the whole cluster, unlike "get jobs" and "explain": ${error.message}`,
    );
  }
}

export function render({ columns, entries }: Listing, wide: boolean, widths?: number[]): string {
  const rows = [columns.map((name) => name.replace(/^\+/, '')), ...entries.flatMap((entry) => entry.rows)];
  return table(
    rows.map((row) => row.filter((_, index) => wide || !columns[index]!.startsWith('+'))),
    widths,
  );
}

/** Prints the jobs, then each one again when it changes. With `-o`, each is a document of its own. */
async function follow(client: KubeClient, namespace: string | undefined, names: string[], options: Options) {
  const { output, selector: labelSelector } = options;
  const changes = differ(options);
  const widths: number[] = [];
  const show = ({ columns, entries: all }: Listing): void => {
    const named = all.filter(({ item }) => names.length === 0 || names.includes(item.name));
    const { entries } = changes({ columns, entries: named });
    if (output === 'json' || output === 'yaml') {
      for (const { item } of entries) {
        if (output === 'yaml') console.log('---');
        print(output, item, () => '');
      }
      return;
    }
    const skipped = widths.length > 0 ? 1 : 0;
    const lines = render({ columns, entries }, output === 'wide', widths).split('\n');
    for (const line of lines.slice(skipped)) console.log(printable(line));
  };
  const { rotaNamespace } = options;
  const isPublished = await readOverview(client, rotaNamespace);
  await watchJobs(client, { namespace, labelSelector }, show, isPublished && rotaNamespace);
  await once(process, 'SIGINT');
}

export const command = addSnapshotOptions(new Command('get'))
  .description(
    'List queues with their usage, jobs and flows with their waits, pods, users with their shares, nodes, or the topology.',
  )
  .argument('<kind>', 'queues, jobs, pods, flows, users, nodes or topology; or kind/name')
  .argument('[name...]', 'only these')
  .option('-A, --all-namespaces', 'the jobs, pods or flows of all namespaces')
  .option('-q, --queue <name>', 'only the jobs or pods of this queue')
  .option('-l, --selector <labels>', 'only the jobs or pods with these labels, such as team=vision')
  .option(
    '--phase <phases>',
    'only the jobs or pods in these phases, such as Pending,Inqueue',
    phasesArgument,
  )
  .option('--job <name>', 'only the pods of this job, or of kind/name')
  .option('-w, --watch', 'go on to print each job that changes')
  .addOption(outputOption('wide'))
  .addHelpText(
    'after',
    examples(
      'rota get queues',
      'rota get jobs -A --phase Pending -o wide',
      'rota get pods --job train',
      'rota get node/node-1 -o yaml',
    ),
  )
  .action((first: string, rest: string[], options: Options) => {
    const [word = '', ...named] = first.split('/');
    const kind = kindWord(word, KINDS);
    const names = [
      ...named,
      ...rest.map((each) => (each.startsWith(`${word}/`) ? each.slice(word.length + 1) : each)),
    ];
    const [misplaced] =
      FLAGS.find(([flag, kinds]) => options[flag] !== undefined && !kinds.includes(kind)) ?? [];
    if (misplaced) throw new Error(`--${misplaced} does not apply to ${kind}s`);
    return withClient(options, async (client, own) => {
      const namespace = kind in FROM_MODEL || options.allNamespaces ? undefined : own;
      const { columns, entries: all } = await list(client, kind, namespace, options);
      const named = names.length > 0 ? all.filter(({ item }) => names.includes(item.name)) : all;
      const missing = names.find((name) => !named.some(({ item }) => item.name === name));
      if (missing !== undefined) throw notFound(kind, { namespace, name: missing });
      if (options.watch) return follow(client, namespace, names, options);
      const { entries } = narrow({ columns, entries: named }, options);
      const { output } = options;
      if (entries.length === 0 && (output ?? 'wide') === 'wide')
        return console.error(`No ${kind}s found${namespace ? ` in namespace ${namespace}` : ''}.`);
      print(output, { items: entries.map(({ item }) => item) }, () =>
        render({ columns, entries }, output === 'wide'),
      );
    });
  });
