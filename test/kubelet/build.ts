/** Builds the guest's kernel, disk and container images from Debian's and conda-forge's packages. */
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { cachePath, fromConda, install, KUBERNETES } from '../../pkg/sandbox/binaries.ts';
import { ROOT } from '../../pkg/sandbox/paths.ts';

/** Nothing answers here, on the guest's loopback, so no pull can leave the guest. */
export const REGISTRY = '127.0.0.1:5000';

const script = (name: string): string => join(ROOT, 'test/kubelet', name);
const sha256 = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex');

function run(cwd: string, program: string, ...args: string[]): string {
  // Debian keeps mke2fs off an ordinary user's PATH.
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
  return execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
}

/** Fills a directory of the cache, unless one was made from the same inputs. */
async function cached(name: string, inputs: string[], fill: (out: string, scratch: string) => void) {
  const hash = sha256(inputs.map((file) => sha256(readFileSync(file))).join()).slice(0, 12);
  const target = cachePath(`guest-${name}-${hash}`, process.env);
  if (!existsSync(target)) {
    console.error(`Building ${target}`);
    await install(target, async (staging, { dir }) => {
      mkdirSync(staging);
      fill(staging, dir);
    });
  }
  return target;
}

/** An ext4 image of the directory, in which root owns the files. */
export function makeDisk(directory: string, file: string, size: string): void {
  const command = ['mke2fs', '-q', '-t', 'ext4', '-d', directory, file, size];
  const [program, ...args] = process.getuid?.() === 0 ? command : ['fakeroot', ...command];
  run(directory, program!, ...args);
}

/** Copies programs of the system at `from` into an image's files, with the libraries that they load. */
function addPrograms(files: string, from: string, programs: string[]): void {
  const loader = 'lib64/ld-linux-x86-64.so.2';
  const libraries = 'usr/lib/x86_64-linux-gnu';
  const copy = (source: string, target: string) => cpSync(source, join(files, target), { dereference: true });
  const ownLoader = join(from, libraries, basename(loader));
  copy(ownLoader, loader);
  for (const program of programs) {
    copy(join(from, program), join('usr/bin', basename(program)));
    const listed = run(
      from,
      ownLoader,
      '--library-path',
      join(from, libraries),
      '--list',
      join(from, program),
    );
    for (const [, name, path] of listed.matchAll(/(\S+) => (\/\S+)/g))
      copy(path!, join(libraries, basename(name!)));
  }
}

/** Packs a directory as `docker save` would, into `NAME.tar`. */
function packImage(files: string, out: string, name: string, config: object): void {
  const dir = `${files}.image`;
  mkdirSync(dir);
  // The guest unpacks a file in milliseconds, and there are thousands that no program reads.
  const unread = ['*.ts', '*.map', '*.md'].map((pattern) => `--exclude=${pattern}`);
  run(dir, 'tar', '--create', '--file=layer.tar', '--owner=0', '--group=0', ...unread, '-C', files, '.');
  const rootfs = { type: 'layers', diff_ids: [`sha256:${sha256(readFileSync(join(dir, 'layer.tar')))}`] };
  const image = {
    architecture: 'amd64',
    os: 'linux',
    rootfs,
    config: { Env: ['PATH=/usr/bin:/bin'], ...config },
  };
  const manifest = [{ Config: 'config.json', RepoTags: [`${REGISTRY}/${name}:test`], Layers: ['layer.tar'] }];
  writeFileSync(join(dir, 'config.json'), JSON.stringify(image));
  writeFileSync(join(dir, 'manifest.json'), JSON.stringify(manifest));
  run(dir, 'tar', '--create', `--file=${join(out, name)}.tar`, ...readdirSync(dir));
}

/** The directory of `vmlinuz`, `initrd`, `root.img`, `busybox` and `shell.tar`, an image with a shell and ssh. */
export async function buildSystem(): Promise<string> {
  const node = await fromConda(`kubernetes-node-${KUBERNETES}`, [`kubernetes-node=${KUBERNETES}`]);
  if (!node) throw new Error('the kubelet comes from conda-forge: install micromamba');
  const inputs = [script('build.ts'), script('unpack.sh'), join(node, 'kubelet')];
  return cached('system', inputs, (out, scratch) => {
    run(scratch, 'sh', script('unpack.sh'), out);
    const [root, shell] = [join(scratch, 'root'), join(scratch, 'shell')];
    cpSync(join(node, 'kubelet'), join(root, 'usr/bin/kubelet'));
    makeDisk(root, join(out, 'root.img'), '6G');
    addPrograms(shell, root, ['usr/bin/ssh', 'usr/bin/ssh-keygen', 'usr/sbin/sshd']);
    // It serves as the pause image too.
    packImage(shell, out, 'shell', { Cmd: ['sleep', '1000000'] });
  });
}

/** Writes `rota.tar` into `out`: the Dockerfile's /app, on this machine's Node.js in place of Alpine's. */
export function buildRotaImage(out: string, scratch: string): void {
  const files = join(scratch, 'rota');
  const packages = run(ROOT, 'npm', 'ls', '--omit=dev', '--all', '--parseable').trim().split('\n').slice(1);
  const app = ['package.json', 'dist', 'crds', 'deploy/chart/scheduler.yaml'];
  for (const path of [...app, ...packages.map((each) => each.slice(each.indexOf('node_modules')))]) {
    mkdirSync(dirname(join(files, 'app', path)), { recursive: true });
    cpSync(join(ROOT, path), join(files, 'app', path), { recursive: true, dereference: true });
  }
  addPrograms(files, '/', [process.execPath]);
  packImage(files, out, 'rota', { User: '1000:1000', Entrypoint: ['node', '/app/dist/cmd/rota.js'] });
}
