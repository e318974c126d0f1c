/** `rota get`: queues, jobs, users and nodes, as the scheduler sees them. */
import { Command } from 'commander';
import { Jobs } from '../api/batch.ts';
import { PodGroups } from '../api/scheduling.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { kindWord, notFound, withClient } from './client.ts';
import { listFlows, readFlows } from './flows.ts';
import { type Listing, listJobs, listNodes, listQueues, listUsers } from './listings.ts';
import { examples, type Format, outputOption, print, table } from './output.ts';
import { addSnapshotOptions, type SnapshotOptions, takeSnapshot } from './snapshot.ts';

interface Options extends SnapshotOptions {
  allNamespaces?: boolean;
  output?: Format;
}

const KINDS = ['queue', 'job', 'user', 'node', 'podgroup', 'jobflow'] as const;
const FROM_MODEL = { queue: listQueues, user: listUsers, node: listNodes };

async function list(
  client: KubeClient,
  kind: (typeof KINDS)[number],
  namespace: string | undefined,
  options: Options,
): Promise<Listing> {
  if (kind === 'jobflow') return listFlows(await readFlows(client, { namespace }), Date.now(), !namespace);
  if (kind === 'job' || kind === 'podgroup') {
    const [jobs, groups] = await Promise.all([
      client.list(Jobs, { namespace }),
      client.list(PodGroups, { namespace }),
    ]);
    return listJobs(jobs, groups, Date.now(), !namespace);
  }
  try {
    const { scheduler } = await takeSnapshot(client, options, kind !== 'node');
    return FROM_MODEL[kind](scheduler.engine.view(Date.now()));
  } catch (error) {
    if (!isApiError(error, 403)) throw error;
    throw new Error(
      `"get ${kind}s" sums up the whole cluster, unlike "get jobs" and "explain": ${error.message}`,
    );
  }
}

export function render({ columns, entries }: Listing, wide: boolean): string {
  const rows = [columns.map((name) => name.replace(/^\+/, '')), ...entries.flatMap((entry) => entry.rows)];
  return table(rows.map((row) => row.filter((_, index) => wide || !columns[index]!.startsWith('+'))));
}

export const command = addSnapshotOptions(new Command('get'))
  .description(
    'List queues with their usage, jobs and flows with their waits, users with their shares, or nodes.',
  )
  .argument('<kind>', 'queues, jobs, flows, users or nodes; or kind/name')
  .argument('[name...]', 'only these')
  .option('-A, --all-namespaces', 'the jobs or flows of all namespaces')
  .addOption(outputOption('wide'))
  .addHelpText(
    'after',
    examples('rota get queues', 'rota get jobs -A -o wide', 'rota get node/node-1 -o yaml'),
  )
  .action((first: string, rest: string[], options: Options) => {
    const [word = '', ...named] = first.split('/');
    const kind = kindWord(word, KINDS);
    const names = [
      ...named,
      ...rest.map((each) => (each.startsWith(`${word}/`) ? each.slice(word.length + 1) : each)),
    ];
    return withClient(options, async (client, own) => {
      const namespace = kind in FROM_MODEL || options.allNamespaces ? undefined : own;
      const { columns, entries: all } = await list(client, kind, namespace, options);
      const entries = names.length > 0 ? all.filter(({ item }) => names.includes(item.name)) : all;
      const missing = names.find((name) => !entries.some(({ item }) => item.name === name));
      if (missing !== undefined) throw notFound(kind, { namespace, name: missing });
      const { output } = options;
      if (entries.length === 0 && (output ?? 'wide') === 'wide')
        return console.error(`No ${kind}s found${namespace ? ` in namespace ${namespace}` : ''}.`);
      print(output, { items: entries.map(({ item }) => item) }, () =>
        render({ columns, entries }, output === 'wide'),
      );
    });
  });
