/** `npm run test:differential [-- --seed 1 --scenes 25]`: Rota's placement rules against kube-scheduler's. */
import { Command, Option } from 'commander';
import { startSandbox } from '../../pkg/sandbox/sandbox.ts';
import { claimScene } from '../support/claim-scenes.ts';
import { compareScene } from '../support/differential.ts';
import { checkpoint } from '../support/e2e-reset.ts';
import { scene } from '../support/placement-scenes.ts';

const PROBES = 80;
const FAMILIES = { rules: scene, claims: claimScene };

const command = new Command('npm run test:differential --')
  .option('--seed <number>', 'the seed of the first cluster', Number, 1)
  .option('--scenes <number>', `how many clusters of each family, each with ${PROBES} probe pods`, Number, 20)
  .addOption(new Option('--only <family>', 'one family of clusters').choices(Object.keys(FAMILIES)));
const { seed, scenes, only } = command.parse().opts();
if (!Number.isInteger(seed) || !(scenes >= 1)) command.error('--seed and --scenes take whole numbers');

const sandbox = await startSandbox({ simulate: false });
const cases = [];
try {
  const reset = await checkpoint(sandbox.etcdUrl);
  for (let index = 0; index < scenes; index++) {
    for (const family of only ? [only] : Object.keys(FAMILIES)) {
      const found = await compareScene(sandbox, FAMILIES[family](seed + index, PROBES));
      cases.push(...found.map((each) => ({ family, seed: seed + index, ...each })));
      await reset();
    }
    console.error(`seed ${index + 1} of ${scenes}`);
  }
} finally {
  await sandbox.stop();
}

const summary = (some) => ({
  cases: some.length,
  'may go': some.filter(({ fits }) => fits).length,
  'may not': some.filter(({ fits }) => !fits).length,
  disagreements: some.filter(({ agree }) => !agree).length,
});
console.table({
  pinned: summary(cases.filter(({ family, pinned }) => family === 'rules' && pinned)),
  'not pinned': summary(cases.filter(({ family, pinned }) => family === 'rules' && !pinned)),
  claims: summary(cases.filter(({ family }) => family === 'claims')),
});

const byRule = {};
for (const { reason } of cases.filter((each) => each.reason)) {
  const rule = reason.replace(/ (bound-\d+|rack|\S+\.io\/\S+)/, '');
  byRule[rule] = (byRule[rule] ?? 0) + 1;
}
console.table(
  Object.entries(byRule)
    .sort()
    .map(([rule, refusals]) => ({ 'first rule that refuses': rule, refusals })),
);

for (const each of cases.filter(({ agree }) => !agree)) {
  console.log(JSON.stringify(each));
  process.exitCode = 1;
}
