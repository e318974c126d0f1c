import { expect, test } from 'vitest';
import { readTrace } from '../../../pkg/simulator/trace.ts';

const NODES = 'sn,cpu_milli,memory_mib,gpu,model\nplain,32000,1024,0,\nfast,8000,2048,2,T4\n';
const PODS = `name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time
shared,1500,512,1,460,T4|P100|T4,10,100,40
unplaced,1000,256,0,0,,20,25,
`;
const read = (text, timed) => readTrace(text, 'trace.csv', timed).map(({ manifest }) => manifest);

test('a node offers its resources, and carries its GPU model as a label', () => {
  const [plain, fast] = read(NODES);
  expect(plain.status.allocatable).toEqual({ cpu: '32000m', memory: '1024Mi', pods: '110' });
  expect(fast.status.allocatable['nvidia.com/gpu']).toBe('2');
  expect(fast.metadata.labels['nvidia.com/gpu.product']).toBe('T4');
});

test('a pod gets a group, a whole GPU, its models and its times', () => {
  const [group, pod, , unplaced] = read(PODS);
  const requests = { cpu: '1500m', memory: '512Mi', 'nvidia.com/gpu': '1' };
  expect(group.spec.minResources).toEqual(requests);
  expect(group.metadata.annotations).toEqual({ 'rota.sh/submit-at': '10s' });
  expect(pod.spec.containers[0].resources).toEqual({ requests, limits: { 'nvidia.com/gpu': '1' } });
  expect(pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution).toEqual({
    nodeSelectorTerms: [
      { matchExpressions: [{ key: 'nvidia.com/gpu.product', operator: 'In', values: ['T4', 'P100'] }] },
    ],
  });
  expect([pod, unplaced].map((each) => each.metadata.annotations['rota.sh/run-time'])).toEqual(['60s', '5s']);
  expect(read(PODS, false)[1].metadata.annotations).toEqual({ 'scheduling.k8s.io/group-name': 'shared' });
});

test.each([
  ['a BOM and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ['semicolons', (text) => text.replaceAll(',', ';')],
  ['tabs', (text) => text.replaceAll(',', '\t')],
  ['a title, a comment and empty rows', (text) => `Trace\n\n# exported\n${text},,,\n\n`],
  ['capitals', (text) => text.toUpperCase()],
  ['a separator after each row', (text) => text.replace(/(?<=\n.+)\n/g, ',\n')],
  [
    'exponents that keep every digit',
    (text) => text.replace(/\b1024|1500/g, (n) => Number(n).toExponential(3)),
  ],
  ['quotes', (text) => text.replace(/[^,\n]+/g, '"$&"')],
])('%s change nothing', (_, save) => {
  for (const text of [NODES, PODS]) expect(read(save(text))).toEqual(read(text));
});

test.each([
  [NODES.replace('8000', '8.000'), 'trace.csv:3: cpu_milli: "8.000" is not a whole number'],
  [NODES.replace('8000', '8,000'), 'trace.csv:3: 6 values under 5 columns'],
  [NODES.replace('32000', '32,000'), 'trace.csv:2: 6 values under 5 columns'],
  [NODES.replace('32000', '3.2E+04'), 'trace.csv:2: cpu_milli: "3.2E+04" is not a whole number'],
  [`${NODES}Total,40000,3072,2,\n`, 'trace.csv:4: sn: "Total" looks like a row of sums'],
  [NODES.replace('sn', 'id'), 'trace.csv:1: the header lacks the column sn'],
  [NODES.replace('plain', 'a b'), 'trace.csv:2: sn: "a b" is not a name'],
  [NODES.replace('memory_mib', 'memory'), 'trace.csv:1: the header lacks the column memory_mib'],
  [PODS.replace(',100,', ',30,'), 'trace.csv:2: deletion_time is before scheduled_time'],
  [PODS.replace(',100,40', ',100'), 'trace.csv:2: the row is cut short: 8 values under 9 columns'],
  [NODES.replace(',T4', ''), 'trace.csv:3: the row is cut short'],
  [
    NODES.replace('T4', `T${' '.repeat(200_000)}4`),
    'trace.csv:3: the line is longer than the limit of 10000',
  ],
  [`${NODES}"open`, 'trace.csv:4: Quote Not Closed'],
  ['a,b\n1,2\n', 'trace.csv:1: no header line has the column cpu_milli'],
])('a bad file is refused with its line and cause (%#)', (text, message) => {
  expect(() => read(text)).toThrow(message);
});
