/** The commands of the built program that need no cluster, and the report in a browser. */
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { findTool } from '../../hack/tools.ts';
import { rota } from '../support/cli.ts';
import { writeYaml } from '../support/process.ts';
import { at, blockedQueue, REQUEUEING, yamlOf } from '../support/simulation.ts';
import { configWith } from '../support/world.ts';

const directory = mkdtempSync(join(tmpdir(), 'rota-cli-'));
afterAll(() => rmSync(directory, { recursive: true }));

function file(name, content) {
  writeYaml(join(directory, name), content);
  return join(directory, name);
}

test('config, plugins, crds and version', async () => {
  const [recommended, bad, plugin, crds, version] = await Promise.all([
    rota('config default --recommended'),
    rota(['config', 'check', file('bad.yaml', 'actions: enqueue, alocate\n')]),
    rota('plugins inqueuetimeout'),
    rota('crds'),
    rota('--version'),
  ]);
  expect(await rota('config check -', { input: recommended.stdout })).toEqual({
    status: 0,
    stdout: 'the config is valid\n',
    stderr: '',
  });
  expect(bad).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^error: .*bad.yaml:1:1: .*did you mean "allocate"\?\n$/),
  });
  expect(plugin.stdout).toMatch(/inqueue-timeout: 5m +duration/);
  expect(parseAllDocuments(crds.stdout).map((each) => each.getIn(['spec', 'names', 'kind']))).toEqual([
    'CronJob',
    'Job',
    'Command',
    'JobFlow',
    'JobTemplate',
    'PodGroup',
    'Queue',
    'HyperNode',
  ]);
  expect(version.stdout).toBe(`rota ${JSON.parse(readFileSync('package.json', 'utf8')).version}\n`);
});

test.concurrent.each([
  ['get widgets', '"widgets" is not a kind'],
  ['node slots a 1.5', '"1.5" is not an integer'],
  ['simulate -f missing.yaml', 'missing.yaml'],
  ['simulate -f - --duration 5', 'Expected a duration'],
  ['simulate -f package.json', 'package.json:1: expected a Kubernetes object'],
])('rota %s fails in one line', async (args, cause) => {
  const { status, stdout, stderr } = await rota(args);
  expect([status, stdout, stderr.split('\n')]).toEqual([1, '', [expect.stringContaining(cause), '']]);
});

// The first run may have to fetch the browser.
test('simulate gives JSON, and a report that draws itself with no network', {
  timeout: 600_000,
}, async () => {
  const markup = '</script><img src=x onerror="document.title=1">';
  const small = { runTime: '2m', ...at('10s'), namespace: markup };
  const configs = [file('plain.yaml', configWith()), file('requeue.yaml', REQUEUEING)];
  const report = join(directory, 'report.html');
  const { stdout } = await rota([
    ...[
      'simulate',
      '-f',
      file('in.yaml', yamlOf(blockedQueue(small))),
      '--duration',
      '10m',
      '-o',
      'json',
      '--report',
      report,
    ],
    ...configs.flatMap((config) => ['--scheduler-conf', config]),
  ]);
  expect(JSON.parse(stdout).runs).toMatchObject([
    {
      config: configs[0],
      summary: { requeues: 0 },
      jobs: [{ name: 'wide' }, { submittedAt: 10, startedAt: null, finishedAt: null }],
    },
    {
      config: configs[1],
      summary: { requeues: 1 },
      jobs: [{ requeues: 1 }, { name: 'small', queue: 'q', startedAt: 60, finishedAt: 180 }],
    },
  ]);

  const browser = await chromium.launch({ executablePath: await findTool('chromium') });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ offline: true });
  const [problems, requests] = [[], []];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => problems.push(message.text()));
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(report).href);
  const charts = await page.$$eval('canvas', (canvases) =>
    canvases.map((canvas) => {
      const { data } = canvas.getContext('2d').getImageData(0, 32, canvas.width, canvas.height - 32);
      // Axes and labels are grey, so colour below the legend is data.
      const coloured = data.filter(
        (red, index) => index % 4 === 0 && Math.abs(red - data[index + 2]) > 80,
      ).length;
      return { section: canvas.ariaLabel.split(':')[0], coloured };
    }),
  );

  expect([problems, requests]).toEqual([[], [pathToFileURL(report).href]]);
  expect([...new Set(charts.map(({ section }) => section))]).toEqual([
    'Utilisation',
    'Quota held idle',
    'Jobs by phase',
    'Timeline',
    'Waits',
  ]);
  expect(charts.filter(({ coloured }) => coloured < 100)).toEqual([]);
  expect(await page.getByRole('row', { name: 'requeues' }).getByRole('cell').allTextContents()).toEqual([
    '0',
    '1',
  ]);
  expect(await page.getByText(`user ${markup}`).count()).toBe(1);
  expect(await page.title()).toBe('Rota simulation');
});
