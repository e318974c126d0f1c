/** The programs that tests use beside the control plane. Pinned, where what they print differs between versions. */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { cachePath, fromConda, install, MissingProgram } from '../pkg/sandbox/binaries.ts';
import { ROOT } from '../pkg/sandbox/paths.ts';

const CONDA = {
  helm: 'kubernetes-helm=4.2.0',
  helm3: 'kubernetes-helm=3.19.0',
  actionlint: 'actionlint=1.7.12',
  shellcheck: 'shellcheck=0.11.0',
};

type Tool = keyof typeof CONDA | 'prometheus' | 'promtool' | 'chromium';

/** The path of the first of these that is on the PATH. */
function onPath(...names: string[]): string | undefined {
  const script = 'for name; do command -v "$name" && break; done';
  return (
    spawnSync('/bin/sh', ['-c', script, 'sh', ...names], { encoding: 'utf8' }).stdout.trim() || undefined
  );
}

/**
 * Unpacks the system's packages into the cache, which needs no root. `fetch` is the apt-get command that
 * downloads them, and `finish` may add files. Returns the program's path.
 */
async function fromApt(
  name: string,
  program: string,
  fetch: string[],
  finish?: (staging: string) => void,
): Promise<string> {
  const target = cachePath(name, process.env);
  const missing = (why: string) =>
    new MissingProgram(
      `${basename(program)} is not on the PATH, and ${why}. Install it with your package manager.`,
    );
  if (existsSync(target)) return join(target, program);
  if (!onPath('apt-get')) throw missing('there is no apt to fetch it from');
  console.error(`Unpacking ${name} from apt into ${target}`);
  await install(target, async (staging, { dir }) => {
    const run = (file: string, ...args: string[]) => execFileSync(file, args, { cwd: dir, stdio: 'pipe' });
    const settings = ['Dir::State::Lists', 'Dir::Cache', 'Dir::Cache::Archives'].map(
      (key) => `${key}=${dir}`,
    );
    const apt = [...settings, 'Debug::NoLocking=true'].flatMap((setting) => ['-o', setting]);
    mkdirSync(join(dir, 'partial'));
    try {
      run('apt-get', ...apt, 'update');
      run('apt-get', ...apt, ...fetch);
      for (const file of readdirSync(dir))
        if (file.endsWith('.deb')) run('dpkg-deb', '--extract', file, staging);
      finish?.(staging);
    } catch {
      throw missing('apt could not supply it');
    }
  });
  return join(target, program);
}

/** Starts the unpacked browser on the libraries and fonts that were unpacked with it. */
const LAUNCHER = `#!/bin/sh
here=$(dirname "$0")
for each in "$here"/usr/lib/*-linux-* "$here"/usr/lib/*-linux-*/pulseaudio "$here"/lib/*-linux-*; do
  LD_LIBRARY_PATH=$each\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH FONTCONFIG_FILE="$here/fonts.conf"
exec "$here/usr/lib/chromium/chromium" "$@"
`;
const FONTS = `<fontconfig>
  <dir prefix="relative">usr/share/fonts</dir>
  <cachedir prefix="xdg">rota/fonts</cachedir>
</fontconfig>
`;

function chromiumFromApt(): Promise<string> {
  // This downloads the packages, and those of their dependencies that the system lacks.
  const fetch = ['install', '--download-only', '--reinstall', '--no-install-recommends', '--yes'];
  return fromApt('chromium', 'chromium', [...fetch, 'chromium', 'fonts-dejavu-core'], (staging) => {
    writeFileSync(join(staging, 'fonts.conf'), FONTS);
    writeFileSync(join(staging, 'chromium'), LAUNCHER, { mode: 0o755 });
    execFileSync(join(staging, 'chromium'), ['--version'], { stdio: 'pipe' });
  });
}

/** From conda-forge where micromamba is installed, else from the PATH. Prometheus and Chromium: the PATH, else apt. */
export async function findTool(name: Tool): Promise<string> {
  if (name === 'chromium') {
    return process.env.CHROMIUM || onPath(name, 'chromium-browser', 'google-chrome') || chromiumFromApt();
  }
  if (name === 'prometheus' || name === 'promtool') {
    // Older releases have promtool in the server's package.
    const fetch = ['download', '?or(?exact-name(promtool),?exact-name(prometheus))'];
    return onPath(name) ?? fromApt('promtool', `usr/bin/${name}`, fetch);
  }
  const directory = await fromConda(CONDA[name].replace('=', '-'), [CONDA[name]]);
  const found = directory ? join(directory, name === 'helm3' ? 'helm' : name) : onPath(name);
  if (found) return found;
  throw new MissingProgram(
    `${name} is not on the PATH. Put it there, or install micromamba to have it fetched.`,
  );
}

/** Runs in the project's directory and returns the standard output. A failure's message has both outputs. */
export async function runTool(name: Tool, ...args: string[]): Promise<string> {
  const tool = await findTool(name);
  try {
    return execFileSync(tool, args, { cwd: ROOT, encoding: 'utf8', stdio: 'pipe' });
  } catch (error) {
    const { message, stdout } = error as Error & { stdout: string };
    throw new Error(message + stdout);
  }
}
