/** `rota release-pods`: the last step of an uninstall. */
import { Command } from 'commander';
import { TRACKING } from '../controllers/job/names.ts';
import { releaseAll } from '../controllers/job/release.ts';
import { withClient } from './client.ts';
import { addConnectionOptions, type ConnectionOptions } from './connection.ts';
import { examples, printable } from './output.ts';

export const command = addConnectionOptions(new Command('release-pods'))
  .description(
    `Remove the finalizer ${TRACKING} from all pods. Stop the controller first, or it puts it back.`,
  )
  .addHelpText('after', examples('rota release-pods'))
  .action((options: ConnectionOptions) =>
    withClient(options, async (client) => {
      const { released, failures } = await releaseAll(client);
      console.log(`released ${released} ${released === 1 ? 'pod' : 'pods'}`);
      for (const failure of failures) console.error(printable(`error: cannot release ${failure}`));
      if (failures.length > 0) process.exitCode = 1;
    }),
  );
