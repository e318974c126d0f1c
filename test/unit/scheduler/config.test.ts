import { describe, expect, test } from 'vitest';
import { DEFAULT_CONFIG, loadConfig } from '../../../pkg/framework/config.ts';
import { abstain, definePlugin, permit, reject } from '../../../pkg/plugin.ts';
import { CATALOG } from '../../../pkg/scheduler/catalog.ts';
import { gang, nodes, podGroup, priorityClass } from '../../support/objects.ts';
import { world } from '../../support/world.ts';

const load = (text) => loadConfig(text, 'f.yaml', CATALOG);
const withPlugin = (lines) => `actions: enqueue, allocate\ntiers:\n- plugins:\n  - ${lines.join('\n    ')}\n`;

describe('a config with a mistake is refused with the place, the word and a suggestion', () => {
  test.each([
    ['actions: "enqueue, alocate"', /^f.yaml:1:1: actions: .*"alocate".*"allocate"/],
    [withPlugin(['name: gangs']), /^f.yaml:4:5: tiers\[0\].plugins\[0\].name: .*"gangs".*"gang"/],
    [
      withPlugin(['name: gang', 'enablePreemptible: false']),
      /^f.yaml:5:5: .*"enablePreemptible".*"enablePreemptable"/,
    ],
    [
      withPlugin(['name: overcommit', 'arguments:', '  overcommit_factor: 2']),
      /^f.yaml:6:7: .*"overcommit-factor"/,
    ],
    [
      withPlugin(['name: inqueuetimeout', 'arguments: {inqueue-timeout: 300}']),
      /inqueue-timeout: 300 is not a duration/,
    ],
    [withPlugin(['name: binpack', 'arguments: {binpack.weight: "1,5"}']), /"1,5" is not a number/],
    [
      withPlugin(['name: binpack', 'arguments: {binpack.resources.x/y: 2}']),
      /not listed in binpack.resources/,
    ],
    [withPlugin(['name: numa-aware']), /Rota lacks Volcano's "numa-aware"; remove it/],
    ['actions: allocate\ntier: []', /^f.yaml:2:1: .*"tier".*"tiers"/],
    [
      'actions: requeue\nconfigurations:\n- name: requeue\n  arguments: {backoff-base: 1h}',
      /backoff-max: must not be less/,
    ],
    ['actions: allocate\rtiers: []\r', /^f.yaml: its lines end in a bare CR/],
    ['# ours\ractions: allocate\r', /bare CR/],
    ['', /no action is given/],
    ['actions: allocate\n\ttiers: []', /^f.yaml:2:/],
    ['actions: allocate\nactions: enqueue', /^f.yaml:2:1: .*unique/],
    ['actions:\u00a0allocate\ntiers: []', /1:1: .* at "actions:<no-break space>allocate"/],
    ['actions: allocate\n---\nactions: enqueue', /second YAML document/],
    ['apiVersion: v1\nkind: ConfigMap', /Kubernetes manifest/],
    [`actions: allocate\n#${'x'.repeat(2 ** 20)}`, /limit of 1 MiB/],
    [Array.from({ length: 60_000 }, (_, i) => `k${i}: 1`).join('\n'), /^f.yaml: .* limit of 5000 keys/],
    [
      Array.from({ length: 14 }, (_, i) => `a${i}: &a${i} [${i ? `*a${i - 1},`.repeat(9) : ''}]`).join('\n'),
      /^f.yaml:\d+:\d+: aliases expand past the limit/,
    ],
  ])('%#', (text, message) => expect(() => load(text)).toThrow(message));

  test('all its mistakes at once', () => {
    expect(() => load(`${withPlugin(['name: gangs'])}  - name: dfr\n`)).toThrow(/"gangs".*\n.*"dfr"/);
  });
});

describe('a config as people save it', () => {
  const summary = ({ actions, tiers, warnings }) => [
    actions.map(({ name }) => name),
    tiers.byTier('jobOrder').map((tier) => tier.length),
    warnings,
  ];

  test.each([
    ['CRLF and a BOM', `\uFEFF${DEFAULT_CONFIG.replaceAll('\n', '\r\n')}`],
    ['comments and document markers', `# ours\n---\n${DEFAULT_CONFIG}\n\n---\n`],
    ['capitals', DEFAULT_CONFIG.toUpperCase()],
    ['a list of actions', DEFAULT_CONFIG.replace(/"(.*)"/, '[$1]')],
    ['semicolons', DEFAULT_CONFIG.replaceAll(',', ';')],
  ])('%s', (_, text) => expect(summary(load(text))).toEqual(summary(load(DEFAULT_CONFIG))));

  test('what has no effect is a warning', () => {
    expect(load(`${withPlugin(['name: unplaceable'])}metrics: {type: prometheus}`).warnings).toEqual([
      expect.stringContaining('metrics: has no effect'),
      expect.stringContaining('unplaceable has no effect without the action requeue'),
    ]);
  });
});

describe('tiers', () => {
  const voter = (name, vote) => definePlugin({ name, create: () => ({ jobEnqueueable: () => vote }) });
  const plugins = [voter('yes', permit()), voter('nay', reject('Nay', 'no')), voter('mute', abstain)];

  test.each([
    [[['mute']], 'Inqueue'],
    [[['yes', 'nay']], 'Pending'],
    [[['yes'], ['nay']], 'Inqueue'],
    [[['mute'], ['nay'], ['yes']], 'Pending'],
  ])('%j gives %s', (tiers, phase) => {
    const config = {
      actions: 'enqueue',
      tiers: tiers.map((names) => ({ plugins: names.map((name) => ({ name })) })),
    };
    expect(world({ config, plugins }).apply(podGroup('g')).advance().phase('g')).toBe(phase);
  });

  test('an enable flag turns one hook off, and a new config applies to jobs that wait', () => {
    const w = world({ config: withPlugin(['name: priority', 'enableJobOrder: "false"']) });
    w.apply(
      nodes(1, { cpu: 1 }),
      priorityClass('high', 1),
      gang('a', 1, { cpu: 1 }),
      gang('b', 1, { cpu: 1 }),
    );
    expect(
      w
        .apply(gang('top', 1, { cpu: 1, priorityClassName: 'high' }))
        .advance()
        .bound(),
    ).toEqual(['a-0']);
    w.reconfigure(withPlugin(['name: priority']));
    expect(w.finish('a-0').advance().bound()).toEqual(['top-0']);
  });
});
