/**
 * Flags of Volcano's processes that Rota has no use for. One that only tunes Volcano is accepted with a
 * warning. One that would change what runs where is refused.
 */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_QUEUE } from '../api/names.ts';

const ALL_NODES = 'every node is considered';
const NO_RATE = "requests in flight are capped, and the API server's flow control sets the rate";
const LOGGING = 'logs go to standard output; use --log-level';
const ALWAYS_SERVED = '--listen-address always serves metrics and health';
const NO_THREADS = 'there are no worker threads';

/** Each flag, and why it has no effect. */
const TOLERATED = Object.entries({
  '--schedule-period <duration>': 'a cycle runs whenever something changes',
  '--minimum-feasible-nodes <count>': ALL_NODES,
  '--percentage-nodes-to-find <percent>': ALL_NODES,
  '--minimum-percentage-nodes-to-find <percent>': ALL_NODES,
  '--kube-api-qps <rate>': NO_RATE,
  '--kube-api-burst <count>': NO_RATE,
  '--enable-metrics [true|false]': ALWAYS_SERVED,
  '--enable-healthz [true|false]': ALWAYS_SERVED,
  '--logtostderr [true|false]': LOGGING,
  '-v, --v <level>': LOGGING,
  '--node-worker-threads <count>': NO_THREADS,
  '--worker-threads <count>': NO_THREADS,
  '--worker-threads-for-gc <count>': NO_THREADS,
  '--worker-threads-for-podgroup <count>': NO_THREADS,
}).map(([flags, why]) => ({ option: new Option(flags).hideHelp(), why }));

/** `harmless` matches the values that ask for what Rota does anyway. */
function refused(flags: string, advice: string, harmless?: RegExp): Option {
  return new Option(flags).hideHelp().argParser((text) => {
    if (harmless?.test(text.trim())) return text;
    throw new InvalidArgumentError(`Rota does not support this flag of Volcano's: ${advice}.`);
  });
}

const REFUSED = [
  refused('--default-queue <name>', 'name the queue in each job', new RegExp(`^${DEFAULT_QUEUE}$`)),
  refused('--priority-class [true|false]', 'leave the priority plugin out of the configuration', /^true$/i),
  refused('--node-selector <key:value>', 'confine queues to nodes with the pools or nodegroup plugin'),
];

export function addVolcanoFlags(command: Command): Command {
  for (const option of [...TOLERATED.map(({ option }) => option), ...REFUSED]) command.addOption(option);
  return command;
}

/** A warning for each tolerated flag among the parsed options. */
export function volcanoFlagWarnings(options: object): string[] {
  return TOLERATED.filter(({ option }) => option.attributeName() in options).map(
    ({ option, why }) => `${option.long} has no effect: ${why}`,
  );
}
