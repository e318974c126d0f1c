/** Finds the control plane's programs, and installs them on first use. */
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { parse } from 'yaml';
import { Supervisor } from './supervisor.ts';

export const KUBERNETES = '1.34.3';
const CONDA_PACKAGES = [`kubernetes-server=${KUBERNETES}`, `kubernetes-client=${KUBERNETES}`, 'etcd'];
/** controller-tools does not build every patch release. */
const ENVTEST = 'v1.34.1';
const ENVTEST_INDEX =
  'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';
const DOWNLOAD_TIMEOUT = 30 * 60_000;

export type Binary =
  'etcd' | 'etcdctl' | 'kube-apiserver' | 'kubectl' | 'kube-controller-manager' | 'kube-scheduler';

export interface Source {
  env?: NodeJS.ProcessEnv;
  envtestIndex?: string;
  progress?: (message: string) => void;
}

/** A program is not here and cannot be fetched. The message's first line says how to get it. */
export class MissingProgram extends Error {
  override readonly name = 'MissingProgram';
}

interface EnvtestIndex {
  releases?: Record<string, Record<string, { hash: string; selfLink: string }>>;
}

/** The directory of the control plane's programs: KUBEBUILDER_ASSETS, else conda-forge's, else envtest's. */
export async function binaryDirectory(source: Source = {}): Promise<string> {
  const { KUBEBUILDER_ASSETS } = source.env ?? process.env;
  if (KUBEBUILDER_ASSETS) return resolve(KUBEBUILDER_ASSETS);
  return (await fromConda(`kubernetes-${KUBERNETES}`, CONDA_PACKAGES, source)) ?? fromEnvtest(source);
}

export async function findBinary(name: Binary, source: Source = {}): Promise<string> {
  const directory = await binaryDirectory(source);
  if (existsSync(join(directory, name))) return join(directory, name);
  throw new MissingProgram(
    `${name} is not in ${directory}. Set KUBEBUILDER_ASSETS to a directory that has it, or unset that ` +
      'and install micromamba: envtest releases hold only etcd, kube-apiserver and kubectl.',
  );
}

/** The `bin` directory of these conda-forge packages. Undefined if that takes a micromamba and there is none. */
export async function fromConda(
  name: string,
  packages: string[],
  source: Source = {},
): Promise<string | undefined> {
  const { env = process.env, progress = console.error } = source;
  const target = cachePath(name, env);
  if (!existsSync(target)) {
    if (spawnSync('micromamba', ['--version'], { env }).error) return undefined;
    progress(`Installing ${packages.join(' ')} from conda-forge into ${target}`);
    await install(target, async (staging, supervisor) => {
      const args = [
        'create',
        '--yes',
        '--prefix',
        staging,
        '--override-channels',
        '--channel',
        'conda-forge',
      ];
      const micromamba = await supervisor.spawn('micromamba', 'micromamba', [...args, ...packages], env);
      const start = Date.now();
      const timer = setInterval(
        () => progress(`  still installing (${Math.round((Date.now() - start) / 1000)}s)`),
        5000,
      );
      if ((await micromamba.exited.finally(() => clearInterval(timer))) !== 0) {
        const advice = `cannot install ${packages.join(' ')}. Check that it can reach conda-forge, and try again`;
        throw new MissingProgram(micromamba.failure(advice).message);
      }
    });
  }
  return join(target, 'bin');
}

async function fromEnvtest(source: Source): Promise<string> {
  const { env = process.env, progress = console.error, envtestIndex = ENVTEST_INDEX } = source;
  const release = `envtest-${ENVTEST}-${process.platform}-${process.arch.replace('x64', 'amd64')}`;
  const target = cachePath(release, env);
  if (existsSync(target)) return target;

  const index: EnvtestIndex | null = await get(envtestIndex)
    .then(async (response) => parse(await response.text()))
    .catch(failed(envtestIndex));
  const entry = index?.releases?.[ENVTEST]?.[`${release}.tar.gz`];
  if (!entry) throw new Error(`${envtestIndex} does not list ${release}.tar.gz`);
  progress(`Downloading ${entry.selfLink} into ${target}`);
  await install(target, async (staging, supervisor) => {
    const archive = join(supervisor.dir, 'archive.tar.gz');
    const hash = await download(entry.selfLink, archive, progress).catch(failed(entry.selfLink));
    if (hash !== entry.hash) {
      throw new Error(`${entry.selfLink} has the SHA-512 checksum ${hash}, but the index says ${entry.hash}`);
    }
    await mkdir(staging);
    const tar = await supervisor.spawn('tar', 'tar', [
      '-xzf',
      archive,
      '-C',
      staging,
      '--strip-components=2',
    ]);
    if ((await tar.exited) !== 0) throw tar.failure('failed');
  });
  return target;
}

export function cachePath(name: string, env: NodeJS.ProcessEnv): string {
  return resolve(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'rota', name);
}

/** Fills a directory beside `target` and renames it, so that nobody ever sees half an install. */
export async function install(
  target: string,
  fill: (staging: string, supervisor: Supervisor) => Promise<void>,
): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  const supervisor = new Supervisor(dirname(target));
  try {
    const staging = join(supervisor.dir, 'staging');
    await fill(staging, supervisor);
    await rename(staging, target);
  } catch (error) {
    // Another process may have won the race, with the same files.
    if (!existsSync(target)) throw error;
  } finally {
    await supervisor.close();
  }
}

const failed = (url: string) => (error: Error) => {
  throw new MissingProgram(
    `cannot download ${url} (${error.cause ?? error.message}). Try again, install micromamba, or set KUBEBUILDER_ASSETS.`,
  );
};

async function get(url: string): Promise<Response> {
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response;
}

/** Returns the file's SHA-512. */
async function download(url: string, file: string, progress: (message: string) => void): Promise<string> {
  const response = await get(url);
  const size = Number(response.headers.get('content-length'));
  const hash = createHash('sha512');
  let received = 0;
  let shown = 0;
  await pipeline(async function* () {
    for await (const chunk of response.body!) {
      hash.update(chunk);
      received += chunk.length;
      const tenths = size > 0 ? Math.floor((10 * received) / size) : 0;
      if (tenths > shown) progress(`  ${tenths * 10}% of ${Math.ceil(size / 2 ** 20)} MiB`);
      shown = tenths;
      yield chunk;
    }
  }, createWriteStream(file));
  return hash.digest('hex');
}
