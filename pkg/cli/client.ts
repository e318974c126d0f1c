/** What the commands that ask a cluster have in common. */
import { type Command, Option } from 'commander';
import { Jobs } from '../api/batch.ts';
import type { Kind, KubeObject } from '../api/core.ts';
import { type PodGroup, PodGroups } from '../api/scheduling.ts';
import { groupName } from '../controllers/job/names.ts';
import { controllerOf } from '../controllers/objects.ts';
import { KubeClient, type Ref } from '../kube/client.ts';
import { addConnectionOptions, type ConnectionOptions } from './connection.ts';
import { INSTALLED } from './installed.ts';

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
};
export type KindWord = keyof typeof SHORT_NAMES;

/** Takes the singular, the plural, a short name or `job.batch.volcano.sh`, in any letter case. */
export function kindWord<Word extends KindWord>(text: string, allowed: readonly Word[]): Word {
  const word = text.toLowerCase().split('.')[0]!;
  const kind = allowed.find((each) => [each, `${each}s`, ...SHORT_NAMES[each]].includes(word));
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

/** What users call a group: generated groups have a UID in their name, so those go by their owner's. */
export function jobName(group: PodGroup): string {
  const owner = controllerOf(group);
  return owner && group.metadata.name.includes(owner.uid) ? owner.name : group.metadata.name;
}

/** A job is a Job of Rota's, a PodGroup, or whatever owns a PodGroup. A stopped Job has no group. */
export async function findJob(client: KubeClient, kind: 'job' | 'podgroup', ref: Ref) {
  if (kind === 'podgroup') return { group: await mustGet(client, PodGroups, ref) };
  const job = await client.get(Jobs, ref);
  const group = await client.get(PodGroups, { ...ref, name: job ? groupName(job.metadata) : ref.name });
  if (job || group) return { job, group };
  const groups = await client.list(PodGroups, { namespace: ref.namespace });
  const owned = groups.find((each) => controllerOf(each)?.name === ref.name);
  if (!owned) throw notFound('job', ref);
  return { group: owned };
}
