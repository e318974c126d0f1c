/** Pods that do not go when they should: their eviction is refused, or they are stuck terminating. */
import fc from 'fast-check';
import { Pods } from '../../../../pkg/api/core.ts';
import { ApiError } from '../../../../pkg/kube/errors.ts';
import { oneIn, oneOf, pick, position } from '../arbitraries.ts';
import { isActive, nameOf } from '../cluster.ts';

/** The longest that the scheduler leaves a pod alone after a refusal. */
const MAX_BACKOFF = 600_000;
const refusals = new WeakMap();

/** Whether the scheduler may be waiting to try an eviction again. It keeps that in memory alone. */
export const isBackingOff = (world) =>
  world
    .list(Pods)
    .some((pod) => isActive(pod) && world.now <= refusals.get(world).get(nameOf(pod)) + MAX_BACKOFF);

export const stubbornPods = {
  start: ({ world }) => refusals.set(world, new Map()),
  steps: {
    // Dry runs pass under `late`, as when a disruption budget has room for each pod and not for all.
    refuseEvictions: {
      value: () => fc.record({ seconds: oneOf(5, 45, 300, 1200), pod: oneIn(2, position), late: oneIn(2) }),
      play({ world }, { seconds = 45, pod: index, late }) {
        const only = index !== undefined && pick(world.list(Pods).filter(isActive).map(nameOf), index);
        const until = world.now + seconds * 1000;
        const { intercept } = world;
        const refuses = ({ subresource, ref, body }) =>
          subresource === 'eviction' && (!only || ref.name === only) && !(late && body.deleteOptions.dryRun);
        world.intercept = (request) => {
          if (world.now >= until || !refuses(request)) return intercept(request);
          refusals.get(world).set(request.ref.name, world.now);
          return new ApiError(429, 'TooManyRequests', 'the budget is spent');
        };
        return `evictions of ${only || 'any pod'} are refused for ${seconds}s${late ? ', but not dry runs' : ''}`;
      },
    },
    stickPod: {
      value: () => fc.record({ pod: position, minutes: oneOf(3, 8, 25) }),
      play({ world }, { pod: index = 0, minutes = 3 }) {
        const name = pick(world.list(Pods).filter(isActive).map(nameOf), index);
        if (!name) return undefined;
        world.patch(Pods, name, { metadata: { annotations: { 'rota.sh/stop-time': `${minutes}m` } } });
        world.delete(Pods, name);
        return `${name} is deleted, and takes ${minutes}m to stop`;
      },
    },
  },
};
