/** The scheduler's search for a gang's nodes, against an exhaustive one. */
import { Pods } from '../../../../pkg/api/core.ts';
import { groupNameOf, nameOf } from '../cluster.ts';
import { findPlacement, waitsAndFits } from '../feasibility.ts';
import { isReliable } from '../features/flaky-api.ts';

export const loneGang = {
  name: 'alone on an empty cluster, a feasible gang starts at once',
  appliesTo: isReliable,
  watch(run, { tested, fail }) {
    const { world, jobs } = run;
    let isFirstWait = true;
    let started = false;
    return {
      bound() {
        started = true;
      },
      waited(time) {
        if (jobs.size === 0) return;
        const [job] = jobs.values();
        const alone = isFirstWait && jobs.size === 1 && world.list(Pods).every((pod) => groupNameOf(pod));
        isFirstWait = false;
        // Its controller learns of an admission only when the status has been written.
        const isLate = job.fields.pods === 'onAdmission' || (run.settings.claims && run.settings.claimLag);
        if (!alone || (isLate && ['0s', '300ms'].includes(time))) return;
        if (started) return tested();
        if (!waitsAndFits(run, job)) return;
        const placement = findPlacement(run, job.needed).map((pair) => pair.map(nameOf).join(' on '));
        fail(`${job.name} has not started, and fits with ${placement.join(', ')}`);
      },
    };
  },
};
