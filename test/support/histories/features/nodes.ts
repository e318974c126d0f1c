/** Nodes that come and go, and the pods of another scheduler on them. */
import fc from 'fast-check';
import { Nodes, Pods } from '../../../../pkg/api/core.ts';
import { node, pod } from '../../objects.ts';
import { between, oneIn, oneOf, pick, position } from '../arbitraries.ts';
import { excess, nameOf, podsOn } from '../cluster.ts';
import { clashingWith, peerOptions } from './peers.ts';

const isReady = ({ status }) => status.conditions[0].status === 'True';
export const isSchedulable = (each) => isReady(each) && !each.spec.unschedulable;

function add(run, fields) {
  const name = run.newName('node');
  run.world.apply(node(name, run.optionsFor('node', fields)));
  return `${name} joins: ${JSON.stringify(fields)}`;
}

const onNode = (act) => ({
  weight: 1,
  value: () => position,
  play(run, index) {
    const chosen = pick(run.world.list(Nodes), index);
    return chosen && act(run.world, nameOf(chosen), chosen, run);
  },
});

export const nodes = {
  fields: { node: { cpu: oneOf(8, 8, 4, 6, 5, 3, 2), gpu: oneIn(3, between(1, 2)) } },
  options: { node: ({ cpu = 8, gpu }) => ({ cpu, gpu }) },
  start(run) {
    for (const fields of run.history.nodes) run.note(add(run, fields));
  },
  allows: (_run, _pod, candidate) => isSchedulable(candidate),
  steps: {
    addNode: { weight: 2, value: (recordOf) => recordOf('node'), play: add },
    removeNode: onNode((w, name) => {
      w.delete(Nodes, name);
      for (const { metadata, spec } of w.list(Pods))
        if (spec.nodeName === name) w.api.delete(Pods, metadata, true);
      return `${name} is deleted, with its pods`;
    }),
    toggleCordon: onNode((w, name, { spec }) => {
      w.patch(Nodes, name, { spec: { unschedulable: !spec.unschedulable } });
      return `${name} is ${spec.unschedulable ? 'uncordoned' : 'cordoned'}`;
    }),
    toggleReady: onNode((w, name, chosen) => {
      const status = isReady(chosen) ? 'False' : 'True';
      w.patch(Nodes, name, { status: { conditions: [{ type: 'Ready', status }] } });
      return `${name} has Ready=${status}`;
    }),
    labelNode: onNode((w, name, _chosen, run) => {
      w.patch(Nodes, name, { metadata: { labels: { unused: run.newName('value') } } });
      return `${name} gets a label that nothing selects`;
    }),
    foreignPod: {
      weight: 1,
      value: () =>
        fc.record({
          node: position,
          cpu: between(1, 4),
          endless: oneIn(2),
          peer: oneIn(2, oneOf('noisy', 'quiet', 'aloof', 'serving', 'mingled')),
        }),
      play({ world, settings, newName }, { node: index = 0, cpu = 1, endless, peer }) {
        const host = pick(world.list(Nodes), index);
        if (!host) return undefined;
        const runTime = endless && !settings.finite ? undefined : '3m';
        const guest = pod(newName('foreign'), {
          schedulerName: 'other',
          nodeName: nameOf(host),
          cpu,
          runTime,
          ...(peer && peerOptions(peer)),
        });
        if (excess([guest, ...podsOn(world, host)], host.status.allocatable, guest)) return undefined;
        if (clashingWith(world, guest)) return undefined;
        world.apply(guest);
        return `another scheduler puts ${nameOf(guest)} on ${nameOf(host)}: ${cpu} CPU for ${runTime ?? 'ever'}${peer ? `, ${peer}` : ''}`;
      },
    },
  },
};
