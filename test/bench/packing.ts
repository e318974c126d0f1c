/**
 * `npm run bench:packing -- [--traces DIRECTORY] [--seeds N] [ROW…]`: the packing experiment of Weng et al. on the
 * built scheduler. A row is `fractions`, `whole`, `backlog` or `sessions`, or a pod list. See docs/simulate.md.
 */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { GPU, GROUP_NAME } from '../../pkg/api/names.ts';
import { VGPU_MEMORY } from '../../pkg/api/vgpu.ts';
import { loadBacklog, readTrace } from '../../pkg/simulator/trace.ts';
import { recommended } from '../support/workloads.ts';
import { Rig, times } from './engine/rig.ts';

/** The authors' published means. */
const FGD = { default: 95.39, gpuspec33: 94.55, gpushare100: 86.9, cpu250: 93.41 };
const WHOLE_TARGET = 99.5;
const MOST_SLOWDOWN = 3;
const ASKED = 1.3;
const MODES = ['fractions', 'whole', 'backlog', 'sessions'];

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    traces: { type: 'string', default: '../shared/traces' },
    seeds: { type: 'string', default: '10' },
    cpu: { type: 'boolean' },
  },
});
const known = [...MODES, ...Object.keys(FGD)];
const unknown = positionals.find((name) => !known.includes(name));
if (unknown) throw new Error(`"${unknown}" is not one of ${known.join(', ')}`);
if (!/^[1-9]\d*$/.test(flags.seeds)) throw new Error(`--seeds: "${flags.seeds}" is not a number from 1 up`);
const chosen = (all) =>
  positionals.some((name) => all.includes(name)) ? all.filter((name) => positionals.includes(name)) : all;

const read = (name, fractions) =>
  readTrace(readFileSync(join(flags.traces, name), 'utf8'), name, false, fractions).map(
    ({ manifest }) => manifest,
  );
const gpusIn = (amounts) => Number(amounts[GPU] ?? (amounts[VGPU_MEMORY] ?? 0) / 1000);
const sum = (numbers) => numbers.reduce((all, each) => all + each, 0);
const capacityOf = (nodes) => sum(nodes.map(({ status }) => gpusIn(status.allocatable)));
const askOf = ([group]) => gpusIn(group.spec.minResources);

function configWith(plugin, fractions) {
  const config = recommended();
  const { plugins } = config.tiers[1];
  const gpu = fractions ? VGPU_MEMORY : GPU;
  const binpack = {
    name: 'binpack',
    arguments: { 'binpack.resources': gpu, [`binpack.resources.${gpu}`]: 10 },
  };
  if (plugin === 'binpack') plugins[plugins.findIndex(({ name }) => name === 'fragmentation')] = binpack;
  const policy = plugin === 'binpack' && { 'deviceshare.SchedulePolicy': 'binpack' };
  if (fractions)
    plugins.push({ name: 'deviceshare', arguments: { 'deviceshare.VGPUEnable': true, ...policy } });
  return config;
}

/** The jobs shuffled, and topped up with random draws until they ask for enough. */
function arrivals(jobs, capacity, seed) {
  let state = seed;
  // Park and Miller's generator. Small seeds start alike, so the first draws are dropped.
  const below = (limit) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
  times(10, () => below(1));
  const order = [...jobs];
  for (let at = order.length - 1; at > 0; at--) {
    const other = below(at + 1);
    [order[at], order[other]] = [order[other], order[at]];
  }
  for (let asked = sum(order.map(askOf)); asked < ASKED * capacity; asked += askOf(order.at(-1)))
    order.push(jobs[below(jobs.length)]);
  return order;
}

function allocated({ scheduler }, capacity) {
  const placed = [...scheduler.cluster.tasks.values()].filter(({ node }) => node);
  return (
    (100 * sum(placed.map(({ assignment }) => gpusIn(Object.fromEntries(assignment.charge))))) / capacity
  );
}

/** Each pod has its session before the next arrives. The clock stands still, so none waits long enough to reserve. */
const runSession = (rig) => rig.settle(0);

