import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../../pkg/framework/config.ts';
import { CATALOG } from '../../../pkg/scheduler/catalog.ts';
import { readInput } from '../../../pkg/simulator/input.ts';
import { simulate } from '../../../pkg/simulator/simulate.ts';
import { SHARING } from '../../support/cards.ts';
import { configWith } from '../../support/world.ts';

const HEADER =
  'name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time';

function play(parts, gpuFractions) {
  const pods = [HEADER, ...parts.map((part, index) => `p${index},1000,1024,1,${part},,0,600,0`)].join('\n');
  const files = [
    { name: 'nodes.csv', text: 'sn,cpu_milli,memory_mib,gpu,model\na,64000,262144,2,T4' },
    { name: 'pods.csv', text: pods },
  ];
  const config = loadConfig(stringify(configWith(SHARING)), 'config', CATALOG);
  return simulate(readInput(files, { gpuFractions }), 'config', config, { duration: 60_000 }).summary;
}

test("a trace's parts share cards on request, and each must fit one card", () => {
  expect(play([500, 500, 250, 750], false).started).toBe(2);
  expect(play([500, 500, 250, 750], true).started).toBe(4);
  const { started, waits } = play([600, 600, 600], true);
  expect([started, Object.keys(waits.bySize)]).toEqual([2, ['1 GPU']]);
});

test('a part that is no part of one card is refused with its line', () => {
  expect(() => play([500, 1500], true)).toThrow('pods.csv:3: gpu_milli: 1500 is not from 1 to 1000');
});
