/** A stand-in for Volcano's Helm release, and a way to run the commands of docs/volcano.md against it. */
import { execFile } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { parse, stringify } from 'yaml';
import { findBinary } from '../../pkg/sandbox/binaries.ts';
import { CRDS, ROOT } from '../../pkg/sandbox/paths.ts';

export const VOLCANO_CONFIG = 'actions: "enqueue, allocate"\ntiers: [{plugins: [{name: gang}]}]\n';

/** As in Volcano's chart, the CRDs are templates, which `helm uninstall` deletes. These check nothing. */
function releaseObjects() {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const crds = readdirSync(CRDS).map((file) => {
    const { apiVersion, kind, metadata, spec } = parse(readFileSync(join(CRDS, file), 'utf8'));
    const versions = spec.versions.map((version) => ({ ...version, schema }));
    return { apiVersion, kind, metadata: { name: metadata.name }, spec: { ...spec, versions } };
  });
  const object = (apiVersion, kind, name, rest) => ({ apiVersion, kind, metadata: { name }, ...rest });
  const deployments = ['scheduler', 'controllers', 'admission'].map((app) => {
    const template = { metadata: { labels: { app } }, spec: { containers: [{ name: app, image: app }] } };
    const spec = { replicas: 1, selector: { matchLabels: { app } }, template };
    return object('apps/v1', 'Deployment', `volcano-${app}`, { spec });
  });
  const data = { 'volcano-scheduler.conf': VOLCANO_CONFIG };
  return [
    ...crds,
    ...deployments,
    object('v1', 'ConfigMap', 'volcano-scheduler-configmap', { data }),
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'volcano-admission'),
  ];
}

/** The shell commands under a heading of the page, less the dry run, which never ends. */
export function stepsOf(heading) {
  const sections = readFileSync(join(ROOT, 'docs/volcano.md'), 'utf8').split(/^#+ /m);
  const section = sections.find((each) => each.startsWith(`${heading}\n`));
  const blocks = [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => script);
  return blocks.join('').replace(/^.*--dry-run.*$/m, '');
}

/** Returns a function that runs a script in a directory like a checkout, with Volcano's chart in `volcano`. */
export async function shellWith(helm, cluster) {
  const cwd = mkdtempSync(join(cluster.supervisor.dir, 'move-'));
  mkdirSync(join(cwd, 'volcano/templates'), { recursive: true });
  writeFileSync(join(cwd, 'volcano/Chart.yaml'), 'apiVersion: v2\nname: volcano\nversion: 1.0.0\n');
  const documents = releaseObjects().map((each) => stringify(each));
  writeFileSync(join(cwd, 'volcano/templates/all.yaml'), documents.join('---\n'));
  const links = { helm, kubectl: await findBinary('kubectl'), deploy: join(ROOT, 'deploy') };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(cwd, name));
  cpSync(CRDS, join(cwd, 'crds'), { recursive: true });
  const env = { PATH: cwd + delimiter + process.env.PATH, HOME: cwd, KUBECONFIG: cluster.kubeconfig };
  return (script) => promisify(execFile)('bash', ['--norc', '-euo', 'pipefail', '-c', script], { cwd, env });
}
