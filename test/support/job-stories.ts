/** What end-to-end tests of Jobs ask of their cluster. */
import { expect } from 'vitest';
import { Jobs } from '../../pkg/api/batch.ts';
import { Pods } from '../../pkg/api/core.ts';
import { Events } from '../../pkg/kube/events.ts';
import { eventually } from './e2e.ts';

export function jobStories(cluster) {
  const stories = {
    /** Waits until the object matches, and resolves to it. */
    until: (kind, name, shape) =>
      eventually(async () => {
        const object = await cluster.get(kind, name);
        expect(object).toMatchObject(shape);
        return object;
      }),
    /** Waits for the Job's phase, and for more of its status. `reason` and `message` are those of its state. */
    reaches(name, phase, { reason, message, ...status } = {}) {
      const state = {
        phase,
        ...(reason && { reason }),
        ...(message && { message: expect.stringMatching(message) }),
      };
      return stories.until(Jobs, name, { status: { state, ...status } });
    },
    gone: (kind, name) => expect.poll(() => cluster.get(kind, name)).toBeUndefined(),
    podsOf: (name) => cluster.list(Pods, `volcano.sh/job-name=${name}`),
    /** Waits for an event about the object, as `reason: message`. */
    hears: (name, pattern) =>
      eventually(async () => {
        const events = await cluster.client.list(Events, { fieldSelector: `involvedObject.name=${name}` });
        expect(events.map(({ reason, message }) => `${reason}: ${message}`).join('\n')).toMatch(pattern);
      }),
  };
  return stories;
}
