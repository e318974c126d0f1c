/** `rota sandbox --demo` and its dashboard, in a real browser. */
import { once } from 'node:events';
import { get } from 'node:http';
import { chromium } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { findTool } from '../../hack/tools.ts';
import { Jobs } from '../../pkg/api/batch.ts';
import { Nodes } from '../../pkg/api/core.ts';
import { Queues } from '../../pkg/api/scheduling.ts';
import { KubeClient } from '../../pkg/kube/client.ts';
import { findBinary } from '../../pkg/sandbox/binaries.ts';
import { ROTA } from '../../pkg/sandbox/paths.ts';
import { Supervisor } from '../../pkg/sandbox/supervisor.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { job, task } from '../support/jobs.ts';
import { node, queue } from '../support/objects.ts';

const MARKUP = '<img src=x onerror=alert(1)>';

const supervisor = new Supervisor();
const start = (...args) => supervisor.spawn(args[0], process.execPath, [ROTA, ...args]);
const problems = [];
let browser, client, sandbox, url, admin, researcher;

beforeAll(async () => {
  await findBinary('kube-controller-manager');
  browser = await chromium.launch({ executablePath: await findTool('chromium') });
  sandbox = await start('sandbox', '--demo');
  url = await sandbox.until(() => /^# The dashboard: (\S+)\n/m.exec(sandbox.logs())?.[1]);
  [researcher, admin] = [/^ +export KUBECONFIG=(.*)/m, /^export KUBECONFIG=(.*)/m].map(
    (line) => line.exec(sandbox.logs())[1],
  );
  client = await KubeClient.connect({ kubeconfig: admin });
  // The demo's own jobs come and go at random. These stay: `mine` fills its queue, and `next` waits for it.
  const tolerations = [{ key: 'own', operator: 'Exists' }];
  const tasks = [task('w', 1, { gpu: 2, tolerations, nodeSelector: { 'kubernetes.io/hostname': 'own' } })];
  // With the spare GPUs, the demo's jobs never hold all of the cluster's quota.
  for (const [name, gpu] of Object.entries({ own: 8, spare: 64 }))
    await client.create(Nodes, node(name, { gpu, taints: [{ key: 'own', effect: 'NoSchedule' }] }));
  await client.create(
    Queues,
    queue('lab', { deserved: { gpu: 1 }, capability: { gpu: 2 }, reclaimable: false }),
  );
  const mine = await client.create(Jobs, job('mine', tasks, { namespace: 'research', queue: 'lab' }));
  await sandbox.until(async () => (await client.get(Jobs, mine.metadata)).status?.state?.phase === 'Running');
  await client.create(Jobs, job('next', tasks, { namespace: 'research', queue: 'lab' }));
});

afterEach(() => expect(problems.splice(0), 'errors in the page, and requests to elsewhere').toEqual([]));

afterAll(async () => {
  client?.close();
  await browser?.close();
  await sandbox?.stop();
  await supervisor.close();
});

async function open(address, options) {
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => message.text().includes('ERR_') || problems.push(message.text()));
  page.on('request', (request) => {
    if (new URL(request.url()).origin !== new URL(address).origin) problems.push(request.url());
  });
  await page.goto(address);
  return page;
}

async function serve(kubeconfig) {
  const child = await start('dashboard', `--kubeconfig=${kubeconfig}`);
  onTestFinished(() => child.stop());
  return { child, url: await child.until(() => /^(.*)\n/.exec(child.logs())?.[1]) };
}

const textOf = (locator) => expect.poll(() => locator.innerText().then((text) => text.replace(/\s+/g, ' ')));
const rowOf = (page, name) => page.getByRole('row').filter({ has: page.getByRole('rowheader', { name }) });
const hashOf = (page) => new URL(page.url()).hash;

test('queues show their use, share and cap, and who borrows; a change arrives by itself', async () => {
  const page = await open(url);

  await textOf(rowOf(page, 'lab')).toContain('lab 1 1 2 used · 1 deserved · cap 2');
  await textOf(rowOf(page, 'speech')).toMatch(/cap 96 .* 32 deserved .* 32 deserved/);
  await page.getByRole('columnheader', { name: 'NVIDIA-H100 of 96' }).waitFor();
  await textOf(page.getByRole('table').nth(1)).toContain('lab 1 × GPUs');
  await client.patch(Queues, { name: 'lab' }, { spec: { deserved: { 'nvidia.com/gpu': '2' } } });
  await textOf(rowOf(page, 'lab')).toContain('2 used · 2 deserved');

  await page.getByRole('link', { name: 'Memory' }).click();
  await page.reload();
  await page.getByRole('columnheader', { name: 'Memory' }).waitFor();
});

test('nodes are grouped by rack, with a letter for each GPU’s queue, and each filter has its URL', async () => {
  const page = await open(`${url}#/nodes`, { colorScheme: 'dark' });
  const tiles = page.getByRole('listitem');

  await textOf(page.getByRole('region', { name: 'rack r5' })).toMatch(/NVIDIA-A100.*node-23 cordoned/);
  await expect
    .poll(() => page.getByRole('region', { name: 'rack r0' }).getByRole('link').count())
    .toBeGreaterThan(0);
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(17, 21, 26)');
  await page.getByLabel('Group by').selectOption('GPU model');
  await page.getByRole('region', { name: 'NVIDIA-H100' }).waitFor();
  await page.getByRole('link', { name: '1 node offline' }).click();
  await expect.poll(() => tiles.allInnerTexts()).toEqual([expect.stringContaining('node-23')]);
  expect(hashOf(page)).toBe('#/nodes?by=label%3Anvidia.com%2Fgpu.product&state=offline');

  await page.goBack();
  await page.getByRole('link', { name: 'lab 2' }).click();
  await expect.poll(() => tiles.getByTitle('research/mine, queue lab').allInnerTexts()).toEqual(['L\nL']);
});

