import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const runner = './test/support/runner.ts';

export default defineConfig({
  test: {
    reporters: ['default', './test/support/skips.ts'],
    projects: [
      {
        test: {
          name: 'unit',
          runner,
          include: ['test/unit/**/*.test.ts'],
          // Plugins under test import the entry point by its public name, and need no build.
          alias: { 'rota/plugin': fileURLToPath(new URL('pkg/plugin.ts', import.meta.url)) },
          // Only for a test that hangs: on a busy machine, the largest properties take a minute.
          testTimeout: 180_000,
          maxWorkers: 2,
        },
      },
      {
        test: {
          name: 'e2e',
          runner,
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: 'test/support/global-setup.ts',
          // Each worker has a sandbox to itself, but there is only one existing cluster.
          maxWorkers: process.env.ROTA_E2E_KUBECONFIG ? 1 : 2,
          sequence: { groupOrder: 1 },
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
    ],
  },
});
