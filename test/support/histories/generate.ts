/** A history is plain JSON: settings, nodes, queues and steps, with the fields that the features give them. */
import fc from 'fast-check';
import { between, oneIn, oneOf, pick } from './arbitraries.ts';
import { FEATURES } from './features/index.ts';
import { anyPeer } from './features/peers.ts';

export const STEPS = Object.assign({}, ...FEATURES.map(({ steps }) => steps));

export const fieldsOf = (part) => Object.assign({}, ...FEATURES.map(({ fields }) => fields?.[part]));

const recordOf = (part, more = {}) =>
  fc.record({ ...(part === 'job' && fieldsOf('member')), ...fieldsOf(part), ...more });

const listOf = (item, minLength, maxLength) => fc.array(item, { minLength, maxLength, size: 'max' });

/** The time until the next step. Without one, the scheduler sees both steps at once. */
const wait = oneOf('2s', '2s', '2s', undefined, '0s', '300ms', '10s', '40s', '6m', '11m');

const weighted = (weights) =>
  Object.entries(weights)
    .filter(([, weight]) => weight)
    .map(([name, weight]) => ({
      weight,
      arbitrary: fc.record({ [name]: STEPS[name].value(recordOf), wait }),
    }));

const anyStep = fc.oneof(
  ...Object.entries(STEPS).flatMap(([name, { weight }]) => weighted({ [name]: weight })),
);

const absent = fc.constant(undefined);

/** Jobs that mostly fit, so that they compete. Among any steps, too few do for many evictions. */
const competing = recordOf('job', {
  cpu: between(1, 4),
  size: between(1, 3),
  gpu: absent,
  zone: oneIn(6, oneOf('a', 'b')),
  priority: oneOf(undefined, 'mid', 'high'),
});

const competitor = fc.record({ submit: competing, wait });

/** Copies of two jobs, half of them with one field changed. One try stands for all jobs that seem alike. */
const lookalikes = fc
  .tuple(
    listOf(competing, 2, 2),
    listOf(fc.record({ kind: between(0, 1), other: competing, field: oneIn(2, fc.nat()), wait }), 5, 12),
  )
  .map(([kinds, copies]) =>
    copies.map(({ kind, other, field, wait }) => {
      const differing = Object.keys(other).filter((key) => other[key] !== kinds[kind][key]);
      const key = field !== undefined && pick(differing, field);
      return { submit: { ...kinds[kind], ...(key && { [key]: other[key] }) }, wait };
    }),
  );

/** One mixed gang that nearly fills the cluster, so that the order in which its members are placed matters. */
const loneGang = fc.record({
  submit: recordOf('job', {
    members: listOf(recordOf('member', { cpu: between(1, 5), zone: oneIn(4, oneOf('a', 'b')) }), 2, 6),
    spare: absent,
    pods: oneOf(undefined, 'onAdmission'),
  }),
  wait: fc.constant('2s'),
});

const historyOf = (steps, nodes, { queue = {}, settings = {} } = {}) =>
  fc.record({
    steps,
    nodes: listOf(recordOf('node'), ...nodes),
    queues: listOf(recordOf('queue', queue), 1, 3),
    settings: recordOf('settings', settings),
  });

const evicting = {
  settings: { preempt: oneOf(true, true, undefined), reclaim: oneOf(true, true, undefined) },
};
const uncapped = { queue: { cap: absent, nested: absent, pool: absent }, settings: { flakyApi: absent } };

const only = (part, names, more) =>
  fc.record({ ...Object.fromEntries(names.map((name) => [name, fieldsOf(part)[name]])), ...more });

/** Queues whose jobs never end, and are large for their shares. A loop of evictions needs that, and little else. */
const rivalry = fc.record({
  steps: listOf(
    fc.record({
      submit: only('job', ['queue', 'spare', 'stopTime'], {
        cpu: between(1, 7),
        size: oneIn(4, between(2, 3)),
        priority: oneOf(undefined, 'mid', 'high'),
        undeclared: oneIn(2),
        replaced: fc.constant(true),
      }),
      wait: oneOf('2s', '2s', undefined, '40s'),
    }),
    4,
    9,
  ),
  nodes: listOf(fc.record({ cpu: between(3, 10) }), 1, 3),
  queues: listOf(only('queue', ['weight', 'deserved', 'nested']), 2, 3),
  settings: only('settings', ['custom', 'teamCap'], {
    preempt: fc.constant(true),
    reclaim: fc.constant(true),
  }),
});

