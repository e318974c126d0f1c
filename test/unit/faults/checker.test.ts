/** The fault tests are only as good as their checker, so each rule is shown a history that breaks it. */
import { expect, test } from 'vitest';
import { ADMITTED_AT, NEXT_ATTEMPT, REQUEUE_COUNT, SLOTS } from '../../../pkg/api/names.ts';
import { Checker } from '../../support/faults/checker.ts';
import { job, task } from '../../support/jobs.ts';
import { node, pod, podGroup, queue } from '../../support/objects.ts';

/** A number is a wait, and `[object]` a deletion. */
function check(...history) {
  let now = 0;
  const checker = new Checker({ partialLimit: 1000, now: () => now });
  for (const step of history) {
    const [object] = [step].flat();
    if (typeof step === 'number') now += step;
    else checker.record(object.kind, object.metadata.name, object === step ? object : undefined);
  }
  return () => checker.verify();
}

const inPhase = (phase, object) => ({ ...object, status: { phase } });
const small = node('n', { cpu: 4, annotations: { [SLOTS]: '3' } });
const bound = (name, options) => pod(name, { nodeName: 'n', group: 'g', ...options });

test('a node is overbooked by pods that have not ended', () => {
  const [a, b] = [bound('a', { cpu: 3 }), bound('b', { cpu: 2 })];
  const slotted = (name) => bound(name, { annotations: { [SLOTS]: '2' } });

  expect(check(small, a, b)).toThrow('b took node n to 5000 cpu of 4000');
  expect(check(small, slotted('a'), slotted('b'))).toThrow('4 rota.sh/slots of 3');
  expect(check(small, bound('a', { gpu: 1 }))).toThrow('1 nvidia.com/gpu of 0');
  expect(check(small, a, inPhase('Succeeded', a), b)).not.toThrow();
});

test('a queue is past its cap', () => {
  const setup = [
    small,
    queue('q', { capability: { cpu: 1 } }),
    inPhase('Running', podGroup('g', { queue: 'q' })),
  ];

  expect(check(...setup, bound('a', { cpu: 1 }))).not.toThrow();
  expect(check(...setup, bound('a', { cpu: 1 }), bound('b', { cpu: 1 }))).toThrow('took queue q to 2000 cpu');
});

test('a gang stays partial, whether or not it is mended later', () => {
  const half = [small, podGroup('g', { minMember: 2 }), bound('a')];

  expect(check(...half, 1001)).toThrow('gang g was partial');
  expect(check(...half, 1001, bound('b'))).toThrow('gang g was partial');
  expect(check(...half, 999, bound('b'), inPhase('Succeeded', bound('a')), 5000)).not.toThrow();
});

test('a pod is duplicated', () => {
  const done = inPhase('Succeeded', pod('a', { group: 'g' }));
  const owned = (name) => {
    const made = pod(name, { group: 'g' });
    return { ...made, metadata: { ...made.metadata, ownerReferences: [{ name: 'j' }] } };
  };

  expect(check(done, [done], pod('a', { group: 'g' }))).toThrow('made again after it had succeeded');
  expect(check(job('j', [task('w', 1)]), owned('a'), owned('b'))).toThrow('one too many');
});

test('a Job is lost, fails, or completes without its work', () => {
  const made = job('j', [task('w', 1)], { minAvailable: 1 });
  const ended = (phase) => ({ ...made, status: { state: { phase } } });

  expect(check(made, [made])).toThrow('Job j was lost');
  expect(check(made, ended('Failed'))).toThrow('Job j is Failed');
  expect(check(made, ended('Completed'))).toThrow('only 0 successes');
});

test('a requeue clock is disturbed', () => {
  const at = (second) => `2030-01-01T00:00:0${second}Z`;
  const group = (phase, count, key, second) => {
    const annotations = { [REQUEUE_COUNT]: String(count), [key]: at(second) };
    return podGroup('g', { annotations, labels: { unplaceable: 'true' }, status: { phase } });
  };
  const admitted = (count, second) => group('Inqueue', count, ADMITTED_AT, second);
  const requeued = (count, second) => group('Pending', count, NEXT_ATTEMPT, second);

  expect(check(admitted(0, 1), requeued(1, 5), admitted(1, 5))).not.toThrow();
  expect(check(admitted(0, 1), admitted(0, 2))).toThrow('admission time changed');
  expect(check(requeued(1, 5), requeued(1, 6))).toThrow('backoff changed');
  expect(check(requeued(1, 5), admitted(0, 5))).toThrow('forgot a requeue');
  expect(check(requeued(1, 5), admitted(1, 4))).toThrow('admitted during its backoff');
});
