/** Random changes to a small cluster, for the tests that look inside the model. */
import fc from 'fast-check';
import { Nodes, Pods } from '../../pkg/api/core.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { gang, node, pod, priorityClass, queue } from './objects.ts';

/** `ROTA_RUNS=5000 ROTA_SEED=7` searches further than CI does. */
export const seeded = (numRuns) => ({
  seed: Number(process.env.ROTA_SEED ?? 1),
  numRuns: Number(process.env.ROTA_RUNS ?? numRuns),
  // A failure is shrunk only in such a search.
  endOnFailure: !process.env.ROTA_RUNS,
});

const between = (min, max) => fc.integer({ min, max });
const rarely = (value) =>
  fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: value });
const zone = fc.constantFrom('a', 'b');
const aNode = fc.record({
  cpu: between(1, 8),
  gpu: rarely(between(1, 2)),
  zone,
  tainted: rarely(fc.constant(true)),
});
const aJob = fc.record({
  size: between(1, 4),
  spare: rarely(between(1, 2)),
  cpu: between(0, 5),
  gpu: rarely(fc.constant(1)),
  queue: between(0, 1),
  zone: rarely(zone),
  high: rarely(fc.constant(true)),
  tolerant: rarely(fc.constant(true)),
  undeclared: rarely(fc.constant(true)),
  runTime: fc.constantFrom('20s', '3m', undefined),
});
const pick = fc.nat(50);

const step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ submit: aJob }) },
  { weight: 4, arbitrary: fc.record({ wait: fc.constantFrom(0, 300, 5000, 5_000, 400_000) }) },
  ...['deletePod', 'failPod', 'deleteGroup', 'cordon', 'foreign', 'restart'].map((name) => ({
    weight: 1,
    arbitrary: fc.record({ [name]: pick }),
  })),
  { weight: 1, arbitrary: fc.record({ addNode: aNode }) },
);

export const scenarios = fc.record({
  nodes: fc.array(aNode, { minLength: 1, maxLength: 5 }),
  caps: fc.tuple(rarely(between(2, 12)), between(2, 12)),
  weight: between(1, 3),
  steps: fc.array(step, { minLength: 5, maxLength: 40, size: 'max' }),
});

function nodeOf({ cpu, gpu, zone, tainted }, name) {
  return node(name, {
    cpu,
    gpu,
    labels: { zone },
    taints: tainted && [{ key: 'special', effect: 'NoSchedule' }],
  });
}

function jobOf({ size, spare = 0, cpu, gpu, queue, zone, high, tolerant, undeclared, runTime }, name) {
  return gang(name, size + spare, {
    minMember: size,
    cpu: cpu || undefined,
    gpu,
    runTime,
    stopTime: '2s',
    queue: `q${queue}`,
    nodeSelector: zone && { zone },
    priorityClassName: high && 'high',
    tolerations: tolerant && [{ operator: 'Exists' }],
    group: undeclared && { minResources: undefined },
  });
}

export function play(w, { nodes, caps, weight, steps }) {
  w.apply(
    nodes.map((each, i) => nodeOf(each, `node-${i}`)),
    priorityClass('high', 10),
  );
  w.apply(caps.map((cpu, i) => queue(`q${i}`, { capability: { cpu }, weight: i === 0 ? weight : 1 })));
  const one = (kind, n) => w.list(kind)[n % w.list(kind).length]?.metadata.name;
  for (const [i, each] of steps.entries()) {
    const [[what, value]] = Object.entries(each);
    if (what === 'submit') w.apply(jobOf(value, `job-${i}`));
    if (what === 'addNode') w.apply(nodeOf(value, `new-${i}`));
    if (what === 'deletePod' && one(Pods, value)) w.delete(Pods, one(Pods, value));
    if (what === 'failPod' && one(Pods, value)) w.finish(one(Pods, value), 1);
    if (what === 'deleteGroup' && one(PodGroups, value)) w.delete(PodGroups, one(PodGroups, value));
    if (what === 'cordon') w.patch(Nodes, one(Nodes, value), { spec: { unschedulable: value % 2 === 0 } });
    if (what === 'foreign')
      w.apply(pod(`foreign-${i}`, { schedulerName: 'other', nodeName: one(Nodes, value), runTime: '1m' }));
    if (what === 'restart') w.restart();
    if (what === 'wait') w.advance(value);
  }
}

/** Every total of the model, and where each pod is. */
export function totalsOf({ cluster }) {
  const plain = (amounts) => Object.fromEntries(amounts);
  const account = ({ allocated, held, elastic, holders }) => [
    [allocated, held, elastic].map(plain),
    holders.size,
  ];
  const byName = (items, describe) =>
    Object.fromEntries([...items].map((item) => [item.name, describe(item)]));
  return {
    capacity: plain(cluster.capacity),
    used: plain(cluster.used),
    all: account(cluster.accounts.all),
    queues: byName(cluster.queues.list, (each) => account(each.account)),
    nodes: byName(cluster.nodes.list, (each) => [
      each.cpu.used,
      each.pods.used,
      each.cpu.unsized,
      each.tasks.size,
    ]),
    jobs: byName(cluster.jobs.values(), (job) => [
      job.phase,
      plain(job.allocated),
      plain(job.requested),
      job.count.pending,
      job.active,
    ]),
    tasks: byName(cluster.tasks.values(), (task) => [task.state, task.node?.name]),
  };
}
