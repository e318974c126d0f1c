/** The tree that HyperNodes form over the nodes. The scheduler places by it, and the controller reports on it. */
import type { StringMap } from '../api/core.ts';
import type { HyperNode, NetworkTopology } from '../api/topology.ts';
import type { NodeInfo } from '../model/node.ts';
import { labelOf, selectorProblem } from '../placement/selectors.ts';
import { Members, type Named, Patterns } from './members.ts';

/** Levels of HyperNodes below the root. */
export const MAX_DEPTH = 32;
const NAMES_SHOWN = 5;

const byName = new Intl.Collator('en', { numeric: true }).compare;

export interface Fault {
  readonly reason: 'Cycle' | 'TwoParents' | 'InvalidSelector' | 'TooDeep';
  readonly message: string;
}

/** A HyperNode or, at the root, the whole cluster. */
export class Domain<Node extends Named = NodeInfo> implements Named {
  /** Its place in `Topology.domains`. */
  index = 0;
  parent: Domain<Node> | undefined;
  readonly children: Domain<Node>[] = [];
  /** Its nodes at any depth, those of one child together. */
  nodes: Node[] = [];
  /** With a fault it takes no gang, and is cut from the HyperNodes that share the fault. */
  fault: Fault | undefined;
  /** For messages, as in "rack r7". */
  title = 'the cluster';
  #set: Set<Node> | undefined;

  constructor(
    readonly name: string,
    readonly tier: number,
    readonly tierName?: string,
    readonly labels: StringMap = {},
  ) {}

  has(node: Node): boolean {
    this.#set ??= new Set(this.nodes);
    return this.#set.has(node);
  }

  /** Itself, then its ancestors. */
  get path(): Domain<Node>[] {
    return [this, ...(this.parent?.path ?? [])];
  }
}

export class Topology<Node extends Named = NodeInfo> {
  readonly root: Domain<Node>;
  /** Children before their parent, so the root is last, and neighbours are close in the network. */
  readonly domains: Domain<Node>[] = [];
  readonly #around = new Map<Node, Domain<Node>[]>();
  readonly #allowed = new Map<string | number | undefined, ReadonlySet<Domain<Node>>>();

  /** `patterns` may be kept from the last build, for speed. */
  constructor(hyperNodes: Iterable<HyperNode>, nodes: readonly Node[], patterns = new Patterns()) {
    // Volcano's CRD admits a HyperNode without a spec.
    const objects = new Map(
      [...hyperNodes].map((object) => {
        const { metadata, spec } = object;
        return [
          new Domain<Node>(metadata.name, spec?.tier ?? 0, spec?.tierName || undefined, metadata.labels),
          object,
        ];
      }),
    );
    const all = [...objects.keys()].sort(
      (a, b) => byName(shortName(a), shortName(b)) || byName(a.name, b.name),
    );
    this.root = new Domain('', all.reduce((highest, { tier }) => Math.max(highest, tier), 0) + 1);
    patterns.expect([...nodes, ...all].map(({ name }) => name));
    const members = { nodes: new Members(nodes, patterns), domains: new Members(all, patterns) };
    const parents = new Map(all.map((domain) => [domain, new Set<Domain<Node>>()]));
    for (const domain of all)
      for (const child of selectMembers(domain, objects.get(domain)!, members))
        parents.get(child)!.add(domain);
    link(parents);
    for (const domain of all) {
      domain.parent ??= this.root;
      domain.parent.children.push(domain);
    }
    this.root.nodes = [...nodes];
    this.#collect(this.root);
    entitle(this.domains.slice(0, -1));
  }

  /** There are no HyperNodes. */
  get flat(): boolean {
    return this.domains.length === 1;
  }

  /** The domains that hold the node, the smaller first. It can be in several trees, such as a fabric's and NVLink's. */
  around(node: Node): readonly Domain<Node>[] {
    return this.#around.get(node) ?? [];
  }

  /** The domains that meet a hard limit or, without one, all that have no fault. */
  allowedBy(limit?: NetworkTopology): ReadonlySet<Domain<Node>> {
    const key = limit?.highestTierName || limit?.highestTierAllowed;
    if (!this.#allowed.has(key)) {
      const isWithin =
        typeof key === 'string' ? this.#within(key) : ({ tier }: Domain<Node>) => tier <= (key ?? tier);
      const meets = (domain: Domain<Node>): boolean => domain.path.some(isWithin);
      this.#allowed.set(key, new Set(this.domains.filter((domain) => !domain.fault && meets(domain))));
    }
    return this.#allowed.get(key)!;
  }

