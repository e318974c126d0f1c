/** `rota sandbox`: a local cluster to try Rota in. */
import { once } from 'node:events';
import { accessSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { ConfigMaps, Nodes } from '../api/core.ts';
import { DeviceClasses, MAX_SLICE_DEVICES, ResourceSlices } from '../api/resource.ts';
import { MAX_CARDS } from '../api/vgpu.ts';
import { binaryDirectory } from '../sandbox/binaries.ts';
import { DEMO_CONFIG, DEMO_SIZE, demoNodes, setUpDemo, submitDemoJobs } from '../sandbox/demo.ts';
import { withCards } from '../sandbox/device-plugin.ts';
import { DRA_DRIVER, gpuClass, gpuSlice } from '../sandbox/dra-driver.ts';
import { serveLogs } from '../sandbox/logs.ts';
import { simulatedNode } from '../sandbox/node.ts';
import { ROTA } from '../sandbox/paths.ts';
import { addResearcher, RESEARCHER } from '../sandbox/researcher.ts';
import { rotaUrl, spawnRota, untilReady } from '../sandbox/rota.ts';
import { type Sandbox, startSandbox } from '../sandbox/sandbox.ts';
import type { Child } from '../sandbox/supervisor.ts';
import { discoverySettings, labelsFor, leavesOf, parseTiers, type Tiers } from '../sandbox/topology.ts';
import { quantityArgument, wholeNumber } from './flags.ts';
import { INSTALLED, publishConfig } from './installed.ts';
import { examples } from './output.ts';

interface Options {
  nodes: number;
  cpu: string;
  memory: string;
  gpus: number;
  draGpus: number;
  vgpus: number;
  vgpuMemory: number;
  topology?: Tiers;
  schedulerConf?: string;
  plugin?: string[];
  rota: boolean;
  demo?: boolean;
}

const MAX_COUNT = 10_000;
/** Enough for Deployments, StatefulSets, batch/v1 Jobs, quotas, budgets, roles, claims and deletion to work. */
const CONTROLLERS = [
  ...['deployment', 'replicaset', 'statefulset', 'job', 'namespace', 'serviceaccount', 'podgc'],
  ...['resourcequota', 'disruption', 'clusterrole-aggregation', 'pvc-protection', 'pv-protection'],
  'resource-claim-controller',
];

const count = wholeNumber(0, MAX_COUNT);

function tiersArgument(text: string): Tiers {
  const tiers = parseTiers(text);
  if (!tiers)
    throw new InvalidArgumentError('Expected up to 8 tiers, the widest first, such as block=2,rack=4.');
  return tiers;
}

const shellWord = (text: string) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

async function startRota({ supervisor, kubeconfig }: Sandbox, options: Options): Promise<Child[]> {
  const args = (options.plugin ?? []).map((file) => `--plugin=${file}`);
  if (options.schedulerConf) args.push(`--scheduler-conf=${options.schedulerConf}`);
  const children = await Promise.all([
    spawnRota(supervisor, 'scheduler', kubeconfig, args),
    spawnRota(supervisor, 'controller', kubeconfig),
  ]);
  await Promise.all(children.map(untilReady));
  return children;
}

function nodesOf({ nodes, cpu, memory, gpus, vgpus, vgpuMemory, topology = [] }: Options) {
  const size = { cpu, memory, ...(gpus > 0 && { 'nvidia.com/gpu': gpus }) };
  return Array.from({ length: nodes }, (_, index) => {
    const labels = { 'kubernetes.io/os': 'linux', ...labelsFor(topology, index, nodes) };
    return withCards(simulatedNode(`node-${index}`, size, labels), vgpus, { memory: vgpuMemory });
  });
}

async function startDashboard({ supervisor, kubeconfig }: Sandbox, { plugin = [] }: Options) {
  const args = [
    `--kubeconfig=${kubeconfig}`,
    `--rota-namespace=${INSTALLED.namespace}`,
    ...plugin.map((file) => `--plugin=${file}`),
  ];
  const child = await supervisor.spawn('dashboard', process.execPath, [ROTA, 'dashboard', ...args]);
  return { child, url: await child.until(() => /^(http:\S+)\n/m.exec(child.logs())?.[1]) };
}

async function run(given: Options): Promise<void> {
  const options = given.demo ? { schedulerConf: DEMO_CONFIG, ...given, ...DEMO_SIZE } : given;
  for (const file of [options.schedulerConf ?? [], options.plugin ?? []].flat()) accessSync(file);
  const { topology: tiers = [] } = options;
  if (tiers.length > 0 && leavesOf(tiers) > options.nodes)
    throw new Error(
      `--topology has ${leavesOf(tiers)} domains in its lowest tier, so --nodes must be at least that`,
    );
  const binaries = await binaryDirectory();
  console.error('Starting etcd and kube-apiserver');
  const sandbox = await startSandbox();
  const stopping = new AbortController();
  let stopPublishing: (() => void) | undefined;
  let logs: Awaited<ReturnType<typeof serveLogs>> | undefined;
  try {
    logs = await serveLogs(sandbox.client, sandbox);
    const nodes = options.demo ? demoNodes() : nodesOf(options);
    for (const node of nodes)
      await sandbox.client.create(Nodes, { ...node, status: { ...node.status, ...logs.status } });
    for (const { metadata } of options.draGpus > 0 ? nodes : [])
      await sandbox.client.create(ResourceSlices, gpuSlice(metadata.name, options.draGpus));
    if (tiers.length > 0) await sandbox.client.create(ConfigMaps, discoverySettings(tiers));
    if (options.draGpus > 0) await sandbox.client.create(DeviceClasses, gpuClass());
    const hasManager = existsSync(join(binaries, 'kube-controller-manager'));
    const researcher = hasManager && (await addResearcher(sandbox));
    if (options.demo) await setUpDemo(sandbox.client, INSTALLED.namespace);
    const [manager, rota] = await Promise.all([
      Promise.all(hasManager ? [sandbox.startControllerManager({ controllers: CONTROLLERS })] : []),
      options.rota ? startRota(sandbox, options) : [],
    ]);

    if (options.rota) stopPublishing = await publishConfig(sandbox.client, options.schedulerConf);
    const dashboard = options.demo ? await startDashboard(sandbox, options) : undefined;

    const stopped = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
    console.error(`The sandbox is up at ${sandbox.server}, with ${nodes.length} simulated nodes.`);
    for (const child of rota)
      console.error(`  ${child.name}: ${await rotaUrl(child)}/metrics, ${child.logFile}`);
    if (!hasManager) {
      console.error(`${binaries} has no kube-controller-manager: deleting an object leaves what it owns.`);
    }
    if (researcher) {
      console.error(`To be a user with only the role edit in the namespace ${RESEARCHER.namespace}:`);
      console.error(`  export KUBECONFIG=${shellWord(researcher)}`);
    }
    console.error('Ctrl-C stops it and discards its data. To use it from another shell:\n');
    console.log(`export KUBECONFIG=${shellWord(sandbox.kubeconfig)}`);
    console.log(`export PATH="$PATH":${shellWord(binaries)}  # for kubectl`);
    if (dashboard) console.log(`# The dashboard: ${dashboard.url}`);

    const children = [
      sandbox.etcd,
      sandbox.apiServer,
      ...manager,
      ...rota,
      ...(dashboard ? [dashboard.child] : []),
    ];
    const ended = await Promise.race([
      stopped.then(() => undefined),
      ...(options.demo ? [submitDemoJobs(sandbox.client, stopping.signal).then(() => undefined)] : []),
      ...children.map((child) => child.exited.then(() => child)),
    ]);
    if (ended) throw ended.failure(`exited with ${await ended.exited}`);
  } finally {
    stopping.abort();
    stopPublishing?.();
    logs?.stop();
    await sandbox.stop();
  }
}

export const command = new Command('sandbox')
  .description('Run a real control plane on loopback, with simulated nodes and Rota, until Ctrl-C.')
  .option('--nodes <count>', 'how many nodes', count, 3)
  .option('--cpu <quantity>', 'CPUs of each node', quantityArgument('cpu'), '8')
  .option('--memory <quantity>', 'memory of each node', quantityArgument('memory'), '32Gi')
  .option('--gpus <count>', 'nvidia.com/gpu of each node', count, 0)
  .option(
    '--vgpus <count>',
    'GPUs of each node that pods can share, with deviceshare',
    wholeNumber(0, MAX_CARDS),
    0,
  )
  .option('--vgpu-memory <MiB>', 'memory of each of those', wholeNumber(1, 1_000_000), 16_000)
  .option(
    '--topology <tiers>',
    'a network for the nodes: block=2,rack=4 is two blocks of four racks',
    tiersArgument,
  )
  .option(
    '--dra-gpus <count>',
    `GPUs of each node for resource claims of the class ${DRA_DRIVER}`,
    wholeNumber(0, MAX_SLICE_DEVICES),
    0,
  )
  .addOption(new Option('--scheduler-conf <file>', "the scheduler's configuration").conflicts('rota'))
  .addOption(
    new Option('--plugin <file>', 'load scheduler plugins from a JavaScript module; repeatable')
      .argParser((file, files: string[] = []) => [...files, file])
      .conflicts('rota'),
  )
  .addOption(
    new Option('--demo', 'fill it with teams, GPUs and a flow of jobs, and serve the dashboard').conflicts([
      'nodes',
      'cpu',
      'memory',
      'gpus',
      'vgpus',
      'vgpuMemory',
      'topology',
      'draGpus',
      'rota',
    ]),
  )
  .option('--no-rota', 'leave out the scheduler and the controller, to run them yourself')
  .addHelpText(
    'after',
    examples('rota sandbox --demo', 'rota sandbox --nodes 4 --gpus 8 --scheduler-conf scheduler.yaml'),
  )
  .action(run);
