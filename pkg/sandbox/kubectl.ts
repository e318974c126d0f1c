import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { findBinary } from './binaries.ts';
import type { Supervisor } from './supervisor.ts';

/** Runs kubectl, with its cache in the supervisor's directory. Resolves to the standard output. */
export async function kubectl(
  supervisor: Supervisor,
  kubeconfig: string,
  args: string[],
  input?: string,
): Promise<string> {
  const binary = await findBinary('kubectl');
  const env = {
    ...process.env,
    KUBECONFIG: kubeconfig,
    KUBECACHEDIR: join(supervisor.dir, 'kubectl'),
    KUBERC: 'off',
  };
  return new Promise((resolve, reject) => {
    const child = execFile(binary, args, { env, maxBuffer: 2 ** 28 }, (error, stdout) =>
      error ? reject(Object.assign(error, { stdout })) : resolve(stdout),
    );
    // If kubectl exits without reading, its own message says more than the broken pipe.
    child.stdin!.on('error', () => {}).end(input);
  });
}
