/** Walks a YAML file, and collects its problems with their places. */
import { type Document, isMap, isNode, isScalar, LineCounter } from 'yaml';
import type { z } from 'zod';
import { hasBareCr, limitEntries, parseYaml, YamlError } from '../api/yaml.ts';
import { unknownWord } from './suggest.ts';

export type Path = readonly (string | number)[];

export const MAX_BYTES = 2 ** 20;
const MAX_ENTRIES = 5000;
const MAX_PROBLEMS = 20;

/** Each line of the message is one problem, as `file:line:column: path: what`. */
export class ConfigError extends Error {}

/** The known word that this one is, in any letter case. */
export const canonical = (word: string, known: readonly string[]): string | undefined =>
  known.find((each) => each.toLowerCase() === word.trim().toLowerCase());

export class ConfigReader {
  readonly root: unknown;
  readonly warnings: string[] = [];
  readonly #errors: string[] = [];
  readonly #file: string;
  readonly #lines = new LineCounter();
  readonly #document: Document | undefined;

  constructor(text: string, file: string) {
    this.#file = file;
    if (text.length > MAX_BYTES) throw new ConfigError(`${file}: larger than the limit of 1 MiB`);
    if (text.includes('\0')) throw new ConfigError(`${file}: not UTF-8 text; save it as UTF-8`);
    if (hasBareCr(text))
      throw new ConfigError(
        `${file}: its lines end in a bare CR, as on classic Mac OS; save it with LF or CRLF line ends`,
      );
    const all = this.#documents(text);
    const isEmpty = ({ contents }: Document): boolean =>
      !contents || (isScalar(contents) && contents.value === null);
    const [document, second] = all.filter((each) => !isEmpty(each));
    if (second)
      throw new ConfigError(`${this.#at(second.range[0])}: a second YAML document; a config has one`);
    this.#document = document;
    try {
      this.root = document?.toJS();
    } catch (cause) {
      throw new ConfigError(`${file}: ${(cause as Error).message}`);
    }
  }

  error(path: Path, message: string): void {
    this.#errors.push(`${this.#place(path)}: ${message}`);
    if (this.#errors.length >= MAX_PROBLEMS) this.finish();
  }

  warn(path: Path, message: string): void {
    this.warnings.push(`${this.#place(path)}: ${message}`);
  }

  /** Throws if there were errors. */
  finish(): void {
    if (this.#errors.length > 0) throw new ConfigError(this.#errors.join('\n'));
  }

  /**
   * A map's values under the known spelling of each key. Without `known`, or if `open`, other keys are taken
   * as they are. Otherwise they are errors, of which `explain` may know the cause.
   */
  map(
    value: unknown,
    path: Path,
    what: string,
    known?: readonly string[],
    open = !known,
    explain?: (key: string) => string | undefined,
  ): Record<string, unknown> {
    if (value === undefined || value === null) return {};
    if (typeof value !== 'object' || Array.isArray(value)) {
      this.error(path, `expected "key: value" lines, not ${JSON.stringify(value).slice(0, 60)}`);
      return {};
    }
    const result = new Map<string, unknown>();
    for (const [key, each] of Object.entries(value)) {
      const name = canonical(key, known ?? []) ?? (open ? key : undefined);
      if (name === undefined)
        this.error([...path, key], explain?.(key) ?? unknownWord(what, key, known ?? []));
      else if (result.has(name)) this.error([...path, key], `"${name}" is given twice`);
      else result.set(name, each);
    }
    return Object.fromEntries(result);
  }

  list(value: unknown, path: Path): unknown[] {
    if (Array.isArray(value)) return value;
    if (value !== undefined && value !== null)
      this.error(path, 'expected a list, with "- " before each entry');
    return [];
  }

  parse<Schema extends z.ZodType>(schema: Schema, value: unknown, path: Path): z.output<Schema> | undefined {
    const result = schema.safeParse(value);
    for (const issue of result.error?.issues ?? [])
      this.error([...path, ...(issue.path as Path)], issue.message);
    return result.data;
  }

  #documents(text: string): Document.Parsed[] {
    try {
      limitEntries(text, MAX_ENTRIES);
      return [...parseYaml(text, this.#lines)];
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      const { offset, message } = error;
      throw new ConfigError(`${offset === undefined ? this.#file : this.#at(offset)}: ${message}`);
    }
  }

  #at(offset: number): string {
    const { line, col } = this.#lines.linePos(offset);
    return `${this.#file}:${line}:${col}`;
  }

  #place(path: Path): string {
    let node: unknown = this.#document?.contents;
    let offset = 0;
    for (const step of path) {
      const pair = isMap(node)
        ? node.items.find(({ key }) => canonical(String(key), [String(step)]))
        : undefined;
      node = pair ? pair.value : (node as { items?: unknown[] } | undefined)?.items?.[step as number];
      const marker = pair?.key ?? node;
      if (isNode(marker)) offset = marker.range?.[0] ?? offset;
    }
    const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step.slice(0, 80)}`));
    return this.#at(offset) + (path.length > 0 ? `: ${steps.join('').slice(1)}` : '');
  }
}