  /** A name says nothing of another tree's tiers: a rack is no NVLink clique, though both may be tier 1. */
  #within(name: string): (domain: Domain<Node>) => boolean {
    const below = this.domains.filter(({ path }) => path.some(({ tierName }) => tierName === name));
    const names = new Set([undefined, ...below.map(({ tierName }) => tierName)]);
    // Trees of different depths can give one name to different tiers.
    const [lowest = -1] = below
      .flatMap(({ tier, tierName }) => (tierName === name ? tier : []))
      .sort((a, b) => a - b);
    return ({ tier, tierName }) => tierName === name || (tier <= lowest && names.has(tierName));
  }

  #collect(domain: Domain<Node>): void {
    for (const child of domain.children) this.#collect(child);
    domain.nodes = [...new Set([...domain.children.flatMap(({ nodes }) => nodes), ...domain.nodes])];
    domain.index = this.domains.push(domain) - 1;
    for (const node of domain.nodes)
      if (!this.#around.get(node)?.push(domain)) this.#around.set(node, [domain]);
  }
}

/** Gives the domain its own nodes, and returns the domains that it lists. */
function selectMembers<Node extends Named>(
  domain: Domain<Node>,
  { spec }: HyperNode,
  members: { nodes: Members<Node>; domains: Members<Domain<Node>> },
): Domain<Node>[] {
  const listed: Domain<Node>[][] = [];
  const own: Node[][] = [];
  for (const [index, { type, selector = {} }] of (spec?.members ?? []).entries()) {
    try {
      const problem = selector.labelMatch && selectorProblem(selector.labelMatch);
      if (problem) throw new Error(problem);
      if (type === 'Node') own.push(members.nodes.select(selector));
      else
        listed.push(
          members.domains.select(selector).filter(({ tier }) => selector.exactMatch || tier < domain.tier),
        );
    } catch (error) {
      domain.fault ??= {
        reason: 'InvalidSelector',
        message: `spec.members[${index}]: ${(error as Error).message}`,
      };
    }
  }
  domain.nodes = own.flat().sort((a, b) => byName(a.name, b.name));
  return listed.flat();
}

/** Gives each domain the one that lists it as its parent, unless that would not make a tree. */
function link<Node extends Named>(parents: ReadonlyMap<Domain<Node>, ReadonlySet<Domain<Node>>>): void {
  const blame = (domains: Domain<Node>[], reason: Fault['reason'], message: string): void => {
    for (const domain of domains) domain.fault ??= { reason, message };
  };
  for (const [child, [parent, ...others]] of parents) {
    if (others.length === 0) child.parent = parent;
    else
      blame(
        [child, parent!, ...others],
        'TwoParents',
        `${child.name} is a member of ${list([parent!, ...others])}; keep it in one`,
      );
  }
  const depths = new Map<Domain<Node> | undefined, number>([[undefined, 0]]);
  for (const start of parents.keys()) {
    const climbed = new Set<Domain<Node>>();
    let top: Domain<Node> | undefined = start;
    for (; !depths.has(top) && !climbed.has(top!); top = top!.parent) climbed.add(top!);
    const path = [...climbed];
    if (!depths.has(top)) {
      const cycle = path.slice(path.indexOf(top!)).sort((a, b) => byName(a.name, b.name));
      blame(
        cycle,
        'Cycle',
        cycle.length > 1 ? `${list(cycle)} contain each other` : `${top!.name} contains itself`,
      );
      for (const domain of cycle) domain.parent = undefined;
    }
    for (const domain of path.reverse()) {
      if (depths.get(domain.parent) === MAX_DEPTH) {
        blame([domain], 'TooDeep', `it lies deeper than the limit of ${MAX_DEPTH} levels`);
        domain.parent = undefined;
      }
      depths.set(domain, depths.get(domain.parent)! + 1);
    }
  }
}

function list(domains: readonly Named[]): string {
  const names = domains.slice(0, NAMES_SHOWN).map(({ name }) => name);
  const last = domains.length > NAMES_SHOWN ? `${domains.length - NAMES_SHOWN} more` : names.pop();
  return `${names.join(', ')} and ${last}`;
}

/** A discovered HyperNode is known by the value of the node label that it stands for. */
const shortName = ({ name, tierName, labels }: Domain<Named>): string =>
  (tierName && labelOf(labels, tierName)) || name;

/** `rack` for `example.com/rack`. */
export const tierWord = ({ tierName }: Pick<Domain, 'tierName'>): string =>
  tierName?.split('/').at(-1) || 'HyperNode';

/** Racks of one name are told apart by their parents. */
function entitle(domains: readonly Domain<Named>[]): void {
  const counts = new Map<string, number>();
  for (const domain of domains) {
    domain.title = `${tierWord(domain)} ${shortName(domain)}`;
    counts.set(domain.title, (counts.get(domain.title) ?? 0) + 1);
  }
  for (const domain of domains.toReversed())
    if (counts.get(domain.title)! > 1 && domain.parent?.parent) domain.title += ` of ${domain.parent.title}`;
}
