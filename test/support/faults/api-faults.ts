/** Faults on the way to the API server. */
import assert from 'node:assert/strict';
import { Jobs } from '../../../pkg/api/batch.ts';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { EVICTION_REASON } from '../../../pkg/api/names.ts';
import { takenDevices } from '../claims.ts';
import { runsWhole } from './process-faults.ts';
import { NODES, WITH_DEVICE } from './workload.ts';

const WRITES = ['create', 'update', 'patch', 'delete'];
const notLease = ({ resource }) => resource !== 'leases';

/** Applies the fault to the next requests of both leaders. */
async function hit(rig, matcher, fault) {
  const rules = rig.roles.map(({ proxy }) => proxy.inject({ when: notLease, ...matcher }, fault));
  await rig.until('the fault to be met', () => rules.every(({ hits, times }) => hits === times));
}

/**
 * While `role` is blind, a running pod, a Job and a node are each deleted and made again under the same
 * name, and another Job is deleted for good. `restore` then lets it see again.
 */
async function changeInGap(rig, role, restore) {
  const { workload, checker, cluster } = rig;
  const [kept, remade, dropped] = ['kept', 'remade', 'dropped'].map((prefix) => workload.name(prefix));
  for (const name of [kept, remade, dropped]) await workload.submit(name, WITH_DEVICE);
  const pods = () => [kept, remade, dropped].flatMap((name) => workload.podsOf(name));
  await rig.until(
    'three gangs',
    () => pods().filter(({ status }) => status.phase === 'Running').length === 9,
  );

  await rig.outage(async () => {
    const blindness = role.proxy.inject({ verb: 'watch' }, 'silence');
    role.proxy.silenceWatches();
    const lost = workload.podsOf(kept)[0].metadata;
    await cluster.client.delete(Pods, lost);
    for (const name of [remade, dropped]) {
      checker.withdrawn.add(name);
      workload.submitted.delete(name);
      await cluster.client.delete(Jobs, { name }, { propagationPolicy: 'Background' });
    }
    await workload.submit(remade);
    await cluster.client.delete(Nodes, NODES[0].metadata);
    await cluster.create(NODES[0]);
    const isLost = () => checker.objects.Pod.get(lost.name)?.metadata.uid === lost.uid;
    // Only the controller lets a Job's pod go, and makes the next.
    if (role === rig.scheduler)
      await rig.until('a new pod', () => checker.objects.Pod.has(lost.name) && !isLost());
    blindness.remove();
    await restore(role.proxy);
    const isNew = ({ metadata, status }) =>
      status.phase === 'Running' &&
      metadata.ownerReferences[0].uid === checker.objects.Job.get(remade).metadata.uid;
    await rig.until('the gap to be closed', () => !isLost() && workload.podsOf(remade).some(isNew));
  });
  for (const name of [kept, remade]) await runsWhole(rig, name);
}

const cut = (proxy) => proxy.cutWatches();

function expire(proxy) {
  const resources = new Set(proxy.seen({ verb: 'watch' }).map(({ resource }) => resource));
  for (const resource of resources) proxy.inject({ verb: 'watch', resource, times: 1 }, 'expire');
  proxy.cutWatches();
}

export const API_FAULTS = {
  "the scheduler's watches cut, with changes in the gap": (rig) => changeInGap(rig, rig.scheduler, cut),
  "the scheduler's watches expired, with changes in the gap": (rig) =>
    changeInGap(rig, rig.scheduler, expire),
  "the controller's watches expired, with changes in the gap": (rig) =>
    changeInGap(rig, rig.controller, expire),

  async '429 with Retry-After'(rig) {
    await hit(rig, { verb: WRITES, times: 20 }, { status: 429, retryAfter: 1 });
  },

  async '500, 502, 503 and 504'(rig) {
    for (const status of [500, 502, 503, 504])
      await hit(rig, { verb: [...WRITES, 'get'], times: 5 }, { status });
  },

  async 'binds and other writes that take effect, but whose replies are lost'(rig) {
    const binds = rig.scheduler.proxy.inject({ resource: 'pods/binding', times: 8 }, 'lose-reply');
    const claims = rig.scheduler.proxy.inject({ resource: 'resourceclaims/status', times: 4 }, 'lose-reply');
    await hit(rig, { verb: WRITES, times: 20 }, 'lose-reply');
    await rig.until('eight binds and four allocations', () => binds.hits === 8 && claims.hits === 4);
  },

  async 'a bind that is always refused'(rig) {
    const { scheduler, workload } = rig;
    const name = workload.name('refused');
    const refusal = { status: 403, message: 'denied by a webhook' };
    const rule = scheduler.proxy.inject({ resource: 'pods/binding', name: `${name}-w-2` }, refusal);
    await workload.submit(name);
    const released = ({ body, name: pod }) =>
      pod?.startsWith(`${name}-`) && body?.metadata?.annotations?.[EVICTION_REASON] === 'BrokenGang';
    await rig.until('the release of the gang', () => scheduler.proxy.requests.some(released));
    assert.ok(rule.hits < 20, `the bind was tried ${rule.hits} times`);
    rule.remove();
    await runsWhole(rig, name);
  },

  async 'an allocation that is always refused'(rig) {
    const { checker, scheduler, workload } = rig;
    const name = workload.name('denied');
    const when = (request) => request.name.startsWith(`${name}-w-2-`);
    const refusal = { status: 403, message: 'denied by a webhook' };
    const rule = scheduler.proxy.inject({ resource: 'resourceclaims/status', when }, refusal);
    await workload.submit(name, WITH_DEVICE);
    const claims = () =>
      [...checker.objects.ResourceClaim.values()].filter(({ metadata }) =>
        metadata.name.startsWith(`${name}-`),
      );
    await rig.until(
      'its devices to be given back',
      () => rule.hits > 1 && takenDevices(claims()).length === 0,
    );
    assert.deepEqual(
      workload.podsOf(name).filter(({ spec }) => spec.nodeName),
      [],
    );
    rule.remove();
    await runsWhole(rig, name);
  },

  async 'a rotated token'(rig) {
    for (const role of rig.roles) {
      const { leader, proxy } = role;
      const old = leader.token;
      await role.issueToken(leader);
      proxy.inject({ token: old }, { status: 401 });
      proxy.cutWatches();
      await rig.until('a write with the new token', () => proxy.writes({ token: leader.token }).length > 0);
    }
  },
};

/** Nothing ends these watches but Rota's own time-out, which takes 35 s. */
export const SLOW_FAULTS = {
  "the controller's watches cut, with changes in the gap": (rig) => changeInGap(rig, rig.controller, cut),
  "the scheduler's watches silent, with changes in the gap": (rig) =>
    changeInGap(rig, rig.scheduler, () => {}),
  "the controller's watches silent, with changes in the gap": (rig) =>
    changeInGap(rig, rig.controller, () => {}),
};
