/** Once all that ran has ended, no feasible job is left waiting. */
import { podsOf } from '../cluster.ts';
import { waitsAndFits } from '../feasibility.ts';
import { hasRequeue, hasReservation } from '../features/policies.ts';

export const starvation = {
  name: 'with requeue, reservation and finite pods, every feasible job starts',
  appliesTo: (settings) => !!settings.finite && hasRequeue(settings) && hasReservation(settings),
  watch(run, { tested, fail }) {
    const { world, jobs } = run;
    // An elastic job may have members left over once its minimum has succeeded.
    const hasRun = ({ name }) => podsOf(world, name).some(({ status }) => status?.phase === 'Succeeded');
    const starving = () => [...jobs.values()].filter((job) => !hasRun(job) && waitsAndFits(run, job));
    return {
      settled() {
        tested();
        run.eventually(() => starving().length === 0);
        for (const { name } of starving())
          fail(`${name} stays ${world.phase(name)}: ${world.waitOf(name)?.message ?? 'no reason is given'}`);
      },
    };
  },
};
