/** The scheduler neither spins nor keeps writing. */
import { PodGroups } from '../../../../pkg/api/scheduling.ts';
import { isPending, minMemberOf, podsOf } from '../cluster.ts';

const MAX_CYCLES_AT_ONCE = 100;
const MAX_CYCLES = 5000;
/** A job that is requeued on a timer takes a few cycles for each turn, and has at most 60 turns an hour. */
const MAX_CYCLES_PER_JOB_AND_HOUR = 240;

export const noSpinning = {
  name: 'the scheduler does not spin',
  watch({ world }, { tested, abandon }) {
    let [instant, atOnce, inAll] = [0, 0, 0];
    return {
      cycle() {
        atOnce = world.now === instant ? atOnce + 1 : 1;
        instant = world.now;
        if (atOnce > MAX_CYCLES_AT_ONCE) abandon(`over ${MAX_CYCLES_AT_ONCE} cycles while no time passes`);
        if (++inAll > MAX_CYCLES) abandon(`over ${MAX_CYCLES} cycles in one history`);
      },
      settled: tested,
    };
  },
};

/**
 * Three things rightly go on for ever, on timers: reservations expire and return while endless pods are in
 * the way, jobs with no pods take turns at the quota, and an uncontended time-out requeues for nobody.
 */
function hasRunningTimers({ world, jobs, settings }, requeued) {
  const isReserving = (name) =>
    Object.keys(world.get(PodGroups, name).metadata.annotations ?? {}).some((key) => key.includes('/reserv'));
  const lacksPods = (name) =>
    ['Pending', 'Inqueue'].includes(world.phase(name)) &&
    podsOf(world, name).filter(isPending).length < minMemberOf(world, name);
  const names = [...jobs.keys()];
  return (
    names.some(isReserving) || (requeued && (settings.custom?.requeue?.uncontended || names.some(lacksPods)))
  );
}

export const rest = {
  name: 'the scheduler comes to rest, and then makes no writes',
  watch(run, { tested, fail }) {
    const { world } = run;
    let [cycles, requeues] = [0, 0];

    function faultInAnHour() {
      [cycles, requeues, world.writes.length] = [0, 0, 0];
      world.advance('1h');
      if (cycles > MAX_CYCLES_PER_JOB_AND_HOUR * Math.max(1, run.jobs.size))
        return `${cycles} cycles in an hour`;
      if (hasRunningTimers(run, requeues > 0)) return undefined;
      tested();
      const { length, 0: first } = world.writes;
      return (
        first &&
        `${length} writes and ${requeues} requeues in an hour, the first to ${first.kind} ${first.name}`
      );
    }

    return {
      cycle(outcome) {
        cycles++;
        requeues += outcome.requeues.length;
      },
      unsettled: () => fail('pods still start and end, two days after the last outside event'),
      settled() {
        // A long reservation or shield can end in one of these hours, and let a last job start.
        const fault = faultInAnHour() && faultInAnHour() && faultInAnHour();
        if (fault) fail(fault);
      },
    };
  },
};
