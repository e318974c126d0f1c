/** Each quick fault once, under a steady stream of gangs. `npm run soak` takes them singly, and adds the slow ones. */
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { API_FAULTS } from '../support/faults/api-faults.ts';
import { OBJECT_FAULTS } from '../support/faults/object-faults.ts';
import { PROCESS_FAULTS } from '../support/faults/process-faults.ts';
import { Rig } from '../support/faults/rig.ts';
import { metricsNamed } from '../support/monitoring.ts';

const FAULTS = { ...PROCESS_FAULTS, ...API_FAULTS, ...OBJECT_FAULTS };
/** The faults of a round strike at once, which is quicker. None of them lifts or hides another. */
const ROUNDS = {
  'both leaders killed': /^SIGKILL of/,
  'a frozen leader': /frozen/,
  'a restart of the API server': /restart/,
  "the scheduler's watches cut": /scheduler's watches cut/,
  "the scheduler's watches expired": /scheduler's watches expired/,
  "the controller's watches expired": /controller's watches expired/,
  'errors, lost replies and a rotated token': /^429|^500|replies|token/,
  'a refused bind and allocation, and a queue, a group and a pod deleted':
    /refused|(queue|group|pod) deleted/,
  'a node deleted, nonsense, and a plugin that throws': /node deleted|malformed|throws/,
};
const namesIn = (pattern) => Object.keys(FAULTS).filter((name) => pattern.test(name));

const rig = new Rig();
const samples = [];

async function scrape() {
  for (const { leader } of rig.roles) samples.push(...((await leader?.metrics()) ?? []));
}

// The leaders that are killed or frozen have short leases, and their successors the default.
beforeAll(() => rig.start({ seed: 1, brief: { scheduler: 2, controller: 1 } }));
afterEach(({ task }) => {
  if (task.result?.state === 'fail') console.error(rig.report());
});
afterAll(() => rig.stop());

test('each fault is in one round', () => {
  expect(Object.values(ROUNDS).flatMap(namesIn).sort()).toEqual(Object.keys(FAULTS).sort());
});

test.for(Object.keys(ROUNDS))('%s', async (round) => {
  await rig.survive(...namesIn(ROUNDS[round]).map((name) => FAULTS[name]));
  await scrape();

  expect(rig.checker.violations).toEqual([]);
});

test('in the end every Job has completed, and nothing is left of it', async () => {
  await rig.drain();

  expect(rig.workload.submitted.size).toBeGreaterThan(50);
  expect(rig.checker.bindsWithClaims).toBeGreaterThan(50);
  expect(rig.workload.unfinished).toEqual([]);
});

// Here, because some series begin only with a requeue, an eviction or an error.
test('each metric and label that the alerts and the dashboard name was exported on the way', async () => {
  const exported = ({ name, labels }) =>
    samples.some((sample) => sample.name === name && labels.every((label) => label in sample.labels));
  await rig.workload.submit('gpus', { gpu: 1 });

  expect(metricsNamed().length).toBeGreaterThan(40);
  await expect
    .poll(() => scrape().then(() => metricsNamed().filter((metric) => !exported(metric))))
    .toEqual([]);
});
