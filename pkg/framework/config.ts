/** Turns the scheduler's config file, in Volcano's format, into actions and tiers of plugins. */
import { z } from 'zod';
import type { LoadSource } from '../api/load.ts';
import { ConfigReader, canonical, type Path } from './config-reader.ts';
import { FLAG_HOOKS, type Flags } from './flags.ts';
import { type Hooks, hookNames } from './hooks.ts';
import { readLoadSource } from './load-source.ts';
import { type Action, boolean, names, type Plugin } from './plugin.ts';
import type { Session } from './session.ts';
import { nearest, unknownWord } from './suggest.ts';
import { type ConfiguredPlugin, Tiers } from './tiers.ts';

export const DEFAULT_CONFIG = `actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
  - name: conformance
- plugins:
  - name: overcommit
  - name: drf
  - name: predicates
  - name: proportion
  - name: nodeorder
`;

export interface Catalog {
  readonly actions: readonly Action[];
  readonly plugins: readonly Plugin[];
  /** Volcano's actions, plugins and arguments that Rota lacks, each with what to do instead. */
  readonly lacking: Readonly<Record<string, string>>;
  /** Gives what takes the place of a plugin that is not among these. Without it, that is an error. */
  standIn?(name: string): Plugin;
}

export interface Config {
  readonly actions: readonly { name: string; run(session: Session): void }[];
  readonly tiers: Tiers;
  /** Set if a plugin reads the measured load of nodes. */
  readonly loadSource?: LoadSource;
  /** What the file says to no effect. */
  readonly warnings: readonly string[];
}

/** Pods must never go where they cannot run, so this plugin applies even if it is not listed. */
const ALWAYS_ON = 'predicates';
const FLAG_NAMES = Object.keys(FLAG_HOOKS);

/** Throws a ConfigError that lists every problem. */
export function loadConfig(text: string, file: string, catalog: Catalog): Config {
  const reader = new ConfigReader(text, file);
  if (reader.root instanceof Object && 'apiVersion' in reader.root) {
    reader.error(
      [],
      'this is a Kubernetes manifest; give the config itself, as it stands under "data" in a ConfigMap',
    );
    reader.finish();
  }
  const root = reader.map(reader.root, [], 'key', ['actions', 'tiers', 'configurations', 'metrics']);
  const actions = readActions(reader, root, catalog);
  const tiers = readTiers(
    reader,
    root.tiers,
    catalog,
    actions.map(({ name }) => name),
  );
  const measures = tiers.flat().some(({ name }) => name === 'usage');
  const loadSource = measures ? readLoadSource(reader, root.metrics) : undefined;
  if (root.metrics && !measures) reader.warn(['metrics'], 'has no effect without the plugin usage');
  reader.finish();
  warnOfCombinations(reader, actions, tiers.flat());
  return { actions, tiers: new Tiers(tiers), loadSource, warnings: reader.warnings };
}

const SHARING = ['proportion', 'capacity'];

function warnOfCombinations(
  reader: ConfigReader,
  actions: Config['actions'],
  plugins: ConfiguredPlugin[],
): void {
  const requeues = actions.some(({ name }) => name === 'requeue');
  for (const { name, hooks, builtIn } of requeues ? [] : plugins) {
    if (
      hookNames(builtIn)
        .filter((hook) => hooks[hook])
        .join() === 'jobRequeueable'
    )
      reader.warn(['actions'], `plugin ${name} has no effect without the action requeue`);
  }
  if (
    plugins.some(({ hooks, builtIn }) => builtIn && hooks.flavors) &&
    !plugins.some(({ name }) => SHARING.includes(name))
  )
    reader.warn(['tiers'], 'flavors limits no queue without proportion or capacity');
  const sharing = plugins.filter(({ hooks }) => hooks.queueDeserved).map(({ name }) => name);
  if (sharing.includes('drf') && sharing.length > 1)
    reader.warn(
      ['tiers'],
      `drf with enableHierarchy and ${sharing.find((name) => name !== 'drf')} both share out the cluster, and the first one's shares count. Keep one`,
    );
  if (SHARING.every((each) => plugins.some(({ name }) => name === each))) {
    const message = 'proportion and capacity both share out the cluster: the limits of both hold';
    reader.warn(['tiers'], `${message}, and the first one's shares count. Keep one`);
  }
}

/** A class may have methods of its own, so there only a near miss counts. */
function warnOfUnknownHooks(hooks: Hooks, known: readonly string[], warn: (message: string) => void): void {
  const isPlain = Object.getPrototypeOf(hooks) === Object.prototype;
  for (let each = hooks; each && each !== Object.prototype; each = Object.getPrototypeOf(each)) {
    for (const key of Object.getOwnPropertyNames(each)) {
      const { value } = Object.getOwnPropertyDescriptor(each, key)!;
      if (known.includes(key)) {
        if (value && typeof value !== 'function')
          warn(`the hook ${key} is not a function, and is never called`);
      } else if (typeof value === 'function' && (isPlain || nearest(key, known)))
        warn(`it has a function that is never called: ${unknownWord('hook', key, known)}`);
    }
  }
}

function adviceOn(word: string, { lacking }: Catalog): string | undefined {
  const lacked = canonical(word, Object.keys(lacking));
  return lacked && `Rota lacks Volcano's "${lacked}"; ${lacking[lacked]}`;
}

