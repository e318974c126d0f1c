/**
 * Finds the cluster and the user to talk to, by kubectl's rules. The client library's loader is not
 * used: it imports every generated API class, ignores `tokenFile`, and refuses to merge files that
 * share a name.
 */
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { proxyFor } from './proxy.ts';

export interface ConnectionOptions {
  kubeconfig?: string;
  context?: string;
  /** The API server's URL, in place of the one in the kubeconfig. */
  master?: string;
}

export interface Cluster {
  server?: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  extensions?: { name: string; extension?: unknown }[] | null;
}

export interface ExecConfig {
  apiVersion?: string;
  command?: string;
  args?: unknown[] | null;
  env?: { name: string; value?: string }[] | null;
  provideClusterInfo?: boolean;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  installHint?: string;
}

export interface User {
  token?: string;
  tokenFile?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  username?: string;
  password?: string;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
  exec?: ExecConfig;
  'auth-provider'?: { name: string };
}

export interface Target {
  server: URL;
  proxy?: URL;
  namespace: string;
  cluster: Cluster;
  user: User;
}

interface Kubeconfig {
  'current-context'?: string;
  contexts?: { name: string; context?: { cluster?: string; user?: string; namespace?: string } }[];
  clusters?: { name: string; cluster?: Cluster }[];
  users?: { name: string; user?: User }[];
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export function findTarget(options: ConnectionOptions, env = process.env): Target {
  const candidates = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (candidates.length === 0) candidates.push(join(env.HOME ?? homedir(), '.kube', 'config'));
  const files = options.kubeconfig ? [options.kubeconfig] : candidates.filter((file) => existsSync(file));
  let found: Omit<Target, 'server'>;
  if (files.length > 0) found = fromFiles(files, options.context);
  else if (options.context) throw new Error(`no context "${options.context}": there is no kubeconfig`);
  else if (env.KUBERNETES_SERVICE_HOST) found = inCluster(env.KUBERNETES_SERVICE_HOST, env);
  else if (options.master) found = { namespace: 'default', cluster: {}, user: {} };
  else {
    throw new Error(
      `no cluster to connect to: found no ${candidates.join(' or ')}, and this is not a pod. ` +
        'Pass --kubeconfig or set KUBECONFIG',
    );
  }
  const server = serverUrl(options.master ?? found.cluster.server ?? '');
  // Like kubectl, send no credentials in the clear. `kubectl proxy` adds its own.
  const impersonation = Object.entries(found.user).filter(([key]) => /^as(-|$)/.test(key));
  const user = server.protocol === 'https:' ? found.user : Object.fromEntries(impersonation);
  return { ...found, user, server, proxy: proxyFor(server, found.cluster['proxy-url'], env) };
}

function serverUrl(address: string): URL {
  const url = address.includes('://') ? address : `https://${address}`;
  if (!URL.canParse(url)) throw new Error(`the API server's address "${address}" is not a URL`);
  const server = new URL(url);
  if (!/^https?:$/.test(server.protocol)) {
    throw new Error(
      `the API server's address must start with https:// or http://; "${address}" is not supported`,
    );
  }
  return server;
}

/** The first file to set a value or to define a name wins. */
function fromFiles(files: string[], wanted: string | undefined): Omit<Target, 'server'> {
  const configs = files.map(read);
  const where = `kubeconfig ${files.join(delimiter)}`;
  const named = <T extends { name: string }>(what: string, entries: T[], name: string | undefined): T => {
    const entry = entries.find((each) => String(each.name) === String(name));
    if (entry) return entry;
    const known = entries.map((each) => each.name).join(', ') || 'none';
    throw new Error(`${where} has no ${what} "${name ?? ''}" (it has: ${known})`);
  };
  const current = wanted ?? configs.map((config) => config['current-context']).find(Boolean);
  if (!current) throw new Error(`${where} sets no current-context. Pass --context`);
  const contexts = configs.flatMap((config) => config.contexts ?? []);
  const clusters = configs.flatMap((config) => config.clusters ?? []);
  const users = configs.flatMap((config) => config.users ?? []);
  const { cluster, user, namespace } = named('context', contexts, current).context ?? {};
  return {
    namespace: String(namespace || 'default'),
    cluster: named('cluster', clusters, cluster).cluster ?? {},
    user: (user && named('user', users, user).user) || {},
  };
}

/** Reads one file, and makes the paths in it absolute. */
function read(file: string): Kubeconfig {
  try {
    const config: Kubeconfig = parse(readFileSync(file, 'utf8'), { merge: true }) ?? {};
    if (typeof config !== 'object') throw new Error('it is not a YAML mapping');
    for (const key of ['contexts', 'clusters', 'users'] as const) {
      const list = config[key] ?? [];
      if (!Array.isArray(list) || list.some((entry) => entry?.name === undefined)) {
        throw new Error(`"${key}" must be a list of entries with names`);
      }
    }
    const absolute = (path: string | undefined) => path && resolve(dirname(file), path);
    for (const { cluster } of config.clusters ?? []) {
      if (cluster) cluster['certificate-authority'] = absolute(cluster['certificate-authority']);
    }
    for (const { user } of config.users ?? []) {
      if (!user) continue;
      for (const key of ['tokenFile', 'client-certificate', 'client-key'] as const) {
        user[key] = absolute(user[key]);
      }
      if (user.exec?.command?.includes('/')) user.exec.command = absolute(user.exec.command);
    }
    return config;
  } catch (error) {
    // A YAML error goes on to quote the file, which holds secrets.
    const [summary] = (error as Error).message.split(/:?\n/);
    throw new Error(`cannot read kubeconfig ${file}: ${summary}`);
  }
}

function inCluster(host: string, env: NodeJS.ProcessEnv): Omit<Target, 'server'> {
  const tokenFile = `${SERVICE_ACCOUNT}/token`;
  if (!existsSync(tokenFile)) {
    throw new Error(`this pod has no ${tokenFile}. Set automountServiceAccountToken, or pass --kubeconfig`);
  }
  return {
    namespace: readFileSync(`${SERVICE_ACCOUNT}/namespace`, 'utf8').trim(),
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT ?? 443}`,
      'certificate-authority': `${SERVICE_ACCOUNT}/ca.crt`,
    },
    user: { tokenFile },
  };
}
