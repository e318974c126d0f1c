/** Gangs: even, mixed and elastic ones, of any priority, and some too large for the cluster. */
import fc from 'fast-check';
import { Jobs } from '../../../../pkg/api/batch.ts';
import { Pods } from '../../../../pkg/api/core.ts';
import { PodGroups } from '../../../../pkg/api/scheduling.ts';
import { pod, podGroup, priorityClass } from '../../objects.ts';
import { between, oneIn, oneOf, pick, position } from '../arbitraries.ts';
import { isLive, nameOf, podsOf } from '../cluster.ts';
import { launch } from './owners.ts';
import { queueNameOf } from './queues.ts';

function sumOfRequests(pods) {
  const sums = {};
  for (const { spec } of pods)
    for (const [resource, amount] of Object.entries(spec.containers[0].resources.requests))
      sums[resource] = (sums[resource] ?? 0) + Number(amount);
  return sums;
}

/** `members` lists the pods of a mixed gang. A job with a driver has that first, and a minimum of one. */
function submit(run, fields) {
  const name = run.newName('job');
  const { members = Array(fields.size ?? 1).fill({}), spare = 0, pods: arrival } = fields;
  const needed = arrival === 'byDriver' ? [{ cpu: 1, gpu: undefined }, ...members] : members;
  const shared = fields.members ? run.without('member', fields) : fields;
  const pods = [...needed, ...Array(spare).fill(members[0])].map((member, index) =>
    pod(`${name}-${index}`, { ...run.optionsFor('pod', { ...shared, ...member, index, name }), group: name }),
  );
  const group = podGroup(name, {
    ...run.optionsFor('group', fields),
    queue: queueNameOf(run, fields),
    minMember: arrival === 'byDriver' ? 1 : needed.length,
    minResources: fields.undeclared ? undefined : sumOfRequests(pods.slice(0, needed.length)),
  });
  if (arrival === 'onAdmission')
    group.metadata.ownerReferences = [
      { apiVersion: Jobs.apiVersion, kind: Jobs.kind, name, uid: name, controller: true },
    ];
  const job = { name, fields, pods, needed: pods.slice(0, needed.length) };
  run.jobs.set(name, job);
  run.world.apply(group);
  launch(run, job);
  return `${name} arrives in ${group.spec.queue}: ${JSON.stringify({ ...fields, queue: undefined })}`;
}

const onJob = (act) => ({
  weight: 1,
  value: () => position,
  play(run, index) {
    const job = pick([...run.jobs.values()], index);
    return job && act(run, job);
  },
});

const onPod = (eligible, act) => ({
  weight: 1,
  value: () => position,
  play({ world }, index) {
    const chosen = pick(world.list(Pods).filter(eligible), index);
    return chosen && act(world, nameOf(chosen));
  },
});

function deletePods({ world }, { name }) {
  for (const each of podsOf(world, name)) world.delete(Pods, nameOf(each));
}

const isRunning = (each) => isLive(each) && each.spec.nodeName;

export const jobs = {
  fields: {
    settings: { finite: oneIn(2) },
    member: { cpu: oneOf(1, 2, 3, 4, 2, 4, 1, 5, 6, 8, 0), gpu: oneIn(7, fc.constant(1)) },
    job: {
      size: oneOf(1, 1, 2, 2, 3, 4),
      spare: oneIn(4, between(1, 3)),
      priority: oneIn(2, oneOf('mid', 'high')),
      undeclared: oneIn(6),
      seconds: fc.option(oneOf(20, 180, 900, 2400), { nil: undefined, freq: 2 }),
      deadline: oneIn(4),
      stopTime: oneIn(2, oneOf('5s', '25s')),
      protected: oneIn(8),
      neverPreempts: oneIn(8),
    },
  },
  options: {
    group: ({ priority }) => ({ priorityClassName: priority }),
    pod(fields, { finite }) {
      const { cpu, gpu, priority, deadline, stopTime, seconds = finite && 900 } = fields;
      return {
        cpu: cpu || undefined,
        gpu,
        priorityClassName: priority,
        runTime: seconds && `${seconds}s`,
        activeDeadlineSeconds: deadline && seconds && seconds + 1,
        stopTime,
        preemptionPolicy: fields.neverPreempts && 'Never',
        annotations: { 'volcano.sh/preemptable': fields.protected && 'false' },
      };
    },
  },
  start: ({ world }) => world.apply(priorityClass('mid', 5), priorityClass('high', 10)),
  steps: {
    submit: {
      weight: 26,
      value: (recordOf) =>
        recordOf('job', { members: oneIn(6, fc.array(recordOf('member'), { minLength: 2, maxLength: 4 })) }),
      play: submit,
    },
    deleteJob: onJob((run, job) => {
      run.jobs.delete(job.name);
      deletePods(run, job);
      run.world.delete(PodGroups, job.name);
      return `${job.name} is deleted`;
    }),
    deletePods: onJob((run, job) => {
      deletePods(run, job);
      return `the pods of ${job.name} are deleted, and its group stays`;
    }),
    rerun: onJob((run, job) => {
      if (podsOf(run.world, job.name).some(isLive)) return undefined;
      deletePods(run, job);
      run.world.advance('1s');
      launch(run, job);
      return `${job.name} is run again, with new pods`;
    }),
    deletePod: onPod(isLive, (w, name) => w.delete(Pods, name) && `${name} is deleted`),
    failPod: onPod(isRunning, (w, name) => w.finish(name, 1) && `${name} is made to fail`),
    finishPod: onPod(isRunning, (w, name) => w.finish(name) && `${name} is made to succeed`),
  },
};
