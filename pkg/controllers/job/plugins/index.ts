/** The Job plugins, and how their arguments are read. */
import { parseArgs } from 'node:util';
import { PLUGIN_NAMES } from '../../../api/batch.ts';
import type { Blueprint } from '../blueprint.ts';
import { mpi, pytorch, ray, tensorflow } from './frameworks.ts';
import {
  type Arguments,
  allContainers,
  definePlugin,
  type Plugin,
  type PluginDefinition,
  setEnv,
} from './plugin.ts';
import { ssh } from './ssh.ts';
import { svc } from './svc.ts';

const env = definePlugin({
  defaults: {},
  create: () => ({
    decorate: (pod, _, index) => setEnv(allContainers(pod), { VC_TASK_INDEX: index, VK_TASK_INDEX: index }),
  }),
});

const hcclrank = definePlugin({
  defaults: {},
  create(_, job) {
    job.notices.push('Rota does not act on the plugin hcclrank');
    return {};
  },
});

const DEFINITIONS: Record<(typeof PLUGIN_NAMES)[number], PluginDefinition> = {
  env,
  svc,
  ssh,
  pytorch,
  tensorflow,
  mpi,
  ray,
  hcclrank,
};

function convert(name: string, text: string, like: Arguments[string]): Arguments[string] {
  if (typeof like === 'string') return text;
  if (typeof like === 'boolean') {
    if (/^(1|t|true|0|f|false)$/i.test(text)) return /^[1t]/i.test(text);
    throw new Error(`--${name} must be true or false, not "${text}"`);
  }
  const most = /port/i.test(name) ? 65535 : 2 ** 31 - 1;
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= most) return Number(text);
  throw new Error(`--${name} must be a number from 1 to ${most}, not "${text}"`);
}

/** Reads Go's flags, which may have one dash. A flag and its value may also share an entry, with a space between. */
function readArguments(words: string[], defaults: Arguments, onUnknown: (word: string) => void): Arguments {
  const args = words.map((word) =>
    word
      .trim()
      .replace(/^-(?=\w)/, '--')
      .replace(/^(--[\w-]+)\s+/, '$1='),
  );
  const typeOf = (value: unknown) => ({ type: typeof value === 'boolean' ? 'boolean' : 'string' }) as const;
  const options = Object.fromEntries(Object.entries(defaults).map(([name, value]) => [name, typeOf(value)]));
  const values = { ...defaults };
  for (const token of parseArgs({ args: args.filter(Boolean), options, strict: false, tokens: true })
    .tokens) {
    if (token.kind === 'positional') onUnknown(token.value);
    if (token.kind !== 'option') continue;
    if (!Object.hasOwn(defaults, token.name)) onUnknown(token.rawName);
    else if (token.value === undefined && options[token.name]!.type === 'string')
      throw new Error(`--${token.name} needs a value`);
    else values[token.name] = convert(token.name, token.value ?? 'true', defaults[token.name]!);
  }
  return values;
}

export function loadPlugins(job: Blueprint): Map<string, Plugin> {
  const asked = job.spec.plugins ?? {};
  const wanted = new Set(Object.keys(asked));
  for (const name of Object.keys(asked)) {
    const known = PLUGIN_NAMES.find((each) => each === name);
    if (!known) throw new Error(`there is no plugin ${name}: the plugins are ${PLUGIN_NAMES.join(', ')}`);
    for (const needed of DEFINITIONS[known].needs ?? []) wanted.add(needed);
  }
  const plugins = new Map<string, Plugin>();
  for (const name of PLUGIN_NAMES.filter((each) => wanted.has(each))) {
    const { defaults, create } = DEFINITIONS[name];
    const onUnknown = (word: string) =>
      job.notices.push(`plugin ${name} has no argument ${word.slice(0, 64)}`);
    try {
      plugins.set(name, create(readArguments(asked[name] ?? [], defaults, onUnknown), job));
    } catch (error) {
      throw new Error(`plugin ${name}: ${(error as Error).message}`);
    }
  }
  return plugins;
}
