/** Installs the package outside the checkout, from a tarball and from git, and uses it as a user would. */
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { findBinary } from '../../pkg/sandbox/binaries.ts';
import { kubectl } from '../../pkg/sandbox/kubectl.ts';
import { CRDS, ROOT } from '../../pkg/sandbox/paths.ts';
import { Supervisor } from '../../pkg/sandbox/supervisor.ts';
import { job, task } from '../support/jobs.ts';

const PLUGIN = `
import { abstain, definePlugin, reject, z } from 'rota/plugin';

export default definePlugin({
  name: 'approval',
  args: z.strictObject({ annotation: z.string() }),
  create: ({ annotation }) => ({
    jobEnqueueable: (job) => job.annotations[annotation] ? abstain : reject('Unapproved', 'nobody has approved it'),
  }),
});`;
const CONFIG = {
  actions: 'enqueue, allocate',
  tiers: [{ plugins: [{ name: 'approval', arguments: { annotation: 'approved' } }, { name: 'predicates' }] }],
};

const MANIFEST = '{"type": "module"}';
const INSTALL_TIMEOUT = 600_000;

const supervisor = new Supervisor();
const clone = join(supervisor.dir, 'clone');
const project = join(supervisor.dir, 'project');
/** `npm test` passes its own directory and settings down in these. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_config_(local_)?prefix$/.test(name)),
);

async function run(cwd, program, ...args) {
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(error.message + error.stdout);
  });
  return stdout.trim();
}

const write = (name, text) => writeFileSync(join(project, name), text);
const install = (source) =>
  run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);

// A copy, so that uncommitted changes count and packing does not rebuild dist/ under the other tests.
beforeAll(async () => {
  const files = await run(ROOT, 'git', 'ls-files', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\n').filter((each) => existsSync(join(ROOT, each)))) {
    cpSync(join(ROOT, file), join(clone, file), { recursive: true, verbatimSymlinks: true });
  }
  const git = (...args) =>
    run(clone, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args);
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '--message=Copy');
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
  mkdirSync(project);
  write('package.json', MANIFEST);
  await install(join(clone, await run(clone, 'npm', 'pack', '--silent')));
}, INSTALL_TIMEOUT);
afterAll(() => supervisor.close());

test('installed from a tarball, it runs a Job in the sandbox under a typed plugin of the user', async () => {
  await findBinary('kube-apiserver');
  expect(readdirSync(join(project, 'node_modules/rota/crds'))).toEqual(readdirSync(CRDS));
  expect(readdirSync(join(project, 'node_modules/rota/dist/page'))).toEqual(['main.js', 'style.css']);
  expect(await run(project, 'node_modules/.bin/kubectl-rota', '--help')).toMatch(/controller/);

  const tsc = (file) =>
    run(
      project,
      join(ROOT, 'node_modules/.bin/tsc'),
      '--strict',
      '--skipLibCheck',
      '--module',
      'nodenext',
      file,
    );
  write('approval.ts', PLUGIN);
  write('typo.ts', PLUGIN.replace('job.annotations', 'job.anotations'));
  await tsc('approval.ts');
  await expect(tsc('typo.ts')).rejects.toThrow("'anotations' does not exist on type 'Job'");

  write('config.yaml', stringify(CONFIG));
  const sandbox = await supervisor.spawn('rota', join(project, 'node_modules/.bin/rota'), [
    'sandbox',
    `--plugin=${project}/approval.js`,
    `--scheduler-conf=${project}/config.yaml`,
  ]);
  const kubeconfig = await sandbox.until(() => sandbox.logs().match(/^export KUBECONFIG=(.*)/m)?.[1]);
  const control = (args, input) => kubectl(supervisor, kubeconfig, args.split(' '), input);
  const tasks = [task('main', 2, { cpu: 1, runTime: '0s' })];
  const jobs = [job('early', tasks), job('approved', tasks, { annotations: { approved: 'today' } })];
  await control('create --validate=false --filename=-', jobs.map((each) => stringify(each)).join('---\n'));

  await control('wait vcjob/approved --for=jsonpath={.status.state.phase}=Completed --timeout=60s');
  await expect
    .poll(() => control('get vcjob/early --output=jsonpath={.status.state}'))
    .toMatch('nobody has approved it');
  expect(await sandbox.stop()).toBe(0);
});

test('installed from git, it has the same files', { timeout: INSTALL_TIMEOUT }, async () => {
  const [installed, packed] = [join(project, 'node_modules/rota'), join(supervisor.dir, 'packed')];
  renameSync(installed, packed);
  write('package.json', MANIFEST);
  await install(`git+file://${clone}`);

  expect(await run(project, 'git', 'diff', '--no-index', '--summary', '--stat', packed, installed)).toBe('');
  expect(await run(project, 'node_modules/.bin/kubectl-rota', '--help')).toMatch(/controller/);
});
