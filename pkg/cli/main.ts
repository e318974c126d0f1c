import { Command } from 'commander';

/** Each command lives in its own file, which is loaded only when needed, to keep start-up short. */
const commands: Record<string, () => Promise<{ command: Command }>> = {
  scheduler: () => import('./scheduler.ts'),
  controller: () => import('./controller.ts'),
  sandbox: () => import('./sandbox.ts'),
};

export async function main(argv: string[]): Promise<void> {
  const program = new Command('rota').description('A batch scheduler for Kubernetes.');
  const named = Object.entries(commands).filter(([name]) => name === argv[2]);
  try {
    for (const [, load] of named.length > 0 ? named : Object.entries(commands)) {
      program.addCommand((await load()).command);
    }
    await program.parseAsync(argv);
  } catch (error) {
    console.error(`error: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  }
}
