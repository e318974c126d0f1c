/** Running on a cluster that is not ours: note what the tests make, and remove that and nothing else. */
import { defineKind, Namespaces, Nodes, Pods } from '../../pkg/api/core.ts';
import { DEFAULT_QUEUE, DEFAULT_SCHEDULER_NAMES, ROOT_QUEUE } from '../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { isApiError, selectionPath } from '../../pkg/kube/client.ts';
import { Leases } from '../../pkg/kube/lease.ts';

const namespaced = (apiVersion, kind) => defineKind(apiVersion, kind, `${kind.toLowerCase()}s`, 'Namespaced');
const ServiceAccounts = namespaced('v1', 'ServiceAccount');
const VolcanoJobs = namespaced('batch.volcano.sh/v1alpha1', 'Job');
const VolcanoCronJobs = namespaced('batch.volcano.sh/v1alpha1', 'CronJob');
/** A namespace takes seconds to empty, and the next test's scheduler must not see these. Owners come first. */
const WORKLOADS = [
  namespaced('flow.volcano.sh/v1alpha1', 'JobFlow'),
  VolcanoCronJobs,
  VolcanoJobs,
  namespaced('batch/v1', 'Job'),
  ...['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet'].map((kind) => namespaced('apps/v1', kind)),
  PodGroups,
];
const ELECTIONS = ['volcano', 'vc-controller-manager'].map((name) => ({ namespace: 'volcano-system', name }));
/** What Rota's own processes make outside the tests' namespaces. */
const MADE_BY_ROTA = [
  ...[DEFAULT_QUEUE, ROOT_QUEUE].map((name) => [Queues, { name }]),
  ...ELECTIONS.map((ref) => [Leases, ref]),
];

const unless = (code) => (error) => {
  if (!isApiError(error, code)) throw error;
};

/** The suite's schedulers and controllers act on the whole cluster, so it must hold nothing for them to act on. */
export async function checkUnused(client) {
  const names = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  const lists = (...kinds) =>
    Promise.all(
      kinds.map((kind) =>
        client.list(kind).catch((error) => {
          throw new Error(
            `Cannot list ${kind.plural} (${error.message}). The cluster needs crds/ and the chart.`,
          );
        }),
      ),
    );
  const [nodes, pods, ...work] = await lists(Nodes, Pods, PodGroups, VolcanoJobs, VolcanoCronJobs);
  const leases = await Promise.all(ELECTIONS.map((ref) => client.get(Leases, ref)));
  const isHeld = (spec) =>
    spec?.holderIdentity && Date.parse(spec.renewTime) + 1000 * spec.leaseDurationSeconds > Date.now();
  const obstacles = [
    ...names(nodes.filter(({ spec }) => !spec.unschedulable)).map((name) => `cordon ${name}`),
    ...names([
      ...pods.filter(({ spec }) => DEFAULT_SCHEDULER_NAMES.includes(spec.schedulerName)),
      ...work.flat(),
    ]).map((name) => `delete ${name}`),
    ...names(leases.filter((lease) => isHeld(lease?.spec))).map((name) => `stop the holder of ${name}`),
  ];
  if (obstacles.length > 0) {
    throw new Error(
      `The cluster of ROTA_E2E_KUBECONFIG is in use. First ${obstacles.slice(0, 10).join(', ')}.`,
    );
  }
}

/** What one test, or one file, has made. */
export class Ledger {
  #made = [];
  #absent = [];

  /** Notes every object that `client` creates from now on. */
  constructor(client) {
    this.client = client;
    this.create = client.create.bind(client);
    client.create = async (kind, object, options) => {
      // The node controller remembers the last heartbeat of a name, even after its node was deleted.
      if (kind.kind === 'Node' && !options?.dryRun) await this.#renew(object.metadata);
      const stored = await this.create(kind, object, options);
      return options?.dryRun ? stored : this.add(kind, stored);
    };
  }

