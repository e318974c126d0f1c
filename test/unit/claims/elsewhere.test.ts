/** Claims beside topology, in listings, and in the simulator. */
import { expect, test } from 'vitest';
import { Nodes } from '../../../pkg/api/core.ts';
import { listTopology } from '../../../pkg/cli/get-topology.ts';
import { listNodes } from '../../../pkg/cli/listings.ts';
import { gpuClass, gpuSlice } from '../../../pkg/sandbox/dra-driver.ts';
import { fromTemplate, GPUS, gpuNodes, LARGE, template } from '../../support/claims.ts';
import { snapshotOf } from '../../support/cli.ts';
import { gang, nodes, priorityClass } from '../../support/objects.ts';
import { simulated } from '../../support/simulation.ts';
import { networkWorld, RACK, training } from '../../support/topology.ts';
import { world } from '../../support/world.ts';

const GPU = fromTemplate('gpu');
const rowsOf = (list, w) =>
  list(snapshotOf(w).scheduler.engine.view(w.now)).entries.map(({ rows }) => rows[0]);

/** Two racks of two nodes. A pod of `claiming` takes all four large GPUs of its node. */
function racks() {
  const w = networkWorld([[2, 2]]).apply(gpuClass(), template('gpu', { count: 4, where: LARGE }));
  return w.apply(w.list(Nodes).map(({ metadata }) => gpuSlice(metadata.name, 8)));
}
const claiming = (name, size, options) => training(name, size, RACK, { gpu: undefined, ...GPU, ...options });

test('a gang takes the rack where the devices that it selects are free', () => {
  const w = racks().apply(claiming('one', 1)).advance();
  w.apply(claiming('pair', 2)).advance();

  expect([w.where('one'), w.where('pair')]).toEqual(['r0', 'r1 r1']);
  expect(rowsOf(listTopology, w).at(-1)[4]).toBe('24/32');
});

test('a preemptor clears the devices of one rack', () => {
  const w = racks().apply(priorityClass('urgent', 5000));
  for (const name of ['a', 'b', 'c', 'd']) w.apply(claiming(name, 1)).advance();
  w.apply(claiming('pair', 2, { priorityClassName: 'urgent' })).advance('1m');

  expect(w.where('pair')).toMatch(/^(r\d) \1$/);
  expect(w.bound()).toHaveLength(4);
});

test('get nodes counts a class of GPUs as GPUs, and names it', () => {
  const w = world()
    .apply(gpuNodes(1, 8), template('gpu', { count: 3 }), gang('g', 2, GPU))
    .advance();
  const [row] = rowsOf(listNodes, w);

  expect([row[4], row.at(-1)]).toEqual(['6/8', `${GPUS} 6/8`]);
});

test('the simulator runs gangs in turn on their devices', () => {
  const gangs = ['a', 'b'].map((name) => gang(name, 2, { runTime: '2m', ...GPU }));
  const run = simulated([gpuNodes(1, 2), template('gpu'), ...gangs]);

  expect([run.job('a').startedAt, run.job('b').startedAt]).toEqual([0, 120]);
  expect(run.summary.utilisation[GPUS]).toBe(0.4);
  expect([...run.warnings]).toEqual([]);
});

test('the simulator says so if pods have claims and nodes no devices', () => {
  const { warnings } = simulated([nodes(1), gang('a', 1, { runTime: '2m', ...GPU })]);

  expect([...warnings]).toEqual([expect.stringContaining('the input has no ResourceSlice')]);
});
