/** Faults that end a process. */
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { WITH_DEVICE } from './workload.ts';

const isFrozen = ({ pid }) =>
  spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout.includes('T');
const running = (rig, name) => rig.workload.podsOf(name).filter(({ status }) => status.phase === 'Running');

/** Waits until the gang of three runs whole, then lets it finish. */
export async function runsWhole(rig, name) {
  await rig.until(`${name} to run whole`, () => running(rig, name).length === 3);
  rig.workload.release(name);
}

const succession = (rig, role, old) =>
  rig.until('the standby to lead', () => role.leader && role.leader !== old);

/** Holds the request for the gang's last pod, and kills the leader once `isHalfDone`. */
async function killInMidGang(rig, role, matcher, isHalfDone) {
  const name = rig.workload.name('halved');
  await rig.outage(async () => {
    const held = role.proxy.inject({ ...matcher, name: `${name}-w-2` }, 'silence');
    await rig.workload.submit(name, WITH_DEVICE);
    const leader = await rig.until('half a gang', () => held.hits > 0 && isHalfDone(name) && role.leader);
    leader.kill();
    await leader.exited;
    held.remove();
    await succession(rig, role, leader);
  });
  await runsWhole(rig, name);
}

export const PROCESS_FAULTS = {
  'SIGKILL of the leading scheduler in mid-gang': (rig) =>
    killInMidGang(
      rig,
      rig.scheduler,
      { resource: 'pods/binding' },
      (name) => running(rig, name).length === 2,
    ),

  'SIGKILL of the leading controller in mid-gang': (rig) =>
    killInMidGang(rig, rig.controller, { verb: 'create' }, (name) => rig.workload.podsOf(name).length > 0),

  async 'a leading scheduler frozen in mid-cycle, past its lease'(rig) {
    const { cluster, scheduler, workload } = rig;
    const name = workload.name('freezer');
    const frozen = await rig.outage(async () => {
      await workload.submit(name, { marks: { 'test/freeze': cluster.writeFile(name, '') } });
      const leader = await rig.until('the leader to freeze', () => [...scheduler.processes].find(isFrozen));
      await succession(rig, scheduler, leader);
      return leader;
    });
    await runsWhole(rig, name);

    const writes = () => scheduler.proxy.writes({ token: frozen.token });
    const before = writes().length;
    frozen.kill('SIGCONT');
    assert.equal(await frozen.exited, 1);
    assert.deepEqual(writes().slice(before), []);
  },

  async 'SIGKILL and restart of the API server'(rig) {
    const { checker, sandbox } = rig;
    await rig.outage(async () => {
      await sandbox.restartApiServer(() => sleep(500));
      // Each client backs off on its own, the simulated kubelets' too.
      const done = checker.completed.size;
      await rig.until('a Job to complete', () => checker.completed.size > done);
    });
    rig.excuseRefusals();
  },
};
