/** Builds the program, then lends sandboxes to test files: started on demand, and wiped between files. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { KubeClient } from '../../pkg/kube/client.ts';
import { binaryDirectory, MissingProgram } from '../../pkg/sandbox/binaries.ts';
import { kubectl } from '../../pkg/sandbox/kubectl.ts';
import { ROOT } from '../../pkg/sandbox/paths.ts';
import { startSandbox } from '../../pkg/sandbox/sandbox.ts';
import { Supervisor } from '../../pkg/sandbox/supervisor.ts';
import { installAccounts } from './e2e-accounts.ts';
import { checkUnused } from './e2e-existing.ts';
import { checkpoint } from './e2e-reset.ts';

/** Copies the current context to a file that stands alone, and checks that the suite may run there. */
async function useExisting(project, file) {
  const supervisor = new Supervisor();
  const kubeconfig = join(supervisor.dir, 'kubeconfig');
  accessSync(file);
  writeFileSync(kubeconfig, await kubectl(supervisor, file, ['config', 'view', '--minify', '--flatten']));
  const client = await KubeClient.connect({ kubeconfig });
  await checkUnused(client).finally(() => client.close());
  project.provide('existingKubeconfig', kubeconfig);
  return () => supervisor.close();
}

export default async function setup(project) {
  const build = () => {
    execFileSync('npx', ['tsc', '--noCheck'], { cwd: ROOT, stdio: 'inherit' });
    execFileSync('npm', ['run', '--silent', 'build:page'], { cwd: ROOT, stdio: 'inherit' });
  };
  build();
  project.onTestsRerun(build);
  // Each test that needs a missing program finds that out for itself, and is skipped.
  await binaryDirectory().catch((error) => {
    if (!(error instanceof MissingProgram)) throw error;
  });
  if (process.env.ROTA_E2E_KUBECONFIG) return useExisting(project, process.env.ROTA_E2E_KUBECONFIG);

  const started = [];
  const idle = [];
  async function take() {
    const used = idle.pop();
    if (used) return used.reset().then(() => used);
    const sandbox = await startSandbox({ simulate: false });
    started.push(sandbox);
    await installAccounts(sandbox);
    return { sandbox, reset: await checkpoint(sandbox.etcdUrl) };
  }

  // A file has its sandbox for as long as it stays connected, so one that crashes gives it back too.
  const server = createServer(async (socket) => {
    const closed = once(socket.resume(), 'close').catch(() => {});
    try {
      const loan = await take();
      const { kubeconfig, etcdUrl } = loan.sandbox;
      socket.write(`${JSON.stringify({ kubeconfig, etcdUrl })}\n`);
      await closed;
      idle.push(loan);
    } catch (error) {
      socket.end(
        `${JSON.stringify({ error: { name: error.name, message: error.message, stack: error.stack } })}\n`,
      );
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  project.provide('sandboxPool', server.address().port);

  return async () => {
    server.close();
    await Promise.all(started.map((sandbox) => sandbox.stop()));
  };
}
