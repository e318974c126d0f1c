import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { readCustomMetrics } from '../../../pkg/load/custom-metrics.ts';
import { pollLoads } from '../../../pkg/load/poll.ts';
import { readPrometheus } from '../../../pkg/load/prometheus.ts';
import { startPrometheus } from '../../support/prometheus.ts';

const INSTALL_TIMEOUT = 600_000;
const { signal } = new AbortController();
const near = (cpu, memory) => ({ cpu: expect.closeTo(cpu), memory: expect.closeTo(memory) });

test('a real Prometheus gives the load of every node that still reports', {
  timeout: INSTALL_TIMEOUT,
}, async () => {
  const { address, server, stop } = await startPrometheus({
    busy: { cpu: 0.9, memory: 0.25 },
    'calm:9100': { cpu: 0.1, memory: 0.5 },
    silent: { cpu: 0, memory: 0, silentFor: 6 },
  });
  onTestFinished(stop);
  expect(Object.fromEntries(await readPrometheus({ address: `${address}/` }, signal))).toEqual({
    busy: near(0.9, 0.25),
    calm: near(0.1, 0.5),
  });
  await expect(readPrometheus({ address: `${address}/wrong` }, signal)).rejects.toThrow('status 404');
  await server.stop();
  await expect(readPrometheus({ address }, signal)).rejects.toThrow('ECONNREFUSED');
});

describe('an answer that is no measurement', () => {
  async function ask(reply, abort = signal) {
    const server = createServer((_, response) => reply(response)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => server.close());
    return readPrometheus({ address: `http://127.0.0.1:${server.address().port}` }, abort);
  }

  test('a login page, a flood and a stalled body are errors', async () => {
    await expect(ask((response) => response.end('<html>'))).rejects.toThrow(
      'not the result of a Prometheus query',
    );
    await expect(ask((response) => response.end(' '.repeat(2 ** 24 + 1)))).rejects.toThrow('limit of 16 MiB');
    const caller = new AbortController();
    await expect(ask((response) => response.write('{', () => caller.abort()), caller.signal)).rejects.toThrow(
      /abort/,
    );
  });

  test('a node with NaN, or with only one of its figures, is left out', async () => {
    const rows = [
      ['a', 'cpu', 'NaN'],
      ['a', 'memory', '0.1'],
      ['b', 'cpu', '0.1'],
      ['c', 'cpu', '0'],
      ['c', 'memory', '1.2'],
    ];
    const result = rows.map(([instance, resource, value]) => ({
      metric: { instance, resource },
      value: [0, value],
    }));
    const loads = await ask((response) => response.end(JSON.stringify({ data: { result } })));
    expect([...loads]).toEqual([['c', { cpu: 0, memory: 1 }]]);
  });
});

test('custom metrics that are old or unreadable are left out', async () => {
  const item = (name, value, age = 0) => ({
    describedObject: { name },
    value,
    timestamp: new Date(Date.now() - age),
  });
  const base = '/apis/custom.metrics.k8s.io';
  const answers = {
    [base]: { preferredVersion: { version: 'v1beta2' } },
    [`${base}/v1beta2/nodes/*/node_cpu_usage_avg`]: {
      items: [item('a', '250m'), item('old', '0', 400_000), item('bad', 'x')],
    },
    [`${base}/v1beta2/nodes/*/node_memory_usage_avg`]: {
      items: ['a', 'old', 'bad'].map((name) => item(name, '1')),
    },
  };
  const client = { request: async ({ path }) => JSON.stringify(answers[path]) };
  expect([...(await readCustomMetrics(client, signal))]).toEqual([['a', { cpu: 0.25, memory: 1 }]]);
});

describe('polling', () => {
  afterEach(() => vi.useRealTimers());
  const LOADS = new Map([['a', { cpu: 0.9, memory: 0.9 }]]);

  function poll(known = 1) {
    vi.useFakeTimers();
    const story = { read: async () => LOADS, delivered: [], said: [] };
    const say = (text) => story.said.push(text.replace(/.*trying: /, ''));
    story.stop = pollLoads({
      interval: 30_000,
      read: (abort) => story.read(abort),
      deliver: (loads) => story.delivered.push(loads.size) && known,
      log: { info: say, warn: say },
    });
    return story;
  }
  const hang = (abort) =>
    new Promise((_, reject) => abort.addEventListener('abort', () => reject(new Error())));

  test.each([
    ['down', () => Promise.reject(new Error('down'))],
    ['the source has figures for no node', async () => new Map()],
    ['no answer within 20s', hang],
  ])(
    '%s: the last figures stand for 5 minutes, then none do, and it says so once',
    async (cause, failing) => {
      const story = poll();
      story.read = failing;
      await vi.advanceTimersByTimeAsync(299_000);
      expect(story.delivered).toEqual([1]);
      await vi.advanceTimersByTimeAsync(600_000);
      expect(story.delivered).toEqual([1, 0]);

      story.read = async () => LOADS;
      await vi.advanceTimersByTimeAsync(50_000);
      expect(story.delivered.at(-1)).toBe(1);
      expect(story.said).toEqual([cause, 'the load of nodes is measured again']);
    },
  );

  test('names that match no node are reported, and nothing follows a stop', async () => {
    const story = poll(0);
    await vi.advanceTimersByTimeAsync(1);
    story.stop();
    await vi.advanceTimersByTimeAsync(600_000);
    expect([story.delivered, story.said]).toEqual([
      [1],
      ['the source names no node of this cluster, only others such as "a"'],
    ]);
  });
});
