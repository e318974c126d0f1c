/** The dashboard on 5,000 nodes and 10,000 jobs, from a real API server to a real browser. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { ConfigMaps, Nodes, Pods } from '../../dist/pkg/api/core.js';
import { GPU_MODEL_LABEL } from '../../dist/pkg/api/names.js';
import { OVERVIEW } from '../../dist/pkg/api/overview.js';
import { PodGroups, Queues } from '../../dist/pkg/api/scheduling.js';
import { formatTime } from '../../dist/pkg/api/time.js';
import { Live } from '../../dist/pkg/dashboard/live.js';
import { serveDashboard } from '../../dist/pkg/dashboard/server.js';
import { KubeClient } from '../../dist/pkg/kube/client.js';
import { overviewOf } from '../../dist/pkg/scheduler/overview.js';
import { findTool } from '../../hack/tools.ts';
import { gang, node, queue } from '../support/objects.ts';
import { describeMachine, median, onStage, until } from './stage.ts';

const [NODES, JOBS, QUEUES] = [5000, 10_000, 20];
const PREFIXES = {
  Node: 'minions',
  Pod: 'pods/default',
  PodGroup: 'scheduling.volcano.sh/podgroups/default',
};
const TARGET = 2000;
const CHURN_EVERY = 100;
const OPTIONS = { rotaNamespace: 'volcano-system', schedulerConf: 'deploy/chart/scheduler.yaml' };
/** What each view has once it is drawn. */
const VIEWS = {
  nodes: '.tile',
  'nodes?group=r7': '.cells',
  queues: '.meter .deserved',
  jobs: 'tbody tr',
  [`job?namespace=default&name=job-${JOBS - 1}`]: 'dd',
  usage: 'canvas',
};

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Half of the jobs run, one on each node, and the others fit nowhere now. */
function jobOf(index) {
  const [group, pod] = gang(`job-${index}`, 1, { gpu: 6, cpu: 8, queue: `q${index % QUEUES}` });
  if (index < NODES) pod.spec.nodeName = `node-${index}`;
  return [{ ...group, status: { phase: index < NODES ? 'Running' : 'Inqueue' } }, pod];
}

/** Straight into etcd, which takes seconds where the API server takes minutes. It reads JSON for any kind. */
async function store(etcdUrl, objects) {
  const base64 = (text) => Buffer.from(text).toString('base64');
  const creationTimestamp = formatTime(Date.now());
  const puts = objects.map(({ metadata, ...rest }) => {
    const namespace = rest.kind === 'Node' ? undefined : 'default';
    const object = { ...rest, metadata: { ...metadata, namespace, uid: randomUUID(), creationTimestamp } };
    const key = `/registry/${PREFIXES[rest.kind]}/${metadata.name}`;
    return { requestPut: { key: base64(key), value: base64(JSON.stringify(object)) } };
  });
  while (puts.length > 0) {
    const body = JSON.stringify({ success: puts.splice(0, 128) });
    const response = await fetch(`${etcdUrl}/v3/kv/txn`, { method: 'POST', body });
    if (!response.ok) throw new Error(`etcd: ${await response.text()}`);
    await response.arrayBuffer();
  }
}

async function fill({ client, sandbox }) {
  const labelsOf = (index) => ({ rack: `r${Math.floor(index / 20)}`, [GPU_MODEL_LABEL]: `m${index % 2}` });
  for (const name of ['root', ...times(QUEUES, (index) => `q${index}`)])
    await client.create(Queues, queue(name));
  const nodes = times(NODES, (index) => node(`node-${index}`, { cpu: 64, gpu: 8, labels: labelsOf(index) }));
  await store(sandbox.etcdUrl, [...nodes, ...times(JOBS, jobOf).flat()]);
  // These come from the API server's caches, so they return once those have caught up.
  for (const kind of [Nodes, PodGroups, Pods]) await client.list(kind, { labelSelector: 'none' });
}

const browser = await chromium.launch({ executablePath: await findTool('chromium') });
function report(what, time) {
  console.log(`${`${Math.round(time)}`.padStart(6)} ms  ${what}${time > TARGET ? ': MISSED' : ''}`);
  if (time > TARGET) process.exitCode = 1;
}

console.log(describeMachine());
await onStage(async (stage) => {
  await fill(stage);
  const client = await KubeClient.connect({ kubeconfig: stage.sandbox.kubeconfig });
  const live = new Live(client, OPTIONS);
  const timed = async (work) => {
    const start = performance.now();
    await work();
    return performance.now() - start;
  };
  const page = await browser.newPage();
  const drawn = (selector) => page.waitForFunction((wanted) => document.querySelector(wanted), selector);
  const says = (text) => page.waitForFunction((wanted) => document.body.textContent.includes(wanted), text);
  const show = async (view) => {
    await page.goto(`${server.url}#/${view}${view.includes('?') ? '&' : '?'}by=label:rack`);
    await drawn(VIEWS[view]);
  };
  // The first view to be asked for pays for the model's first pass, so that is added to each of the others.
  let [syncedAt, intake] = [];
  const snapshot = live.snapshot.bind(live);
  live.snapshot = () => {
    const start = performance.now();
    const taken = snapshot();
    intake ??= performance.now() - start;
    return taken;
  };
  live.listeners.add(() => (syncedAt ??= live.synced ? performance.now() : undefined));
  const startedAt = performance.now();
  await live.start('default');
  const server = await serveDashboard(live, { port: 0 });
  const [first, ...others] = Object.keys(VIEWS);
  await show(first);
  report(`${first}, from the sync`, performance.now() - syncedAt);
  console.log(
    `The sync took ${Math.round(syncedAt - startedAt)} ms, and the first pass ${Math.round(intake)} ms.`,
  );

  const overview = overviewOf(live.snapshot().scheduler.engine, Date.now());
  const metadata = { namespace: OPTIONS.rotaNamespace, name: OVERVIEW.name };
  await client.create(ConfigMaps, { metadata, data: { [OVERVIEW.key]: JSON.stringify(overview) } });
  await until(() => live.overview, 'the overview');

  for (const view of others) {
    await page.goto('about:blank');
    report(`${view}, from the sync`, intake + (await timed(() => show(view))));
  }

  let churning = true;
  const churn = (async () => {
    for (let index = 0; churning; index++, await sleep(CHURN_EVERY))
      await client.patch(Pods, { name: `job-${index}-0` }, { metadata: { labels: { seen: 'yes' } } });
  })();
  const fiveOf = async (what, work) => {
    const all = [];
    for (let round = 1; round <= 5; round++) all.push(await timed(() => work(round)));
    report(`${what}, worst of 5 (median ${Math.round(median(all))} ms)`, Math.max(...all));
  };
  await show('nodes');
  if (process.argv[2]) await page.screenshot({ path: process.argv[2] });
  await fiveOf('a cordon reaches the map', async (round) => {
    await client.patch(Nodes, { name: `node-${round}` }, { spec: { unschedulable: true } });
    await says(`${round} node${round > 1 ? 's' : ''} offline`);
  });
  await show('jobs');
  await fiveOf('a new job reaches the table', async (round) => {
    await client.create(PodGroups, jobOf(JOBS + round)[0]);
    await says(`${(JOBS + round).toLocaleString('en')} jobs`);
  });
  await fiveOf('a search of the jobs', async (round) => {
    await page.getByRole('searchbox').fill(`job-123${round}`);
    await says(`job-123${round}`);
  });
  churning = false;
  await churn;
  server.close();
  live.stop();
  client.close();
}).finally(() => browser.close());
