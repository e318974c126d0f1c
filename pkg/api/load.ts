/** The measured load of nodes, and where it comes from. */

/** Parts of the node's capacity, from 0 to 1. */
export interface Load {
  readonly cpu: number;
  readonly memory: number;
}

/** By node name. A node that is missing has no measurement, which is not the same as an idle one. */
export type Loads = ReadonlyMap<string, Load>;

/** The config's `metrics`. The interval is in milliseconds. */
export type LoadSource =
  | { type: 'prometheus'; interval: number; address: string; insecureSkipVerify: boolean }
  | { type: 'prometheus_adaptor'; interval: number };

/** A measurement that is older than this counts as none. */
export const LOAD_LIFETIME = 300_000;

/** Only nodes with a usable figure for both. */
export function joinLoads(cpus: ReadonlyMap<string, number>, memories: ReadonlyMap<string, number>): Loads {
  const loads = new Map<string, Load>();
  for (const [node, cpu] of cpus) {
    const memory = memories.get(node) ?? Number.NaN;
    if ([cpu, memory].every((part) => Number.isFinite(part) && part >= 0))
      loads.set(node, { cpu: Math.min(1, cpu), memory: Math.min(1, memory) });
  }
  return loads;
}
