/** Kubernetes' own controllers and scheduler, as additions to a running API server. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findBinary } from './binaries.ts';
import { type Flags, toArgs } from './control-plane.ts';
import type { Child, Supervisor } from './supervisor.ts';

export interface ControllerManagerOptions {
  /** Controllers to run beside the garbage collector, such as `job`, `replicaset` or `disruption`. */
  controllers?: string[];
  /** The client's rate and burst. */
  qps?: number;
  flags?: Flags;
}

/** Fields of a KubeSchedulerConfiguration. The kubeconfig and the election are filled in. */
export interface KubeSchedulerConfig {
  clientConnection?: { qps?: number; burst?: number };
  [field: string]: unknown;
}

// Streaming lists need a newer etcd than conda-forge has.
const COMMON: Flags = { 'secure-port': 0, 'feature-gates': 'WatchListClient=false' };

/** Resolves when the garbage collector is at work. */
export async function startControllerManager(
  supervisor: Supervisor,
  kubeconfig: string,
  { controllers = [], qps = 500, flags }: ControllerManagerOptions = {},
): Promise<Child> {
  const args = toArgs({
    ...COMMON,
    kubeconfig,
    controllers: ['garbagecollector', ...controllers].join(),
    'leader-elect': false,
    'kube-api-qps': qps,
    'kube-api-burst': qps,
    'flex-volume-plugin-dir': join(supervisor.dir, 'flex'),
    ...flags,
  });
  const child = await supervisor.spawn(
    'kube-controller-manager',
    await findBinary('kube-controller-manager'),
    args,
  );
  await child.until(() => child.logs().includes('Proceeding to collect garbage'));
  return child;
}

/** Resolves as soon as the process exists, so that a caller can time its start. */
export async function startKubeScheduler(
  supervisor: Supervisor,
  kubeconfig: string,
  config: KubeSchedulerConfig = {},
): Promise<Child> {
  const file = join(supervisor.dir, 'kube-scheduler.json');
  const whole = {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    leaderElection: { leaderElect: false },
    ...config,
    clientConnection: { kubeconfig, ...config.clientConnection },
  };
  writeFileSync(file, JSON.stringify(whole));
  return supervisor.spawn(
    'kube-scheduler',
    await findBinary('kube-scheduler'),
    toArgs({ ...COMMON, config: file }),
  );
}
