import { expect, test } from 'vitest';
import { describeFlow, explainFlows, listFlows } from '../../../pkg/cli/flows.ts';
import { render } from '../../../pkg/cli/get.ts';
import { job, jobFlow, jobTemplate } from '../../support/jobs.ts';

const NOW = Date.parse('2030-03-01T12:00:00Z');
const stored = (object, metadata, status) => ({
  ...object,
  metadata: { ...object.metadata, namespace: 'team', creationTimestamp: '2030-03-01T11:58:00Z', ...metadata },
  status,
});
const jobIn = (name, state) =>
  stored(job(name), { ownerReferences: [{ uid: 'f', controller: true }] }, { state });
const templates = [...'abcd'].map((name) => stored(jobTemplate(name)));
const explain = (steps, jobs, status) =>
  explainFlows([stored(jobFlow('f', steps), { uid: 'f' }, status)], templates, jobs, NOW);

test('each step shows what it waits for', () => {
  const answers = explain({ a: [], b: ['a'], c: ['a'], d: ['a', 'b', 'c'] }, [
    jobIn('f-a', { phase: 'Completed' }),
    jobIn('f-b', { phase: 'Running' }),
    jobIn('f-c', { phase: 'Pending', reason: 'PodGroupPending', message: 'QueueFull: too little cpu' }),
  ]);
  expect(
    describeFlow(answers[0], NOW),
  ).toBe(`jobflow/f is Running: 1 of 4 steps have completed (namespace team, age 2m)

STEP   PHASE       JOB   DETAIL
a      Completed   f-a
b      Running     f-b
c      Pending     f-c   QueueFull: too little cpu (PodGroupPending)
d      Waiting     -     waits for b, c

To unblock:   see why its Job waits: rota explain job/f-c -n team`);
  expect(
    render(listFlows(answers, NOW, false), false)
      .split('\n')
      .map((line) => line.split(/ +/)),
  ).toEqual([
    ['NAME', 'PHASE', 'COMPLETED', 'RUNNING', 'PENDING', 'WAITING', 'AGE', 'REASON'],
    ['f', 'Running', '1/4', 'b', 'c', 'd', '2m'],
  ]);
});

test.each([
  [{ a: [], z: ['a'] }, [], undefined, 'create the JobTemplate z in namespace team'],
  [{ a: ['a'] }, [], undefined, 'correct its steps: kubectl edit jobflow f -n team'],
  [{ a: [] }, [jobIn('f-a', { phase: 'Aborted' })], undefined, 'rota job resume f-a -n team'],
  [{ a: [] }, [], undefined, 'check that "rota controller" runs'],
  [{ a: [] }, [], { state: { message: 'step a: cannot create Job f-a: bad' } }, "correct the step's patch"],
  [{ a: [] }, [jobIn('f-a', { phase: 'Failed' })], undefined, 'delete it and apply it again'],
])('the advice fits the cause %#', (steps, jobs, status, advice) => {
  expect(explain(steps, jobs, status)[0].unblock).toContain(advice);
});
