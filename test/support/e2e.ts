/** The end-to-end harness: `const cluster = useCluster()` at the top of a test file. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { pino } from 'pino';
import { afterAll, afterEach, beforeAll, beforeEach, expect, inject, vi } from 'vitest';
import { parse } from 'yaml';
import { startControllerManager } from '../../pkg/sandbox/components.ts';
import { simulateKubelets } from '../../pkg/sandbox/kubelet.ts';
import { startSandbox } from '../../pkg/sandbox/sandbox.ts';
import { Supervisor } from '../../pkg/sandbox/supervisor.ts';
import { installAccounts } from './e2e-accounts.ts';
import { Cluster, refusedRequests } from './e2e-cluster.ts';

/** Retries until `check` stops throwing, and resolves to its result. */
export function eventually(check, timeout = 60_000) {
  return vi.waitFor(check, { timeout, interval: 100 });
}

/** An existing cluster has no `etcdUrl`. */
async function borrowCluster() {
  if (inject('existingKubeconfig')) return { kubeconfig: inject('existingKubeconfig') };
  const socket = connect(inject('sandboxPool'), '127.0.0.1');
  const { error, ...loan } = JSON.parse((await once(createInterface(socket), 'line'))[0]);
  if (error) throw Object.assign(new Error(), error);
  return { ...loan, giveBack: () => socket.destroy() };
}

/**
 * Gives the file a cluster to itself. Objects and processes made in a test end with it; those made in
 * `beforeAll` end with the file.
 *
 * - `controllers`: run kube-controller-manager, with the garbage collector and these.
 * - `simulate: false`: nothing starts, finishes or removes bound pods.
 * - `sandbox`: options for a private sandbox, `cluster.sandbox`, to restart, audit or give other CRDs.
 */
export function useCluster({ sandbox, controllers, simulate = true } = {}) {
  const cluster = new Cluster();
  let plane;
  let stopKubelets;
  let heartbeat;

  beforeAll(async () => {
    cluster.supervisor = new Supervisor();
    if (sandbox) {
      cluster.sandbox = await startSandbox({ ...sandbox, simulate: false });
      await installAccounts(cluster.sandbox);
    }
    plane = cluster.sandbox ?? (await borrowCluster());
    cluster.etcdUrl = plane.etcdUrl;
    cluster.admin = parse(readFileSync(plane.kubeconfig, 'utf8'));
    await cluster.openScope();
    let isOurs;
    if (plane.etcdUrl) {
      if (controllers) await startControllerManager(cluster.supervisor, cluster.kubeconfig, { controllers });
    } else {
      const ledgers = () => cluster.scopes.map((scope) => scope.ledger);
      isOurs = (node) => ledgers().some((ledger) => ledger.nodes.some(({ name }) => name === node));
      // A round that meets the end of a test may fail. The next makes up for it.
      heartbeat = setInterval(() => Promise.allSettled(ledgers().map((ledger) => ledger.renewNodes())), 5000);
    }
    if (simulate) stopKubelets = await simulateKubelets(cluster.client, pino({ level: 'error' }), isOurs);
  });

  beforeEach(() => cluster.openScope());

  afterEach(async ({ task }) => {
    const children = cluster.scopes.flatMap((scope) => scope.children);
    if (cluster.scopes.length > 1) await cluster.closeScope();
    if (task.result?.state === 'fail') {
      for (const child of children) {
        console.error(
          `--- ${child.name} (pid ${child.pid})\n${child.logs().split('\n').slice(-100).join('\n')}`,
        );
      }
    }
    const refusals = refusedRequests(children);
    expect(refusals, 'requests that deploy/chart/templates/rbac.yaml does not allow').toEqual([]);
  });

  afterAll(async () => {
    stopKubelets?.();
    clearInterval(heartbeat);
    try {
      while (cluster.scopes.length > 0) await cluster.closeScope();
    } finally {
      await cluster.supervisor.close();
      await cluster.sandbox?.stop();
      plane?.giveBack?.();
    }
  });

  return cluster;
}
