/** A leader and a standby behind one fault proxy. Like a kubelet, it replaces a process that exits. */
import { startFaultProxy } from '../fault-proxy.ts';
import { until } from './until.ts';

const BRIEF_LEASE = [
  '--leader-elect-lease-duration=3s',
  '--leader-elect-renew-deadline=2.5s',
  '--leader-elect-retry-period=250ms',
];

export class Replicas {
  proxy;
  /** The live processes. Each is a `rotaProcess` with its own `token`, which it reads from a file. */
  processes = new Set();
  /** Exits that no fault explains. */
  crashes = [];
  /** Exits after a lost lease. */
  abdications = 0;
  #cluster;
  #role;
  #options;
  #started = 0;
  #stopped = false;

  /** The first `brief` processes hold the lease for 3 s at a time, and later ones for the default 15 s. */
  constructor(cluster, role, options) {
    this.#cluster = cluster;
    this.#role = role;
    this.#options = options;
  }

  async start() {
    this.proxy = await startFaultProxy(this.#cluster.kubeconfig);
    const first = await this.#add();
    await first.ready();
    await this.#add();
  }

  /** The process that has taken the lease last and has synced. Undefined between leaders. */
  get leader() {
    return [...this.processes].findLast((each) => each.logs().includes('"msg":"ready"'));
  }

  /** Puts a new token in the process's file, as the kubelet does. Resolves to the file's path. */
  async issueToken(process) {
    const issue = () => this.#cluster.token(`rota-${this.#role}`).catch(() => undefined);
    // The API server may be down.
    process.token = await until('a token', issue);
    return this.#cluster.writeFile(process.tokenName, process.token);
  }

  stop() {
    this.#stopped = true;
    this.proxy?.close();
  }

  async #add() {
    const { brief, args = [], config } = this.#options;
    const number = this.#started++;
    const account = { tokenName: `${this.#role}-${number}.token` };
    const user = { tokenFile: await this.issueToken(account) };
    const options = {
      kubeconfig: this.#cluster.writeKubeconfig({ user, cluster: this.proxy.cluster }),
      args: [...args, ...(number < brief ? BRIEF_LEASE : ['--leader-elect-retry-period=500ms'])],
      config,
      elect: true,
      wait: false,
    };
    const start = this.#role === 'scheduler' ? 'startScheduler' : 'startController';
    const process = Object.assign(await this.#cluster[start](options), account);
    this.processes.add(process);
    void process.exited.then((status) => this.#replace(process, status));
    return process;
  }

  async #replace(process, status) {
    this.processes.delete(process);
    if (this.#stopped) return;
    const logs = process.logs();
    if (logs.includes('lost lease')) this.abdications++;
    else if (status !== 'SIGKILL') {
      this.crashes.push(`the ${this.#role} exited with ${status}:\n${logs.slice(-2000)}`);
      return;
    }
    await this.#add();
  }
}
