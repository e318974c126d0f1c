import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { findBinary } from '../../../pkg/sandbox/binaries.ts';
import { Supervisor } from '../../../pkg/sandbox/supervisor.ts';

const ARCHIVE = `envtest-v1.34.1-${process.platform}-${process.arch.replace('x64', 'amd64')}.tar.gz`;
let scratch;
let source;
let shown;
let release;

const cached = () => readdirSync(join(scratch.dir, 'cache/rota'));

function script(path, body) {
  const file = join(scratch.dir, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return file;
}

/** Serves an index and an archive laid out as controller-tools' are. */
async function serveRelease() {
  for (const name of ['etcd', 'kube-apiserver', 'kubectl'])
    script(`controller-tools/envtest/${name}`, `echo ${name}`);
  const archive = execFileSync('tar', ['-czf', '-', 'controller-tools'], { cwd: scratch.dir });
  const state = {
    hash: createHash('sha512').update(archive).digest('hex'),
    name: ARCHIVE,
    cut: false,
    requests: 0,
  };
  const server = createServer((request, response) => {
    state.requests++;
    const entry = { hash: state.hash, selfLink: `${state.url}/archive` };
    if (request.url === '/index')
      return response.end(stringify({ releases: { 'v1.34.1': { [state.name]: entry } } }));
    response.setHeader('content-length', archive.length);
    if (state.cut) response.write(archive.subarray(0, 50), () => response.destroy());
    else response.end(archive);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(state, { url: `http://127.0.0.1:${server.address().port}` });
}

/** Puts a micromamba on the PATH that runs `body` with the prefix in $4. */
function micromamba(body) {
  script('path/micromamba', `[ "$1" = --version ] && exit\nPATH=/usr/bin:/bin\n${body}`);
}

beforeEach(async () => {
  scratch = new Supervisor();
  release = await serveRelease();
  shown = [];
  const env = { XDG_CACHE_HOME: join(scratch.dir, 'cache'), PATH: join(scratch.dir, 'path') };
  source = { env, envtestIndex: `${release.url}/index`, progress: (line) => shown.push(line) };
});

afterEach(() => scratch.close());

test('KUBEBUILDER_ASSETS comes first, and a program that it lacks is named', async () => {
  const etcd = script('assets/etcd', '');
  micromamba('exit 1');
  source.env.KUBEBUILDER_ASSETS = dirname(etcd);

  expect(await findBinary('etcd', source)).toBe(etcd);
  await expect(findBinary('kubectl', source)).rejects.toThrow(`kubectl is not in ${dirname(etcd)}`);
  expect(shown).toEqual([]);
});

test('micromamba installs the pinned version from conda-forge alone, once', async () => {
  micromamba('mkdir -p "$4/bin"; echo "$@" > "$4/bin/etcd"');
  const etcd = await findBinary('etcd', source);
  micromamba('exit 1');

  expect(await findBinary('etcd', source)).toBe(etcd);
  expect(readFileSync(etcd, 'utf8')).toMatch(
    '--override-channels --channel conda-forge kubernetes-server=1.34.3',
  );
  expect(release.requests).toBe(0);
});

test('a failed install shows what micromamba said, and leaves nothing', async () => {
  micromamba('mkdir -p "$4/bin"; touch "$4/bin/etcd"; echo no space left >&2; exit 1');

  await expect(findBinary('etcd', source)).rejects.toThrow('no space left');
  expect(cached()).toEqual([]);
});

test('without micromamba the envtest release is downloaded with progress, then taken from the cache', async () => {
  const kubectl = await findBinary('kubectl', source);
  await findBinary('etcd', source);

  expect(execFileSync(kubectl, { encoding: 'utf8' })).toBe('kubectl\n');
  expect(shown.join('\n')).toMatch(/Downloading[\s\S]*100%/);
  expect(release.requests).toBe(2);
  await expect(findBinary('kube-scheduler', source)).rejects.toThrow(
    /kube-scheduler is not in .* install micromamba/,
  );
});

test('several installs at once end with one copy', async () => {
  const found = await Promise.all([1, 2, 3].map(() => findBinary('etcd', source)));

  expect(new Set(found).size).toBe(1);
  expect(cached()).toEqual([ARCHIVE.replace('.tar.gz', '')]);
});

test('an archive with another checksum is refused', async () => {
  release.hash = '0'.repeat(128);

  await expect(findBinary('etcd', source)).rejects.toThrow(/checksum \w+, but the index says 0+/);
  expect(cached()).toEqual([]);
});

test('a download that is cut leaves nothing, and the next one works', async () => {
  release.cut = true;
  await expect(findBinary('etcd', source)).rejects.toThrow(`cannot download ${release.url}/archive`);
  expect(cached()).toEqual([]);

  release.cut = false;
  expect(await findBinary('etcd', source)).toMatch(/etcd$/);
});

test('a platform without a release is named', async () => {
  release.name = 'envtest-v1.34.1-plan9-mips.tar.gz';

  await expect(findBinary('etcd', source)).rejects.toThrow(`does not list ${ARCHIVE}`);
});
