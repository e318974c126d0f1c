/** A config that does not do what it seems to still loads, with a warning that the daemon and `config check` print. */
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../../pkg/framework/config.ts';
import { reject } from '../../../pkg/plugin.ts';
import { CATALOG } from '../../../pkg/scheduler/catalog.ts';
import { gang, node } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

const warningsOf = (config, ...plugins) =>
  loadConfig(stringify(config), 'test.yaml', { ...CATALOG, plugins: [...plugins, ...CATALOG.plugins] })
    .warnings;

/** Matches a list of one warning, which has all of these words. */
const oneNaming = (...words) => [
  expect.stringMatching(new RegExp(words.map((word) => `(?=.*${word})`).join(''))),
];

test('proportion with capacity', () => {
  expect(warningsOf(configWith({ capacity: {} }))).toEqual(oneNaming('proportion', 'capacity'));
});

test('flavors without a plugin that reads the caps', () => {
  expect(warningsOf(configWith({ flavors: {} }))).toEqual([]);
  expect(warningsOf(configWith({ flavors: {}, proportion: false }))).toEqual(
    oneNaming('flavors', 'proportion'),
  );
});

test('broken-gang-timeout without the action requeue', () => {
  const plugins = { gang: { 'broken-gang-timeout': '5m' } };
  expect(warningsOf(configWith(plugins))).toEqual([]);
  expect(warningsOf(configWith(plugins, 'enqueue, allocate'))).toEqual(
    oneNaming('broken-gang-timeout', 'requeue'),
  );
});

test('a reservation that would be lent for all of its term', () => {
  const lasting = (term) => configWith({ reservation: { 'lend-for': '1h', 'reservation-timeout': term } });
  expect(warningsOf(lasting('2h'))).toEqual([]);
  expect(warningsOf(lasting('1h'))).toEqual(oneNaming('lend-for', 'reservation-timeout'));
});

test('a misspelt hook is named, and the other hooks of its plugin are called', () => {
  const hooks = { jobEnqueable: () => reject('Misspelt', 'no'), taskValid: () => reject('Spelt', 'no') };
  const plugin = { name: 'mine', create: () => hooks };
  const config = configWith({ mine: {} });
  const w = world({ config, plugins: [plugin] }).apply(node('only'), gang('job', 1, { cpu: 1 }));
  expect(w.advance().waitOf('job').reason).toBe('Spelt');
  expect(warningsOf(config, plugin)).toEqual(oneNaming('mine', 'jobEnqueable'));
});

class Doorman {
  #reason = 'NotOnTheList';

  jobEnqueueable() {
    return reject(this.#reason, 'it is not on the list');
  }
}

test.each([
  ['its own', Doorman],
  ['inherited', class extends Doorman {}],
])("a class's hooks are called on its instance: %s", (_, Hooks) => {
  const plugins = [{ name: 'mine', create: () => new Hooks() }];
  const w = world({ config: configWith({ mine: {} }), plugins }).apply(
    node('only'),
    gang('job', 1, { cpu: 1 }),
  );
  expect(w.advance().waitOf('job')?.reason).toBe('NotOnTheList');
  expect(warningsOf(configWith({ mine: {} }), ...plugins)).toEqual([]);
});

test.each(['grouping', 'limits', 'flavors', 'deviceKind'])("a class's own method %s is no hook", (name) => {
  class Mine {
    [name]() {
      throw new Error('it was called');
    }
  }
  const w = world({
    config: configWith({ mine: {} }),
    plugins: [{ name: 'mine', create: () => new Mine() }],
  });
  expect(
    w
      .apply(node('only'), gang('job', 1, { cpu: 1 }))
      .advance()
      .bound(),
  ).toEqual(['job-0']);
});

test('the recommended config has no warning, with or without eviction', () => {
  expect([...warningsOf(recommended()), ...warningsOf(recommended('preempt', 'reclaim'))]).toEqual([]);
});
