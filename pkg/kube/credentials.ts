/** Turns a kubeconfig's user into headers and TLS settings, and follows their rotation. */
import { readFile } from 'node:fs/promises';
import type { OutgoingHttpHeaders } from 'node:http';
import { ConnectionError } from './errors.ts';
import type { Target } from './kubeconfig.ts';

export interface Identity {
  headers: OutgoingHttpHeaders;
  /** The same object for as long as its contents stay the same. */
  tls: { ca?: string; cert?: string; key?: string; servername?: string; rejectUnauthorized: boolean };
}

/** What the client library's authenticators fill in. */
interface Issued {
  headers: { Authorization?: string };
  cert?: string;
  key?: string;
}

const REREAD_AFTER = 60_000;

export class Credentials {
  readonly #target: Target;
  #current?: Promise<Identity>;
  #last?: Identity;
  #expires = 0;
  #authenticate?: (issued: Issued) => Promise<void>;

  constructor(target: Target) {
    this.#target = target;
  }

  /** Callers share one load, so a burst of requests runs an exec plugin once. */
  get(): Promise<Identity> {
    if (this.#current && performance.now() < this.#expires) return this.#current;
    this.#expires = Number.POSITIVE_INFINITY;
    this.#current = this.#load().then(
      (identity) => {
        this.#expires = performance.now() + REREAD_AFTER;
        this.#last = identity;
        return identity;
      },
      (error: Error) => {
        this.#expires = 0;
        throw new ConnectionError(`cannot load credentials: ${error.message.trim()}`, { cause: error });
      },
    );
    return this.#current;
  }

  /** The server refused this identity: load afresh, whatever expiry a plugin gave. */
  refused(identity: Identity): void {
    if (identity !== this.#last || this.#expires === Number.POSITIVE_INFINITY) return;
    this.#expires = 0;
    this.#authenticate = undefined;
  }

  async #load(): Promise<Identity> {
    const { cluster, user } = this.#target;
    const issued: Issued = { headers: {} };
    const token = user.tokenFile ? (await readFile(user.tokenFile, 'utf8')).trim() : user.token;
    if (token) issued.headers.Authorization = `Bearer ${token}`;
    else if (user.username) {
      issued.headers.Authorization = `Basic ${Buffer.from(`${user.username}:${user.password}`).toString('base64')}`;
    } else if (user.exec || user['auth-provider']) {
      this.#authenticate ??= await authenticator(this.#target);
      await this.#authenticate(issued);
    }
    const headers: OutgoingHttpHeaders = {
      authorization: issued.headers.Authorization,
      'impersonate-user': user.as,
      'impersonate-uid': user['as-uid'],
      'impersonate-group': user['as-groups'],
    };
    for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) {
      headers[`impersonate-extra-${encodeURIComponent(key)}`] = values;
    }
    const tls = {
      ca: await pem(cluster['certificate-authority-data'], cluster['certificate-authority']),
      cert: issued.cert ?? (await pem(user['client-certificate-data'], user['client-certificate'])),
      key: issued.key ?? (await pem(user['client-key-data'], user['client-key'])),
      servername: cluster['tls-server-name'],
      rejectUnauthorized: cluster['insecure-skip-tls-verify'] !== true,
    };
    const before = this.#last?.tls;
    return {
      headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value)),
      tls: before && JSON.stringify(before) === JSON.stringify(tls) ? before : tls,
    };
  }
}

async function pem(base64: string | undefined, file: string | undefined): Promise<string | undefined> {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return file ? readFile(file, 'utf8') : undefined;
}

/** The client library's exec or OIDC support, which caches a credential until it expires. */
async function authenticator({ server, cluster, user }: Target): Promise<(issued: Issued) => Promise<void>> {
  if (user.exec) {
    const { apiVersion, provideClusterInfo, env } = user.exec;
    const spec = {
      interactive: false,
      cluster: provideClusterInfo ? { ...cluster, server: server.href } : undefined,
    };
    const value = JSON.stringify({ apiVersion, kind: 'ExecCredential', spec });
    const exec = { ...user.exec, env: [...(env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }] };
    const plugin = new (await import('@kubernetes/client-node/dist/exec_auth.js')).ExecAuth();
    return (issued) => plugin.applyAuthentication({ name: 'user', exec }, issued);
  }
  const authProvider = user['auth-provider'];
  if (authProvider?.name !== 'oidc') {
    throw new Error(`auth-provider "${authProvider?.name}" is not supported; use an exec plugin`);
  }
  const plugin = new (await import('@kubernetes/client-node/dist/oidc_auth.js')).OpenIDConnectAuth();
  return (issued) => plugin.applyAuthentication({ name: 'user', authProvider }, issued);
}
