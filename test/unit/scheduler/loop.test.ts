import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { Loop } from '../../../pkg/scheduler/loop.ts';
import { Outbox } from '../../../pkg/scheduler/outbox.ts';

/** A loop with so many decisions and two statuses to send, to a server that never answers. One cycle is due. */
function loopWith(decisions) {
  const clock = { time: 0, now: () => clock.time };
  const outbox = new Outbox(clock.now, (error) => expect.unreachable(error));
  const start = (lane) => outbox.start(lane, [{ verb: 'get', kind: Pods, ref: { name: lane } }].values());
  for (const lane of [...Array(decisions).fill('decisions'), 'groups', 'groups']) start(lane);
  const scheduler = { outbox, host: clock, dueAt: 0, cluster: { wakeups: { due: true } } };
  let cycles = 0;
  const cycle = () => {
    cycles++;
    scheduler.dueAt = Infinity;
  };
  const loop = new Loop(scheduler, { get: () => new Promise(() => {}) }, { pause() {}, resume() {} }, cycle);
  return async (time) => {
    clock.time = time;
    loop.start();
    await setImmediate();
    return { ...outbox.inFlight, cycles };
  };
}

test('statuses trickle beside decisions', async () => {
  expect(await loopWith(3)(0)).toMatchObject({ decisions: 3, groups: 1, cycles: 1 });
});

test('statuses wait while decisions queue, but not for ever', async () => {
  const at = loopWith(100);
  expect(await at(0)).toMatchObject({ decisions: 64, groups: 0 });
  expect(await at(9000)).toMatchObject({ groups: 0 });
  expect(await at(10_000)).toMatchObject({ groups: 1 });
});

test('a cycle waits while there are decisions enough to send, but not for ever', async () => {
  const at = loopWith(1000);
  expect(await at(900)).toMatchObject({ cycles: 0 });
  expect(await at(1000)).toMatchObject({ cycles: 1 });
});
