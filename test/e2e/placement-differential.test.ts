import { expect, test } from 'vitest';
import { claimScene, selectorScene } from '../support/claim-scenes.ts';
import { compareScene } from '../support/differential.ts';
import { useCluster } from '../support/e2e.ts';
import { scene } from '../support/placement-scenes.ts';

// The probes must meet nothing but their scene, so an existing cluster will not do.
const cluster = useCluster({ simulate: false, sandbox: process.env.ROTA_E2E_KUBECONFIG ? {} : undefined });

test.each([1, 2, 3])('Rota and kube-scheduler agree on where pods may go in cluster %i', async (seed) => {
  const cases = await compareScene(cluster, scene(seed, 50));

  expect(cases.filter(({ agree }) => !agree)).toEqual([]);
  expect(cases.filter(({ fits }) => fits).length).toBeGreaterThan(20);
  expect(cases.filter(({ fits }) => !fits).length).toBeGreaterThan(20);
});

test.each([
  ['where claims can be allocated', claimScene(1, 50)],
  ['what each selector says', selectorScene()],
])('Rota and kube-scheduler agree on %s', async (_, given) => {
  const cases = await compareScene(cluster, given);

  expect(cases.filter(({ agree }) => !agree)).toEqual([]);
  expect(cases.filter(({ fits }) => fits).length).toBeGreaterThan(20);
  expect(cases.filter(({ fits }) => !fits).length).toBeGreaterThan(20);
});
