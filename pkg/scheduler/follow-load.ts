/** Feeds the scheduler the measured load of nodes, from whichever source its config names. */
import { isDeepStrictEqual } from 'node:util';
import type { LoadSource, Loads } from '../api/load.ts';
import type { KubeClient } from '../kube/client.ts';
import { pollLoads, readerOf } from '../load/poll.ts';
import type { Scheduler } from './scheduler.ts';

/** Call the result with each config's source, and with none to stop. */
export function followLoad(scheduler: Scheduler, client: KubeClient, changed: () => void) {
  let current: LoadSource | undefined;
  let stop: (() => void) | undefined;
  const deliver = (loads: Loads): number => {
    scheduler.setLoads(loads);
    changed();
    // Until the nodes have been listed, no name can be called wrong.
    return scheduler.synced ? scheduler.cluster.nodes.list.filter((node) => node.load).length : loads.size;
  };
  return (source: LoadSource | undefined): void => {
    if (isDeepStrictEqual(source, current)) return;
    stop?.();
    if (current) deliver(new Map());
    current = source;
    stop =
      source &&
      pollLoads({
        interval: source.interval,
        read: readerOf(source, client),
        deliver,
        log: scheduler.host.log,
      });
  };
}
