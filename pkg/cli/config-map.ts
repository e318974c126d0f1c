/** Finds the scheduler's config in a manifest, for `rota config check`. */
import { isMap, isScalar, isSeq, LineCounter, type Node, type Scalar } from 'yaml';
import { hasBareCr, limitEntries, parseYaml, YamlError } from '../api/yaml.ts';
import { INSTALLED } from './installed.ts';

/** The keys under which Rota's chart and Volcano's keep it. */
const KEYS = [INSTALLED.key, 'volcano-scheduler.conf'];
/** A mebibyte of CRDs has fewer. */
const MAX_ENTRIES = 40_000;
const LOOKS_LIKE_CONFIG = /^["']?(actions|tiers)["']? *:/im;
const LOOKS_LIKE_MANIFEST = /^[\ufeff {"']{0,8}apiVersion["']? *:/m;

export interface Embedded {
  /** Such as `ConfigMap rota-scheduler, key scheduler.yaml`. */
  name: string;
  text: string;
  /** Turns each `name:line:column` in a message into the place in the manifest, where that is exact. */
  relocate(message: string): string;
}

function* configMapsIn(node: unknown): Generator<[name: unknown, data: unknown]> {
  if (!isMap(node)) return;
  const items = node.get('items');
  if (node.get('kind') === 'ConfigMap') yield [node.getIn(['metadata', 'name']), node.get('data')];
  else if (isSeq(items)) for (const item of items.items) yield* configMapsIn(item);
}

/** Undefined if the text cannot be read as a manifest. Throws if it is one and holds no config. */
export function embeddedConfigs(text: string, file: string): Embedded[] | undefined {
  if (!LOOKS_LIKE_MANIFEST.test(text) || hasBareCr(text)) return undefined;
  const lines = new LineCounter();
  const found: Embedded[] = [];

  function embedded(name: string, { value, type, range }: Scalar<string>): Embedded {
    const relocate = (message: string) => {
      if (type !== 'BLOCK_LITERAL') return message.replaceAll(name, () => `${file}: ${name}`);
      const indentOf = (block: string) => /^ *(?=\S)/m.exec(block)?.[0].length ?? 0;
      const { line: above } = lines.linePos(range![0]);
      const indent = indentOf(text.slice(lines.lineStarts[above], range![1])) - indentOf(value);
      const place = (_: string, line: string, column: string) =>
        line ? `:${above + Number(line)}:${indent + Number(column)}` : `:${above}`;
      return message
        .split('\n')
        .map((each) =>
          each.startsWith(name) ? file + each.slice(name.length).replace(/^(?::(\d+):(\d+))?/, place) : each,
        )
        .join('\n');
    };
    return { name, text: value, relocate };
  }

  try {
    limitEntries(text, MAX_ENTRIES);
    for (const { contents } of parseYaml(text, lines)) {
      for (const [map, data] of configMapsIn(contents as Node)) {
        for (const { key, value } of isMap(data) ? data.items : []) {
          if (!isScalar<string>(value) || typeof value.value !== 'string') continue;
          if (KEYS.includes(`${key}`) || LOOKS_LIKE_CONFIG.test(value.value))
            found.push(embedded(`ConfigMap ${map}, key ${key}`, value));
        }
      }
    }
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    if (error.offset === undefined) throw new Error(`${file}: ${error.message}`);
    const { line, col } = lines.linePos(error.offset);
    throw new Error(`${file}:${line}:${col}: ${error.message}`);
  }
  if (found.length > 0) return found;
  throw new Error(
    `${file}: a Kubernetes manifest, but no ConfigMap in it has a key that holds "actions" or "tiers"`,
  );
}
