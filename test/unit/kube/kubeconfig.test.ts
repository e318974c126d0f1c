import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Credentials } from '../../../pkg/kube/credentials.ts';
import { findTarget } from '../../../pkg/kube/kubeconfig.ts';

let home;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'rota-kubeconfig-'));
});
afterEach(() => {
  rmSync(home, { recursive: true });
  vi.useRealTimers();
});

function write(name, text) {
  const path = join(home, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

const config = (name, { cluster = '', user = 'token: secret' } = {}) => `
current-context: ${name}
contexts:
- {name: ${name}, context: {cluster: ${name}, user: me, namespace: ${name}-space}}
clusters:
- {name: ${name}, cluster: {server: "https://${name}.example:6443", ${cluster}}}
users:
- {name: me, user: {${user}}}
`;
const find = (options, env) => findTarget(options, { HOME: home, ...env });
const targetOf = (text, options) => find({ kubeconfig: write('config', text), ...options });

test('the flag wins over KUBECONFIG, which wins over the home directory', () => {
  write('.kube/config', config('home'));
  const KUBECONFIG = write('variable', config('variable'));
  const kubeconfig = write('flag', config('flag'));
  expect(find({}).namespace).toBe('home-space');
  expect(find({}, { KUBECONFIG }).namespace).toBe('variable-space');
  expect(find({ kubeconfig }, { KUBECONFIG }).server.host).toBe('flag.example:6443');
  expect(find({ kubeconfig, master: 'other.example' }).server.origin).toBe('https://other.example');
});

test('in a KUBECONFIG list the first definition wins, and missing or empty files are passed over', () => {
  const files = [
    join(home, 'absent'),
    write('empty', ''),
    write('one', config('one', { user: 'token: first' })),
    write('two', config('two', { user: 'token: second' })),
  ];
  const env = { KUBECONFIG: files.join(delimiter) };
  expect(find({}, env).namespace).toBe('one-space');
  expect(find({ context: 'two' }, env)).toMatchObject({ namespace: 'two-space', user: { token: 'first' } });
});

test('a BOM, CRLF and comments change nothing', () => {
  const saved = `\uFEFF# my cluster${config('a')}`.replaceAll('\n', '\r\n');
  expect(targetOf(saved)).toEqual(targetOf(config('a')));
});

test('with no cluster in sight it says where it looked, and guesses none', () => {
  expect(() => find({})).toThrow(/no cluster to connect to: found no .*\.kube\/config.*--kubeconfig/);
  expect(() => find({ kubeconfig: join(home, 'absent') })).toThrow(/cannot read kubeconfig .*absent/);
});

test('mistakes and unsupported settings are named', () => {
  expect(() => targetOf(config('a'), { context: 'b' })).toThrow('has no context "b" (it has: a)');
  expect(() => targetOf('clusters: []')).toThrow('sets no current-context');
  expect(() => targetOf('users: {me: 1}')).toThrow('"users" must be a list');
  expect(() => targetOf(config('a', { cluster: 'proxy-url: "ftp://p"' }))).toThrow('"proxy-url" must be');
  expect(() => targetOf(config('a'), { master: 'ftp://a.example' })).toThrow('must start with https://');
});

test('over plain HTTP no credentials are sent', () => {
  const text = config('a', { user: 'token: secret, exec: {command: login}, as: someone' });
  expect(targetOf(text, { master: 'http://127.0.0.1:8001' }).user).toEqual({ as: 'someone' });
});

test.each([
  ['a.example', '', true],
  ['a.example', 'other.example, A.example ', false],
  ['a.example', '*', false],
  ['api.a.example', 'a.example', false],
  ['api.a.example', '*.a.example', false],
  ['a.example', '.a.example', true],
  ['nota.example', 'a.example,,', true],
  ['a.example', 'a.example:443', false],
  ['a.example:6443', 'a.example:443', true],
  ['192.0.2.9', '192.0.2.0/24', false],
  ['192.0.2.9', '192.0.2.0/29,192.0.2.0/99,192.0.2.0/x,2.9,::/0', true],
  ['[2001:db8::1]:6443', '2001:db8::/32', false],
  ['[2001:db8::1]:6443', '[2001:db8:0::1]:6443', false],
  ['[2001:db8::1]', '2001:db8::2', true],
  ['localhost', '', false],
  ['127.0.0.2', '', false],
  ['[::1]', '', false],
])('%s with NO_PROXY=%j goes through HTTPS_PROXY: %s', (master, no_proxy, proxied) => {
  const { proxy } = find({ master }, { HTTPS_PROXY: 'proxy.example:3128', no_proxy });
  expect(proxy?.origin).toBe(proxied ? 'http://proxy.example:3128' : undefined);
});

test('proxy-url wins over the environment, and plain HTTP has its own variable', () => {
  const env = { https_proxy: 'http://secure.example', HTTP_PROXY: 'http://plain.example' };
  const kubeconfig = write('config', config('a', { cluster: 'proxy-url: "socks5://own.example"' }));
  expect(find({ kubeconfig }, { ...env, NO_PROXY: '*' }).proxy.host).toBe('own.example');
  expect(find({ master: 'a.example' }, env).proxy.host).toBe('secure.example');
  expect(find({ master: 'http://a.example' }, env).proxy.host).toBe('plain.example');
});

test('a syntax error gives its line, and does not quote a secret', () => {
  const broken = () => targetOf('users:\n- user: {token: "hunter2}\n  name: me: you');
  expect(broken).toThrow(/line \d/);
  expect(broken).not.toThrow('hunter2');
});

test('files are found beside the kubeconfig, and read again after a minute', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  const user = 'tokenFile: token, client-certificate: cert, client-key-data: a2V5';
  write('token', 'first\r\n');
  write('cert', 'old');
  const credentials = new Credentials(targetOf(config('a', { user })));
  const first = await credentials.get();
  expect(first).toMatchObject({
    headers: { authorization: 'Bearer first' },
    tls: { cert: 'old', key: 'key' },
  });

  write('token', 'second');
  expect(await credentials.get()).toBe(first);
  vi.advanceTimersByTime(61_000);
  const second = await credentials.get();
  expect(second.headers.authorization).toBe('Bearer second');
  expect(second.tls, 'connections are kept').toBe(first.tls);

  write('cert', 'new');
  vi.advanceTimersByTime(61_000);
  expect((await credentials.get()).tls.cert).toBe('new');
});

test('credentials that cannot be loaded say why, and are tried again', async () => {
  const credentials = new Credentials(targetOf(config('a', { user: 'tokenFile: token' })));
  await expect(credentials.get()).rejects.toThrow(/cannot load credentials: .*token/);
  write('token', 'late');
  expect((await credentials.get()).headers).toEqual({ authorization: 'Bearer late' });

  const legacy = new Credentials(targetOf(config('a', { user: 'auth-provider: {name: gcp}' })));
  await expect(legacy.get()).rejects.toThrow('auth-provider "gcp" is not supported');
});

test('an OIDC token that is still valid is used as it is', async () => {
  const token = `e30.${Buffer.from('{"exp":32503680000}').toString('base64url')}.signature`;
  const user = `auth-provider: {name: oidc, config: {id-token: ${token}}}`;
  const { headers } = await new Credentials(targetOf(config('a', { user }))).get();
  expect(headers).toEqual({ authorization: `Bearer ${token}` });
});

const execUser = (exec) => new Credentials(targetOf(config('a', { user: `exec: ${JSON.stringify(exec)}` })));

test.each([
  [{ command: 'no-such-login', installHint: 'Ask your admin.' }, 'was not found. Ask your admin.'],
  [{ command: 'sh', args: ['-c', 'exit 3'] }, 'failed with exit code 3'],
  [{ command: 'echo', args: ['hunter2'] }, /plugin echo printed no ExecCredential [^2]*$/],
])('the exec plugin %j fails by name', (exec, message) =>
  expect(execUser(exec).get()).rejects.toThrow(message),
);

test("an exec plugin's answer holds until it expires, and for good if it does not", async () => {
  vi.useFakeTimers({ toFake: ['performance', 'Date'] });
  const issue = (status) => write('answer', JSON.stringify({ status }));
  const expirationTimestamp = new Date(Date.now() + 10_000).toISOString();
  const credentials = execUser({ command: 'cat', args: [issue({ token: 'first', expirationTimestamp })] });
  await credentials.get();

  issue({ clientCertificateData: 'cert', clientKeyData: 'key' });
  expect((await credentials.get()).headers.authorization).toBe('Bearer first');
  vi.advanceTimersByTime(10_001);
  expect(await credentials.get()).toMatchObject({ headers: {}, tls: { cert: 'cert', key: 'key' } });

  issue({ token: 'third' });
  vi.advanceTimersByTime(3_600_000);
  expect((await credentials.get()).tls.cert).toBe('cert');
});
