/** The scheduler on CRDs that have Volcano's fields and no others, so that the API server prunes the rest. */
import { expect, test } from 'vitest';
import { REQUEUE_COUNT } from '../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { gang, nodes, queue } from '../support/objects.ts';
import { configWith } from '../support/world.ts';

const cluster = useCluster({ sandbox: {} });

const [string, integer, boolean] = ['string', 'integer', 'boolean'].map((type) => ({ type }));
const object = (properties) => ({ type: 'object', properties });
const amounts = { type: 'object', additionalProperties: { 'x-kubernetes-int-or-string': true } };
const condition = object({
  type: string,
  status: string,
  transitionID: string,
  lastTransitionTime: { type: 'string', format: 'date-time' },
  reason: string,
  message: string,
});
const SCHEMAS = {
  podgroups: object({
    spec: object({ minMember: integer, queue: string, priorityClassName: string, minResources: amounts }),
    status: object({
      phase: string,
      conditions: { type: 'array', items: condition },
      running: integer,
      succeeded: integer,
      failed: integer,
    }),
  }),
  queues: object({
    spec: object({ weight: integer, reclaimable: boolean, parent: string, capability: amounts }),
    status: object({ state: string, allocated: amounts }),
  }),
};

test('a requeue is stored whole, survives a restart, and starts no write loop', async () => {
  for (const [plural, value] of Object.entries(SCHEMAS)) {
    const patch = JSON.stringify([{ op: 'replace', path: '/spec/versions/0/schema/openAPIV3Schema', value }]);
    await cluster.kubectl('patch', 'crd', `${plural}.scheduling.volcano.sh`, '--type=json', '-p', patch);
  }
  await eventually(async () => {
    const probe = queue('probe', { dequeueStrategy: 'fifo' });
    expect((await cluster.client.create(Queues, probe, { dryRun: true })).spec).toEqual({});
  });
  const config = configWith({ unplaceable: {} }, undefined, { requeue: { 'backoff-base': '10m' } });
  const group = (name) => cluster.get(PodGroups, name);
  await cluster.create(nodes(3, { gpu: 2 }), queue('q', { capability: { gpu: 6 } }));
  await cluster.create(gang('a', 1, { gpu: 5, queue: 'q' }));
  const first = await cluster.startScheduler({ config });
  await expect.poll(() => group('a')).toMatchObject({ status: { phase: 'Inqueue' } });
  await cluster.create(gang('b', 2, { gpu: 1, queue: 'q' }));
  await expect.poll(() => group('b')).toMatchObject({ status: { phase: 'Running', running: 2 } });
  await expect
    .poll(async () => (await group('a')).status.conditions.map(({ reason }) => reason).sort())
    .toEqual(['RequeueBackoff', 'Unplaceable']);
  const requeued = await group('a');
  expect(requeued).toMatchObject({
    metadata: { annotations: { [REQUEUE_COUNT]: '1' } },
    status: { phase: 'Pending' },
  });

  await first.stop();
  await cluster.startScheduler({ config });
  await cluster.create(gang('marker', 1, { runTime: '1s' }));
  await expect.poll(() => group('marker')).toMatchObject({ status: { phase: 'Completed' } });
  expect(await group('a')).toEqual(requeued);
});
