/** Resource claims on a real API server, with Kubernetes' own claim controller and under the chart's role. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Pods } from '../../pkg/api/core.ts';
import { ResourceClaims } from '../../pkg/api/resource.ts';
import {
  claim,
  fromTemplate,
  givenTwice,
  gpuNodes,
  takenDevices,
  template,
  whyNotStartable,
  withClaim,
} from '../support/claims.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { gang, priorityClass } from '../support/objects.ts';
import { configWith } from '../support/world.ts';

const cluster = useCluster({ controllers: ['resource-claim-controller'] });

/** Waits until exactly these pods run, and checks their claims. Resolves to all claims. */
async function expectRunning(...names) {
  const pods = await eventually(async () => {
    const running = (await cluster.list(Pods)).filter(({ status }) => status.phase === 'Running');
    expect(running.map(({ metadata }) => metadata.name).sort()).toEqual(names);
    return running;
  });
  const claims = await cluster.list(ResourceClaims);
  const named = (name) => claims.find(({ metadata }) => metadata.name === name);
  expect([givenTwice(claims), ...pods.map((pod) => whyNotStartable(pod, named))].filter(Boolean)).toEqual([]);
  return claims;
}

test('the example of the docs runs, and its waiting gang names the rule and holds no device', async () => {
  const example = (name) =>
    readFileSync(new URL(`../../deploy/examples/claims/${name}.yaml`, import.meta.url), 'utf8');
  await cluster.create(gpuNodes(1, 8));
  await Promise.all([cluster.startScheduler(), cluster.startController()]);
  await cluster.apply(example('1-first'));
  await expectRunning('first-worker-0', 'first-worker-1');

  await cluster.apply(example('2-second'));
  await eventually(async () =>
    expect(await cluster.kubectl('get', 'podgroups', '--output=yaml')).toMatch(
      /same\s+resource.kubernetes.io\/pcieRoot/,
    ),
  );
  expect(takenDevices(await cluster.list(ResourceClaims))).toHaveLength(6);
});

test('a gang shares one claim, and a preemptor gets its device once Kubernetes has cleared it', async () => {
  const config = [{ opaque: { driver: 'gpu.example.com', parameters: { sharing: 'TimeSlicing' } } }];
  await cluster.create(
    gpuNodes(1, 1),
    priorityClass('high', 10),
    template('gpu'),
    claim('shared', { config }),
  );
  await cluster.create(gang('low', 3, withClaim('shared')));
  await cluster.startScheduler({ config: configWith({}, 'enqueue, allocate, preempt') });
  const [{ status }] = await expectRunning('low-0', 'low-1', 'low-2');
  expect(status.allocation.devices.config).toEqual([{ source: 'FromClaim', ...config[0] }]);

  await cluster.create(gang('urgent', 1, { priorityClassName: 'high', ...fromTemplate('gpu') }));
  await expectRunning('urgent-0');
});

test('devices that were written for a pod that waits are given back', async () => {
  await cluster.create(gpuNodes(1, 1), claim('stale'), template('gpu'));
  const [, { metadata }] = await cluster.create(
    gang('stuck', 1, { nodeSelector: { no: 'node' }, ...withClaim('stale') }),
  );
  const results = [{ request: 'gpu', driver: 'gpu.example.com', pool: 'node-0', device: 'gpu-0' }];
  const reservedFor = [{ resource: 'pods', name: metadata.name, uid: metadata.uid }];
  const status = { allocation: { devices: { results } }, reservedFor };
  await cluster.client.patch(ResourceClaims, { name: 'stale' }, { status }, { subresource: 'status' });
  await cluster.create(gang('next', 1, fromTemplate('gpu')));
  await cluster.startScheduler();

  await expectRunning('next-0');
});

test('a slice without devices and a claim without requests, which come back with nulls, are served', async () => {
  await cluster.create(gpuNodes(1, 0), claim('empty', { requests: {} }), gang('g', 1, withClaim('empty')));
  await cluster.startScheduler();

  await expectRunning('g-0');
});
