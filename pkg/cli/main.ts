import { Command } from 'commander';

/** Commands are loaded only when needed, to keep start-up short. */
const commands: Record<string, () => Promise<Command>> = {
  explain: async () => (await import('./explain.ts')).command,
  dashboard: async () => (await import('./dashboard.ts')).command,
  get: async () => (await import('./get.ts')).command,
  usage: async () => (await import('./usage.ts')).command,
  job: async () => (await import('./verbs.ts')).job,
  queue: async () => (await import('./verbs.ts')).queue,
  node: async () => (await import('./verbs.ts')).node,
  simulate: async () => (await import('./simulate.ts')).command,
  config: async () => (await import('./about.ts')).config,
  plugins: async () => (await import('./about.ts')).plugins,
  crds: async () => (await import('./about.ts')).crds,
  version: async () => (await import('./about.ts')).version,
  completion: async () => (await import('./completion.ts')).command,
  scheduler: async () => (await import('./scheduler.ts')).command,
  controller: async () => (await import('./controller.ts')).command,
  'release-pods': async () => (await import('./release-pods.ts')).command,
  sandbox: async () => (await import('./sandbox.ts')).command,
};

const EXAMPLES = `
Examples:
  rota job run train --image busybox --replicas 2 -- echo hello
  rota explain job/train -n team-a
  rota get queues
  rota simulate -f cluster.yaml --scheduler-conf now.yaml --scheduler-conf next.yaml

Installed as kubectl-rota too: kubectl rota get jobs -A`;

/** As with kubectl, these flags may come before the command. */
function commandFirst(words: string[]): string[] {
  const [word = ''] = words;
  if (word === '--version') return ['version', ...words.slice(1)];
  const takesValue = /^(-n|--(namespace|context|kubeconfig))$/.test(word);
  if (!takesValue && !/^(-n.|-A$|--(namespace|context|kubeconfig)=)/.test(word)) return words;
  const length = takesValue ? 2 : 1;
  const rest = commandFirst(words.slice(length));
  // What follows `--` belongs to the user's own command.
  return rest.toSpliced(rest.includes('--') ? rest.indexOf('--') : rest.length, 0, ...words.slice(0, length));
}

export async function main(argv: string[]): Promise<void> {
  const words = commandFirst(argv.slice(2));
  const program = new Command('rota')
    .description('A batch scheduler for Kubernetes.')
    .addHelpText('after', EXAMPLES);
  // A reader such as `head` may leave early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
  try {
    const loads = Object.hasOwn(commands, words[0] ?? '') ? [commands[words[0]!]!] : Object.values(commands);
    for (const load of loads) program.addCommand(await load());
    if (words[0] === '__complete') await (await import('./completion.ts')).complete(program, words.slice(1));
    else await program.parseAsync(words, { from: 'user' });
  } catch (error) {
    const { printable } = await import('./output.ts');
    console.error(printable(`error: ${error instanceof Error ? error.message : error}`));
    process.exitCode = 1;
  }
}
