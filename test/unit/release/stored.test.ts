/**
 * `stored.jsonl` is what release 0.1.0 had stored eight minutes into a run under the config below. Each
 * story has nodes and a queue to itself. Do not make the file anew: it stands for a cluster that is upgraded.
 */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { ALL_ACTIONS, CAPACITY } from '../../support/eviction.ts';
import { gang, pod } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const PREFIX = 'scheduler.rota.sh/';
const STORED = readFileSync(new URL('stored.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const config = configWith(
  {
    ...CAPACITY,
    overcommit: false,
    gang: { 'broken-gang-timeout': '5m' },
    reservation: {
      'starvation-timeout': '2m',
      'reservation-timeout': '5m',
      'cool-down': '5m',
      'reclaim-shield': '10m',
    },
  },
  ALL_ACTIONS,
  { requeue: { 'backoff-base': '2m' } },
);

const stamp = (clock) => `2026-01-01T00:${clock}Z`;
const on = (site, options) => ({ nodeSelector: { site }, queue: site, ...options });

/** `w.until('09:30')` runs to that minute and second. */
function upgraded() {
  const w = world({ config, now: Date.parse(stamp('08:00')) }).apply(STORED);
  w.restart();
  w.until = (clock) => w.advance(Date.parse(stamp(clock)) - w.now);
  w.stored = (name, key) => w.get(PodGroups, name).metadata.annotations[PREFIX + key];
  return w;
}

test('the file has every annotation that the release wrote', () => {
  const keys = STORED.flatMap(({ metadata }) => Object.keys(metadata.annotations ?? {}));
  const own = keys.filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  expect([...new Set(own)].sort().join(' ')).toBe(
    'admitted-at broken-since eviction-reason next-attempt requeue-count requeue-request reservations-expired ' +
      'reserve-after reserved-at reserved-nodes shielded-until shields succeeded',
  );
});

test('it loads whole: no annotation, phase, count or nomination is lost, and nothing is bound or evicted', () => {
  const w = upgraded().advance('10s');
  for (const { metadata, status } of STORED.filter(({ kind }) => kind === 'PodGroup')) {
    const { conditions: _, ...rest } = status;
    expect(w.get(PodGroups, metadata.name)).toMatchObject({
      metadata: { annotations: metadata.annotations },
      status: rest,
    });
  }
  expect(w.get(Pods, 'nominated-0').status.nominatedNodeName).toBe('nominate');
  expect(w.writes.filter(({ verb }) => verb === 'post')).toEqual([]);
  expect(w.events.filter(({ reason }) => /^(Invalid|Reserv|Requeue)/.test(reason))).toEqual([]);
});

test('a requeue backoff ends on time, its request is not answered twice, and the next one doubles', () => {
  const w = upgraded().until('09:29');
  expect([w.phase('backing-off'), w.waitOf('backing-off').reason]).toEqual(['Pending', 'RequeueBackoff']);
  expect(w.until('10:00').phase('backing-off')).toBe('Inqueue');
  w.patch(PodGroups, 'backing-off', { metadata: { annotations: { 'rota.sh/requeue-request': '2' } } });
  expect(w.advance().stored('backing-off', 'next-attempt')).toBe(stamp('14:00'));
});

test('a reservation keeps its nodes, and its job starts on them', () => {
  const w = upgraded().finish('small-0').advance();
  w.apply(gang('newcomer', 1, on('reserve', { cpu: 4 }))).advance();
  expect(w.bound('newcomer')).toEqual([]);
  w.finish('small-1').advance();
  expect([w.nodeOf('reserved-0'), w.nodeOf('reserved-1')].sort()).toEqual(['reserve-0', 'reserve-1']);
});

test('a reservation expires when it would have', () => {
  const w = upgraded().until('12:30');
  expect(w.stored('reserved', 'reserved-at')).toBe(stamp('07:31'));
  expect(w.until('12:33').stored('reserved', 'reserved-at')).toBeUndefined();
  expect(w.stored('reserved', 'reserve-after')).toBe(stamp('17:31'));
});

test('a cool-down ends on time, and the next reservation lasts twice as long', () => {
  const w = upgraded().until('12:00');
  expect(w.stored('cooling', 'reserved-at')).toBeUndefined();
  expect(w.until('22:00').stored('cooling', 'reserved-at')).toBe(stamp('12:01'));
  expect(w.until('22:03').stored('cooling', 'reservations-expired')).toBe('2');
});

test('a shield keeps reclaim off until it ends', () => {
  const w = upgraded().apply(gang('owner', 1, on('shield', { cpu: 8, queue: 'owner' })));
  expect(w.until('15:00').bound('shielded')).toEqual(['shielded-0']);
  expect(w.until('15:05').nodeOf('owner-0')).toBe('shield');
});

test('a nominated pod gets the room of its terminating victim, and nothing more is evicted', () => {
  const w = upgraded().apply(
    pod('victim-1', { cpu: 8, group: 'victim', nodeSelector: { site: 'nominate' } }),
  );
  expect(w.until('08:20').waitOf('nominated').reason).toBe('WaitingForVictims');
  expect(w.until('08:30').nodeOf('nominated-0')).toBe('nominate');
  expect(w.writes.filter(({ subresource }) => subresource === 'eviction')).toEqual([]);
});

test('members that succeeded still count, though their pods are gone', () => {
  const w = upgraded().until('20:00');
  expect([w.phase('finishing'), w.bound('finishing')]).toEqual(['Running', ['finishing-2']]);
  expect(w.finish('finishing-2').advance().phase('finishing')).toBe('Completed');
});

test('a broken gang is evicted five minutes after it broke', () => {
  const w = upgraded().until('11:39');
  expect([w.phase('broken'), w.bound('broken')]).toEqual(['Unknown', ['broken-0']]);
  expect(w.until('11:45').bound('broken')).toEqual([]);
  expect(w.condition('broken', 'Requeued').reason).toBe('BrokenGang');
});