/** Only the session's choice of node and card, which is several times faster. `sessions` checks that both agree. */
function placeOnly({ scheduler: { cluster, engine }, now }, { metadata }) {
  const session = engine.view(now);
  const { tiers } = session;
  tiers.all('sessionOpen')[tiers.owners('sessionOpen').indexOf('fragmentation')](session);
  const task = cluster.tasks.get(metadata.uid);
  const node = session.choose(task, session.search(task));
  if (node) cluster.change(task, { state: 'bound', node, assignment: session.fit(task).assign(node) });
}

function experiment(list, fractions) {
  const nodes = read('openb_node_list_all_node.csv', fractions).filter((node) => capacityOf([node]) > 0);
  const objects = read(`openb_pod_list_${list}.csv`, fractions);
  const jobs = times(objects.length / 2, (index) => objects.slice(2 * index, 2 * index + 2));
  const capacity = capacityOf(nodes);
  return (plugin, seed, step) => {
    const rig = new Rig(0, configWith(plugin, fractions));
    rig.add(structuredClone(nodes));
    for (const [index, [group, template]] of arrivals(jobs, capacity, seed).entries()) {
      const name = `pod-${String(index).padStart(5, '0')}`;
      const pod = { ...template, metadata: { name, annotations: { [GROUP_NAME]: name } } };
      rig.add([{ ...group, metadata: { name }, spec: { ...group.spec, minResources: undefined } }, pod]);
      step(rig, pod);
    }
    return { used: allocated(rig, capacity), time: rig.sessionTime };
  };
}

function judge(what, met, target) {
  if (!met) process.exitCode = 1;
  console.log(`  ${met ? 'met   ' : 'MISSED'} ${what} (target ${target})`);
}

function packing(list, fractions) {
  const run = experiment(list, fractions);
  const all = times(Number(flags.seeds), (index) => run('fragmentation', index + 1, placeOnly).used);
  const [mean, target] = [sum(all) / all.length, fractions ? FGD[list] : WHOLE_TARGET];
  const [least, most] = [Math.min(...all), Math.max(...all)].map((used) => used.toFixed(2));
  console.log(`${list}, in ${fractions ? 'fractions' : 'whole GPUs'}`);
  judge(`${mean.toFixed(2)}% allocated, from ${least} to ${most}`, mean >= target, `≥ ${target}`);
}

function sessions(list) {
  const run = experiment(list, true);
  const [own, binpack] = ['fragmentation', 'binpack'].map((plugin) => run(plugin, 1, runSession));
  if (own.used !== run('fragmentation', 1, placeOnly).used)
    throw new Error(`${list}: whole sessions allocate other amounts than placement alone`);
  console.log(
    `${list}, in sessions: ${own.used.toFixed(2)}% allocated, and ${binpack.used.toFixed(2)}% by binpack`,
  );
  const slowdown = own.time / binpack.time;
  judge(
    `${Math.round(own.time)} ms, ${slowdown.toFixed(2)}× binpack's`,
    slowdown <= MOST_SLOWDOWN,
    `≤ ${MOST_SLOWDOWN}`,
  );
}

function backlog() {
  const { nodes, groups, pods } = loadBacklog(flags.traces);
  const run = (plugin) => {
    const rig = new Rig(0, configWith(plugin, false));
    rig.add(structuredClone([...nodes, ...groups, ...pods]));
    rig.settle();
    return allocated(rig, capacityOf(nodes));
  };
  const used = run('fragmentation');
  console.log(`gpuspec33 as one backlog; binpack allocates ${run('binpack').toFixed(2)}%`);
  judge(`${used.toFixed(2)}% allocated`, used >= WHOLE_TARGET, `≥ ${WHOLE_TARGET}`);
}

for (const mode of chosen(MODES)) {
  if (mode === 'backlog') backlog();
  else
    for (const list of chosen(Object.keys(FGD)))
      mode === 'sessions' ? sessions(list) : packing(list, mode === 'fractions');
}
