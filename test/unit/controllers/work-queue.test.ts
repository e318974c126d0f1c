import { expect, test, vi } from 'vitest';
import { WorkQueue } from '../../../pkg/controllers/work-queue.ts';
import { useWorld } from '../../support/controller-world.ts';

useWorld();

function queueOf(sync, concurrency = 2) {
  const runs = [];
  const queue = new WorkQueue({ concurrency, onError() {}, sync: (key) => runs.push(key) && sync(key) });
  return { queue, runs };
}

const slow = () => new Promise((resolve) => setTimeout(resolve, 100, {}));

test('a key never runs twice at once, and changes meanwhile make one more run', async () => {
  const { queue, runs } = queueOf(slow);
  for (const key of ['a', 'a', 'b', 'c']) queue.add(key);
  await vi.advanceTimersByTimeAsync(50);
  queue.add('a');
  queue.add('a');
  expect(runs).toEqual(['a', 'b']);
  await vi.advanceTimersByTimeAsync(1000);
  expect(runs).toEqual(['a', 'b', 'c', 'a']);
});

test('a key that fails backs off, however often it changes, and holds no other up', async () => {
  const { queue, runs } = queueOf(async (key) => (key === 'bad' ? Promise.reject(new Error('no')) : {}), 1);
  for (let second = 0; second < 60; second++) {
    queue.add('bad');
    queue.add('good');
    await vi.advanceTimersByTimeAsync(1000);
  }
  expect(runs.filter((key) => key === 'good')).toHaveLength(60);
  expect(runs.length - 60).toBeLessThan(20);
});

test('a wake-up beyond the range of a timer does not fire at once', async () => {
  const { queue, runs } = queueOf(async () => ({ wakeAt: Date.now() + 2 ** 32 }));
  queue.add('a');
  await vi.advanceTimersByTimeAsync(60_000);
  expect(runs).toEqual(['a']);
});

test('a stop waits for what runs and starts nothing more', async () => {
  const { queue, runs } = queueOf(slow, 1);
  queue.add('a');
  queue.add('b');
  await vi.advanceTimersByTimeAsync(50);
  const stopped = vi.fn();
  void queue.stop().then(stopped);
  await vi.advanceTimersByTimeAsync(40);
  expect(stopped).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1000);
  expect([stopped.mock.calls.length, runs]).toEqual([1, ['a']]);
});
