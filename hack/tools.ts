/** The programs that render and check deploy/. Pinned, since what they print differs between versions. */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { cachePath, fromConda, install } from '../pkg/sandbox/binaries.ts';
import { ROOT } from '../pkg/sandbox/paths.ts';

const PACKAGES = {
  helm: 'kubernetes-helm=4.2.0',
  actionlint: 'actionlint=1.7.12',
  shellcheck: 'shellcheck=0.11.0',
};

type Tool = keyof typeof PACKAGES | 'promtool' | 'prometheus';

const onPath = (name: string): boolean => !spawnSync(name, ['--version']).error;

/** conda-forge has no promtool. This unpacks the system's package into the cache, which needs no root. */
async function prometheusFromApt(name: Tool): Promise<string> {
  const target = cachePath('promtool', process.env);
  if (!existsSync(target)) {
    console.error(`Unpacking promtool from apt into ${target}`);
    await install(target, async (staging, { dir }) => {
      const run = (program: string, ...args: string[]) =>
        execFileSync(program, args, { cwd: dir, stdio: 'pipe' });
      const apt = ['-o', `Dir::State::Lists=${dir}`, '-o', `Dir::Cache=${dir}`];
      mkdirSync(join(dir, 'partial'));
      run('apt-get', ...apt, 'update');
      // Older releases have promtool in the server's package.
      run('apt-get', ...apt, 'download', '?or(?exact-name(promtool),?exact-name(prometheus))');
      for (const file of readdirSync(dir))
        if (file.endsWith('.deb')) run('dpkg-deb', '--extract', file, staging);
    });
  }
  return join(target, 'usr/bin', name);
}

/** From conda-forge where micromamba is installed, else from the PATH. Prometheus: from the PATH, else from apt. */
export async function findTool(name: Tool): Promise<string> {
  if (name === 'promtool' || name === 'prometheus')
    return onPath(name) || !onPath('apt-get') ? name : prometheusFromApt(name);
  const directory = await fromConda(PACKAGES[name].replace('=', '-'), [PACKAGES[name]]);
  return directory ? join(directory, name) : name;
}

/** Runs in the project's directory and returns the standard output. A failure's message has both outputs. */
export async function runTool(name: Tool, ...args: string[]): Promise<string> {
  const tool = await findTool(name);
  try {
    return execFileSync(tool, args, { cwd: ROOT, encoding: 'utf8', stdio: 'pipe' });
  } catch (error) {
    const { code, message, stdout } = error as NodeJS.ErrnoException & { stdout: string };
    throw new Error(code === 'ENOENT' ? `${name} is not on the PATH: see CONTRIBUTING.md` : message + stdout);
  }
}
