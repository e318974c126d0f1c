/** The programs that render and check deploy/. Pinned, since what they print differs between versions. */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fromConda } from '../pkg/sandbox/binaries.ts';
import { ROOT } from '../pkg/sandbox/paths.ts';

const PACKAGES = {
  helm: 'kubernetes-helm=4.2.0',
  promtool: 'prometheus=2.34.0',
  actionlint: 'actionlint=1.7.12',
  shellcheck: 'shellcheck=0.11.0',
};

/** From conda-forge where micromamba is installed, else from the PATH. */
export async function findTool(name: keyof typeof PACKAGES): Promise<string> {
  const directory = await fromConda(PACKAGES[name].replace('=', '-'), [PACKAGES[name]]);
  return directory ? join(directory, name) : name;
}

/** Runs in the project's directory and returns the standard output. A failure's message has both outputs. */
export async function runTool(name: keyof typeof PACKAGES, ...args: string[]): Promise<string> {
  const tool = await findTool(name);
  try {
    return execFileSync(tool, args, { cwd: ROOT, encoding: 'utf8', stdio: 'pipe' });
  } catch (error) {
    const { code, message, stdout } = error as NodeJS.ErrnoException & { stdout: string };
    throw new Error(
      code === 'ENOENT' ? `${name} is not on the PATH: install it, or micromamba` : message + stdout,
    );
  }
}
