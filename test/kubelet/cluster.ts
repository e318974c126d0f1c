/** The guest's cluster, with Rota's chart installed, and what the tests ask of it. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, vi } from 'vitest';
import { runTool } from '../../hack/tools.ts';
import { Jobs } from '../../pkg/api/batch.ts';
import { type Role, spawnRota, untilReady } from '../../pkg/sandbox/rota.ts';
import type { Child } from '../../pkg/sandbox/supervisor.ts';
import { rota } from '../support/cli.ts';
import { job, task } from '../support/jobs.ts';
import { type Ending, recordUpdates } from '../support/pod-endings.ts';
import { REGISTRY } from './build.ts';
import { Guest, SHELL_IMAGE } from './guest.ts';

/** Exits with 0 on SIGTERM, as a trainer that saves a checkpoint does. */
export const TRAP = 'trap "exit 0" TERM; sleep 100000 & wait';

export const shell = (script: string) => ({ image: SHELL_IMAGE, command: ['sh', '-c', script] });

/** Options for `task` and `pod`. The host's network spares the guest the CNI plugins. */
export const running = (script: string, { container = {}, ...options }: Record<string, unknown> = {}) => ({
  hostNetwork: true,
  automountServiceAccountToken: false,
  container: { ...shell(script), ...(container as object) },
  ...options,
});

export const eventually = <T>(check: () => T | Promise<T>): Promise<T> =>
  vi.waitFor(check, { timeout: 6 * 60_000, interval: 500 });

export class GuestCluster {
  readonly #onHost: Partial<Record<Role, Child>> = {};
  guest!: Guest;
  updates!: Awaited<ReturnType<typeof recordUpdates>>;

  get client() {
    return this.guest.sandbox.client;
  }

  kubectl(...args: string[]): Promise<string> {
    return this.guest.sandbox.kubectl(args);
  }

  apply(...objects: object[]): Promise<string> {
    const documents = objects.map((object) => JSON.stringify(object)).join('\n---\n');
    return this.guest.sandbox.kubectl(['apply', '--filename=-'], documents);
  }

  helm(...args: string[]): Promise<string> {
    const where = [`--kubeconfig=${this.guest.sandbox.kubeconfig}`, '--namespace=volcano-system'];
    return runTool('helm', ...args, ...where, '--timeout=15m');
  }

  /** With no replicas, the chart gives only the accounts under which `startOnHost` runs Rota. */
  async install(replicas: number): Promise<void> {
    const image = { repository: `${REGISTRY}/rota`, tag: 'test' };
    // The node has one CPU. Without election, a slow moment cannot cost a process its lease.
    const small = { replicas, resources: { requests: { cpu: '100m' } }, extraArgs: ['--leader-elect=false'] };
    const values = JSON.stringify({ image, scheduler: small, controller: small });
    await this.helm(
      'upgrade',
      '--install',
      'rota',
      'deploy/chart',
      '--skip-crds',
      '--wait',
      `--set-json=${values}`,
    );
  }

  /** In the guest, Rota would take most of the emulated CPU from the kubelet. */
  async startOnHost(role: Role): Promise<void> {
    const { supervisor, kubeconfig, token } = this.guest.sandbox;
    const own = await this.kubectl(
      'create',
      'token',
      `rota-${role}`,
      '-n',
      'volcano-system',
      '--duration=12h',
    );
    const file = join(supervisor.dir, `${role}.kubeconfig`);
    writeFileSync(file, readFileSync(kubeconfig, 'utf8').replace(token, own.trim()));
    const args = role === 'scheduler' ? ['--scheduler-conf=test/kubelet/scheduler.yaml'] : [];
    this.#onHost[role] = await spawnRota(supervisor, role, file, args);
    await untilReady(this.#onHost[role]);
  }

  async stopOnHost(role: Role): Promise<void> {
    await this.#onHost[role]?.stop();
  }

  /** A Job with the one pod `NAME-w-0`. */
  submit(name: string, pod: object, spec: object = {}): Promise<string> {
    return this.apply(job(name, [task('w', 1, pod)], spec));
  }

  reaches(name: string, { message, ...state }: NonNullable<Ending['job']>, status = {}): Promise<void> {
    const wanted = { ...state, ...(message && { message: expect.stringMatching(message) }) };
    return eventually(async () =>
      expect((await this.client.get(Jobs, { name }))?.status).toMatchObject({ state: wanted, ...status }),
    );
  }

  /** Waits until the Job's first pod has had these updates in this order. A real kubelet may add others. */
  writes(name: string, updates: string[], incarnation = 0): Promise<void> {
    return eventually(() => {
      const seen = this.updates.of(`${name}-w-0`)[incarnation] ?? [];
      let found = 0;
      for (const line of seen) if (line === updates[found]) found++;
      if (found < updates.length) expect(seen, `the kubelet wrote: ${seen.join(', ')}`).toEqual(updates);
    });
  }

  async explain(name: string): Promise<string> {
    const { stdout, stderr } = await rota(['explain', name], { kubeconfig: this.guest.sandbox.kubeconfig });
    return stdout + stderr;
  }

  async remove(...names: string[]): Promise<void> {
    await this.kubectl('delete', 'vcjob', ...names, '--cascade=foreground');
  }
}

export function useGuest(): GuestCluster {
  const cluster = new GuestCluster();
  beforeAll(async () => {
    cluster.guest = await Guest.start();
    await cluster.install(0);
    await Promise.all([cluster.startOnHost('scheduler'), cluster.startOnHost('controller')]);
    cluster.updates = await recordUpdates(cluster.client);
  });
  afterAll(async () => {
    cluster.updates?.stop();
    await cluster.guest?.sandbox.stop();
  });
  return cluster;
}
