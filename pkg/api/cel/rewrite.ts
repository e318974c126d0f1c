/**
 * Turns an expression in Kubernetes' dialect of CEL into one that the library runs. The library has
 * no meter, no namespaced functions, no loops with two variables, and a `has` that takes only plain
 * paths. Its `matches` backtracks, and its functions cannot be replaced under their own names.
 */
import type { ASTNode } from '@marcbachmann/cel-js';

/** A macro that charges for its argument before it runs, and for the size of its result. */
export const METER = 'k8s_meter';

const NAMESPACED = /^((sets|strings|lists|format)\.\w+|ip\.isCanonical|optional\.ofNonZeroValue)$/;
const RENAMED = new Map(
  Object.entries({ matches: 'k8s_matches', join: 'k8s_join', existsOne: 'exists_one' }),
);
const QUANTIFIERS = ['all', 'exists', 'exists_one'];
const TRANSFORMS = ['transformList', 'transformMap', 'transformMapEntry'];
/** Their first argument declares a variable, and the others run once for each item. */
const LOOPS = [...QUANTIFIERS, ...TRANSFORMS, 'map', 'filter', 'sortBy', 'optMap', 'optFlatMap'];

const meter = (source: string): string => `${METER}(${source})`;
const list = (nodes: readonly ASTNode[]): string => nodes.map(rewrite).join(', ');

export function rewrite(node: ASTNode): string {
  switch (node.op) {
    case 'value':
      return node.input.slice(node.start, node.end);
    case 'id':
      return meter(node.args);
    case '.':
    case '.?':
      return `(${rewrite(node.args[0])})${node.op}${node.args[1]}`;
    case '[]':
    case '[?]':
      return `(${rewrite(node.args[0])})${node.op.slice(0, -1)}${rewrite(node.args[1])}]`;
    case 'list':
      return `[${list(node.args)}]`;
    case 'map':
      return `{${node.args.map(([key, value]) => `${rewrite(key)}: ${rewrite(value)}`).join(', ')}}`;
    case '?:':
      return `(${rewrite(node.args[0])} ? ${rewrite(node.args[1])} : ${rewrite(node.args[2])})`;
    case '!_':
    case '-_':
      return `(${node.op[0]}${rewrite(node.args)})`;
    case 'call':
      return meter(call(...node.args));
    case 'rcall':
      return meter(method(...node.args));
    default:
      return `(${rewrite(node.args[0])} ${node.op} ${rewrite(node.args[1])})`;
  }
}

function call(name: string, args: readonly ASTNode[]): string {
  const [first, ...rest] = args;
  if (name === 'has' && first?.op === '.') return `(${rewrite(first.args[0])}).?${first.args[1]}.hasValue()`;
  return name === 'matches' && first ? method(name, first, rest) : `${name}(${list(args)})`;
}

function method(given: string, receiver: ASTNode, args: readonly ASTNode[]): string {
  const name = RENAMED.get(given) ?? given;
  const owner = receiver.op === 'id' ? receiver.args : '';
  const variable = (index: number): string => {
    const node = args[index];
    if (node?.op !== 'id') throw new SyntaxError(`argument ${index + 1} of ${given} must be a name`);
    return node.args;
  };
  if (NAMESPACED.test(`${owner}.${name}`)) return `${owner}_${name}(${list(args)})`;
  if (owner === 'cel' && name === 'bind') return `cel.bind(${variable(0)}, ${list(args.slice(1))})`;
  const target = `(${rewrite(receiver)})`;
  if (!LOOPS.includes(name)) return `${target}.${name}(${list(args)})`;

  const item = variable(0);
  const hasTwo = TRANSFORMS.includes(name) || (QUANTIFIERS.includes(name) && args.length === 3);
  const bodies = args.slice(hasTwo ? 2 : 1).map((body) => meter(rewrite(body)));
  if (name === 'sortBy') return `k8s_sortPairs(${target}.map(${item}, [${bodies}, ${item}]))`;
  if (name === 'optMap' || name === 'optFlatMap') {
    const result = name === 'optMap' ? `optional.of(${bodies})` : bodies;
    return `cel.bind(_o, ${target}, _o.hasValue() ? cel.bind(${item}, _o.value(), ${result}) : optional.none())`;
  }
  if (!hasTwo) return `${target}.${name}(${item}, ${bodies})`;

  if (name === 'transformMap') bodies.push(`[${item}, ${bodies.pop()}]`);
  const bound = bodies.map((body) => `cel.bind(${item}, _e[0], cel.bind(${variable(1)}, _e[1], ${body}))`);
  const loop = `k8s_entries(${target}).${QUANTIFIERS.includes(name) ? name : 'map'}(_e, ${bound})`;
  return name === 'transformMap'
    ? `k8s_toMap(${loop})`
    : name === 'transformMapEntry'
      ? `k8s_merge(${loop})`
      : loop;
}
