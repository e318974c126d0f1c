/** Gangs on a network: 5,000 nodes of 8 GPUs in 400 racks, 20 blocks and 4 halls, half full. */
import { hyperNode, partitioned, RACK, SOFT, training } from '../../support/topology.ts';
import { median } from '../stage.ts';
import { machine, Rig, running, times } from './rig.ts';

/** The indexes of each rack's nodes, 12 and 13 in turn. */
const RACKS = times(400, (rack) => times(12 + (rack % 2), (index) => Math.floor(rack * 12.5) + index));

const tier = (level, prefix, count, membersOf) =>
  times(count, (index) => hyperNode(prefix + index, level, membersOf(index)));

const tree = () => [
  ...tier(1, 'r', 400, (rack) => RACKS[rack].map((index) => `node-${index}`)),
  ...tier(2, 'b', 20, (block) => times(20, (index) => `r${block * 20 + index}`)),
  ...tier(3, 'h', 4, (hall) => times(5, (index) => `b${hall * 5 + index}`)),
];

/** Jobs that each fill a node. `evenly` leaves every rack half full; otherwise racks range from empty to full. */
function background(evenly) {
  const part = (rack) => (evenly ? 0.5 : ((rack * 7) % 13) / 12);
  return RACKS.flatMap((nodes, rack) =>
    nodes.slice(0, Math.floor(part(rack) * nodes.length + (rack % 4) / 4)),
  ).flatMap((index) => running(`on-${index}`, 1, () => index, { cpu: 32, gpu: 8 }));
}

function network({ evenly = false, flat = false }) {
  const rig = new Rig(0);
  const nodes = times(5000, (index) => machine(index, { gpu: 8 }));
  rig.add([...nodes, ...(flat ? [] : tree()), ...background(evenly)]);
  rig.settle();
  return rig;
}

/** The `time` is that of the sessions alone. */
function submit(rig, jobs, bound) {
  [rig.sessionTime, rig.bound] = [0, 0];
  const cost = rig.measure(() => rig.add(jobs));
  rig.expectBound(bound);
  return { ...cost, time: rig.sessionTime };
}

/**
 * Nine such gangs, one after another, each of a new shape so that no count is reused. `time` is their median.
 * The `first` also builds the tree, and runs code that is not yet compiled.
 */
function partitions(pods, fits) {
  const rig = network({ evenly: !fits });
  const costs = times(9, (index) => {
    const name = `large-${index}`;
    const gang = partitioned(name, pods / 8, 8, { cpu: 32 + index, within: RACK, topology: SOFT });
    const cost = submit(rig, gang, fits ? pods : 0);
    const { wait } = rig.scheduler.cluster.jobs.get(`default/${name}`);
    if (!fits && !wait.message.includes('subgroups')) throw new Error(`it waits because ${wait.message}`);
    rig.remove(gang);
    rig.settle();
    return cost;
  });
  const of = (key) => median(costs.map((cost) => cost[key]));
  return { time: of('time'), first: costs[0].time, work: of('work'), stall: rig.stall };
}

function eights(racks, topology) {
  const gangs = times(1000, (index) => training(`g${index}`, 8, topology, { cpu: 4 + (index % 4), gpu: 2 }));
  return submit(network({ flat: racks === 0 }), gangs.flat(), 8000);
}

export const NETWORK = {
  partitions: {
    what: 'pods in rack-bound partitions of 8, on 5,000 nodes in 400 racks',
    sizes: [1024],
    run: (pods) => partitions(pods, true),
    targets: { time: 250, first: 250 },
  },
  noPartitions: {
    what: 'such pods, for which no rack has room',
    sizes: [1024],
    run: (pods) => partitions(pods, false),
    targets: { time: 50, first: 50 },
  },
  hard: {
    what: 'racks, for 1,000 gangs of 8 that have a hard limit where there are racks',
    sizes: [0, 400],
    run: (racks) => eights(racks, racks > 0 ? RACK : undefined),
    targets: { growth: 3 },
  },
  packed: {
    what: 'racks, for the same gangs without a topology',
    sizes: [0, 400],
    run: (racks) => eights(racks),
    targets: { growth: 3 },
  },
};
