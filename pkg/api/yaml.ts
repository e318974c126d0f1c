/** Parses YAML that users wrote, in time and memory proportional to its size. */
import {
  Composer,
  type Document,
  isAlias,
  isCollection,
  isNode,
  isPair,
  isScalar,
  Lexer,
  type LineCounter,
  type Node,
  Parser,
} from 'yaml';

const MAX_DEPTH = 100;
/** Values that aliases may add to a text, beside one for each of its characters. */
const ALIAS_ALLOWANCE = 100_000;
/** A longer string counts as several values. */
const CHARACTERS_PER_VALUE = 100;
const EXCERPT = 40;
const TOO_DEEP = `nested deeper than the limit of ${MAX_DEPTH} levels`;

export class YamlError extends Error {
  constructor(
    message: string,
    /** Missing if the fault is that of the whole text. */
    readonly offset?: number,
  ) {
    super(message);
  }
}

/** The line around an offset, with what an editor would not show spelled out. */
function excerpt(text: string, offset: number): string {
  const start = text.slice(0, offset).lastIndexOf('\n') + 1;
  const [line] = text.slice(Math.max(start, offset - EXCERPT), offset + EXCERPT).split(/\r?\n/);
  return JSON.stringify(line)
    .replaceAll('\u00a0', '<no-break space>')
    .replace(/[^\S ]/g, (space) => `\\u${space.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/**
 * Replaces each alias by its anchor's node, and refuses repeated keys. The library does both in quadratic time,
 * and its limit on aliases misses those of an empty list.
 */
function resolve(document: Document, text: string, budget: { left: number }): void {
  type Extent = { size: number; height: number };
  /** The extent is missing while the node is still being walked. */
  const anchors = new Map<string, { node: Node; extent?: Extent }>();
  const fail = (node: Node, message: string): never => {
    const offset = node.range?.[0] ?? 0;
    throw new YamlError(`${message}, at ${excerpt(text, offset)}`, offset);
  };
  const tooDeep = (node: Node) => fail(node, TOO_DEEP);

  /** Adds the node's extent to its parent's, and returns what is to stand in its place. */
  function walk(node: unknown, depth: number, parent: Extent): unknown {
    if (!isNode(node)) return node;
    const grow = ({ size, height }: Extent) => {
      parent.size += size;
      parent.height = Math.max(parent.height, height + 1);
    };
    if (isAlias(node)) {
      const { node: target, extent } =
        anchors.get(node.source) ?? fail(node, 'an alias must follow its anchor');
      if (!extent) return fail(node, 'an alias cannot stand inside its own anchor');
      if (depth + extent.height > MAX_DEPTH) tooDeep(node);
      budget.left -= extent.size;
      if (budget.left < 0)
        fail(node, `aliases expand past the limit of ${ALIAS_ALLOWANCE} values and one for each character`);
      grow(extent);
      return target;
    }
    if (depth > MAX_DEPTH) tooDeep(node);
    const anchor: { node: Node; extent?: Extent } = { node };
    if (node.anchor) anchors.set(node.anchor, anchor);
    const length = isScalar(node) ? (node.source?.length ?? 0) : 0;
    const extent = { size: 1 + Math.floor(length / CHARACTERS_PER_VALUE), height: 0 };
    if (isCollection(node)) {
      const keys = new Set<unknown>();
      node.items = node.items.map((item) => {
        if (!isPair(item)) return walk(item, depth + 1, extent);
        item.key = walk(item.key, depth + 1, extent);
        if (isScalar(item.key) && keys.size === keys.add(item.key.value).size)
          fail(item.key, 'Map keys must be unique');
        item.value = walk(item.value, depth + 1, extent);
        return item;
      });
    }
    anchor.extent = extent;
    grow(extent);
    return node;
  }
  walk(document.contents, 0, { size: 0, height: 0 });
}

/** The parser does not take a lone CR for the end of a line. */
export const hasBareCr = (text: string): boolean => /\r[^\r\n]/.test(text);

/** Counts with the lexer alone, which is many times quicker than parsing. */
export function limitEntries(text: string, most: number): void {
  let entries = 0;
  for (const token of new Lexer().lex(text)) {
    if (token.length > 3 || !/^([:,?[{-]|---)$/.test(token) || ++entries <= most) continue;
    throw new YamlError(`more than the limit of ${most} keys and list items`);
  }
}

/** The documents of a text, which have no aliases left. Throws a YamlError at the first fault. */
export function* parseYaml(text: string, lines: LineCounter): Generator<Document.Parsed> {
  const budget = { left: ALIAS_ALLOWANCE + text.length };
  const tokens = new Parser(lines.addNewLine).parse(text);
  for (const document of new Composer({ merge: true, uniqueKeys: false }).compose(tokens)) {
    const [error] = document.errors;
    const cause = error?.code === 'RESOURCE_EXHAUSTION' ? TOO_DEEP : error?.message;
    if (error) throw new YamlError(`${cause}, at ${excerpt(text, error.pos[0])}`, error.pos[0]);
    resolve(document, text, budget);
    yield document;
  }
}
