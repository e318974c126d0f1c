/** The overview is worked out by a trial on the scheduler's own model, which must leave no trace. */
import { isDeepStrictEqual } from 'node:util';
import { overviewOf } from '../../../../pkg/scheduler/overview.ts';
import { totalsOf } from '../../scenario.ts';

export const overviewLeavesNoTrace = {
  name: 'working out the overview changes nothing, and gives the same twice',
  watch({ world }, { tested, fail }) {
    const state = ({ scheduler }) => [totalsOf(scheduler), scheduler.dueAt];
    return {
      waited() {
        const before = state(world);
        const [first, second] = [0, 1].map(() => overviewOf(world.scheduler.engine, world.now));
        tested();
        if (!isDeepStrictEqual(before, state(world))) fail('the model differs, or a cycle is due');
        if (!isDeepStrictEqual(first, second)) fail('the second overview differs from the first');
      },
    };
  },
};
