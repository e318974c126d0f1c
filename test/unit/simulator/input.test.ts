import { expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { readInput } from '../../../pkg/simulator/input.ts';
import { queue } from '../../support/objects.ts';

const TEXT = `apiVersion: v1
kind: Node
metadata:
  name: small
status:
  capacity:
    cpu: 8
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: a
  annotations:
    rota.sh/submit-at: 1m
spec:
  minMember: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: a-0
  labels:
    tier: "1"
spec:
  containers:
    - name: main
      resources:
        requests:
          cpu: 500m
`;
const items = (text = TEXT) => parseAllDocuments(text).map((document) => document.toJS());
const asKubectl = (text) =>
  stringify(
    { apiVersion: 'v1', items: items(text), kind: 'List', metadata: { resourceVersion: '' } },
    { indentSeq: false },
  );
const asJson = (text) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items: items(text) }, null, 2);
const read = (text, name = 'in.yaml') => readInput([{ name, text }]);

test('objects get the defaults of an API server, and a typed node is Ready', () => {
  const [node, group, pod] = read(TEXT).objects.map(({ manifest }) => manifest);
  expect(node.status).toMatchObject({
    allocatable: { cpu: '8', pods: '110' },
    conditions: [{ type: 'Ready', status: 'True' }],
  });
  expect(group.spec.queue).toBe('default');
  expect(pod.metadata.namespace).toBe('default');
});

test.each([
  ['a BOM and CRLF', `\ufeff${TEXT.replaceAll('\n', '\r\n')}`],
  ['a comment and lone CRs', `# jobs\n${TEXT}`.replaceAll('\n', '\r')],
  ['comments and empty documents', `# jobs\n---\n---\n${TEXT}---\n# end\n`],
  ['a quoted number', TEXT.replace('minMember: 1', 'minMember: "1"')],
  ['a bare number as a label', TEXT.replace('"1"', '1')],
  ['a null', TEXT.replace('  name: a-0', '  name: a-0\n  creationTimestamp: null')],
  ["kubectl's list", asKubectl(TEXT)],
  ["kubectl's list with CRLF", asKubectl(TEXT).replaceAll('\n', '\r\n')],
  ['JSON', asJson(TEXT)],
])('%s: the same objects', (_, text) => {
  expect(read(text)).toEqual(read(TEXT));
});

test.each([
  [
    'cpu: 500m',
    'cpu: lots',
    'in.yaml:29: spec.containers[0].resources.requests.cpu: "lots" is not a quantity',
  ],
  ['minMember: 1', 'minMember: many', 'in.yaml:16: spec.minMember: expected number, received string'],
  [
    'submit-at: 1m',
    'submit-at: 60',
    'in.yaml:14: metadata.annotations["rota.sh/submit-at"]: "60" is not a duration',
  ],
  ['  name: a-0\n', '', 'in.yaml:21: metadata.name: is missing'],
  ['kind: Pod\n', '', 'in.yaml:18: expected a Kubernetes object'],
  ['    cpu: 8', '\tcpu: 8', 'in.yaml:7: Tabs are not allowed'],
  ['  capacity:', '  offers:', 'in.yaml:6: status.allocatable: is missing'],
  ['---\n', '', 'in.yaml:8: Map keys must be unique'],
  ['kind: Node', 'kind:\u00a0Node', 'at "kind:<no-break space>Node"'],
  [
    '  containers:',
    '  tolerations: [{effect: Never}]\n  containers:',
    'in.yaml:25: spec.tolerations[0].effect: ',
  ],
  [
    '"1"',
    '12.10',
    'in.yaml:23: metadata.labels.tier: 12.10 is read as the number 12.1, where Kubernetes wants a string',
  ],
  ['  labels:\n    tier: "1"', '  labels: {<<: {tier: 007}}', '007 is read as the number 7'],
  ['small', 'sm\0all', 'in.yaml:1: not UTF-8 text'],
])('%s changed to %s is refused with its line', (from, to, message) => {
  expect(() => read(TEXT.replace(from, to))).toThrow(message);
});

test.each([asKubectl, asJson])('a fault in a list has its line too (%#)', (save) => {
  const text = save(TEXT.replace('500m', 'lots'));
  const line = text.split('\n').findIndex((each) => each.includes('lots')) + 1;
  expect(() => read(text)).toThrow(`in.yaml:${line}: spec.containers[0]`);
});

