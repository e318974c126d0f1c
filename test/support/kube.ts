/** Shared by the tests of pkg/kube. */
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { defineKind } from '../../pkg/api/core.ts';
import { KubeClient } from '../../pkg/kube/client.ts';
import { startFaultProxy } from './fault-proxy.ts';

export const ConfigMaps = defineKind('v1', 'ConfigMap', 'configmaps', 'Namespaced');

export const configMap = (name, data = {}, labels = {}) => ({ metadata: { name, labels }, data });

/** A client that is closed with the test. */
export async function connect(options) {
  const client = await KubeClient.connect(options);
  onTestFinished(() => client.close());
  return client;
}

/** A fault proxy and a client that goes through it, both closed with the test. */
export async function proxied(cluster, options = {}) {
  const proxy = await startFaultProxy(cluster.kubeconfig);
  onTestFinished(() => proxy.close());
  return { proxy, client: await connect({ kubeconfig: proxy.kubeconfig, ...options }) };
}

/** A logger, and the messages written to it. */
export function recordingLog() {
  const messages = [];
  return { messages, log: pino({}, { write: (line) => messages.push(JSON.parse(line).msg) }) };
}
