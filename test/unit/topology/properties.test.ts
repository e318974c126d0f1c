import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Nodes } from '../../../pkg/api/core.ts';
import { pod } from '../../support/objects.ts';
import { seeded } from '../../support/scenario.ts';
import { BLOCK, networkWorld, partitioned, RACK, training } from '../../support/topology.ts';

const between = (min, max) => fc.integer({ min, max });
const list = (item, maxLength) => fc.array(item, { minLength: 1, maxLength });
const LABELS = new Map([
  [RACK, 'rack'],
  [BLOCK, 'block'],
]);

/** Blocks of racks of nodes, each with the GPUs that another scheduler's pod takes. */
const scenes = fc.record({
  blocks: list(list(list(fc.constantFrom(0, 0, 2, 4, 5, 8), 3), 3), 2),
  gpu: fc.constantFrom(3, 4, 8),
  size: between(1, 3),
  parts: between(1, 3),
  limits: fc.constantFrom(
    [RACK],
    [BLOCK],
    [BLOCK, RACK],
    [undefined, RACK],
    [undefined, BLOCK],
    [RACK, BLOCK],
  ),
});

/** Tries every node for every pod. `together` says whether pods on these nodes, in order, keep the limits. */
function exists(free, pods, gpu, together, chosen = []) {
  if (!together(chosen)) return false;
  if (chosen.length === pods.count) return true;
  const from = chosen.length % pods.size === 0 ? 0 : free.indexOf(chosen.at(-1));
  return free
    .slice(from)
    .some(
      (node) =>
        node.free >= gpu * (1 + chosen.filter((each) => each === node).length) &&
        exists(free, pods, gpu, together, [...chosen, node]),
    );
}

test('a hard gang of equal pods starts exactly when some domain could hold it, and stays inside', () => {
  const outcomes = { started: 0, waits: 0 };
  fc.assert(
    fc.property(scenes, ({ blocks, gpu, size, parts, limits: [topology, within] }) => {
      const w = networkWorld(blocks.map((racks) => racks.map((nodes) => nodes.length)));
      const used = blocks.flat(2);
      const free = w.list(Nodes).map(({ metadata: { name, labels } }, index) => {
        if (used[index] > 0)
          w.apply(pod(`guest-${index}`, { schedulerName: 'other', nodeName: name, gpu: used[index] }));
        return { ...labels, name, free: 8 - used[index] };
      });
      const count = size * parts;
      const shares = (limit, a, b) => !limit || a[LABELS.get(limit)] === b[LABELS.get(limit)];
      const together = (nodes) =>
        nodes.every(
          (node, index) =>
            shares(topology, node, nodes[0]) && shares(within, node, nodes[index - (index % size)]),
        );
      const [group, ...pods] = within
        ? partitioned('a', parts, size, { topology, within, gpu })
        : training('a', count, topology, { gpu });
      // Members beyond the minimum must keep the limit too.
      const extra = within
        ? []
        : [pod(`a-${count}`, { group: 'a', gpu }), pod(`a-${count + 1}`, { group: 'a', gpu })];
      w.apply(group, pods).advance().restart();
      w.apply(w.bound('a-').length > 0 ? extra : []).advance();

      const hosts = [...pods, ...extra].flatMap(({ metadata: { name } }) =>
        w.bound(name).includes(name) ? free.find((node) => node.name === w.nodeOf(name)) : [],
      );
      const roomy = free.filter((node) => node.free >= gpu);
      const enough = roomy.reduce((sum, node) => sum + Math.floor(node.free / gpu), 0) >= count;
      const fits = enough && exists(roomy, { count, size: within ? size : count }, gpu, together);
      expect(Math.min(hosts.length, count)).toBe(fits ? count : 0);
      expect(together(hosts)).toBe(true);
      outcomes[fits ? 'started' : 'waits'] += Number(enough);
    }),
    seeded(200),
  );
  // Many of the gangs that wait must have had room in the cluster as a whole.
  expect(Math.min(outcomes.started, outcomes.waits)).toBeGreaterThan(8);
});