test('an object that is given twice names both places', () => {
  const files = ['a.yaml', 'b.yaml'].map((name) => ({ name, text: TEXT }));
  expect(() => readInput(files)).toThrow('b.yaml:1: Node small is given twice; the first is at a.yaml:1');
});

test('an invalid Job is refused with the cause that its controller would give', () => {
  const spec = {
    minAvailable: 3,
    tasks: [{ name: 'w', replicas: 1, template: { spec: { containers: [{}] } } }],
  };
  const job = { apiVersion: 'batch.volcano.sh/v1alpha1', kind: 'Job', metadata: { name: 'j' }, spec };
  expect(() => read(stringify(job))).toThrow('in.yaml:6: spec: minAvailable 3 exceeds the 1 replicas');
});

test('what is left out is reported, once for each kind of thing', () => {
  const other = (kind, name) => `---\napiVersion: v1\nkind: ${kind}\nmetadata: {name: ${name}}\n`;
  const text =
    TEXT.replace('requests:', 'request:') + other('Service', 'a') + other('Service', 'b') + other('Nod', 'c');
  expect(read(text).warnings).toEqual([
    'in.yaml:29: the unknown field spec.containers[].resources.request is left out',
    'in.yaml:32: Service of v1 is not simulated (2 times)',
    'in.yaml:40: Nod of v1 is not simulated; did you mean "Node"?',
  ]);
  expect(read('# nothing\n').warnings).toEqual(['in.yaml: holds nothing to simulate']);
});

const withSpec = (field) => TEXT.replace('  containers:', `  ${field}\n  containers:`);

test('a keyword may be in any letter case', () => {
  expect(read(withSpec('tolerations: [{operator: exists, effect: NOSCHEDULE}]'))).toEqual(
    read(withSpec('tolerations: [{operator: Exists, effect: NoSchedule}]')),
  );
});

test('a misspelt annotation or rule is reported', () => {
  const text = withSpec('affinity: {podAntiAffinity: {required: []}}').replace('submit-at', 'submit_at');
  expect(read(text).warnings).toEqual([
    'in.yaml:14: the annotation rota.sh/submit_at has no effect; did you mean "rota.sh/submit-at"?',
    'in.yaml:25: the unknown field spec.affinity.podAntiAffinity.required is left out',
  ]);
});

test('a time that lies ahead does not move the start', () => {
  const times = '  creationTimestamp: 2025-03-01T10:00:00Z\n  deletionTimestamp: 2025-03-01T11:00:00Z\n';
  expect(read(TEXT.replace('  labels:', `${times}  labels:`)).newest).toBe(
    Date.parse('2025-03-01T10:00:00Z'),
  );
});

test('a trace is known by its name', () => {
  const { objects } = read('sn,cpu_milli,memory_mib,gpu,model\na,1000,1,0,\n', 'NODES.CSV');
  expect(objects.map(({ kind }) => kind.kind)).toEqual(['Node']);
});

test('a number that JSON would change is refused too', () => {
  expect(() => read(asJson(TEXT).replace('"1"', '1.0'))).toThrow('1.0 is read as the number 1,');
});

const repeat = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');
const aliases = (index) => `a${index + 1}: &a${index + 1} [${Array(9).fill(`*a${index}`)}]`;
const chain = (depth) =>
  repeat(
    depth,
    (index) => `---\n${stringify(queue(`q${index}`, { parent: index ? `q${index - 1}` : 'root' }))}`,
  );

test.each([
  ['in.yaml:7: aliases expand past the limit', `a0: &a0 []\n${repeat(13, aliases)}`],
  ['in.yaml:1: an alias cannot stand inside its own anchor', 'a: &a [*a]'],
  ['in.yaml:1: an alias must follow its anchor', 'a: *a'],
  ['in.yaml:1: nested deeper than the limit of 100 levels', `${'- '.repeat(102)}a`],
  ['in.yaml:1: nested deeper than the limit of 100 levels', '['.repeat(20_000)],
  ['queue q32 lies deeper than the limit of 32 levels', chain(33)],
])('past a limit: %s', (message, text) => {
  expect(() => read(text)).toThrow(message);
});

test('within the limits, queues nest and many objects share one anchor', () => {
  expect(read(chain(32)).objects).toHaveLength(32);
  const pods = repeat(300, (index) => {
    const spec = index ? '*spec' : '&spec {containers: [{name: main}]}';
    return `- {apiVersion: v1, kind: Pod, metadata: {name: p${index}}, spec: ${spec}}`;
  });
  expect(read(pods).objects.at(299).manifest.spec.containers).toEqual([{ name: 'main' }]);
});
