/** Each bind is judged as the API server stores it. */
import { Nodes, Pods } from '../../../../pkg/api/core.ts';
import { Queues } from '../../../../pkg/api/scheduling.ts';
import { excess, groupNameOf, guaranteeOf, nameOf, podsOn, queuesOf, takesRoom } from '../cluster.ts';
import { allows, cappedQueuesOf } from '../feasibility.ts';
import { isReliable } from '../features/flaky-api.ts';
import { clashingWith } from '../features/peers.ts';
import { hasItsDisk } from '../features/volumes.ts';
import { cpuOf, overclaim } from '../guarantees.ts';

export const nodeRoom = {
  name: 'no bind overbooks a node, or breaks its rules',
  watch: (run, { tested, fail }) => ({
    bound(pod) {
      const node = run.world.get(Nodes, pod.spec.nodeName);
      const bind = `${nameOf(pod)} is bound to ${pod.spec.nodeName}`;
      // A late watch hides for a moment what others have done to the node.
      const informed = isReliable(run.settings);
      tested();
      if (informed && !(node && allows(run, pod, node))) fail(`${bind}, which is closed to it`);
      if (!node) return;
      const rival = informed && clashingWith(run.world, pod);
      if (rival) fail(`${bind}, which ${nameOf(rival)} rules out`);
      if (informed && !hasItsDisk(run, pod)) fail(`${bind}, where it cannot have its disk`);
      const known = podsOn(run.world, node).filter((each) => informed || groupNameOf(each));
      const over = excess(known, node.status.allocatable, pod);
      if (over) fail(`${bind}, which then has ${over}`);
    },
  }),
};

export const queueRoom = {
  name: 'no bind overbooks a queue',
  watch: (run, { tested, fail }) => ({
    bound(pod) {
      const { world } = run;
      for (const queue of cappedQueuesOf(run, pod)) {
        const pods = world
          .list(Pods)
          .filter((each) => takesRoom(each) && queuesOf(world, each).includes(queue));
        const over = excess(pods, queue.spec.capability, pod, Infinity);
        tested();
        if (over) fail(`${nameOf(pod)} is bound, and queue ${nameOf(queue)} then has ${over}`);
      }
    },
  }),
};

export const guaranteedRoom = {
  name: 'no bind takes what is guaranteed to another queue',
  watch: (run, { tested, fail }) => ({
    bound(pod) {
      const { world } = run;
      if (!world.list(Queues).some(guaranteeOf)) return;
      const others = world.list(Pods).filter((each) => takesRoom(each) && nameOf(each) !== nameOf(pod));
      const over = overclaim(world, pod, cpuOf([pod]), { others, capped: cappedQueuesOf(run, pod) });
      tested();
      if (over) fail(`${nameOf(pod)} is bound, and use and guarantees then take ${over}`);
    },
  }),
};
