/** For tests of the command line. */
import { execFile } from 'node:child_process';
import { modelOf } from '../../pkg/cli/snapshot.ts';
import { ROTA } from '../../pkg/sandbox/paths.ts';
import { WATCHED_KINDS } from '../../pkg/scheduler/scheduler.ts';

/** What `explain` and `get` would build from the objects of a test world. */
export function snapshotOf(w, { guessed = false } = {}) {
  const lists = WATCHED_KINDS.map((kind) => [kind, w.list(kind)]);
  return { scheduler: modelOf(w.scheduler.engine.config, lists, w.now), guessed };
}

/** Runs the built program. Without `kubeconfig`, it can find no cluster. */
export function rota(args, { kubeconfig = '/dev/null', input = '' } = {}) {
  return new Promise((resolve) => {
    const options = { env: { ...process.env, KUBECONFIG: kubeconfig }, maxBuffer: 2 ** 26 };
    const words = typeof args === 'string' ? args.split(' ') : args;
    const child = execFile(process.execPath, [ROTA, ...words], options, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.end(input);
  });
}
