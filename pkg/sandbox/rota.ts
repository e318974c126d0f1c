/** Rota's own scheduler and controller as child processes. */
import { ROTA } from './paths.ts';
import type { Child, Supervisor } from './supervisor.ts';

export type Role = 'scheduler' | 'controller';

/** Runs on a free loopback port and without election, unless `args` say otherwise. */
export function spawnRota(
  supervisor: Supervisor,
  role: Role,
  kubeconfig: string,
  args: string[] = [],
  env?: NodeJS.ProcessEnv,
): Promise<Child> {
  const defaults = [`--kubeconfig=${kubeconfig}`, '--listen-address=127.0.0.1:0', '--leader-elect=false'];
  return supervisor.spawn(role, process.execPath, [ROTA, role, ...defaults, ...args], env);
}

/** The URL of /metrics, /healthz and /readyz, which the process logs at the level `info`. */
export function rotaUrl(child: Child): Promise<string> {
  return child.until(() => child.logs().match(/"url":"(http:[^"]+)"/)?.[1]);
}

export async function untilReady(child: Child): Promise<void> {
  const url = await rotaUrl(child);
  await child.until(async () => (await fetch(`${url}/readyz`, { signal: AbortSignal.timeout(5000) })).ok);
}
