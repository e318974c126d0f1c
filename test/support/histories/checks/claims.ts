/** The devices of resource claims, judged as each change is stored. */
import { Pods } from '../../../../pkg/api/core.ts';
import { ResourceClaims } from '../../../../pkg/api/resource.ts';
import { claimNamesOf, givenTwice, whyNotStartable } from '../../claims.ts';
import { nameOf, takesRoom } from '../cluster.ts';

export const claimRoom = {
  name: 'no device is given twice, a bound pod has its claims, and a waiting one holds none',
  appliesTo: (settings) => !!settings.claims,
  watch({ world }, { tested, fail }) {
    const judge = (fault) => fault && fail(fault);
    world.api.listeners.push(
      (kind) => kind === ResourceClaims && judge(givenTwice(world.list(ResourceClaims))),
    );
    return {
      bound(pod) {
        if (pod.spec.resourceClaims) tested();
        judge(whyNotStartable(pod, (name) => world.get(ResourceClaims, name)));
      },
      settled() {
        const inUse = world.list(Pods).filter(takesRoom).flatMap(claimNamesOf);
        for (const claim of world.list(ResourceClaims))
          judge(
            claim.status?.allocation &&
              !inUse.includes(nameOf(claim)) &&
              `${nameOf(claim)} has devices, and no pod`,
          );
      },
    };
  },
};
