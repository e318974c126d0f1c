/** Asks a source for the load of nodes at an interval, apart from the scheduler's cycles. */
import { LOAD_LIFETIME, type LoadSource, type Loads } from '../api/load.ts';
import { formatDuration } from '../api/time.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Logger } from '../telemetry/log.ts';
import { readCustomMetrics } from './custom-metrics.ts';
import { readPrometheus } from './prometheus.ts';

const TIMEOUT = 20_000;

export interface PollOptions {
  interval: number;
  read(signal: AbortSignal): Promise<Loads>;
  /** Gets each answer, and an empty one when the last has grown too old. Returns how many nodes it knew. */
  deliver(loads: Loads): number;
  log: Pick<Logger, 'info' | 'warn'>;
}

export const readerOf = (source: LoadSource, client: KubeClient): PollOptions['read'] =>
  source.type === 'prometheus'
    ? (signal) => readPrometheus(source, signal)
    : (signal) => readCustomMetrics(client, signal);

/** Starts at once, and returns the function that stops it. */
export function pollLoads({ interval, read, deliver, log }: PollOptions): () => void {
  let running: AbortController | undefined;
  let next: NodeJS.Timeout | undefined;
  let expiry: NodeJS.Timeout | undefined;
  let problem: string | undefined;
  let stopped = false;

  async function measure(signal: AbortSignal): Promise<void> {
    const loads = await read(signal);
    if (stopped) return;
    // A source that has just restarted answers with nothing, so the last figures stay, as when it is down.
    if (loads.size === 0) throw new Error('the source has figures for no node');
    clearTimeout(expiry);
    expiry = setTimeout(() => deliver(new Map()), Math.max(LOAD_LIFETIME, interval + TIMEOUT)).unref();
    if (deliver(loads) > 0) return;
    throw new Error(
      `the source names no node of this cluster, only others such as "${loads.keys().next().value}"`,
    );
  }

  async function round(): Promise<void> {
    const controller = new AbortController();
    running = controller;
    const deadline = setTimeout(() => controller.abort(), TIMEOUT).unref();
    const found = await measure(controller.signal).then(
      () => undefined,
      (error: Error) =>
        controller.signal.aborted ? `no answer within ${formatDuration(TIMEOUT)}` : error.message,
    );
    clearTimeout(deadline);
    if (stopped) return;
    if (found && found !== problem)
      log.warn(`cannot measure the load of nodes, and will keep trying: ${found}`);
    if (!found && problem) log.info('the load of nodes is measured again');
    problem = found;
    next = setTimeout(round, interval).unref();
  }

  void round();
  return () => {
    stopped = true;
    running?.abort();
    clearTimeout(next);
    clearTimeout(expiry);
  };
}
