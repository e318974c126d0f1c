/** The controllers that make a job's pods: at once, gated, on admission, from a driver, or never. */
import { Pods } from '../../../../pkg/api/core.ts';
import { PodGroups } from '../../../../pkg/api/scheduling.ts';
import { ownedBy } from '../../workloads.ts';
import { oneIn, oneOf, pick, position } from '../arbitraries.ts';
import { groupNameOf, isGated, isLive, nameOf, podsOf } from '../cluster.ts';
import { onceClassExists } from './classes.ts';

/** Each pod made from a template gets a name of its own: job-0-1, then job-0-1.1, and so on. */
function create(run, template, owner, schedulingGates) {
  const name = run.newName(nameOf(template), '.').replace(/\.0$/, '');
  const made = {
    ...template,
    metadata: { ...template.metadata, name },
    spec: { ...template.spec, ...(schedulingGates && { schedulingGates }) },
  };
  const { world } = run;
  const calledAt = world.now;
  onceClassExists(world, made.spec.priorityClassName, () => {
    const isOrphan =
      owner &&
      world.now > calledAt &&
      !world.list(Pods).some((each) => isLive(each) && nameOf(each) === nameOf(owner));
    if (!isOrphan) world.apply(owner ? ownedBy(owner, made) : made);
  });
}

const templateOf = (job, pod) => job.pods.find((each) => nameOf(each) === nameOf(pod).split('.')[0]);
const isDriver = (job, pod) => job.fields.pods === 'byDriver' && templateOf(job, pod) === job.pods[0];

export function launch(run, job) {
  const { pods: arrival } = job.fields;
  job.awaitsAdmission = arrival === 'onAdmission' && run.world.phase(job.name) === 'Pending';
  if (job.awaitsAdmission || arrival === 'never') return;
  const gates = arrival === 'gated' ? [{ name: 'example.com/hold' }] : undefined;
  for (const template of arrival === 'byDriver' ? job.pods.slice(0, 1) : job.pods)
    create(run, template, undefined, gates);
}

function podChanged(run, job, before, after) {
  const { world } = run;
  const liveDriver = () => podsOf(world, job.name).find((each) => isDriver(job, each) && isLive(each));
  const executors = () => podsOf(world, job.name).filter((each) => !isDriver(job, each));
  const phase = after?.status?.phase;
  if (after && isLive(after)) {
    const started = phase === 'Running' && before.status?.phase !== 'Running';
    if (started && isDriver(job, after) && liveDriver())
      for (const template of job.pods.slice(1)) create(run, template, after);
    return;
  }
  if (isDriver(job, before)) for (const each of executors()) world.delete(Pods, nameOf(each));
  const needsDriver = job.fields.pods === 'byDriver' && !isDriver(job, before);
  const driver = needsDriver ? liveDriver() : undefined;
  if (needsDriver && driver?.metadata.uid !== before.metadata.ownerReferences[0].uid) return;
  if (phase !== 'Succeeded') {
    // The replacement of a pod that ran out of time would do the same, for ever.
    if (job.fields.replaced && after?.status?.reason !== 'DeadlineExceeded')
      create(run, templateOf(job, before), driver, before.spec.schedulingGates);
  } else if (driver && !executors().some(isLive)) world.finish(nameOf(driver));
}

export const owners = {
  fields: {
    job: {
      pods: oneIn(
        2,
        oneOf('onAdmission', 'byDriver', 'onAdmission', 'byDriver', 'onAdmission', 'gated', 'never'),
      ),
      replaced: oneIn(2),
    },
  },
  start(run) {
    const { world, jobs } = run;
    const soon = (name, act) => world.at(world.now, () => jobs.has(name) && act(jobs.get(name)));
    world.api.listeners.push((kind, before, after) => {
      if (kind === PodGroups && after?.status?.phase === 'Inqueue')
        soon(nameOf(after), (job) => job.awaitsAdmission && launch(run, job));
      if (kind === Pods && before && isLive(before))
        soon(groupNameOf(before), (job) => podChanged(run, job, before, after));
    });
  },
  steps: {
    ungate: {
      weight: 1,
      value: () => position,
      play({ world }, index) {
        const chosen = pick(world.list(Pods).filter(isGated), index);
        if (!chosen) return undefined;
        for (const each of podsOf(world, groupNameOf(chosen)))
          world.patch(Pods, nameOf(each), { spec: { schedulingGates: null } });
        return `the gates of ${groupNameOf(chosen)} are removed`;
      },
    },
  },
};
