/** Renders the chart's defaults into deploy/rota.yaml. With --check, fails if that file is stale. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ROOT } from '../pkg/sandbox/paths.ts';
import { runTool } from './tools.ts';

const HEAD = `# Rendered from deploy/chart by hack/render-deploy.ts. Apply crds/ first.
apiVersion: v1
kind: Namespace
metadata:
  name: volcano-system
`;

const { values } = parseArgs({ options: { check: { type: 'boolean' } } });
const file = join(ROOT, 'deploy/rota.yaml');
const chart = await runTool(
  'helm',
  'template',
  'rota',
  'deploy/chart',
  '--namespace=volcano-system',
  '--no-hooks',
);
// Versions of Helm differ in the empty lines between documents.
const rendered = `${HEAD}${chart.replace(/\n+---\n/g, '\n---\n').trim()}\n`;

if (!values.check) writeFileSync(file, rendered);
else if (readFileSync(file, 'utf8') !== rendered) {
  console.error('deploy/rota.yaml is stale: run `npx tsx hack/render-deploy.ts`');
  process.exitCode = 1;
}
