/**
 * Leader election on a Lease, by the same protocol as client-go. Timestamps in the Lease are never
 * compared with this machine's clock: a lease expires when it has not been seen to change for its duration.
 */
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Lease } from '@kubernetes/client-node';
import { defineKind, type Stored } from '../api/core.ts';
import type { Logger } from '../telemetry/log.ts';
import { isApiError, type KubeClient, keyOf } from './client.ts';

type Lease = Stored<V1Lease>;
export const Leases = defineKind<Lease>('coordination.k8s.io/v1', 'Lease', 'leases', 'Namespaced');

/** Durations are in milliseconds. */
export interface ElectionOptions {
  namespace: string;
  name: string;
  /** How long others wait for a holder that has stopped renewing. */
  leaseDuration: number;
  /** How long a holder acts on one renewal. The rest of the duration lets its last writes land. */
  renewDeadline: number;
  retryPeriod: number;
  log: Logger;
}

export class Election {
  readonly identity = `${hostname()}_${randomUUID()}`;
  readonly #client: KubeClient;
  readonly #options: ElectionOptions;
  readonly #released = new AbortController();
  /** The Lease as last seen, and when its spec last changed. */
  #seen: { lease: Lease; since: number } | undefined;
  #leadsUntil = 0;
  #claimed = false;
  #problem: string | undefined;

  /** The client should be the election's own, so that no fence or queue of writes holds up a renewal. */
  constructor(client: KubeClient, options: ElectionOptions) {
    const { leaseDuration, renewDeadline, retryPeriod } = options;
    if (!(retryPeriod > 0 && retryPeriod < renewDeadline && renewDeadline < leaseDuration)) {
      throw new Error('leader election needs 0 < retry period < renew deadline < lease duration');
    }
    this.#client = client;
    this.#options = options;
  }

  /** The write fence. It reads the clock, so it is right even just after the process was frozen. */
  readonly leads = (): boolean => performance.now() < this.#leadsUntil;

  /** Whether the Lease has ever been within reach, so that this process could take over. */
  get contending(): boolean {
    return this.#seen !== undefined;
  }

  /** Resolves to true once this process leads, or to false if it is released first. */
  async acquire(): Promise<boolean> {
    const { signal } = this.#released;
    while (!signal.aborted) {
      const until = await this.#attempt(signal);
      if (until && performance.now() < until && !signal.aborted) {
        this.#leadsUntil = until;
        this.#options.log.info({ identity: this.identity }, `leading: took lease ${keyOf(this.#options)}`);
        return true;
      }
      await this.#pause(this.#options.retryPeriod * (1 + Math.random() / 5));
    }
    return false;
  }

  /** Renews until released. Rejects if the lease is lost, which is final. */
  async hold(): Promise<void> {
    const remaining = () => Math.max(0, Math.ceil(this.#leadsUntil - performance.now()));
    while (this.leads()) {
      await this.#pause(Math.min(this.#options.retryPeriod, remaining()));
      if (!this.leads()) break;
      // Not AbortSignal.timeout: a connection that is still opening does not watch the signal.
      const over = new AbortController();
      const deadline = sleep(remaining(), undefined, { signal: over.signal });
      const until = await Promise.race([this.#attempt(over.signal), deadline]);
      over.abort();
      if (this.#rival) this.#leadsUntil = 0;
      else if (until && this.leads()) this.#leadsUntil = until;
    }
    if (this.#released.signal.aborted) return;
    const why = this.#rival ? `${this.#rival} holds it` : 'it was not renewed in time';
    throw new Error(`lost lease ${keyOf(this.#options)}: ${why}`);
  }

  /** Closes the fence, then frees the Lease so that a standby need not wait for it to expire. */
  async release(): Promise<void> {
    this.#leadsUntil = 0;
    this.#released.abort();
    // A renewal that is still in flight can get in between the read and the write, but only once.
    for (let attempt = 1; this.#claimed; attempt++) {
      try {
        const lease = await this.#client.get(Leases, this.#options);
        if (lease?.spec?.holderIdentity !== this.identity) return;
        const spec = { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1, renewTime: microTime() };
        await this.#client.replace(Leases, { ...lease, spec });
        return;
      } catch (error) {
        if (attempt > 1) throw error;
      }
    }
  }

  get #rival(): string | undefined {
    const holder = this.#seen?.lease.spec?.holderIdentity;
    return holder && holder !== this.identity ? holder : undefined;
  }

  /** One try to take or renew the Lease. Resolves to the time until which it may be relied on. */
  async #attempt(signal: AbortSignal): Promise<number | undefined> {
    const { namespace, name, leaseDuration, renewDeadline, log } = this.#options;
    const request = { signal, timeout: renewDeadline / 2 };
    const started = performance.now();
    try {
      const lease = await this.#client.get(Leases, this.#options, request);
      if (lease) this.#see(lease);
      // This also waits out a rival whose Lease was deleted: it does not know yet.
      if (this.#rival && !this.#expired()) return undefined;
      if (this.#released.signal.aborted) return undefined;

      const now = microTime();
      const spec = { ...lease?.spec, renewTime: now, leaseDurationSeconds: Math.ceil(leaseDuration / 1000) };
      if (spec.holderIdentity !== this.identity) {
        spec.holderIdentity = this.identity;
        spec.acquireTime = now;
        spec.leaseTransitions = lease ? (spec.leaseTransitions ?? 0) + 1 : 0;
      }
      this.#claimed = true;
      this.#see(
        lease
          ? await this.#client.replace(Leases, { ...lease, spec }, request)
          : await this.#client.create(Leases, { metadata: { namespace, name }, spec }, request),
      );
      this.#problem = undefined;
      return started + renewDeadline;
    } catch (error) {
      if (signal.aborted || isApiError(error, 409)) return undefined;
      const hint = isApiError(error, 404) ? '. Create it, or set --leader-elect-resource-namespace' : '';
      const problem = `cannot use lease ${keyOf(this.#options)}: ${(error as Error).message}${hint}`;
      if (problem !== this.#problem) log.error(problem);
      this.#problem = problem;
      return undefined;
    }
  }

  #see(lease: Lease): void {
    if (JSON.stringify(lease.spec) === JSON.stringify(this.#seen?.lease.spec)) return;
    const before = this.#rival;
    this.#seen = { lease, since: performance.now() };
    if (this.#rival && this.#rival !== before) {
      this.#options.log.info(`standing by: ${this.#rival} holds lease ${keyOf(this.#options)}`);
    }
  }

  #expired(): boolean {
    const { lease, since } = this.#seen!;
    const duration = (lease.spec?.leaseDurationSeconds ?? 0) * 1000 || this.#options.leaseDuration;
    return performance.now() - since > duration;
  }

  #pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#released.signal }).catch(() => {});
  }
}

/** The server accepts these times only with six decimals. */
function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}
