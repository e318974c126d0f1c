/** Runs a kubeconfig's exec plugin as kubectl does. The client library's runner gives it no terminal. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import type { ExecConfig, Target } from './kubeconfig.ts';

export interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

const EXTENSION = 'client.authentication.k8s.io/exec';

function clusterInfo({ server, cluster }: Target, ca: string | undefined) {
  return {
    server: server.href.replace(/\/$/, ''),
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === EXTENSION)?.extension,
  };
}

export async function runExecPlugin(exec: ExecConfig, target: Target, ca?: string): Promise<Credential> {
  const { apiVersion, command, interactiveMode, installHint } = exec;
  if (!command) throw new Error('the exec plugin has no command');
  const failure = (what: string) => new Error(`the exec plugin ${command} ${what}`);
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) throw failure('needs a terminal on standard input');
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(target, ca) : undefined };
  const child = spawn(command, (exec.args ?? []).map(String), {
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    env: {
      ...process.env,
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
    },
  });
  const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, 'close')]).catch(
    (error: NodeJS.ErrnoException) => {
      throw failure(
        error.code === 'ENOENT' ? `was not found. ${installHint ?? ''}` : `failed: ${error.message}`,
      );
    },
  );
  if (code !== 0) throw failure(signal ? `was ended by ${signal}` : `failed with exit code ${code}`);
  let credential: Credential | undefined;
  try {
    credential = JSON.parse(output).status;
  } catch {
    // The parser's message would quote the output, which may hold a secret.
  }
  if (credential?.token || (credential?.clientCertificateData && credential.clientKeyData)) return credential;
  throw failure('printed no ExecCredential with a token, or with a certificate and its key');
}
