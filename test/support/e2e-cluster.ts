/** What a test can do to its cluster. `useCluster` makes one and cleans up after it. */
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { defineKind, Namespaces, Pods } from '../../pkg/api/core.ts';
import { KubeClient } from '../../pkg/kube/client.ts';
import { kubectl } from '../../pkg/sandbox/kubectl.ts';
import { spawnRota } from '../../pkg/sandbox/rota.ts';
import { createdBy, Ledger } from './e2e-existing.ts';
import { checkpoint } from './e2e-reset.ts';
import { nodes } from './objects.ts';
import { rotaProcess, writeYaml } from './process.ts';

const ServiceAccounts = defineKind('v1', 'ServiceAccount', 'serviceaccounts', 'Namespaced');
const unique = (prefix) => `${prefix}-${randomBytes(4).toString('hex')}`;

/** What RBAC refused these processes. A refusal that one survived, as of an event, would otherwise go unnoticed. */
export const refusedRequests = (children) =>
  children.flatMap((child) => child.logs().match(/^.*volcano-system:rota-\w+\\" cannot .*/gm) ?? []);

export class Cluster {
  /** The private sandbox, if the file asked for one. */
  sandbox;
  /** Owns the file's scratch directory and child processes. */
  supervisor;
  /** The administrator's kubeconfig as an object, with one cluster, user and context. */
  admin;
  /** Undefined on an existing cluster. */
  etcdUrl;
  /** The file's scope, then the running test's. Each has a namespace, a client and processes. */
  scopes = [];
  #resources = new Map();

  /** An administrator's client, whose default namespace is the test's. */
  get client() {
    return this.scopes.at(-1).client;
  }

  get namespace() {
    return this.scopes.at(-1).namespace;
  }

  /** The path of an administrator's kubeconfig, whose default namespace is the test's. */
  get kubeconfig() {
    return this.scopes.at(-1).kubeconfig;
  }

  async openScope() {
    const namespace = unique('e2e');
    const kubeconfig = this.writeKubeconfig({ namespace });
    const client = await KubeClient.connect({ kubeconfig });
    const ledger = this.etcdUrl ? undefined : new Ledger(client);
    await ledger?.open();
    const reset = ledger ? () => ledger.removeAll() : await checkpoint(this.etcdUrl);
    this.scopes.push({ namespace, kubeconfig, client, ledger, reset, children: [] });
    await client.create(Namespaces, { metadata: { name: namespace } });
  }

  async closeScope() {
    const { children, client, reset } = this.scopes.at(-1);
    for (const child of children) child.kill();
    await Promise.all(children.map((child) => child.exited));
    try {
      await reset();
    } finally {
      this.scopes.pop();
      client.close();
    }
  }

  /** Writes text, or an object as YAML, to a scratch file. Returns its path. */
  writeFile(name, content) {
    const path = join(this.supervisor.dir, name);
    writeYaml(path, content);
    return path;
  }

  /** The administrator's kubeconfig with another `namespace`, `user` or `cluster` entry. Returns its path. */
  writeKubeconfig({ namespace, user = this.admin.users[0].user, cluster = this.admin.clusters[0].cluster }) {
    return this.writeFile(unique('kubeconfig'), {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'e2e',
      contexts: [{ name: 'e2e', context: { cluster: 'e2e', user: 'e2e', namespace } }],
      clusters: [{ name: 'e2e', cluster }],
      users: [{ name: 'e2e', user }],
    });
  }

  /** A new token for a ServiceAccount, such as `rota-scheduler`. */
  async token(name, namespace = 'volcano-system') {
    const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: {} };
    return (await this.client.post(ServiceAccounts, { namespace, name }, 'token', request)).status.token;
  }

  /** Runs the real kubectl and resolves to its output. A failure's message has what it printed. */
  kubectl(...args) {
    return this.#kubectl(args);
  }

  /** `kubectl apply` of YAML text, objects, or arrays of them. */
  apply(...manifests) {
    const documents = manifests
      .flat(2)
      .map((item) => (typeof item === 'string' ? item : JSON.stringify(item)));
    return this.#kubectl(['apply', '--filename', '-'], documents.join('\n---\n'));
  }

  /** Creates objects, or arrays of them, in order. Much quicker than `apply`. Resolves to the stored objects. */
  async create(...manifests) {
    const created = [];
    for (const object of manifests.flat(2)) {
      created.push(await this.client.create(await this.#kindOf(object), object, { strict: true }));
    }
    return created;
  }

  /** `addNodes(3, { cpu: 8 })` creates node-0, node-1 and node-2. */
  addNodes(count, options) {
    return this.create(nodes(count, options));
  }

  /** Undefined if there is no such object. */
  get(kind, name) {
    return this.client.get(kind, { name });
  }

  /** The objects in the test's namespace. */
  list(kind, labelSelector) {
    return this.client.list(kind, { namespace: this.namespace, labelSelector });
  }

  /** Makes a pod exit now, or as soon as it runs. */
  finishPod(name, exitCode = 0) {
    const annotations = { 'rota.sh/run-time': '0s', 'rota.sh/exit-code': String(exitCode) };
    return this.client.patch(Pods, { name }, { metadata: { annotations } });
  }

  /** `config` is YAML text or an object. For the other options see `#start`. */
  startScheduler({ config, args = [], ...options } = {}) {
    const configPath =
      config === undefined ? undefined : this.writeFile(`${unique('scheduler')}.yaml`, config);
    const conf = configPath ? [`--scheduler-conf=${configPath}`] : [];
    return this.#start('scheduler', { ...options, args: [...conf, ...args], configPath });
  }

  startController(options = {}) {
    return this.#start('controller', options);
  }

  /** `elect` turns leader election on, and `wait: false` returns before /readyz answers. */
  async #start(role, { args = [], kubeconfig, env, elect = false, wait = true, configPath }) {
    kubeconfig ??= this.writeKubeconfig({ user: { token: await this.token(`rota-${role}`) } });
    const child = await spawnRota(
      this.supervisor,
      role,
      kubeconfig,
      [`--leader-elect=${elect}`, ...args],
      env,
    );
    this.scopes.at(-1).children.push(child);
    const handle = rotaProcess(child, configPath);
    if (wait) await handle.ready();
    return handle;
  }

  async #kubectl(args, input) {
    const { kubeconfig, ledger } = this.scopes.at(-1);
    const run = (words) => kubectl(this.supervisor, kubeconfig, words, input);
    const running = run(args);
    const output = await running.catch((error) => error.stdout ?? '');
    for (const object of ledger ? await createdBy(args, output, run) : []) {
      await ledger.add(await this.#kindOf(object), object);
    }
    return running;
  }

  async #kindOf({ apiVersion, kind }) {
    const key = `${apiVersion} ${kind}`;
    if (!this.#resources.has(key)) {
      const path = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
      const { resources } = JSON.parse(await this.client.request({ method: 'GET', path }));
      const found = resources.find((resource) => resource.kind === kind && !resource.name.includes('/'));
      if (!found) throw new Error(`the cluster has no kind ${key}`);
      this.#resources.set(key, { apiVersion, kind, plural: found.name, namespaced: found.namespaced });
    }
    return this.#resources.get(key);
  }
}
