/** Backs up a private sandbox's etcd, and restores it as an administrator would. */
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findBinary } from '../../pkg/sandbox/binaries.ts';
import { toArgs } from '../../pkg/sandbox/control-plane.ts';

const etcdctl = async (...args) => promisify(execFile)(await findBinary('etcdctl'), args);

/** Resolves to the function that restores it, with the API server down meanwhile. */
export async function backUp(sandbox) {
  const { supervisor, etcdUrl } = sandbox;
  const data = join(supervisor.dir, randomUUID());
  await etcdctl('snapshot', 'save', `${data}.db`, `--endpoints=${etcdUrl}`);
  await etcdctl('snapshot', 'restore', `${data}.db`, `--data-dir=${data}`);
  const flags = {
    'data-dir': data,
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': 'http://127.0.0.1:0',
    'unsafe-no-fsync': true,
    'experimental-watch-progress-notify-interval': '1s',
  };
  return () =>
    sandbox.restartApiServer(async () => {
      sandbox.etcd.kill();
      await sandbox.etcd.exited;
      sandbox.etcd = await supervisor.spawn('etcd', await findBinary('etcd'), toArgs(flags));
      await sandbox.etcd.until(async () => (await fetch(`${etcdUrl}/health`)).ok);
    });
}
