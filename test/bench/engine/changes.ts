/** One small change in a large cluster. Its cost should not grow with the cluster. */
import { gang, queue } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { machine, Rig, running, times } from './rig.ts';

const CHANGES = 41;
const evicting = () => recommended('preempt', 'reclaim');

/** 200 nodes that running pods fill but for 4 CPU each, and the waiting jobs of 20 users, which want 32. */
function crowded(waiting) {
  const config = recommended();
  config.tiers[1].plugins.unshift({ name: 'fairshare' });
  const rig = new Rig(200, config);
  const of = (index, cpu) => ({ cpu, namespace: `user-${index % 20}` });
  const large = times(200, (index) => running(`large-${index}`, 1, () => index, of(index, 59)));
  const small = times(200, (index) => running(`small-${index}`, 1, () => index, of(index, 1)));
  rig.add([...large, ...small].flat());
  rig.add(times(waiting, (index) => gang(`waiting-${index}`, 1, of(index, 32))).flat());
  rig.settle();
  rig.expectBound(0);
  return { rig, small, of };
}

function arrival(waiting) {
  const { rig, of } = crowded(waiting);
  return rig.typical(CHANGES, (index) => rig.add(gang(`new-${index}`, 1, of(index, 1))));
}

function ending(waiting) {
  const { rig, small } = crowded(waiting);
  return rig.typical(CHANGES, (index) => rig.remove(small[index]));
}

function annotation(waiting) {
  const { rig } = crowded(waiting);
  const { uid } = rig.scheduler.cluster.nodes.get('node-0');
  return rig.typical(CHANGES, (index) => {
    const node = machine(0, { annotations: { 'example.com/heartbeat': String(index) } });
    rig.add([{ ...node, metadata: { ...node.metadata, uid } }]);
  });
}

/** Each node has pods that may be evicted, but too few to make room for a job that waits. */
function futile(nodeCount) {
  const rig = new Rig(nodeCount, evicting());
  const on = (name, size, cpu, priorityClassName) =>
    times(nodeCount, (index) =>
      running(`${name}-${index}`, size, () => index, { cpu, priorityClassName, minMember: 1 }),
    );
  const low = on('low', 4, 4, 'low');
  rig.add([...on('high', 1, 48, 'high'), ...low].flat());
  const urgent = (index) => ({ cpu: 20 + (index % 10), priorityClassName: 'high' });
  rig.add(times(2 * nodeCount, (index) => gang(`urgent-${index}`, 1, urgent(index))).flat());
  rig.settle();
  const cost = rig.typical(CHANGES, (index) => rig.remove([low[index][1]]));
  if (rig.evicted.length > 0) throw new Error('pods were evicted in vain');
  return cost;
}

/** From the gang's arrival to its start. Each member needs a node of its own, which a victim fills. */
function victims(size) {
  const rig = new Rig(size, evicting());
  const low = times(size, (index) =>
    running(`low-${index}`, 1, () => index, { cpu: 64, priorityClassName: 'low' }),
  );
  rig.add(low.flat());
  rig.settle();
  const cost = rig.measure(() => {
    rig.add(gang('urgent', size, { cpu: 64, priorityClassName: 'high' }));
    for (const [, pod] of low) {
      rig.settle(0);
      rig.now += 10;
      rig.remove([pod]);
    }
  });
  if (rig.evicted.length !== size) throw new Error(`${rig.evicted.length} pods were evicted`);
  rig.expectBound(size);
  return cost;
}

function hierarchical() {
  const config = evicting();
  const { plugins } = config.tiers[1];
  plugins[plugins.findIndex(({ name }) => name === 'proportion')] = {
    name: 'capacity',
    enableHierarchy: true,
  };
  return config;
}

/** A department for every nine teams. Each team is guaranteed half a node, and deserves a whole one. */
function departments(queueCount) {
  const part = (teams) => ({ guarantee: { cpu: 32 * teams }, deserved: { cpu: 64 * teams } });
  return times(queueCount / 10, (index) => [
    queue(`department-${index}`, part(9)),
    ...times(9, (team) => queue(`team-${9 * index + team}`, { parent: `department-${index}`, ...part(1) })),
  ]).flat();
}

/** Every team runs four pods on its node, and has a job waiting. A pod ends, and that team's job starts. */
function tree(queueCount) {
  const teams = 0.9 * queueCount;
  const rig = new Rig(teams, hierarchical());
  rig.add(departments(queueCount));
  const of = (team) => ({ cpu: 16, queue: `team-${team}` });
  const jobs = times(4 * teams, (index) =>
    running(`running-${index}`, 1, () => index % teams, of(index % teams)),
  );
  rig.add([...jobs, ...times(teams, (team) => gang(`waiting-${team}`, 1, of(team)))].flat());
  rig.settle();
  const cost = rig.typical(CHANGES, (index) => rig.remove(jobs[index]));
  rig.expectBound(CHANGES);
  return cost;
}

function queues(queueCount) {
  const rig = new Rig(10, hierarchical());
  const all = departments(queueCount);
  return rig.measure(() => rig.add(all));
}

export const CHANGE_ROWS = {
  arrival: {
    what: 'waiting jobs, beside which a job arrives',
    sizes: [1000, 10_000],
    run: arrival,
    targets: { time: 5, growth: 2 },
  },
  ending: {
    what: 'waiting jobs, beside which a pod ends',
    sizes: [1000, 10_000],
    run: ending,
    targets: { time: 5, growth: 2 },
  },
  annotation: {
    what: 'waiting jobs, while a node annotation changes',
    sizes: [1000, 10_000],
    run: annotation,
    targets: { cycles: 0 },
  },
  futile: {
    what: 'nodes and twice as many jobs that cannot preempt, when a pod ends',
    sizes: [100, 1000],
    run: futile,
    targets: { time: 20 },
  },
  victims: {
    what: 'pods in a gang whose victims leave one by one',
    sizes: [40, 400],
    run: victims,
    targets: { growth: 12 },
  },
  tree: {
    what: 'queues with guarantees, in which a pod ends',
    sizes: [100, 1000],
    run: tree,
    targets: { time: 10 },
  },
  queues: { what: 'queues loaded', sizes: [300, 3000], run: queues, targets: { growth: 12 } },
};
