/** A real kubelet and containerd in a QEMU guest, as the one node of a sandbox. */
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { V1Endpoint } from '@kubernetes/client-node';
import { defineKind, type KubeObject } from '../../pkg/api/core.ts';
import { ROOT } from '../../pkg/sandbox/paths.ts';
import { type Sandbox, startSandbox } from '../../pkg/sandbox/sandbox.ts';
import type { Child } from '../../pkg/sandbox/supervisor.ts';
import { buildRotaImage, buildSystem, makeDisk, REGISTRY } from './build.ts';

export const NODE = 'guest';
export const SHELL_IMAGE = `${REGISTRY}/shell:test`;

const QEMU = 'qemu-system-x86_64';
/** Where the guest finds the API server. It can reach nothing else. */
const API_SERVER = '10.0.2.100:6443';

const EndpointSlices = defineKind<KubeObject & { endpoints: V1Endpoint[] | null }>(
  'discovery.k8s.io/v1',
  'EndpointSlice',
  'endpointslices',
  'Namespaced',
);

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${SHELL_IMAGE}"
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "/mnt/cni" }
`;

const NETWORK = {
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [{ type: 'bridge', isDefaultGateway: true, ipam: { type: 'host-local', subnet: '10.88.0.0/24' } }],
};

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  enableServer: false,
  cgroupDriver: 'cgroupfs',
  makeIPTablesUtilChains: false,
  clusterDNS: ['10.88.0.1'],
  clusterDomain: 'cluster.local',
  resolvConf: '',
  imageGCHighThresholdPercent: 100,
  runtimeRequestTimeout: '10m',
  volumeStatsAggPeriod: '15s',
  evictionPressureTransitionPeriod: '1s',
};

export class Guest {
  #qemu?: Child;
  #hosts = '';
  #serial!: Socket;
  #lines!: AsyncIterator<string>;

  private constructor(
    readonly sandbox: Sandbox,
    private readonly system: string,
  ) {}

  /** Resolves once the kubelet has been started. `sandbox.stop()` ends the guest too. */
  static async start(): Promise<Guest> {
    if (spawnSync(QEMU, ['--version']).error)
      throw new Error(`${QEMU} is not on the PATH: apt-get install qemu-system-x86 e2fsprogs fakeroot`);
    const system = await buildSystem();
    const apiServerFlags = { 'disable-admission-plugins': '' };
    const guest = new Guest(await startSandbox({ simulate: false, apiServerFlags }), system);
    try {
      await guest.#startControllers();
      guest.#makeDisks();
      await guest.#boot();
      await guest.importImage('shell');
      await guest.startKubelet();
      return guest;
    } catch (error) {
      await guest.sandbox.stop();
      throw error;
    }
  }

  /** Runs one line of shell in the guest, and resolves to what it printed. */
  async run(command: string): Promise<string> {
    this.#serial.write(`${command}\n`);
    return this.#answer(command);
  }

  async startKubelet(...flags: string[]): Promise<void> {
    const files = '--config=/mnt/kubelet.json --kubeconfig=/mnt/kubeconfig';
    await this.run(`kubelet ${files} ${flags.join(' ')} >>/var/log/kubelet.log 2>&1 &`);
  }

  async importImage(name: 'shell' | 'rota'): Promise<void> {
    await this.run(`ctr --namespace k8s.io images import /mnt/${name}.tar`);
  }

  /** Its containers go on running. */
  async stopKubelet(): Promise<void> {
    await this.run('while kill -KILL $(pidof kubelet) 2>/dev/null; do sleep 1; done');
  }

  async restartKubelet(...flags: string[]): Promise<void> {
    await this.stopKubelet();
    await this.startKubelet(...flags);
  }

  /** Does CoreDNS's work for headless Services, once. */
  async publishHosts(): Promise<void> {
    const lines = (await this.sandbox.client.list(EndpointSlices)).flatMap(({ metadata, endpoints }) => {
      const domain = `${metadata.labels?.['kubernetes.io/service-name']}.${metadata.namespace}.svc.cluster.local`;
      return (endpoints ?? [])
        .filter(({ hostname, conditions }) => hostname && conditions?.ready)
        .map(({ hostname, addresses }) => `${addresses[0]} ${hostname}.${domain}\\n`);
    });
    const hosts = lines.join('');
    if (hosts !== this.#hosts) await this.run(`printf '${hosts}' >/run/hosts; kill -HUP $(pidof dnsmasq)`);
    this.#hosts = hosts;
  }

  /** Cuts the power, and starts again from the same disk. */
  async reboot(): Promise<void> {
    await this.run('sync');
    this.#qemu!.kill();
    await this.#qemu!.exited;
    await this.#boot();
    await this.startKubelet();
  }

  #path(...names: string[]): string {
    return join(this.sandbox.supervisor.dir, ...names);
  }

  async #startControllers(): Promise<void> {
    const flags = {
      'root-ca-file': this.sandbox.certFile,
      // An emulated kubelet on a busy machine misses heartbeats.
      'node-monitor-grace-period': '90s',
    };
    await this.sandbox.startControllerManager({ controllers: ['*'], flags });
    // For Rota's own pods.
    await this.sandbox.startKubeScheduler();
  }

  #makeDisks(): void {
    const { certFile, token } = this.sandbox;
    const cluster = {
      server: `https://${API_SERVER}`,
      'tls-server-name': 'kubernetes',
      'certificate-authority': '/mnt/ca.crt',
    };
    const kubeconfig = {
      'current-context': NODE,
      contexts: [{ name: NODE, context: { cluster: NODE, user: NODE } }],
      clusters: [{ name: NODE, cluster }],
      users: [{ name: NODE, user: { token } }],
    };
    const share = (name = '') => this.#path('share', name);
    mkdirSync(share('cni'), { recursive: true });
    writeFileSync(share('containerd.toml'), CONTAINERD);
    writeFileSync(share('cni/pods.conflist'), JSON.stringify(NETWORK));
    writeFileSync(share('kubelet.json'), JSON.stringify(KUBELET));
    writeFileSync(share('kubeconfig'), JSON.stringify(kubeconfig));
    cpSync(certFile, share('ca.crt'));
    cpSync(join(ROOT, 'test/kubelet/init.sh'), share('init.sh'));
    cpSync(join(this.system, 'shell.tar'), share('shell.tar'));
    buildRotaImage(share(), this.#path());
    makeDisk(share(), this.#path('share.img'), '1G');
    // Node's own copy would fill the holes of the sparse file.
    execFileSync('cp', [join(this.system, 'root.img'), this.#path()]);
  }

  async #boot(): Promise<void> {
    const socket = this.#path(`serial-${Date.now()}`);
    const relay = `${join(this.system, 'busybox')} nc 127.0.0.1 ${new URL(this.sandbox.server).port}`;
    const disk = (name: string) => ['-drive', `file=${this.#path(name)},format=raw,if=virtio,cache=unsafe`];
    const args = [
      ['-accel', 'tcg,tb-size=1024', '-cpu', 'qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes'],
      ['-smp', '1', '-m', '3072', '-nodefaults', '-display', 'none', '-no-reboot'],
      ['-kernel', join(this.system, 'vmlinuz'), '-initrd', join(this.system, 'initrd')],
      ['-append', 'console=ttyS0 quiet panic=-1 mitigations=off apparmor=0 init_on_alloc=0 tsc=reliable'],
      [...disk('root.img'), ...disk('share.img'), '-device', 'virtio-rng-pci'],
      ['-nic', `user,model=virtio-net-pci,restrict=on,ipv6=off,guestfwd=tcp:${API_SERVER}-cmd:${relay}`],
      ['-serial', 'stdio', '-serial', `unix:${socket},server=on,wait=on`],
    ];
    this.#qemu = await this.sandbox.supervisor.spawn('qemu', QEMU, args.flat());
    await this.#qemu.until(() => existsSync(socket));
    this.#serial = connect(socket);
    await once(this.#serial, 'connect');
    this.#lines = createInterface(this.#serial)[Symbol.asyncIterator]();
    await this.#answer('the boot');
    await this.run('until ctr version >/dev/null 2>&1; do sleep 1; done');
  }

  async #answer(command: string): Promise<string> {
    let output = '';
    for (;;) {
      const { value: line, done } = await this.#lines.next();
      if (done) throw this.#qemu!.failure(`ended during ${command}`);
      const status = /^exit status (\d+)$/.exec(line)?.[1];
      if (status === '0') return output.trim();
      if (status) throw new Error(`${command} failed in the guest with status ${status}:\n${output}`);
      output += `${line}\n`;
    }
  }
}
