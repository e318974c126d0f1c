/** A sandbox with two schedulers and two controllers behind fault proxies, a stream of gangs, and a checker. */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { REQUEUE_COUNT } from '../../../pkg/api/names.ts';
import { startSandbox } from '../../../pkg/sandbox/sandbox.ts';
import { installAccounts } from '../e2e-accounts.ts';
import { Cluster, refusedRequests } from '../e2e-cluster.ts';
import { Checker } from './checker.ts';
import { followHistory } from './history.ts';
import { Replicas } from './replicas.ts';
import { until } from './until.ts';
import {
  BROKEN_GANG_TIMEOUT,
  CANARY,
  CARD_NODES,
  CONFIG,
  DEVICES,
  NODES,
  QUEUES,
  SLOT_NODES,
  Workload,
} from './workload.ts';

const SABOTEUR = fileURLToPath(new URL('saboteur.js', import.meta.url));
/** What a busy machine may add to the broken-gang time-out. */
const GRACE = 10_000;
const TICK = 100;

export class Rig {
  cluster = new Cluster();
  checker = new Checker({ partialLimit: BROKEN_GANG_TIMEOUT + GRACE, now: () => this.#uptime() });
  sandbox;
  workload;
  scheduler;
  controller;
  #excused = new Set();
  #downtime = 0;
  #outages = 0;
  #downSince;
  #feed = false;
  #stopped = false;
  #ticking;
  #stopHistory;

  /** `brief` says how many of the first schedulers and controllers have a short lease. */
  async start({ seed, brief = {} }) {
    const { cluster } = this;
    const apiServerFlags = { 'storage-media-type': 'application/json' };
    const sandbox = await startSandbox({ apiServerFlags });
    this.sandbox = sandbox;
    const admin = parse(readFileSync(sandbox.kubeconfig, 'utf8'));
    Object.assign(cluster, { sandbox, admin, supervisor: sandbox.supervisor, etcdUrl: sandbox.etcdUrl });
    await installAccounts(sandbox);
    await cluster.openScope();
    this.#stopHistory = await followHistory(sandbox.etcdUrl, (...change) => this.checker.record(...change));
    await cluster.create(NODES, SLOT_NODES, CARD_NODES, QUEUES, CANARY, ...DEVICES);

    const args = [`--plugin=${SABOTEUR}`];
    this.scheduler = new Replicas(cluster, 'scheduler', { brief: brief.scheduler, config: CONFIG, args });
    this.controller = new Replicas(cluster, 'controller', { brief: brief.controller });
    await Promise.all([
      this.scheduler.start(),
      this.controller.start(),
      sandbox.startControllerManager({ controllers: ['resource-claim-controller'] }),
    ]);
    this.workload = new Workload(cluster.client, this.checker, seed);
    this.#ticking = this.#tick().catch((error) =>
      this.checker.violations.push(`the stream failed: ${error}`),
    );
  }

  get roles() {
    return [this.scheduler, this.controller];
  }

  /** Injects the faults into the stream at once and lifts them. Then all Jobs must complete, with no guarantee broken. */
  async survive(...faults) {
    await until('leaders and standbys', () =>
      this.roles.every((role) => role.leader && role.processes.size === 2),
    );
    this.#feed = true;
    try {
      await this.until('the stream', () => this.workload.unfinished.length > 0);
      await Promise.all(faults.map((fault) => fault(this)));
    } finally {
      this.#feed = false;
      for (const { proxy } of this.roles) proxy.heal();
    }
    await this.#settle();
  }

  /** Waits until the cluster is empty but for the canary. */
  async drain() {
    await this.#settle();
    const { objects } = this.checker;
    const left = () =>
      ['Job', 'PodGroup', 'Pod', 'ResourceClaim'].flatMap((kind) => [...objects[kind].keys()]);
    await this.until(
      () => `the removal of ${left()}`,
      () => left().every((name) => name === 'canary'),
    );
  }

  /** Like `until`, but ends at the first broken guarantee. */
  until(what, check) {
    return until(what, () => {
      const crashes = this.roles.flatMap((role) => role.crashes);
      if (crashes.length > 0) throw new Error(crashes.join('\n'));
      this.checker.verify();
      return check();
    });
  }

  /** Runs a step during which Rota cannot act, so that its time does not count against a partial gang. */
  async outage(step) {
    if (this.#outages++ === 0) this.#downSince = performance.now();
    try {
      return await step();
    } finally {
      if (--this.#outages === 0) this.#downtime += performance.now() - this.#downSince;
    }
  }

  /** An API server that has just started refuses requests until it has read the roles. */
  excuseRefusals() {
    this.#excused = new Set(this.#refusals());
  }

  /** What a failure needs explained: the broken guarantees, the unfinished Jobs, and the end of each log. */
  report() {
    const { Job, PodGroup } = this.checker.objects;
    const jobs = (this.workload?.unfinished ?? []).slice(0, 4).map((name) => {
      const { metadata, status } = Job.get(name) ?? {};
      const group = PodGroup.get(`${name}-${metadata?.uid}`);
      const pods = this.workload.podsOf(name).map((pod) => `${pod.spec.nodeName}:${pod.status.phase}`);
      return JSON.stringify({
        name,
        state: status?.state,
        pods,
        group: group?.status,
        clocks: group?.metadata.annotations,
      });
    });
    const telling = (line) => !/\/canary"|works again/.test(line);
    const logs = this.roles.flatMap((role) => role?.leader?.logs().split('\n').filter(telling).slice(-15));
    return [...this.checker.violations, ...jobs, ...logs].join('\n');
  }

  async stop() {
    this.#stopped = true;
    await this.#ticking;
    this.#stopHistory?.();
    for (const role of this.roles) role?.stop();
    for (const { client } of this.cluster.scopes) client.close();
    await this.sandbox?.stop();
  }

  #refusals() {
    return refusedRequests(this.cluster.scopes[0].children);
  }

  #uptime() {
    return (this.#outages > 0 ? this.#downSince : performance.now()) - this.#downtime;
  }

  async #tick() {
    while (!this.#stopped) {
      await this.workload.tick({ feed: this.#feed });
      await sleep(TICK);
    }
  }

  async #settle() {
    const { checker, workload } = this;
    const requeues = () => checker.objects.PodGroup.get('canary').metadata.annotations?.[REQUEUE_COUNT];
    const [owed, before] = [workload.unfinished, requeues()];
    const left = () => owed.filter((name) => !checker.completed.has(name));
    await this.until(
      () => `${left().join(', ')} to complete`,
      () => left().length === 0,
    );
    await this.until('the canary to be requeued again', () => requeues() !== before);
    const refused = this.#refusals().find((line) => !this.#excused.has(line));
    if (refused) throw new Error(`RBAC refused: ${refused}`);
  }
}
