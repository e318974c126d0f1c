/** `rota dashboard`: what `get`, `explain` and `usage` tell, as a live page on the user's own machine. */
import { once } from 'node:events';
import { Command, InvalidArgumentError, Option } from 'commander';
import { Live } from '../dashboard/live.ts';
import { serveDashboard } from '../dashboard/server.ts';
import { type ListenAddress, parseListenAddress } from '../telemetry/server.ts';
import { withClient } from './client.ts';
import { examples, warn } from './output.ts';
import { addSnapshotOptions, type SnapshotOptions } from './snapshot.ts';

function addressArgument(text: string): ListenAddress {
  const address = parseListenAddress(text);
  if (!address) throw new InvalidArgumentError('Expected host:port, or :port for loopback.');
  return address;
}

export const command = addSnapshotOptions(new Command('dashboard'))
  .description('Serve a live page of queues, nodes, jobs and usage, with your own rights, until Ctrl-C.')
  .addOption(
    new Option('--listen-address <address>', 'where to serve it; without a host, on loopback')
      .argParser(addressArgument)
      .default({ port: 0 }, 'a free port'),
  )
  .addHelpText('after', examples('rota dashboard', 'rota dashboard -n team-a --listen-address :8700'))
  .action((options: SnapshotOptions & { listenAddress: ListenAddress }) =>
    withClient(options, async (client, namespace) => {
      const live = new Live(client, options);
      try {
        await live.start(namespace);
        const server = await serveDashboard(live, options.listenAddress);
        const stopped = Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
        const opensOn =
          options.namespace && !live.namespace && `#/jobs?${new URLSearchParams({ namespace })}`;
        console.log(server.url + (opensOn || ''));
        if (!server.isLoopback)
          warn(
            'other machines can reach this address, over plain HTTP; whoever has the URL sees what you may see',
          );
        await stopped;
        server.close();
      } finally {
        live.stop();
      }
    }),
  );
