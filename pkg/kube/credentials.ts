/** Turns a kubeconfig's user into headers and TLS settings, and follows their rotation. */
import { readFile } from 'node:fs/promises';
import type { OutgoingHttpHeaders } from 'node:http';
import { ConnectionError } from './errors.ts';
import { type Credential, runExecPlugin } from './exec-plugin.ts';
import type { Target, User } from './kubeconfig.ts';

export interface Identity {
  headers: OutgoingHttpHeaders;
  /** The same object for as long as its contents stay the same. */
  tls: { ca?: string; cert?: string; key?: string; servername?: string; rejectUnauthorized: boolean };
}

const REREAD_AFTER = 60_000;

export class Credentials {
  readonly #target: Target;
  #current?: Promise<Identity>;
  #last?: Identity;
  #expires = 0;
  /** An exec plugin's last answer, which holds until it expires or is refused. */
  #issued?: Credential;
  #oidcToken?: () => Promise<string | undefined>;

  constructor(target: Target) {
    this.#target = target;
  }

  /** Callers share one load, so a burst of requests runs an exec plugin once. */
  get(): Promise<Identity> {
    if (this.#current && performance.now() < this.#expires) return this.#current;
    this.#expires = Number.POSITIVE_INFINITY;
    this.#current = this.#load().then(
      (identity) => {
        this.#expires = performance.now() + Math.min(REREAD_AFTER, lifeOf(this.#issued));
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
    this.#issued = undefined;
    this.#oidcToken = undefined;
  }

  async #load(): Promise<Identity> {
    const { cluster, user } = this.#target;
    const ca = await pem(cluster['certificate-authority-data'], cluster['certificate-authority']);
    const authorization = await this.#authorization(ca);
    const headers: OutgoingHttpHeaders = {
      authorization,
      'impersonate-user': user.as,
      'impersonate-uid': user['as-uid'],
      'impersonate-group': user['as-groups'],
    };
    for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) {
      headers[`impersonate-extra-${encodeURIComponent(key)}`] = values;
    }
    const tls = {
      ca,
      cert:
        this.#issued?.clientCertificateData ||
        (await pem(user['client-certificate-data'], user['client-certificate'])),
      key: this.#issued?.clientKeyData || (await pem(user['client-key-data'], user['client-key'])),
      servername: cluster['tls-server-name'],
      rejectUnauthorized: cluster['insecure-skip-tls-verify'] !== true,
    };
    const before = this.#last?.tls;
    return {
      headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value)),
      tls: before && JSON.stringify(before) === JSON.stringify(tls) ? before : tls,
    };
  }

  async #authorization(ca: string | undefined): Promise<string | undefined> {
    const { user } = this.#target;
    const token = user.tokenFile ? (await readFile(user.tokenFile, 'utf8')).trim() : user.token;
    if (token) return `Bearer ${token}`;
    if (user.username) return `Basic ${Buffer.from(`${user.username}:${user.password}`).toString('base64')}`;
    if (user.exec) {
      if (!this.#issued || lifeOf(this.#issued) <= 0) {
        this.#issued = await runExecPlugin(user.exec, this.#target, ca);
      }
      return this.#issued.token && `Bearer ${this.#issued.token}`;
    }
    if (!user['auth-provider']) return undefined;
    this.#oidcToken ??= await oidc(user['auth-provider']);
    return this.#oidcToken();
  }
}

/** Milliseconds until it expires. */
function lifeOf(credential: Credential | undefined): number {
  const end = Date.parse(credential?.expirationTimestamp ?? '');
  return Number.isNaN(end) ? Number.POSITIVE_INFINITY : end - Date.now();
}

async function pem(base64: string | undefined, file: string | undefined): Promise<string | undefined> {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return file ? readFile(file, 'utf8') : undefined;
}

/** The client library's OIDC support, which renews a token when it expires. Gives the header's value. */
async function oidc(authProvider: NonNullable<User['auth-provider']>) {
  if (authProvider.name !== 'oidc') {
    throw new Error(`auth-provider "${authProvider.name}" is not supported; use an exec plugin`);
  }
  const plugin = new (await import('@kubernetes/client-node/dist/oidc_auth.js')).OpenIDConnectAuth();
  return async () => {
    const headers: { Authorization?: string } = {};
    await plugin.applyAuthentication({ name: 'user', authProvider }, { headers });
    return headers.Authorization;
  };
}