/** Jobs whose pods attract or repel others, or share disks, on nodes that other schedulers use too. */
const neighbours = fc.record({
  steps: listOf(
    fc.oneof(
      {
        weight: 6,
        arbitrary: fc.record({
          submit: only(
            'job',
            ['queue', 'spare', 'stopTime', 'priority', 'seconds', 'replaced', 'undeclared'],
            {
              cpu: between(1, 5),
              size: between(1, 3),
              peer: fc.option(anyPeer, { nil: undefined, freq: 4 }),
              disk: fieldsOf('member').disk,
            },
          ),
          wait,
        }),
      },
      { weight: 1, arbitrary: fc.record({ foreignPod: STEPS.foreignPod.value(), wait }) },
      { weight: 1, arbitrary: fc.record({ failPod: STEPS.failPod.value(), wait }) },
    ),
    3,
    9,
  ),
  nodes: listOf(only('node', ['cpu', 'zone']), 2, 4),
  queues: listOf(only('queue', ['weight', 'deserved', 'cap', 'fifo']), 1, 2),
  settings: only('settings', ['custom', 'finite', 'restartsOften'], {
    ...evicting.settings,
    attaches: oneIn(2, between(1, 2)),
  }),
});

const contender = (priority) =>
  only('job', ['queue', 'spare', 'undeclared'], {
    cpu: between(1, 6),
    size: oneOf(1, 1, 2, 3),
    priority,
    seconds: oneIn(3, oneOf(180, 2400)),
    replaced: oneOf(true, true, undefined),
    stopTime: oneOf(undefined, '25s', '25s', '25s', '8m'),
    pods: oneIn(4, oneOf('byDriver', 'onAdmission')),
  });

const edit = fc.oneof(
  ...weighted({ moveJob: 3, setPriority: 3, setMinMember: 3, setMinResources: 3, toggleClass: 2 }),
  ...weighted({ setCap: 2, setGuarantee: 4, setWeight: 1, toggleQueue: 2 }),
  ...weighted({ stickPod: 2, failPod: 1, toggleCordon: 1, restart: 1 }),
);

/** A job arrives. Edits follow while its victims stop, or once it has waited long enough for a reservation. */
const episode = fc.tuple(
  oneIn(4, fc.record({ refuseEvictions: STEPS.refuseEvictions.value() })),
  fc.record({ submit: contender(oneOf(undefined, 'mid', 'high')), wait: oneOf('2s', '2s', '11m') }),
  listOf(edit, 0, 3),
);

const edits = fc.record({
  steps: fc
    .tuple(
      listOf(fc.record({ submit: contender(oneIn(4, oneOf('mid'))), wait }), 1, 3),
      listOf(episode, 2, 5),
    )
    .map((parts) => parts.flat(3).filter(Boolean)),
  nodes: listOf(fc.record({ cpu: oneOf(8, 8, 6, 4) }), 1, 3),
  queues: listOf(only('queue', ['weight', 'deserved', 'cap', 'nested', 'fifo']), 1, 3),
  settings: only('settings', ['custom', 'finite', 'teamCap', 'restartsOften'], evicting.settings),
});

const histories = fc.oneof(
  { weight: 2, arbitrary: historyOf(listOf(anyStep, 1, 24), [1, 4]) },
  { weight: 2, arbitrary: historyOf(listOf(competitor, 3, 10), [1, 3], evicting) },
  { weight: 1, arbitrary: historyOf(lookalikes, [1, 3]) },
  { weight: 1, arbitrary: historyOf(listOf(loneGang, 1, 1), [2, 4], uncapped) },
  { weight: 1, arbitrary: rivalry },
  { weight: 1, arbitrary: neighbours },
);

/** Every tenth seed has edits, and so has each from this one on. */
export const EDITS_ONLY = 100_000_000;
const familyOf = (seed) => (seed % 10 === 0 || seed >= EDITS_ONLY ? edits : histories);

/** It has been through JSON, so a history that is printed and read back is the same history. */
export const historyOfSeed = (seed) =>
  JSON.parse(JSON.stringify(fc.sample(familyOf(seed), { seed, numRuns: 1, unbiased: true })[0]));
