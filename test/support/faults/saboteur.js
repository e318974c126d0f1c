/** A plugin that misbehaves in mid-cycle, once for each job whose annotations ask it to. */
import { existsSync, rmSync } from 'node:fs';
import { abstain, definePlugin } from 'rota/plugin';

const met = new WeakSet();

export default definePlugin({
  name: 'saboteur',
  create: () => ({
    taskValid({ job }, { action }) {
      // A forecast asks too, between cycles, and logs no fault.
      if (!action || met.has(job)) return abstain;
      met.add(job);
      if (job.annotations['test/throw']) throw new Error('sabotage');
      // The file is good for one freeze, so that the next leader carries on.
      const ticket = job.annotations['test/freeze'];
      if (ticket && existsSync(ticket)) {
        rmSync(ticket);
        process.kill(process.pid, 'SIGSTOP');
      }
      return abstain;
    },
  }),
});
