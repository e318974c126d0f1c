/** Caps on GPU models, judged by the labels of the nodes that pods are on. */
import { Pods } from '../../../../pkg/api/core.ts';
import { nameOf, queuesOf, takesRoom } from '../cluster.ts';
import { modelOf, nodeOf, passesModelCap } from '../features/models.ts';

export const modelRoom = {
  name: 'no bind overbooks a GPU model',
  appliesTo: ({ models }) => !!models,
  watch: ({ world }, { tested, fail }) => ({
    bound(pod) {
      const [queue] = queuesOf(world, pod);
      const others = world
        .list(Pods)
        .filter(
          (each) => takesRoom(each) && nameOf(each) !== nameOf(pod) && queuesOf(world, each)[0] === queue,
        );
      tested();
      if (
        passesModelCap(
          world,
          [...others, pod].map((each) => [each, nodeOf(world, each)]),
        )
      )
        fail(
          `${nameOf(pod)} takes queue ${nameOf(queue)} past its cap on model ${modelOf(nodeOf(world, pod))}`,
        );
    },
  }),
};
