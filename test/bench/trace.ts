/** `npm run bench:trace -- DIRECTORY`: Alibaba's GPU trace as one backlog, checked from the API server's state. */
import { fileURLToPath } from 'node:url';
import { Nodes } from '../../pkg/api/core.ts';
import { spawnRota } from '../../pkg/sandbox/rota.ts';
import { loadBacklog } from '../../pkg/simulator/trace.ts';
import { rotaProcess } from '../support/process.ts';
import { judge } from './checks.ts';
import { describeControlPlane, describeMachine, onStage, withoutQuota } from './stage.ts';

const REQUEUE = fileURLToPath(new URL('trace.conf', import.meta.url));

async function run(stage, { nodes, groups, pods }, args) {
  const { supervisor, kubeconfig } = stage.sandbox;
  console.log(`Loading ${nodes.length} nodes and ${pods.length} pods`);
  await stage.create([...nodes, ...groups, ...pods]);
  const started = Date.now();
  const rota = rotaProcess(await spawnRota(supervisor, 'scheduler', kubeconfig, args));
  const settled = await stage.settled(pods.length);
  const { bound, gpus, faults } = judge(await stage.client.list(Nodes), settled.pods);
  const searches = (path) => rota.metric('rota_placement_searches', { path });
  const [cached, scanned] = [await searches('cached'), await searches('scanned')];

  console.log(`Bound ${bound} pods in ${((settled.lastBind - started) / 1000).toFixed(1)} s`);
  const percent = (part, whole) => `${part} of ${whole} (${((100 * part) / whole).toFixed(1)}%)`;
  for (const [passed, text] of [
    ...Object.entries(faults).map(([fault, count]) => [count === 0, `${count} ${fault}`]),
    [gpus.used >= 0.99 * gpus.offered, `${percent(gpus.used, gpus.offered)} GPUs in use`],
    // The first search for each shape is a scan.
    [cached > 5 * scanned, `${percent(cached, cached + scanned)} searches answered from the cache`],
  ]) {
    console.log(`${passed ? 'ok    ' : 'FAILED'} ${text}`);
    if (!passed) process.exitCode = 1;
  }
}

const [directory] = process.argv.slice(2);
if (!directory) {
  console.error(
    'usage: npm run bench:trace -- DIRECTORY (docs/performance.md says where the trace comes from)',
  );
  process.exit(2);
}
const backlog = loadBacklog(directory);
console.log(`${describeMachine()}; ${await describeControlPlane()}`);
console.log('\nGroups that hold quota once admitted, with requeue');
await onStage((stage) => run(stage, backlog, [`--scheduler-conf=${REQUEUE}`]));
console.log('\nGroups without minResources, with the default config');
await onStage((stage) => run(stage, withoutQuota(backlog), []));