function find<T extends Action | Plugin>(
  reader: ConfigReader,
  path: Path,
  word: unknown,
  what: string,
  known: readonly T[],
  catalog: Catalog,
): T | undefined {
  const knownNames = known.map(({ name }) => name);
  if (typeof word !== 'string') {
    reader.error(path, `expected the name of the ${what}, as in "name: ${knownNames[0]}"`);
    return undefined;
  }
  const name = canonical(word, knownNames);
  if (name) return known[knownNames.indexOf(name)];
  reader.error(path, adviceOn(word, catalog) ?? unknownWord(what, word, knownNames));
  return undefined;
}

/** Checks the arguments of an action or plugin, and creates it. */
function create<T extends Action | Plugin>(
  reader: ConfigReader,
  catalog: Catalog,
  path: Path,
  definition: T,
  given: unknown,
  flags: Flags = {},
  actions: readonly string[] = [],
): ReturnType<T['create']> | undefined {
  const schema = definition.args ?? z.strictObject({});
  const { catchall } = schema.def;
  const open = !!catchall && catchall._zod.def.type !== 'never';
  const at = [...path, 'arguments'];
  const args = reader.parse(
    schema,
    reader.map(given, at, `argument of ${definition.name}`, Object.keys(schema.shape), open, (key) =>
      adviceOn(key, catalog),
    ),
    at,
  );
  try {
    const warn = (message: string): void => reader.warn(path, `${definition.name}: ${message}`);
    return args && (definition.create(args, { flags, warn, actions }) as ReturnType<T['create']>);
  } catch (error) {
    reader.error(path, `${definition.name}: ${(error as Error).message}`);
    return undefined;
  }
}

function readActions(
  reader: ConfigReader,
  root: Record<string, unknown>,
  catalog: Catalog,
): Config['actions'] {
  const words = reader.parse(names, root.actions ?? '', ['actions']);
  if (words?.length === 0)
    reader.error(['actions'], 'no action is given; start from "enqueue, allocate, backfill"');
  const chosen = (words ?? []).flatMap(
    (word) => find(reader, ['actions'], word, 'action', catalog.actions, catalog) ?? [],
  );

  for (const { name, standsFor } of chosen)
    if (chosen.some((other) => other.name === standsFor))
      reader.error(['actions'], `${name} does the work of ${standsFor}; keep one of them`);

  const configured = new Map<Action, ReturnType<Action['create']> | undefined>();
  for (const [index, value] of reader.list(root.configurations, ['configurations']).entries()) {
    const path = ['configurations', index];
    const entry = reader.map(value, path, 'key', ['name', 'arguments']);
    const action = find(reader, [...path, 'name'], entry.name, 'action', catalog.actions, catalog);
    if (!action) continue;
    if (configured.has(action)) reader.error(path, `action ${action.name} is configured twice`);
    if (!chosen.includes(action)) reader.warn(path, `has no effect: ${action.name} is not among the actions`);
    configured.set(action, create(reader, catalog, path, action, entry.arguments));
  }
  return chosen.flatMap((action) => {
    const run = configured.has(action)
      ? configured.get(action)
      : create(reader, catalog, ['actions'], action, {});
    return run ? [{ name: action.standsFor ?? action.name, run }] : [];
  });
}

function readTiers(
  reader: ConfigReader,
  value: unknown,
  catalog: Catalog,
  actions: string[],
): ConfiguredPlugin[][] {
  const listed = new Set<string>();
  // Volcano's user guide shows an argument beside its plugin's name, where Volcano ignores it.
  const misplaced = (key: string) =>
    canonical(
      key,
      catalog.plugins.flatMap(({ args }) => Object.keys(args?.shape ?? {})),
    ) && 'an argument belongs under "arguments:", not beside the name';
  const readPlugin = (given: unknown, path: Path): ConfiguredPlugin[] => {
    const {
      name,
      arguments: args,
      ...rest
    } = reader.map(given, path, 'key', ['name', 'arguments', ...FLAG_NAMES], false, misplaced);
    const flags = reader.parse(z.record(z.string(), boolean), rest, path) ?? {};
    const isUnknown =
      typeof name === 'string' &&
      !canonical(
        name,
        catalog.plugins.map((each) => each.name),
      );
    const plugin =
      (isUnknown && catalog.standIn?.(name)) ||
      find(reader, [...path, 'name'], name, 'plugin', catalog.plugins, catalog);
    if (!plugin) return [];
    if (listed.has(plugin.name))
      reader.error([...path, 'name'], `plugin ${plugin.name} is listed twice; keep one`);
    listed.add(plugin.name);
    const hooks = create(reader, catalog, path, plugin, args, flags, actions);
    if (!hooks) return [];
    warnOfUnknownHooks(hooks, hookNames(plugin.builtIn), (message) =>
      reader.warn(path, `${plugin.name}: ${message}`),
    );
    return [{ name: plugin.name, hooks, flags, builtIn: plugin.builtIn }];
  };
  const tiers = reader.list(value, ['tiers']).map((tier, index) => {
    const path = ['tiers', index, 'plugins'];
    const { plugins } = reader.map(tier, path.slice(0, -1), 'key', ['plugins']);
    return reader.list(plugins, path).flatMap((plugin, position) => readPlugin(plugin, [...path, position]));
  });
  return listed.has(ALWAYS_ON) ? tiers : [...tiers, readPlugin({ name: ALWAYS_ON }, ['tiers'])];
}
