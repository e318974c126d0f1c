/** Runs etcd and kube-apiserver on loopback. */
import { generateKeyPairSync, randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { findBinary } from './binaries.ts';
import type { Child, Supervisor } from './supervisor.ts';

export type Flags = Record<string, string | number | boolean>;

export interface ControlPlaneOptions {
  /** Keep an audit log: reads as metadata, writes at this level. */
  audit?: 'Metadata' | 'Request' | 'RequestResponse';
  /** Added to kube-apiserver's flags, or replacing them. Names have no leading dashes. */
  apiServerFlags?: Flags;
}

export const toArgs = (flags: Flags) => Object.entries(flags).map(([name, value]) => `--${name}=${value}`);

/** Below the range that the kernel gives to outgoing connections, so the port stays free over a restart. */
async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}

/** Another process can take a port between our probe and the server's start: then try another. */
async function onFreePort(start: (port: number) => Promise<void>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(await freePort());
    } catch (error) {
      if (attempt === 5 || !String(error).includes('address already in use')) throw error;
    }
  }
}

export class ControlPlane {
  /** The API server's URL. */
  server!: string;
  etcdUrl!: string;
  etcd!: Child;
  apiServer!: Child;
  /** An administrator's bearer token. */
  readonly token = randomBytes(24).toString('hex');
  /** An administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** The serving certificate, followed by its authority's. */
  readonly certFile: string;
  readonly keyFile: string;
  /** One JSON event a line, if asked for. */
  readonly auditLog: string;

  constructor(
    readonly supervisor: Supervisor,
    private readonly options: ControlPlaneOptions,
  ) {
    this.kubeconfig = this.path('kubeconfig');
    this.certFile = this.path('apiserver.crt');
    this.keyFile = this.path('apiserver.key');
    this.auditLog = this.path('audit.log');
  }

  async start(): Promise<void> {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(this.path('tokens.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
    writeFileSync(this.path('users.csv'), `${this.token},admin,admin,system:masters\n`);
    await onFreePort((port) => this.startEtcd(port));
    await onFreePort((port) => {
      this.server = `https://127.0.0.1:${port}`;
      return this.startApiServer();
    });
    const ca = readFileSync(this.certFile, 'base64');
    const kubeconfig = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'rota-sandbox',
      contexts: [{ name: 'rota-sandbox', context: { cluster: 'rota-sandbox', user: 'admin' } }],
      clusters: [
        { name: 'rota-sandbox', cluster: { server: this.server, 'certificate-authority-data': ca } },
      ],
      users: [{ name: 'admin', user: { token: this.token } }],
    };
    writeFileSync(this.kubeconfig, stringify(kubeconfig, { lineWidth: 0 }), { mode: 0o600 });
  }

  /** Kills the API server, runs `whileDown`, and starts it again at the same address with the same data. */
  async restartApiServer(whileDown?: () => unknown): Promise<void> {
    this.apiServer.kill();
    await this.apiServer.exited;
    await whileDown?.();
    await this.startApiServer();
  }

  private path(name: string): string {
    return join(this.supervisor.dir, name);
  }

  private async startEtcd(port: number): Promise<void> {
    this.etcdUrl = `http://127.0.0.1:${port}`;
    const name = randomBytes(8).toString('hex');
    const flags = {
      name,
      'data-dir': this.path(`etcd-${name}`),
      'listen-client-urls': this.etcdUrl,
      'advertise-client-urls': this.etcdUrl,
      'listen-peer-urls': 'http://127.0.0.1:0',
      'unsafe-no-fsync': true,
      'quota-backend-bytes': 8 * 2 ** 30,
      // A lone member waits out an election before it serves.
      'heartbeat-interval': 20,
      'election-timeout': 100,
    };
    this.etcd = await this.supervisor.spawn('etcd', await findBinary('etcd'), toArgs(flags), {
      // Before 3.4.31 the API server cannot ask for progress, and watches of quiet kinds time out.
      // As a variable, the setting does no harm to an etcd that has dropped it.
      ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL: '1s',
    });
    // The member's name proves that it is our etcd that answers on this port.
    await this.etcd.until(async () => {
      const request = { method: 'POST', body: '{}', signal: AbortSignal.timeout(5000) };
      return (await (await fetch(`${this.etcdUrl}/v3/cluster/member/list`, request)).text()).includes(name);
    });
  }

  private async startApiServer(): Promise<void> {
    const flags = {
      'etcd-servers': this.etcdUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'secure-port': new URL(this.server).port,
      'cert-dir': this.supervisor.dir,
      'token-auth-file': this.path('users.csv'),
      'authorization-mode': 'RBAC',
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': this.path('tokens.key'),
      'service-account-signing-key-file': this.path('tokens.key'),
      'service-cluster-ip-range': '10.96.0.0/16',
      'allow-privileged': true,
      // Both wait for controllers that do not run here.
      'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
      // Strict clusters have this on, and it asks more of Rota's roles.
      'enable-admission-plugins': 'OwnerReferencesPermissionEnforcement',
      'shutdown-watch-termination-grace-period': '1s',
      ...this.auditFlags(),
      ...this.options.apiServerFlags,
    };
    const binary = await findBinary('kube-apiserver');
    this.apiServer = await this.supervisor.spawn('kube-apiserver', binary, toArgs(flags));
    await this.apiServer.until(async () => {
      const options = { ca: readFileSync(this.certFile), agent: false, signal: AbortSignal.timeout(10_000) };
      const request = get(`${this.server}/readyz`, {
        ...options,
        headers: { authorization: `Bearer ${this.token}` },
      });
      const [response] = await once(request, 'response');
      return response.resume().statusCode === 200;
    });
  }

  private auditFlags(): Flags {
    const level = this.options.audit;
    if (!level) return {};
    const rules = [{ level: 'Metadata', verbs: ['get', 'list', 'watch'] }, { level }];
    const policy = { apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitStages: ['RequestReceived'], rules };
    writeFileSync(this.path('audit-policy.yaml'), stringify(policy));
    // The size is in megabytes; at 0 the log would rotate at 100.
    return {
      'audit-policy-file': this.path('audit-policy.yaml'),
      'audit-log-path': this.auditLog,
      'audit-log-maxsize': 100_000,
    };
  }
}
