/** The scheduler restarts at any moment, even with writes still to send. In some histories it does after every wait. */
import fc from 'fast-check';
import { oneIn } from '../arbitraries.ts';

export const restarts = {
  fields: { settings: { restartsOften: oneIn(5) } },
  afterWait(run) {
    if (run.settings.restartsOften) run.restart();
  },
  steps: {
    restart: {
      weight: 3,
      internal: true,
      value: () => fc.constant(true),
      play(run) {
        run.restart();
        return undefined;
      },
    },
  },
};