test('the keyboard alone finds a job, sorts the table, and opens its explanation', async () => {
  const page = await open(`${url}#/jobs`);
  const names = () => page.getByRole('rowheader').allInnerTexts();
  const tabTo = async (text) => {
    for (
      let left = 40;
      left > 0 && (await page.evaluate(() => document.activeElement.textContent)) !== text;
      left--
    )
      await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
  };

  await page.getByRole('table').waitFor();
  await page.keyboard.type('/lab');
  await expect.poll(names).toEqual(['next', 'mine']);
  await textOf(rowOf(page, 'next')).toMatch(/Pending 0\/1 2 \S+ 1 of 1 QueueFull/);
  await tabTo('Job');
  await expect.poll(names).toEqual(['mine', 'next']);
  expect(hashOf(page)).toBe('#/jobs?search=lab&sort=name');

  await tabTo('next');
  await textOf(page.getByRole('region', { name: 'Explanation' })).toMatch(
    /queue "lab" has too little nvidia.com\/gpu.*To unblock.*Place 1 of 1.*Used by research\/mine/,
  );
});

test('a running job’s page has its history, and its pods on the map', async () => {
  const page = await open(`${url}#/job?namespace=research&name=mine`);

  await textOf(page.getByRole('region', { name: 'History' })).toMatch(/Submitted.*Placed on nodes/);
  await textOf(page.locator('.focused')).toMatch(/^own/);
  await textOf(page.getByRole('row', { name: 'mine-w-0' })).toContain('Running own');
});

test('usage is drawn by queue and by user', async () => {
  const page = await open(`${url}#/usage`);
  const coloured = (canvas) => {
    const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, index) => index % 4 === 0 && Math.abs(red - data[index + 2]) > 60).length;
  };

  for (const name of ['GPU-hours by queue', 'GPU-hours by user'])
    await expect.poll(() => page.getByRole('img', { name }).evaluate(coloured)).toBeGreaterThan(5000);
  await page.getByRole('combobox', { name: 'Queue' }).selectOption('speech');
  await expect.poll(() => page.getByRole('rowheader').allInnerTexts()).toEqual(['S\nspeech', 'dictation']);
});

test('markup in a message or a URL stays text', async () => {
  const page = await open(`${url}#/job?${new URLSearchParams({ namespace: 'research', name: MARKUP })}`);
  await textOf(page.getByRole('status')).toContain(`There is no job "${MARKUP}"`);

  const networkTopology = { mode: 'hard', highestTierName: MARKUP };
  await client.create(Jobs, job('odd', undefined, { namespace: 'research', networkTopology }));
  for (const view of ['jobs?search=odd', 'job?namespace=research&name=odd']) {
    await page.goto(`${url}#/${view}`);
    await textOf(page.getByRole('main')).toContain(MARKUP);
    expect(await page.locator('img').count()).toBe(0);
  }
});

test('a user with rights in one namespace gets their jobs and queue, and a note about the rest', async () => {
  const page = await open((await serve(researcher)).url);
  const main = page.getByRole('main');
  const go = (name) => page.getByRole('navigation').getByRole('link', { name }).click();

  await textOf(rowOf(page, 'lab')).toMatch(/lab ?yours 1 1 2 used/);
  await textOf(main).toContain('You see the jobs of the namespace research');
  await go('Nodes');
  await textOf(main).toContain('The map of nodes takes the right to list nodes');
  await go('Usage');
  await textOf(main).toContain('which you may not list');
  await go('Jobs');
  await textOf(rowOf(page, 'next')).toContain('1 of 1');
  expect(await page.getByLabel('Namespace').getByRole('option').allInnerTexts()).toEqual(['All', 'research']);
  await page.getByRole('link', { name: 'next' }).click();
  await textOf(main).toMatch(/cap 2, 2 in use.*QueueFull.*Place 1 of 1/);
});

test('it writes nothing, and says when the cluster or the program is gone', async () => {
  const proxy = await startFaultProxy(admin);
  onTestFinished(() => proxy.close());
  const own = await serve(proxy.kubeconfig);
  const page = await open(`${own.url}#/job?namespace=research&name=next`);
  await textOf(page.getByRole('main')).toContain('QueueFull');

  proxy.inject({}, 'cut');
  proxy.disconnect();
  await textOf(page.getByRole('alert')).toContain('The connection to the cluster is lost');
  proxy.heal();
  await textOf(page.getByRole('banner')).toContain('Live');
  expect(proxy.requests.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb))).toEqual([]);

  expect(await own.child.stop()).toBe(0);
  await textOf(page.getByRole('alert')).toContain('The connection to "rota dashboard" is lost');
});

test('it listens on loopback, and refuses a request without the token, with a foreign Host, or to write', async () => {
  const { origin, search } = new URL(url);
  const status = async (path, options) => {
    const [response] = await once(get(origin + path, { agent: false, ...options }), 'response');
    return response.destroy().statusCode;
  };

  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[\w-]{32}$/);
  for (const path of ['/', '/main.js', '/api/jobs']) {
    const asked = [
      status(path + search),
      status(path),
      status(`${path}?token=${'x'.repeat(32)}`),
      status(path + search, { headers: { host: 'rota.example' } }),
      status(path + search, { method: 'POST' }),
    ];
    expect(await Promise.all(asked)).toEqual([200, 403, 403, 403, 405]);
  }
  expect(await status(`/../package.json${search}`)).toBe(404);
});
