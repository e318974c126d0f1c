/** Shell completion. The scripts only pass the words to `rota __complete`, which reads the commands' own definitions. */
import { once } from 'node:events';
import { Argument, Command, type Option } from 'commander';
import { Jobs } from '../api/batch.ts';
import { type Kind, Namespaces, Nodes, Pods } from '../api/core.ts';
import { PodGroups, Queues } from '../api/scheduling.ts';
import { type ClusterOptions, jobName, withClient } from './client.ts';
import { KINDS } from './get.ts';
import { INSTALLED } from './installed.ts';
import { examples } from './output.ts';
import { knownQueues } from './standing.ts';

/** With no candidates, each shell falls back to file names. */
const SCRIPTS = {
  bash: `_rota() {
  local words word
  # Bash splits COMP_WORDS at "=" and ":", and replaces only what follows them.
  read -ra words <<< "\${COMP_LINE:0:COMP_POINT}"
  [[ \${COMP_LINE:COMP_POINT-1:1} == [[:space:]] ]] && words+=('')
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("\${word#*=}")
  done < <("$1" __complete "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _rota rota`,
  zsh: `#compdef rota
_rota() {
  local -a found
  found=(\${(f)"$($words[1] __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -- $found; else _files; fi
}
if [[ $funcstack[1] == _rota ]]; then _rota; else compdef _rota rota; fi`,
  fish: `function __rota_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -l found (rota __complete $words[2..] "$current" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$current"; end
end
complete -c rota -f -a '(__rota_complete)'`,
};

const NAMED = {
  job: Jobs,
  podgroup: PodGroups,
  pod: Pods,
  queue: Queues,
  node: Nodes,
  namespace: Namespaces,
};
type Named = keyof typeof NAMED;
type Given = ClusterOptions & { rotaNamespace?: string };
export type Lookup = (kind: Named, options: Given) => Promise<string[]>;

const FLAG_KINDS: Record<string, Named> = {
  '--queue': 'queue',
  '--parent': 'queue',
  '--job': 'job',
  '--namespace': 'namespace',
  '--rota-namespace': 'namespace',
};
/** A shell waits for the answer. */
const TIMEOUT = 2000;

const namedBy = (word = ''): Named | undefined =>
  (Object.keys(NAMED) as Named[]).find((each) => word === each || word === `${each}s`);

async function namesInCluster(word: Named, options: Given): Promise<string[]> {
  let names: string[] = [];
  await withClient(options, async (client, own) => {
    const signal = AbortSignal.timeout(TIMEOUT);
    if (word === 'queue') {
      const { rotaNamespace = process.env.ROTA_NAMESPACE || INSTALLED.namespace } = options;
      const queues = await Promise.race([
        knownQueues(client, rotaNamespace),
        once(signal, 'abort').then(() => []),
      ]);
      names = queues?.map(({ name }) => name) ?? [];
      return;
    }
    const kind: Kind = NAMED[word];
    const selection = { namespace: own, signal };
    const groups = word === 'job' ? await client.list(PodGroups, selection) : [];
    const objects = await client.list(kind, selection);
    names = [...objects.map(({ metadata }) => metadata.name), ...groups.map(jobName)];
  });
  return names;
}

/** What the words before the cursor have settled. */
function parse(program: Command, words: string[]) {
  let command = program;
  let pending: Option | undefined;
  const args: string[] = [];
  const options: Record<string, string> = {};
  // The flags that name a cluster may come before the command.
  const early = program.commands.find((each) => each.name() === 'get')?.options ?? [];
  const optionOf = (flag = '') =>
    (command.commands.length > 0 ? early : command.options).find(
      ({ long, short }) => flag === long || flag === short,
    );
  for (const word of words) {
    const sub = command.commands.find((each) => each.name() === word);
    if (pending) options[pending.attributeName()] = word;
    if (pending) pending = undefined;
    else if (word.startsWith('-')) {
      const [flag, value] = word.split(/=(.*)/);
      const option = optionOf(flag);
      if (option && value !== undefined) options[option.attributeName()] = value;
      else if (option?.required) pending = option;
    } else if (sub) command = sub;
    else args.push(word);
  }
  return { command, pending, args, options, optionOf };
}

/** The last word is the one to complete. */
export async function candidates(program: Command, words: string[], lookup: Lookup): Promise<string[]> {
  const current = words.at(-1) ?? '';
  if (words.slice(0, -1).includes('--')) return [];
  const { command, pending, args, options, optionOf } = parse(program, words.slice(0, -1));
  // A cluster that is away or says no leaves nothing to offer.
  const names = async (kind: Named | undefined) => (kind ? lookup(kind, options).catch(() => []) : []);
  const values = async (option: Option | undefined) =>
    option?.argChoices ?? names(FLAG_KINDS[option?.long ?? '']);
  const after = (head: string, tails: readonly string[]) => tails.map((tail) => head + tail);

  async function offer(): Promise<readonly string[]> {
    if (pending) return values(pending);
    const flag = /^(--[\w-]+)=/.exec(current)?.[1];
    if (flag) return after(`${flag}=`, await values(optionOf(flag)));
    const help = command.createHelp();
    if (current.startsWith('-')) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
    if (command.commands.length > 0) return help.visibleCommands(command).map((each) => each.name());
    const { registeredArguments: expected } = command;
    const argument = expected[args.length] ?? expected.find((each) => each.variadic);
    if (!argument || argument.argChoices) return argument?.argChoices ?? [];
    const name = command.name();
    if (name === 'run' || name === 'create' || argument.name() === 'count') return [];
    const kind = /^(\w+)\//.exec(current)?.[1];
    if (kind) return after(`${kind}/`, await names(namedBy(kind)));
    if (name === 'get') return args[0] ? names(namedBy(args[0])) : KINDS.map((each) => `${each}s`);
    return names(name === 'explain' ? namedBy(args[0] ?? 'job') : namedBy(command.parent?.name()));
  }
  return [...new Set(await offer())].filter((each) => each.startsWith(current)).sort();
}

export async function complete(program: Command, words: string[]): Promise<void> {
  for (const word of await candidates(program, words, namesInCluster)) console.log(word);
}

export const command = new Command('completion')
  .description("Print a shell's completion script, for commands, flags, and the names of jobs and queues.")
  .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
  .addHelpText(
    'after',
    examples(
      'source <(rota completion bash)',
      'source <(rota completion zsh)',
      'rota completion fish | source',
    ),
  )
  .action((shell: keyof typeof SCRIPTS) => console.log(SCRIPTS[shell]));