  async open() {
    for (const [kind, ref] of MADE_BY_ROTA)
      if (!(await this.client.get(kind, ref))) this.#absent.push([kind, ref]);
  }

  /** Also undoes what a full cluster does, and a sandbox does not, to new namespaces and nodes. */
  async add(kind, stored) {
    const { metadata } = stored;
    this.#made.push([kind, metadata]);
    if (kind.kind === 'Namespace') {
      const account = { namespace: metadata.name, name: 'default' };
      await this.create(ServiceAccounts, { metadata: account }).catch(unless(409));
      await this.client.patch(ServiceAccounts, account, { automountServiceAccountToken: false });
    }
    if (kind.kind !== 'Node') return stored;
    await this.#renew(metadata);
    const taints = stored.spec.taints?.filter(({ key }) => key !== 'node.kubernetes.io/not-ready');
    return this.client.patch(Nodes, metadata, { spec: { taints } });
  }

  get nodes() {
    return this.#made.filter(([{ kind }]) => kind === 'Node').map(([, metadata]) => metadata);
  }

  /** Without a fresh Lease, a node is marked unreachable within a minute. */
  async renewNodes() {
    for (const node of this.nodes) await this.#renew(node);
  }

  async #renew({ name, uid }) {
    const spec = { renewTime: new Date().toISOString().replace('Z', '000Z') };
    const ownerReferences = uid ? [{ apiVersion: 'v1', kind: 'Node', name, uid }] : null;
    const metadata = { namespace: 'kube-node-lease', name, ownerReferences };
    await this.client
      .patch(Leases, metadata, { metadata, spec })
      .catch(() => this.create(Leases, { metadata, spec }));
  }

  async removeAll() {
    for (const [kind, metadata] of this.#made.splice(0).reverse()) {
      if (kind.kind === 'Namespace') await this.#removeNamespace(metadata);
      else await this.#remove(kind, metadata);
    }
    for (const [kind, ref] of this.#absent) await this.client.delete(kind, ref).catch(unless(404));
  }

  async #removeNamespace({ name: namespace, uid }) {
    await this.client.delete(Namespaces, { name: namespace }, { uid }).catch(unless(404));
    for (const kind of WORKLOADS) {
      const body = { propagationPolicy: 'Background' };
      await this.client.request({ method: 'DELETE', path: selectionPath(kind, { namespace }, {}), body });
    }
    for (const { metadata } of await this.client.list(Pods, { namespace }))
      await this.#remove(Pods, metadata);
  }

  async #remove(kind, ref) {
    if ((await this.client.get(kind, ref))?.metadata.uid !== ref.uid) return;
    const options = { uid: ref.uid, gracePeriodSeconds: 0, propagationPolicy: 'Background' };
    await this.client.delete(kind, ref, options).catch(unless(404));
    await this.client.patch(kind, ref, { metadata: { uid: ref.uid, finalizers: null } }).catch(unless(404));
  }
}

/** The objects that a kubectl command says it created. `run` runs kubectl with other arguments and the same input. */
export async function createdBy(args, output, run) {
  const created = [...output.matchAll(/^(\S+) created$/gm)].map(([, reference]) => reference);
  if (created.length === 0) return [];
  const flag = (pattern) =>
    args.filter(
      (arg, index) => pattern.test(arg) || (pattern.test(args[index - 1]) && !args[index - 1].includes('=')),
    );
  const files = flag(/^(-f|--filename)(=|$)/);
  const found = JSON.parse(
    (await run([
      'get',
      ...(files.length > 0 ? files : created),
      ...flag(/^(-n|--namespace)(=|$)/),
      '--ignore-not-found',
      '-o',
      'json',
    ])) || '{"items":[]}',
  );
  return (found.items ?? [found]).filter(({ kind, metadata }) =>
    created.some(
      (reference) =>
        reference.split(/[./]/)[0] === kind.toLowerCase() && reference.endsWith(`/${metadata.name}`),
    ),
  );
}
