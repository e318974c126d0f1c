import type { Command } from 'commander';

export type { ConnectionOptions } from '../kube/kubeconfig.ts';

/** Adds the flags that say which cluster to talk to. Pass the parsed options to `KubeClient.connect`. */
export function addConnectionOptions(command: Command): Command {
  return command
    .option(
      '--kubeconfig <file>',
      "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's account)",
    )
    .option('--context <name>', 'kubeconfig context (default: the current one)')
    .option('--master <url>', "API server's address, in place of the kubeconfig's");
}
