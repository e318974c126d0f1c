/** Objects that vanish at the worst moment, or make no sense. */
import assert from 'node:assert/strict';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { SLOTS } from '../../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { isApiError } from '../../../pkg/kube/client.ts';
import { gate } from '../fault-proxy.ts';
import { gang, node, pod, podGroup, queue } from '../objects.ts';
import { runsWhole } from './process-faults.ts';
import { NODES, WITH_DEVICE } from './workload.ts';

function unlessGone(error) {
  if (!isApiError(error, 404)) throw error;
}

/** Runs `step` after the scheduler has placed a gang, but before its binds reach the API server. */
async function inMidCycle(rig, step, options) {
  const { scheduler, workload } = rig;
  const name = workload.name('raced');
  const binds = { resource: 'pods/binding', when: (request) => request.name.startsWith(`${name}-`) };
  const { delay, open } = gate();
  const rule = scheduler.proxy.inject({ ...binds, times: 3 }, { delay });
  await workload.submit(name, { ...WITH_DEVICE, ...options });
  await rig.until('three binds', () => rule.hits === 3);
  const held = scheduler.proxy.seen(binds);
  const afterwards = await step({ name, nodeName: held[0].body.target.name });
  open();
  await rig.until('their answers', () => held.every(({ status }) => status));
  await afterwards?.();
  await runsWhole(rig, name);
}

const NONSENSE = ['', 'soon', '-5m', '1e999', '\u0000{{', '9'.repeat(400), '__proto__'];
const READ_BY_ROTA = [
  ...['inqueue-timeout', 'sla-waiting-time', 'task-priority', 'preemptable'].map(
    (key) => `volcano.sh/${key}`,
  ),
  ...['slots', 'pool', 'running-estimate', 'spread-class', 'warm'].map((key) => `rota.sh/${key}`),
  'scheduling.volcano.sh/group-min-member',
];
const STATE = ['admitted-at', 'requeue-count', 'next-attempt', 'broken-since', 'succeeded', 'reservation'];
const filled = (keys, value) => Object.fromEntries(keys.map((key) => [key, value]));

/** The API server accepts every one of these. */
function nonsense(prefix) {
  const malformed = NONSENSE.flatMap((value, index) => {
    const name = `${prefix}-${index}`;
    const annotations = filled(READ_BY_ROTA, value);
    const state = filled(
      STATE.map((key) => `scheduler.rota.sh/${key}`),
      value,
    );
    const group = { annotations: { ...annotations, ...state }, labels: { garbled: 'true' } };
    return [queue(name, { annotations }), gang(name, 1, { cpu: '1m', queue: name, annotations, group })];
  });
  const huge = { cpu: '1e30', memory: '9E' };
  return [
    malformed,
    node(prefix, {
      ...huge,
      annotations: { [SLOTS]: 'many' },
      taints: [{ key: 'absurd', effect: 'NoSchedule' }],
    }),
    queue(prefix, { weight: 65535, capability: huge }),
    podGroup(`${prefix}-huge`, { queue: prefix, minResources: huge }),
    pod(`${prefix}-huge`, { group: `${prefix}-huge`, ...huge }),
    podGroup(`${prefix}-legion`, { queue: prefix, minMember: 2 ** 31 - 1 }),
    pod(`${prefix}-legion`, { group: `${prefix}-legion`, cpu: '1n' }),
    pod(`${prefix}-stray`, { group: '../no such group', gpu: '1e18' }),
  ];
}

export const OBJECT_FAULTS = {
  'a node deleted in mid-cycle': (rig) =>
    inMidCycle(rig, async ({ nodeName }) => {
      const { client } = rig.cluster;
      await client.delete(Nodes, { name: nodeName });
      // As Kubernetes' pod garbage collector does after 40 s.
      return async () => {
        for (const { metadata } of await client.list(Pods, { fieldSelector: `spec.nodeName=${nodeName}` })) {
          await client.delete(Pods, metadata).catch(unlessGone);
        }
        await rig.cluster.create(NODES.filter(({ metadata }) => metadata.name === nodeName));
      };
    }),

  async 'a queue deleted in mid-cycle'(rig) {
    const { cluster } = rig;
    await cluster.create(queue('doomed', { capability: { cpu: 3 } }));
    // The admission policy lets it go only while its status has yet to count the job.
    const remove = async () => {
      const status = { pending: 0, inqueue: 0, running: 0, unknown: 0 };
      await cluster.client.patch(Queues, { name: 'doomed' }, { status }, { subresource: 'status' });
      await cluster.client.delete(Queues, { name: 'doomed' }).catch((error) => {
        if (!isApiError(error, 403)) throw error;
        return remove();
      });
    };
    await inMidCycle(rig, remove, { queue: 'doomed' });
  },

  'a group deleted in mid-cycle': (rig) =>
    inMidCycle(rig, ({ name }) => {
      const { uid } = rig.checker.objects.Job.get(name).metadata;
      return rig.cluster.client.delete(PodGroups, { name: `${name}-${uid}` });
    }),

  'a pod deleted in mid-cycle': (rig) =>
    inMidCycle(rig, ({ name }) => rig.cluster.client.delete(Pods, { name: `${name}-w-1` })),

  async 'malformed annotations and absurd quantities'(rig) {
    const { cluster, checker, workload } = rig;
    const prefix = workload.name('odd');
    const made = await cluster.create(...nonsense(prefix));
    const done = checker.completed.size;
    await rig.until('other Jobs to complete', () => checker.completed.size > done + 8);
    for (const name of ['huge', 'legion', 'stray']) {
      assert.equal(checker.objects.Pod.get(`${prefix}-${name}`).spec.nodeName, undefined);
    }
    const kinds = { Node: Nodes, Pod: Pods, PodGroup: PodGroups, Queue: Queues };
    // A pod may have gone with a node that another fault deleted.
    const remove = ({ kind, metadata }) =>
      cluster.client.delete(kinds[kind], metadata).then(
        () => true,
        (error) => {
          // A queue may go only once its status counts no job.
          if (!isApiError(error, 403, 404)) throw error;
          return isApiError(error, 404);
        },
      );
    for (const each of made.reverse()) await rig.until(`${each.metadata.name} to go`, () => remove(each));
  },

  async 'a plugin that throws'(rig) {
    const { scheduler, workload } = rig;
    const name = workload.name('cursed');
    const throws = () => scheduler.leader?.logs().match(/sabotage/g)?.length ?? 0;
    const before = throws();
    await workload.submit(name, { marks: { 'test/throw': 'once' } });
    await rig.until('the throw', () => throws() > before);
    await runsWhole(rig, name);
  },
};
