/** A real control plane on loopback, with Rota's CRDs and simulated nodes. */
import { pino } from 'pino';
import { defineKind, type KubeObject, Namespaces } from '../api/core.ts';
import { KubeClient } from '../kube/client.ts';
import { findBinary } from './binaries.ts';
import {
  type ControllerManagerOptions,
  type KubeSchedulerConfig,
  startControllerManager,
  startKubeScheduler,
} from './components.ts';
import { ControlPlane, type ControlPlaneOptions } from './control-plane.ts';
import { kubectl } from './kubectl.ts';
import { simulateKubelets } from './kubelet.ts';
import { CRDS } from './paths.ts';
import { type Child, Supervisor } from './supervisor.ts';

export interface SandboxOptions extends ControlPlaneOptions {
  /** False leaves bound pods Pending and deleted ones Terminating. */
  simulate?: boolean;
  controllerManager?: ControllerManagerOptions;
  kubeScheduler?: KubeSchedulerConfig;
}

type Definition = KubeObject & { status: { conditions?: { type: string; status: string }[] } };
const Definitions = defineKind<Definition>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  'Cluster',
);

export class Sandbox extends ControlPlane {
  /** An administrator's client. */
  client!: KubeClient;
  private stopKubelets?: () => void;

  override async start({
    simulate = true,
    controllerManager,
    kubeScheduler,
  }: SandboxOptions = {}): Promise<void> {
    // A missing program is reported before anything starts.
    await findBinary('kubectl');
    if (controllerManager) await findBinary('kube-controller-manager');
    if (kubeScheduler) await findBinary('kube-scheduler');
    await super.start();
    this.client = await KubeClient.connect({ kubeconfig: this.kubeconfig });
    await this.client.create(Namespaces, { metadata: { name: 'volcano-system' } });
    await this.kubectl(['create', '--validate=false', '--filename', CRDS]);
    await this.apiServer.until(async () =>
      (await this.client.list(Definitions)).every(({ status }) =>
        status.conditions?.some(({ type, status }) => type === 'Established' && status === 'True'),
      ),
    );
    if (simulate) await this.simulate();
    if (controllerManager) await this.startControllerManager(controllerManager);
    if (kubeScheduler) await this.startKubeScheduler(kubeScheduler);
  }

  /** Resolves to the standard output. */
  kubectl(args: string[], input?: string): Promise<string> {
    return kubectl(this.supervisor, this.kubeconfig, args, input);
  }

  /** Starts the simulated nodes, for a sandbox that began without them. */
  async simulate(): Promise<void> {
    const log = pino(pino.destination({ dest: `${this.supervisor.dir}/kubelet.log`, sync: true }));
    this.stopKubelets ??= await simulateKubelets(this.client, log);
  }

  startControllerManager(options?: ControllerManagerOptions): Promise<Child> {
    return startControllerManager(this.supervisor, this.kubeconfig, options);
  }

  startKubeScheduler(config?: KubeSchedulerConfig): Promise<Child> {
    return startKubeScheduler(this.supervisor, this.kubeconfig, config);
  }

  /** Ends every process of the sandbox and removes its files. */
  async stop(): Promise<void> {
    this.stopKubelets?.();
    this.client?.close();
    await this.supervisor.close();
  }
}

export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const sandbox = new Sandbox(new Supervisor(), options);
  try {
    await sandbox.start(options);
    return sandbox;
  } catch (error) {
    await sandbox.stop();
    throw error;
  }
}
