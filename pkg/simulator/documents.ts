/** Splits a YAML or JSON file into its objects, each of which can tell the line of any of its fields. */
import { type Document, isNode, LineCounter, visit } from 'yaml';
import { parseYaml, YamlError } from '../api/yaml.ts';

export type Path = readonly PropertyKey[];

export interface Source {
  value: unknown;
  /** `file:line`. It parses again, so that no syntax tree is kept. */
  where(path?: Path): string;
  /** A scalar as it was typed, such as `12.10`. Valid until the next source is taken. */
  written?(path: Path): unknown;
}

/** kubectl sorts keys, so its lists end with their kind. It writes no aliases, so each item stands alone. */
const KUBECTL_LIST = /^apiVersion: v1\r?\nitems:\r?\n(?=- )/;
const KUBECTL_END = /\nkind: List\r?\n(metadata:\r?\n( .*\r?\n?)*)?\s*$/;

export type Tree = Record<PropertyKey, unknown>;
export const isTree = (value: unknown): value is Tree => typeof value === 'object' && value !== null;
export const valueAt = (value: unknown, path: Path): unknown =>
  path.reduce((tree, key) => (isTree(tree) ? tree[key] : undefined), value);

/** Kubernetes takes null for absent. */
const withoutNull = (_: unknown, value: unknown): unknown => value ?? undefined;

/** A part of a file that can be parsed alone. `above` lines come before it. */
class Piece {
  #latest: Document.Parsed | undefined;
  #written: unknown;

  constructor(
    readonly file: string,
    readonly text: string,
    readonly above = 0,
  ) {}

  *documents(): Generator<[Document.Parsed, (offset: number) => string]> {
    const lines = new LineCounter();
    const at = (offset: number) => `${this.file}:${this.above + lines.linePos(offset).line}`;
    try {
      for (const document of parseYaml(this.text, lines)) yield [document, at];
    } catch (error) {
      throw error instanceof YamlError ? new Error(`${at(error.offset ?? 0)}: ${error.message}`) : error;
    }
  }

  *values(): Generator<unknown> {
    for (const [document, at] of this.documents()) {
      this.#latest = document;
      this.#written = undefined;
      try {
        yield document.toJS({ reviver: withoutNull });
      } catch (cause) {
        throw new Error(`${at(document.range[0])}: ${(cause as Error).message}`);
      }
    }
  }

  /** The latest document again, with every scalar as the text that stands in the file. */
  #asWritten(): unknown {
    if (this.#written !== undefined) return this.#written;
    // JSON has been read without a syntax tree.
    this.#latest ??= [...this.documents()][0]![0];
    visit(this.#latest, {
      Scalar(key, node) {
        if (key !== 'key') node.value = node.source;
      },
    });
    this.#written = this.#latest.toJS();
    return this.#written;
  }

  /** The line of the field, or else of the nearest one around it. */
  where(index: number, path: Path): string {
    for (const [document, at] of this.documents()) {
      if (index-- > 0) continue;
      const nodes = path.map((_, end) => document.getIn(path.slice(0, end + 1), true));
      return at([document.contents, ...nodes].findLast(isNode)?.range?.[0] ?? 0);
    }
    return this.file;
  }

  *sources(values: Iterable<unknown> = this.values()): Generator<Source> {
    let count = 0;
    for (const value of values) {
      const index = count++;
      if (value === undefined) continue;
      const { kind, items = [] } = value as { kind?: unknown; items?: unknown };
      const isList = /List$/.test(`${kind}`) && Array.isArray(items);
      const entries = isList ? items : Array.isArray(value) ? value : undefined;
      for (const [position, entry] of (entries ?? [value]).entries()) {
        const prefix = entries ? [...(isList ? ['items'] : []), position] : [];
        yield {
          value: entry,
          where: (path = []) => this.where(index, [...prefix, ...path]),
          written: (path) => valueAt(this.#asWritten(), [...prefix, ...path]),
        };
      }
    }
  }
}

/** Throws `file:line: cause`. */
export function* readDocuments(given: string, file: string): Generator<Source> {
  // YAML counts a lone CR as a line break, but the parser does not.
  const text = given.replace(/\r(?!\n)/g, '\n');
  const start = KUBECTL_LIST.exec(text)?.[0].length;
  const end = start && KUBECTL_END.exec(text)?.index;
  if (!end || text.includes('\n---')) return yield* new Piece(file, text).sources(asJson(text));
  // A syntax tree takes a hundred times the room of its text, so a dump is read an item at a time.
  let above = 2;
  for (const item of text.slice(start, end + 1).split(/^(?=- )/m)) {
    yield* new Piece(file, item, above).sources();
    above += item.split('\n').length - 1;
  }
}

/** JSON is YAML too, but this is far quicker. */
function asJson(text: string): unknown[] | undefined {
  try {
    return [JSON.parse(text, withoutNull)];
  } catch {
    return undefined;
  }
}
