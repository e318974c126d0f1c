/** The configured plugins' hooks, by name and by tier. */
import type { Shape } from '../model/shape.ts';
import type { Filter } from '../placement/rules.ts';
import { FLAG_HOOKS, type Flags } from './flags.ts';
import { type HookName, type Hooks, hookNames } from './hooks.ts';

export type Hook<Name extends HookName> = NonNullable<Hooks[Name]>;
type AnyHook = (a?: unknown, b?: unknown, c?: unknown, d?: unknown) => unknown;

export interface ConfiguredPlugin {
  readonly name: string;
  readonly hooks: Hooks;
  readonly flags: Flags;
  /** @internal */
  readonly builtIn?: boolean;
}

export class PluginError extends Error {
  constructor(
    readonly plugin: string,
    readonly hook: string,
    cause: unknown,
  ) {
    super(`plugin ${plugin} failed in ${hook}: ${cause instanceof Error ? cause.message : cause}`, { cause });
  }
}

const NONE: readonly never[] = [];

export class Tiers {
  /** @internal */
  readonly areBuiltIn: boolean;
  readonly #names = new Set<string>();
  readonly #byTier = new Map<string, AnyHook[][]>();
  readonly #flat = new Map<string, AnyHook[]>();
  readonly #owners = new Map<string, string[]>();

  constructor(tiers: readonly (readonly ConfiguredPlugin[])[]) {
    this.areBuiltIn = tiers.flat().every(({ builtIn }) => builtIn);
    for (const [tier, plugins] of tiers.entries()) {
      for (const { name, hooks, flags, builtIn } of plugins) {
        this.#names.add(name);
        const off: string[] = Object.entries(FLAG_HOOKS).flatMap(([flag, names]) =>
          flags[flag as keyof Flags] === false ? names : [],
        );
        for (const hookName of hookNames(builtIn)) {
          const hook = hooks[hookName] as AnyHook | undefined;
          if (typeof hook !== 'function' || off.includes(hookName)) continue;
          const byTier = this.#byTier.get(hookName) ?? tiers.map(() => []);
          byTier[tier]!.push(attributed(name, hookName, builtIn ? hook : hook.bind(hooks)));
          this.#byTier.set(hookName, byTier);
          this.#owners.set(hookName, [...this.owners(hookName), name]);
        }
      }
    }
    for (const [hookName, byTier] of this.#byTier) this.#flat.set(hookName, byTier.flat());
  }

  has(plugin: string): boolean {
    return this.#names.has(plugin);
  }

  all<Name extends HookName>(name: Name): readonly Hook<Name>[] {
    return (this.#flat.get(name) ?? NONE) as readonly Hook<Name>[];
  }

  /** @internal The plugins that `all` comes from, in its order. */
  owners(name: HookName): readonly string[] {
    return this.#owners.get(name) ?? NONE;
  }

  /** @internal What all hooks of a name give, in one list. This is several times faster than `flatMap`. */
  collect<Name extends HookName, T>(name: Name, ask: (hook: Hook<Name>) => readonly T[] | undefined): T[] {
    const all: T[] = [];
    for (const hook of this.all(name)) {
      const given = ask(hook) ?? NONE;
      // A plugin in JavaScript may give a single one.
      if (Array.isArray(given)) all.push(...given);
      else all.push(given as T);
    }
    return all;
  }

  /** @internal */
  readonly filtersOf = (shape: Shape): Filter[] => this.collect('shapeFilters', (hook) => hook(shape));

  byTier<Name extends HookName>(name: Name): readonly (readonly Hook<Name>[])[] {
    return (this.#byTier.get(name) ?? NONE) as readonly Hook<Name>[][];
  }
}

function attributed(plugin: string, hookName: string, hook: AnyHook): AnyHook {
  return (a, b, c, d) => {
    try {
      return hook(a, b, c, d);
    } catch (error) {
      throw error instanceof PluginError ? error : new PluginError(plugin, hookName, error);
    }
  };
}
