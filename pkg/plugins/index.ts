import type { Plugin } from '../framework/plugin.ts';
import { binpack } from './binpack.ts';
import { capacity } from './capacity.ts';
import { cdp } from './cdp.ts';
import { conformance } from './conformance.ts';
import { deviceShare } from './deviceshare/index.ts';
import { drf } from './drf.ts';
import { fairshare } from './fairshare/index.ts';
import { flavors } from './flavors.ts';
import { fragmentation } from './fragmentation/index.ts';
import { gang } from './gang.ts';
import { inqueueTimeout } from './inqueuetimeout.ts';
import { largeFirst } from './largefirst.ts';
import { networkTopology } from './network-topology.ts';
import { nodeGroup } from './nodegroup.ts';
import { nodeOrder } from './nodeorder.ts';
import { overcommit } from './overcommit.ts';
import { pdb } from './pdb.ts';
import { pools } from './pools.ts';
import { predicates } from './predicates.ts';
import { priority } from './priority.ts';
import { proportion } from './proportion.ts';
import { reservation } from './reservation/index.ts';
import { resourceStrategyFit } from './resource-strategy-fit.ts';
import { resourceQuota } from './resourcequota.ts';
import { sla } from './sla.ts';
import { slots } from './slots.ts';
import { spreadFirst } from './spreadfirst/index.ts';
import { taskTopology } from './task-topology.ts';
import { unplaceable } from './unplaceable.ts';
import { usage } from './usage.ts';

export const plugins: readonly Plugin[] = [
  priority,
  gang,
  conformance,
  overcommit,
  drf,
  proportion,
  predicates,
  nodeOrder,
  binpack,
  fragmentation,
  sla,
  resourceQuota,
  nodeGroup,
  networkTopology,
  resourceStrategyFit,
  taskTopology,
  usage,
  cdp,
  fairshare,
  slots,
  spreadFirst,
  pools,
  inqueueTimeout,
  unplaceable,
  reservation,
  largeFirst,
  capacity,
  flavors,
  pdb,
  deviceShare,
].map((plugin) => ({ ...plugin, builtIn: true }));
