/** Hard limits hold at every bind, and a subgroup is bound and evicted whole. */
import { Nodes, Pods } from '../../../../pkg/api/core.ts';
import { groupNameOf, isActive, nameOf, podsOf } from '../cluster.ts';
import { isReliable } from '../features/flaky-api.ts';
import { keepsLimits, pairOf } from '../features/topology.ts';
import { trackSuccesses } from './whole-gangs.ts';

export const domains = {
  name: 'gangs keep their hard limits, and subgroups stay whole',
  appliesTo: (settings) => !!settings.network && isReliable(settings),
  watch({ world }, { tested, fail }) {
    const successes = trackSuccesses(world);
    return {
      cycle({ binds, evictions }) {
        const hosts = new Map(binds.flat().map(({ name, node }) => [name, node.name]));
        const evicted = new Set(evictions.map(({ task }) => task.name));
        const membersBeside = (pod) =>
          podsOf(world, groupNameOf(pod))
            .filter((each) => (isActive(each) || hosts.has(nameOf(each))) && !evicted.has(nameOf(each)))
            .filter((each) => nameOf(each) !== nameOf(pod));
        const hostOf = (pod) => world.get(Nodes, hosts.get(nameOf(pod)) ?? pod.spec.nodeName);
        for (const name of [...hosts.keys(), ...evicted]) {
          const pod = world.get(Pods, name);
          if (!pod.metadata.labels?.limit && !pairOf(pod)) continue;
          tested();
          const members = membersBeside(pod);
          const hasPartner = members.some((each) => pairOf(each) === pairOf(pod));
          if (evicted.has(name)) {
            if (pairOf(pod) && hasPartner) fail(`${name} is evicted without the rest of its subgroup`);
            continue;
          }
          if (
            !keepsLimits(
              pod,
              hostOf(pod),
              members.map((each) => [each, hostOf(each)]),
            )
          )
            fail(`${name} is bound to ${hosts.get(name)}, outside its domain`);
          if (pairOf(pod) && !hasPartner && successes.of(groupNameOf(pod)) === 0)
            fail(`${name} is bound without the rest of its subgroup`);
        }
      },
    };
  },
};
