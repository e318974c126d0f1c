import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { findTool, runTool } from '../../../hack/tools.ts';
import { alerts, panelQueries } from '../../support/monitoring.ts';

const RULES = 'deploy/chart/alerts.yaml';
const LEADER = 'rota_leader{job="rota-scheduler", instance="a"}';
const STANDBY = 'rota_leader{job="rota-scheduler", instance="b"}';
const CYCLES = 'volcano_e2e_scheduling_latency_milliseconds_bucket';

/** An hour of samples, one a minute, in promtool's notation. */
const HEALTHY = {
  [LEADER]: '1+0x60',
  [STANDBY]: '0+0x60',
  'rota_leader{job="rota-controller"}': '1+0x60',
  'rota_watch_stale{resource="pods"}': '0+0x60',
  'rota_api_requests_total{code="200"}': '0+100x60',
  'rota_api_requests_total{code="409"}': '0+50x60',
  'rota_api_requests_total{code="503"}': '0+1x60',
  rota_config_valid: '1+0x60',
  'rota_plugin_errors_total{plugin="mended"}': '3+0x60',
  'rota_binds_total{result="refused"}': '2+0x60',
  'volcano_queue_pod_group_unknown_count{queue_name="a"}': '0+0x55 1+0x5',
  [`${CYCLES}{le="1000"}`]: '0+100x60',
  [`${CYCLES}{le="5000"}`]: '0+100x60',
  [`${CYCLES}{le="+Inf"}`]: '0+100x60',
  'rota_write_backlog{lane="decisions"}': '50+0x60',
  'rota_controller_sync_errors_total{controller="job"}': '4+0x60',
  rota_longest_wait_seconds: '0+60x60',
};

const SICK = [
  ['RotaNoLeader', { [LEADER]: '0+0x60' }],
  ['RotaNoLeader', { 'rota_leader{job="rota-controller"}': '1+0x30' }],
  ['RotaTwoLeaders', { [STANDBY]: '1+0x60' }],
  ['RotaLeaderFlapping', { [LEADER]: '1 0 '.repeat(30).trim(), [STANDBY]: '0 1 '.repeat(30).trim() }],
  ['RotaWatchStale', { 'rota_watch_stale{resource="pods"}': '1+0x60' }],
  ['RotaApiErrors', { 'rota_api_requests_total{code="503"}': '0+30x60' }],
  ['RotaConfigInvalid', { rota_config_valid: '0+0x60' }],
  ['RotaPluginErrors', { 'rota_plugin_errors_total{plugin="mended"}': '3+1x60' }],
  ['RotaPluginErrors', { 'rota_plugin_errors_total{plugin="new"}': '_x55 1+0x5' }],
  ['RotaBindsRefused', { 'rota_binds_total{result="refused"}': '0+1x60' }],
  ['RotaGangsBroken', { 'volcano_queue_pod_group_unknown_count{queue_name="a"}': '1+0x60' }],
  ['RotaSlowCycles', { [`${CYCLES}{le="1000"}`]: '0+50x60' }],
  ['RotaWriteBacklog', { 'rota_write_backlog{lane="decisions"}': '5000+0x60' }],
  ['RotaControllerErrors', { 'rota_controller_sync_errors_total{controller="job"}': '0+1x60' }],
  ['RotaLongWait', { rota_longest_wait_seconds: '21600+60x60' }],
];

function scratchFile(content) {
  const directory = mkdtempSync(join(tmpdir(), 'rota-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, 'rules.yaml'), stringify(content));
  return join(directory, 'rules.yaml');
}

// The first run installs it.
beforeAll(() => findTool('promtool'), 600_000);

test('no alert fires on a healthy cluster, and each fires alone on its own trouble', async () => {
  const tests = [[undefined, {}], ...SICK].map(([alert, series]) => ({
    interval: '1m',
    input_series: Object.entries({ ...HEALTHY, ...series }).map(([series, values]) => ({ series, values })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: '59m',
        exp_samples: alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [],
      },
    ],
  }));
  const file = scratchFile({ rule_files: [resolve(RULES)], tests });

  expect(await runTool('promtool', 'check', 'rules', RULES)).toMatch('SUCCESS');
  expect(await runTool('promtool', 'test', 'rules', file)).toMatch('SUCCESS');
  expect(new Set(SICK.map(([alert]) => alert))).toEqual(new Set(alerts.map(({ alert }) => alert)));
});

test("the dashboard's queries are valid PromQL", async () => {
  const rules = panelQueries.map(({ expr }, index) => ({
    record: `query_${index}`,
    expr: expr.replaceAll('$__rate_interval', '5m'),
  }));
  const file = scratchFile({ groups: [{ name: 'dashboard', rules }] });

  expect(await runTool('promtool', 'check', 'rules', file)).toMatch(`SUCCESS: ${rules.length} rules`);
});

test('the operations page says what to do on each alert', () => {
  const explained = readFileSync('docs/operations.md', 'utf8').match(/(?<=^\| `)Rota[A-Z]\w+/gm);

  expect(explained).toEqual(alerts.map(({ alert }) => alert));
});
