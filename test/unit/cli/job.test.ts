import { Command } from 'commander';
import { expect, test } from 'vitest';
import { candidates, command as completion } from '../../../pkg/cli/completion.ts';
import { command as explain } from '../../../pkg/cli/explain.ts';
import { command as get } from '../../../pkg/cli/get.ts';
import { differ, phasesArgument } from '../../../pkg/cli/get-jobs.ts';
import { copyLog, sourcesOf } from '../../../pkg/cli/job-logs.ts';
import { manifestOf } from '../../../pkg/cli/job-run.ts';
import { endingOf, exitStatusOf } from '../../../pkg/cli/job-wait.ts';
import { job, queue } from '../../../pkg/cli/verbs.ts';
import { compile } from '../../../pkg/controllers/job/blueprint.ts';
import { buildPod } from '../../../pkg/controllers/job/pod.ts';
import { ConnectionError } from '../../../pkg/kube/client.ts';
import { runningStatus } from '../../../pkg/sandbox/pod-status.ts';
import { pod } from '../../support/objects.ts';

const DEFAULTS = { image: 'i', replicas: 1, cpu: '1', retries: 0 };

test('each pod of "job run" gets its amounts, its time limit and its rank', () => {
  const options = { ...DEFAULTS, replicas: 3, memory: '2Gi', gpus: 8, timeLimit: 5_400_000 };
  const manifest = manifestOf('train', ['python', 'train.py'], options);
  const blueprint = compile(manifest);
  const { spec } = buildPod(manifest, blueprint, 'worker-2', 'volcano');

  expect([blueprint.problem, blueprint.notices, blueprint.minAvailable]).toEqual([undefined, [], 3]);
  expect(manifest.spec.runningEstimate).toBe('1h30m');
  expect(spec).toMatchObject({ activeDeadlineSeconds: 5400, restartPolicy: 'Never' });
  expect(spec.containers[0].resources).toEqual({
    requests: { cpu: '1', memory: '2Gi', 'nvidia.com/gpu': '8' },
    limits: { memory: '2Gi', 'nvidia.com/gpu': '8' },
  });
  expect(Object.fromEntries(spec.containers[0].env.map(({ name, value }) => [name, value]))).toMatchObject({
    RANK: '2',
    WORLD_SIZE: '3',
    MASTER_ADDR: 'train-worker-0.train',
  });
});

test("the command survives the kubelet's expansion of variables", () => {
  const words = ['echo $HOME $$ $(RANK) $$(date) $$$'];
  const { command } = manifestOf('j', words, DEFAULTS).spec.tasks[0].template.spec.containers[0];
  const expand = (text) => text.replace(/\$\$|\$\(RANK\)/g, (match) => (match === '$$' ? '$' : '0'));
  expect(command.map(expand)).toEqual(words);
});

test.each([
  [{ state: { phase: 'Aborted' } }, undefined],
  [{ state: { phase: 'Running' }, conditions: [{ status: 'Failed' }] }, undefined],
  [{ state: { phase: 'Completed' } }, true],
  [{ state: { phase: 'Terminated' } }, false],
  [{ phase: 'Succeeded' }, true],
  [{ conditions: [{ type: 'Complete', status: 'True' }] }, true],
  [{ conditions: [{ type: 'Failed', status: 'False' }] }, undefined],
  [{ conditions: [{ type: 'Failed', status: 'True' }] }, false],
])('the status %j ends a wait with success: %s', (status, succeeded) => {
  expect(endingOf({ status })?.succeeded).toBe(succeeded);
});

test('the exit status is that of the first failure, and never 0', () => {
  const failed = (at, exitCode) => {
    const state = { terminated: { exitCode, finishedAt: new Date(at).toISOString() } };
    return { ...pod('p'), status: { phase: 'Failed', containerStatuses: [{ name: 'main', state }] } };
  };
  expect(exitStatusOf([failed(9000, 1), failed(1000, 0), failed(5000, 42)])).toBe(42);
  expect([exitStatusOf([]), exitStatusOf([failed(0, 256)])]).toEqual([1, 1]);
});

test('a followed log that breaks off is resumed with no line lost or repeated', async () => {
  const running = { ...pod('train-worker-0'), status: runningStatus(pod('p'), 0) };
  const [source] = sourcesOf(running, 'train', {});
  const at = (tenths) => `2030-01-01T00:00:05.${tenths}00000000Z`;
  const streams = [
    [`${at(1)} one\n${at(2)} t`, `wo\n${at(3)} thr`],
    [`${at(1)} one\n${at(2)} two\n${at(3)} three\n${at(3)} no newline`],
  ];
  const paths = [];
  const client = {
    get: async () => undefined,
    async request({ path, onText }) {
      paths.push(path);
      for (const text of streams.shift()) onText(text);
      if (streams.length > 0) throw new ConnectionError('lost');
    },
  };
  let output = '';
  await copyLog(client, source, { follow: true, tail: 5 }, (text) => {
    output += text;
  });

  expect(output).toBe(['one', 'two', 'three', 'no newline'].map((line) => `[worker-0] ${line}\n`).join(''));
  expect(paths[1]).toMatch(/follow=true&sinceTime=2030-01-01T00%3A00%3A05Z$/);
});

test('a watch shows a job when it changes, leaves the filter or is deleted, and not as it ages', () => {
  const changes = differ({ phase: phasesArgument('pending, INQUEUE') });
  const show = (wait, phases) => {
    const entries = Object.entries(phases).map(([name, phase]) => ({
      item: { name, phase, wait },
      rows: [[name, phase]],
    }));
    return changes({ columns: ['NAME', 'PHASE'], entries }).entries.map(({ rows }) => rows[0].join(' '));
  };
  expect(show(1, { a: 'Pending', b: 'Inqueue', c: 'Running' })).toEqual(['a Pending', 'b Inqueue']);
  expect(show(2, { a: 'Pending', b: 'Inqueue', c: 'Completed' })).toEqual([]);
  expect(show(3, { a: 'Running' })).toEqual(['a Running', 'b Deleted']);
  expect(show(4, { a: 'Completed' })).toEqual([]);
});

const program = new Command('rota');
for (const each of [job, queue, get, explain, completion]) program.addCommand(each);

test.each([
  ['j', ['job']],
  ['job r', ['requeue', 'resume', 'run']],
  ['job run x --re', ['--replicas', '--retries']],
  ['job run x --queue ', ['queue-of-own']],
  ['job run x --queue=q', ['--queue=queue-of-own']],
  ['job run x -- ', []],
  ['job logs -f ', ['job-of-own']],
  ['-n team job wait ', ['job-of-team']],
  ['job logs x --kubeconfig ', []],
  ['job logs --namespace=away ', []],
  ['queue update ', ['queue-of-own']],
  ['get p', ['podgroups', 'pods']],
  ['get pods --job ', ['job-of-own']],
  ['get queues -o ', ['json', 'wide', 'yaml']],
  ['explain pod/', ['pod/pod-of-own']],
  ['completion ', ['bash', 'fish', 'zsh']],
])('"rota %s" completes to %j', async (line, expected) => {
  const lookup = async (kind, { namespace = 'own' }) => {
    if (namespace === 'away') throw new ConnectionError('refused');
    return [`${kind}-of-${namespace}`];
  };
  expect(await candidates(program, line.split(' '), lookup)).toEqual(expected);
});
