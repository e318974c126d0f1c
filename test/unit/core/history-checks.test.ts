/** The checks of random histories pass a sound run, and fail when the same run is sabotaged. */
import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { loneGang } from '../../support/histories/checks/lone-gang.ts';
import { guaranteedRoom, nodeRoom, queueRoom } from '../../support/histories/checks/overbooking.ts';
import { evictionPaysOff, requeuePaysOff } from '../../support/histories/checks/payoff.ts';
import { noSpinning, rest } from '../../support/histories/checks/rest.ts';
import { restartChangesNothing, wakingChangesNothing } from '../../support/histories/checks/sleep.ts';
import { starvation } from '../../support/histories/checks/starvation.ts';
import { domains } from '../../support/histories/checks/topology.ts';
import { victims } from '../../support/histories/checks/victims.ts';
import { wholeGangs } from '../../support/histories/checks/whole-gangs.ts';
import { findPlacement } from '../../support/histories/feasibility.ts';
import { historyOfSeed } from '../../support/histories/generate.ts';
import { Run } from '../../support/histories/run.ts';
import { shrink } from '../../support/histories/shrink.ts';
import { replay } from '../../support/histories/timeline.ts';

/** One node of 8 CPU, one queue, and the recommended config. */
const historyOf = (jobs, more = {}) => ({
  settings: {},
  nodes: [{}],
  queues: [{}],
  steps: jobs.map((submit) => ({ submit, wait: '2s' })),
  ...more,
});

const bindByHand = (w, name) => w.patch(Pods, name, { spec: { nodeName: 'node-0' } });
const bindAt = (time, name) => (w) => w.at(w.now + time, () => bindByHand(w, name));

const refuseBindsOf = (job) => (w) => {
  w.intercept = ({ subresource, ref }) =>
    subresource === 'binding' && ref.name.startsWith(job) ? new ApiError(403, 'Forbidden', 'no') : undefined;
};

const editOutcomes = (edit) => (w) => {
  const { onCycle } = w;
  w.onCycle = (outcome) => onCycle({ ...outcome, ...edit(outcome, w) });
};

const full = historyOf([{ cpu: 8 }, { cpu: 8 }]);
const preempting = historyOf(
  [
    { cpu: 4, size: 2 },
    { cpu: 4, priority: 'high' },
  ],
  { settings: { preempt: true } },
);
const requeueing = historyOf([{ cpu: 4, pods: 'never' }, { cpu: 4 }, { cpu: 9 }], { queues: [{ cap: 4 }] });

const SABOTAGE = [
  [nodeRoom, full, bindAt(10_000, 'job-1-0')],
  [queueRoom, historyOf([{ cpu: 2 }, { cpu: 2 }], { queues: [{ cap: 3 }] }), bindAt(10_000, 'job-1-0')],
  [
    guaranteedRoom,
    historyOf([], {
      queues: [{}, {}],
      steps: [{ setGuarantee: { queue: 1, to: 4 } }, { submit: { cpu: 5 } }],
    }),
    bindAt(10_000, 'job-0-0'),
  ],
  [
    wholeGangs,
    historyOf([{ cpu: 1, size: 3 }]),
    editOutcomes(({ binds }) => ({ binds: binds.map((tasks) => tasks.slice(1)) })),
  ],
  [victims, preempting, editOutcomes(({ evictions }) => ({ evictions: evictions.slice(1) }))],
  [
    domains,
    historyOf([{ cpu: 5, size: 2, limit: 'rack' }], {
      settings: { network: true },
      nodes: [{}, {}, { rack: 'r2' }],
    }),
    editOutcomes(({ binds }) => ({
      binds: binds.map((tasks) =>
        tasks.map(({ name }, index) => ({ name, node: { name: `node-${2 * index}` } })),
      ),
    })),
  ],
  [loneGang, historyOf([{ cpu: 4, size: 2 }]), refuseBindsOf('job-0')],
  [noSpinning, full, editOutcomes((_, w) => void w.scheduler.configure(w.scheduler.engine.config))],
  [rest, historyOf([{ cpu: 1 }], { settings: { custom: {} } }), refuseBindsOf('job-0')],
  [evictionPaysOff, preempting, refuseBindsOf('job-1')],
  [
    requeuePaysOff,
    requeueing,
    editOutcomes(({ requeues }) => ({
      requeues: requeues.map((each) => ({ ...each, waiter: { name: 'job-2' } })),
    })),
  ],
  [starvation, historyOf([{ cpu: 1 }], { settings: { finite: true } }), refuseBindsOf('job-0')],
  [
    wakingChangesNothing,
    full,
    (w) => {
      w.scheduler.cluster.wakeups.wakeAll = () => w.get(Pods, 'job-1-0') && bindByHand(w, 'job-1-0');
    },
  ],
  [
    restartChangesNothing,
    historyOf([{ cpu: 9 }]),
    (w) => {
      w.restart = () => bindByHand(w, 'job-0-0');
    },
  ],
];

test.each(SABOTAGE.map((row) => [row[0].name, ...row]))('%s', (name, check, history, sabotage) => {
  expect([...new Run(history, [check]).play().failures]).toEqual([]);
  const run = new Run(history, [check]);
  sabotage(run.world);
  expect([...run.play().failures.keys()]).toEqual([name]);
});

describe('the exhaustive search', () => {
  function nodesFor(members) {
    const run = new Run(historyOf([{ members }], { nodes: [{ cpu: 6 }, { cpu: 6, zone: 'b' }] }), []).play();
    return findPlacement(run, run.jobs.get('job-0').pods)?.map(([, node]) => node.metadata.name);
  }

  test('finds the one packing that works', () => {
    const members = [{ cpu: 2 }, { cpu: 3 }, { cpu: 4, zone: 'b' }, { cpu: 3 }];
    expect(nodesFor(members)).toEqual(['node-1', 'node-0', 'node-1', 'node-0']);
  });

  test('finds none where only the total fits', () => {
    expect(nodesFor([{ cpu: 4 }, { cpu: 4 }, { cpu: 4 }])).toBeUndefined();
  });
});

test('a seed always gives the same timeline', () => {
  const { lines } = replay(historyOfSeed(1));
  expect(lines.join('\n')).toMatch(/is bound to node-\d/);
  expect(replay(historyOfSeed(1)).lines).toEqual(lines);
});

test('shrinking keeps only what the failure needs', () => {
  const history = historyOf([{ cpu: 1 }, { cpu: 8, size: 3, zone: 'a' }, { cpu: 2 }], {
    nodes: [{ cpu: 4 }, {}],
  });
  const fails = ({ steps }) => steps.some(({ submit }) => submit?.cpu >= 5);
  expect(shrink(history, fails, 100)).toEqual(historyOf([], { steps: [{ submit: { cpu: 5 } }] }));
});
