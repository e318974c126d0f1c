/** How many pods of a selector each topology domain holds, kept current for the selectors in use. */
import { Namespaces } from '../api/core.ts';
import type { Cluster, Tally } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import { Buckets } from './buckets.ts';
import { ANY, type Anchor, cheapest, LabelIndex } from './label-index.ts';
import type { Term } from './peer-terms.ts';
import { labelOf } from './selectors.ts';

/** Beyond this many, the count that was read longest ago is dropped. */
const MAX_COUNTS = 512;

/** Pods by the value that their node has for one label. */
export class Domains {
  readonly #pods = new Map<string | undefined, number>();
  /** How many domains hold each number of pods. */
  readonly #histogram = [0];
  /** No domain that has pods holds fewer. */
  #floor = 1;
  /** Replaced whenever a domain loses its last pod. */
  filling: object = {};

  /** With `members`, it keeps the pods as well as their number. */
  constructor(
    readonly key: string,
    readonly members?: Buckets<Task>,
  ) {}

  get empty(): boolean {
    return this.#pods.size === 0;
  }

  /** 0 for a node without the label. */
  around(node: NodeInfo): number {
    return this.#pods.get(node.labels[this.key]) ?? 0;
  }

  /** By the label's value, for the domains that have any. */
  get counts(): ReadonlyMap<string | undefined, number> {
    return this.#pods;
  }

  membersAround(node: NodeInfo): ReadonlySet<Task> | undefined {
    return this.members!.get(node.labels[this.key]!);
  }

  add(task: Task, node: NodeInfo, sign: 1 | -1): void {
    const value = labelOf(node.labels, this.key);
    if (value === undefined) return;
    this.members?.file(value, task, sign);
    const histogram = this.#histogram;
    const before = this.#pods.get(value) ?? 0;
    const pods = before + sign;
    if (before > 0) histogram[before]!--;
    if (pods > 0) {
      this.#pods.set(value, pods);
      histogram[pods] = (histogram[pods] ?? 0) + 1;
      this.#floor = Math.min(this.#floor, pods);
    } else {
      this.#pods.delete(value);
      this.filling = {};
    }
    if (this.most > 0 && histogram[this.most] === 0) histogram.pop();
  }

  /** The count of the emptiest of that many domains. */
  least(domains: number): number {
    if (this.empty || this.#pods.size < domains) return 0;
    while (this.#histogram[this.#floor] === 0) this.#floor++;
    return this.#floor;
  }

  get most(): number {
    return this.#histogram.length - 1;
  }
}

/** The nodes that a spread constraint looks at. Terminating pods do not count on them. */
export interface Scope {
  readonly id: string;
  /** It reads the Node object alone. */
  includes(node: NodeInfo): boolean;
}

interface Count {
  readonly term: Term;
  readonly scope: Scope | undefined;
  readonly anchor: Anchor;
  readonly domains: Domains;
  /** The version of the namespaces that it was counted with. */
  readonly namespaces: number;
}

/** The pods on nodes that carry one label key. They are sorted by value once a selector names the key. */
interface Carriers {
  size: number;
  byValue?: Buckets<Task>;
}

export class PodCounts implements Tally {
  readonly #cluster: Cluster;
  readonly #counts = new Map<string, Count>();
  readonly #index = new LabelIndex<Count>();
  /** The empty key stands for the namespace. */
  readonly #carriers = new Map<string, Carriers>();
  readonly #domainTotals = new Map<string, number>();
  #layout = -1;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  count(task: Task, node: NodeInfo, sign: 1 | -1): void {
    const { labels, namespace } = task;
    this.#carry('', namespace, task, sign);
    for (const key in labels) this.#carry(key, labels[key]!, task, sign);
    if (this.#index.empty) return;
    for (const count of this.#index.candidates(labels, namespace)) this.#add(count, task, node, sign);
  }

  of(term: Term, scope?: Scope): Domains {
    const id = scope ? term.id + scope.id : term.id;
    const namespaces = this.#cluster.objects(Namespaces).version;
    if (term.readsNamespaces && this.#counts.get(id)?.namespaces !== namespaces) this.#drop(id);
    const count = this.#counts.get(id) ?? this.#start(term, scope, namespaces);
    this.#counts.delete(id);
    this.#counts.set(id, count);
    if (this.#counts.size > MAX_COUNTS) this.#drop(this.#counts.keys().next().value!);
    return count.domains;
  }

  /** As `of`, with `members`. */
  listed(term: Term): Domains {
    if (!this.of(term).members) {
      const { namespaces } = this.#counts.get(term.id)!;
      this.#drop(term.id);
      this.#counts.set(term.id, this.#start(term, undefined, namespaces, new Buckets()));
    }
    return this.of(term);
  }

  /** How many values the nodes have for this label. */
  domainTotal(key: string, scope?: Scope): number {
    const { nodes } = this.#cluster;
    if (this.#layout !== nodes.layout || this.#domainTotals.size > MAX_COUNTS) this.#domainTotals.clear();
    this.#layout = nodes.layout;
    const id = `${key} ${scope?.id}`;
    if (!this.#domainTotals.has(id)) {
      const included = nodes.list.filter((node) => scope?.includes(node) ?? true);
      this.#domainTotals.set(id, new Set(included.flatMap((node) => labelOf(node.labels, key) ?? [])).size);
    }
    return this.#domainTotals.get(id)!;
  }

  #start(term: Term, scope: Scope | undefined, namespaces: number, members?: Buckets<Task>): Count {
    const labelled = term.anchors.filter(({ key, values }) => key !== '' || values.length === 0);
    const anchor = cheapest(labelled.length > 0 ? labelled : term.anchors, (each) =>
      this.#carrying(each).reduce((sum, tasks) => sum + tasks.size, this.#index.load(each)),
    );
    const count = { term, scope, anchor, namespaces, domains: new Domains(term.topologyKey, members) };
    for (const tasks of this.#carrying(anchor))
      for (const task of tasks) this.#add(count, task, task.node!, 1);
    this.#index.file(anchor, count, 1);
    return count;
  }

  #drop(id: string): void {
    const count = this.#counts.get(id);
    if (count) this.#index.file(count.anchor, count, -1);
    this.#counts.delete(id);
  }

  #add({ term, scope, domains }: Count, task: Task, node: NodeInfo, sign: 1 | -1): void {
    if (!term.selects(task, this.#cluster)) return;
    if (!scope || (task.state !== 'leaving' && scope.includes(node))) domains.add(task, node, sign);
  }

  #carry(key: string, value: string, task: Task, sign: 1 | -1): void {
    const carriers = this.#carriers.get(key) ?? this.#carriers.set(key, { size: 0 }).get(key)!;
    carriers.size += sign;
    carriers.byValue?.file(value, task, sign);
    if (carriers.size === 0) this.#carriers.delete(key);
  }

  #carrying({ key, values }: Anchor): Set<Task>[] {
    const carriers = this.#carriers.get(key);
    if (!carriers || values.length === 0) return [];
    if (!carriers.byValue) {
      carriers.byValue = new Buckets();
      for (const task of this.#cluster.tasks.values()) {
        const value = key === '' ? task.namespace : labelOf(task.labels, key);
        if (task.node && value !== undefined) carriers.byValue.file(value, task, 1);
      }
    }
    const { byValue } = carriers;
    return values[0] === ANY ? [...byValue.values()] : values.flatMap((value) => byValue.get(value) ?? []);
  }
}
