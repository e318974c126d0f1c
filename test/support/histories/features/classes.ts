/** A PriorityClass is deleted, and later made again. That is the only way to change its value. */
import fc from 'fast-check';
import { PriorityClasses } from '../../../../pkg/api/core.ts';
import { priorityClass } from '../../objects.ts';
import { oneOf } from '../arbitraries.ts';

/** The API server refuses a pod whose class is missing, and its controller tries again. */
export function onceClassExists(world, name, act) {
  const exists = () => !name || world.get(PriorityClasses, name);
  let isDone = exists();
  if (isDone) return act();
  world.api.listeners.push(() => {
    if (isDone || !exists()) return;
    isDone = true;
    act();
  });
}

export const classes = {
  steps: {
    toggleClass: {
      value: () => fc.record({ name: oneOf('mid', 'high'), value: oneOf(3, 5, 10, 20) }),
      play({ world }, { name = 'high', value = 10 }) {
        const exists = world.get(PriorityClasses, name);
        if (exists) world.delete(PriorityClasses, name);
        else world.apply(priorityClass(name, value));
        return `the class ${name} is ${exists ? 'deleted' : `made again, with the value ${value}`}`;
      },
    },
  },
};
