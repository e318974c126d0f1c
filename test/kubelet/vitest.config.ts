import { defineConfig } from 'vitest/config';

const MINUTE = 60_000;

// The guest's processor is emulated, and shares the host with whatever else runs there.
export default defineConfig({
  test: {
    include: ['test/kubelet/*.test.ts'],
    reporters: 'verbose',
    maxConcurrency: 2,
    testTimeout: 15 * MINUTE,
    hookTimeout: 40 * MINUTE,
  },
});
