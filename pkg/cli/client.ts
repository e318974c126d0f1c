/** What the commands that ask a cluster have in common. */
import { type Command, Option } from 'commander';
import type { Kind, KubeObject } from '../api/core.ts';
import { KubeClient, type Ref } from '../kube/client.ts';
import { addConnectionOptions, type ConnectionOptions } from './connection.ts';
import { INSTALLED } from './installed.ts';

export { jobName } from '../api/scheduling.ts';

export interface ClusterOptions extends ConnectionOptions {
  namespace?: string;
}

export const addClusterOptions = (command: Command): Command =>
  addConnectionOptions(command.option('-n, --namespace <name>', "namespace (default: the context's)"));

export const installOption = (): Option =>
  new Option('--rota-namespace <name>', 'where Rota is installed')
    .env('ROTA_NAMESPACE')
    .default(INSTALLED.namespace);

export async function withClient(
  { kubeconfig, context, master, namespace }: ClusterOptions,
  work: (client: KubeClient, namespace: string) => Promise<void>,
): Promise<void> {
  const client = await KubeClient.connect({ kubeconfig, context, master });
  try {
    await work(client, namespace || client.namespace);
  } finally {
    client.close();
  }
}

const SHORT_NAMES = {
  job: ['vcjob', 'vj'],
  jobflow: ['jf', 'flow', 'flows'],
  podgroup: ['pg'],
  pod: ['po'],
  queue: ['q'],
  node: ['no'],
  user: [],
  topology: ['topo', 'topologies', 'hypernode', 'hypernodes', 'hn'],
};
export type KindWord = keyof typeof SHORT_NAMES;

/** Takes the singular, the plural, a short name or `job.batch.volcano.sh`, in any letter case. */
export function knownKind<Word extends KindWord>(text: string, allowed: readonly Word[]): Word | undefined {
  const word = text.toLowerCase().split('.')[0]!;
  return allowed.find((each) => [each, `${each}s`, ...SHORT_NAMES[each]].includes(word));
}

export function kindWord<Word extends KindWord>(text: string, allowed: readonly Word[]): Word {
  const kind = knownKind(text, allowed);
  if (!kind) throw new Error(`"${text}" is not a kind that this command takes; use ${allowed.join(', ')}`);
  return kind;
}

/** `kind/name`, or a bare name of the first kind. */
export function parseTarget<Word extends KindWord>(text: string, allowed: readonly Word[]) {
  const slash = text.indexOf('/');
  return {
    kind: slash < 0 ? allowed[0]! : kindWord(text.slice(0, slash), allowed),
    name: text.slice(slash + 1),
  };
}

export const notFound = (what: string, { namespace, name }: Ref): Error =>
  new Error(`${what} "${name}" not found${namespace ? ` in namespace ${namespace}` : ''}`);

export async function mustGet<T extends KubeObject>(client: KubeClient, kind: Kind<T>, ref: Ref): Promise<T> {
  const object = await client.get(kind, ref);
  if (!object) throw notFound(kind.kind.toLowerCase(), ref);
  return object;
}
