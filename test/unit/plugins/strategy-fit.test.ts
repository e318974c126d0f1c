import { expect, test } from 'vitest';
import { gang, node, pod } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const TYPE = 'volcano.sh/resource-strategy-scoring-type';
const WEIGHTS = 'volcano.sh/resource-strategy-weight';
const start = (args) => world({ config: configWith({ nodeorder: false, 'resource-strategy-fit': args }) });
const foreign = (nodeName, size) => pod(`on-${nodeName}`, { schedulerName: 'other', nodeName, ...size });

/** `busy` has half of everything in use, and `idle` has nothing. */
function place(args, options) {
  const w = start(args).apply(
    ['busy', 'idle'].map((name) => node(name, { gpu: 4 })),
    foreign('busy', { cpu: 4, gpu: 2 }),
  );
  return w.apply(gang('j', 1, { cpu: 1, gpu: 1, ...options })).advance();
}

const MOST = { type: 'MostAllocated' };
test.each([
  ['by default it spreads', {}, 'idle'],
  ['the heavier strategy wins', { cpu: {}, 'nvidia.com/gpu': { ...MOST, weight: 2 } }, 'busy'],
  [
    'and the other way',
    { cpu: { weight: '3' }, 'nvidia.com/gpu': { Type: 'mostallocated', weight: 2 } },
    'idle',
  ],
  ['the longest prefix counts', { 'n*': {}, 'nvidia.com/*': MOST, cpu: { weight: 0.5 } }, 'busy'],
  ['an exact name beats a prefix', { 'nvidia.com/gp*': MOST, 'nvidia.com/gpu': null }, 'idle'],
  ['what is not requested does not count', { cpu: {}, memory: { ...MOST, weight: 9 } }, 'idle'],
])('%s', (_, resources, expected) => {
  expect(place(Object.keys(resources).length > 0 ? { resources } : {}).nodeOf('j-0')).toBe(expected);
});

test("a pod's annotations replace the config, for that pod alone", () => {
  const annotations = { [TYPE]: 'MostAllocated', [WEIGHTS]: '{"nvidia.com/gpu": 5}' };
  const w = place({}, { annotations });
  expect(w.nodeOf('j-0')).toBe('busy');
  expect(
    w
      .apply(gang('k', 1, { cpu: 1, gpu: 1 }))
      .advance()
      .nodeOf('k-0'),
  ).toBe('idle');
  expect(place({}, { annotations: { [TYPE]: 'MostAllocated' } }).nodeOf('j-0')).toBe('busy');
});

test('annotations that cannot be read are reported, and the config applies', () => {
  const w = place({}, { annotations: { [TYPE]: 'Most', [WEIGHTS]: '{cpu: 1}' } });
  expect(w.nodeOf('j-0')).toBe('idle');
  expect(
    w.events.filter(({ reason }) => reason === 'InvalidAnnotation').map(({ message }) => message),
  ).toEqual([
    expect.stringContaining('"Most" is not LeastAllocated or MostAllocated'),
    expect.stringContaining('"{cpu: 1}" is not JSON'),
  ]);
});

test('sra fills the nodes without scarce resources first, then those with the less scarce', () => {
  const sra = {
    enable: true,
    resources: 'x.io/a100, x.io/t4',
    weight: 2,
    resourceWeight: { 'x.io/a100': 3 },
  };
  const w = start({ sra }).apply(
    node('a100', { 'x.io/a100': 1 }),
    node('b-t4', { 'x.io/t4': 1 }),
    node('plain'),
  );
  w.apply(gang('j', 3, { cpu: 8 })).advance();
  expect(w.bound().map((name) => w.nodeOf(name))).toEqual(['plain', 'b-t4', 'a100']);
});

test.each([
  [{ 'nvidia.com/gpu.cpu': 3 }, { cpu: 1 }, 2, 5],
  [{ 'nvidia.com/gpu.memory': 10 }, { memory: '6G' }, 2, 4],
])(
  'proportional keeps %j for each idle GPU, until that is taken',
  (resourceProportion, size, before, after) => {
    const w = start({ proportional: { enable: true, resources: 'nvidia.com/gpu', resourceProportion } });
    w.apply(node('a', { gpu: 2 }), gang('j', 6, { minMember: 1, ...size })).advance();
    expect(w.bound('j-')).toHaveLength(before);
    expect(w.waitOf('j').message).toContain('1 node keeping cpu and memory for idle nvidia.com/gpu');
    expect(
      w
        .apply(gang('g', 1, { gpu: 1 }))
        .advance()
        .bound('j-'),
    ).toHaveLength(after);
  },
);

test('binpack on GPUs puts no pod on a node without any', () => {
  const w = world({ config: configWith({ binpack: { 'binpack.resources': 'nvidia.com/gpu' } }) });
  w.apply(node('a-plain'), node('b-gpu', { gpu: 1 }), node('c-plain'));
  w.apply(gang('first', 1, { gpu: 1, group: { minResources: undefined } }));
  w.apply(gang('second', 1, { gpu: 1, cpu: 1, group: { minResources: undefined } })).advance();
  expect(w.bound().map((name) => w.nodeOf(name))).toEqual(['b-gpu']);
});
