/** Builds the program, then keeps one sandbox for each test worker, started on demand and wiped between files. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { KubeClient } from '../../pkg/kube/client.ts';
import { binaryDirectory } from '../../pkg/sandbox/binaries.ts';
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
  const build = () => void execFileSync('npx', ['tsc', '--noCheck'], { cwd: ROOT, stdio: 'inherit' });
  build();
  project.onTestsRerun(build);
  await binaryDirectory();
  if (process.env.ROTA_E2E_KUBECONFIG) return useExisting(project, process.env.ROTA_E2E_KUBECONFIG);

  const workers = new Map();
  async function lend(worker) {
    if (workers.has(worker)) await workers.get(worker).reset();
    else {
      const sandbox = await startSandbox({ simulate: false });
      await installAccounts(sandbox);
      workers.set(worker, { sandbox, reset: await checkpoint(sandbox.etcdUrl) });
    }
    const { kubeconfig, etcdUrl } = workers.get(worker).sandbox;
    return JSON.stringify({ kubeconfig, etcdUrl });
  }

  const server = createServer((request, response) =>
    lend(request.url).then(
      (answer) => response.end(answer),
      (error) => response.writeHead(500).end(error.stack),
    ),
  ).listen(0, '127.0.0.1');
  await once(server, 'listening');
  project.provide('sandboxPool', `http://127.0.0.1:${server.address().port}`);

  return async () => {
    server.close().closeAllConnections();
    await Promise.all([...workers.values()].map(({ sandbox }) => sandbox.stop()));
  };
}
