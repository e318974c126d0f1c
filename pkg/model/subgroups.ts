/** The gangs within a gang. Each starts whole and is evicted whole, and a job may need several. */
import type { StringMap } from '../api/core.ts';
import type { NetworkTopology } from '../api/topology.ts';
import { isActive, type Task } from './task.ts';

/** How far members have come. Each level includes the next, and those that succeeded count in all. */
export type Level = 'present' | 'placed' | 'confirmed';

export interface SubgroupPolicy {
  readonly name: string;
  /** So many pods of a subgroup must start together. It may have more. */
  readonly size: number;
  /** So many subgroups must start with the job. */
  readonly minimum: number;
  readonly topology: NetworkTopology | undefined;
  /** The subgroup of a pod with these labels, if this policy covers it. */
  keyOf(labels: StringMap): string | undefined;
}

export class Subgroup {
  readonly tasks = new Set<Task>();
  readonly count: Record<Level, number> = { present: 0, placed: 0, confirmed: 0 };

  constructor(
    readonly policy: SubgroupPolicy,
    readonly key: string,
  ) {}

  get active(): Task[] {
    return [...this.tasks].filter(isActive);
  }
}

export class Subgroups {
  readonly #byKey: Map<SubgroupPolicy, Map<string, Subgroup>>;
  readonly #byLabels = new WeakMap<StringMap, Subgroup | undefined>();
  /** Answers, until a pod changes. */
  readonly #lacks = new Map<string, number>();
  #forgottenAt = 0;

  /**
   * `forgotten` is the number of members that succeeded and were deleted. Their labels are gone with them,
   * so any subgroup that is short of pods may be theirs.
   */
  constructor(
    readonly policies: readonly SubgroupPolicy[],
    readonly forgotten: () => number,
  ) {
    this.#byKey = new Map(policies.map((policy) => [policy, new Map()]));
  }

  of({ labels }: Task): Subgroup | undefined {
    if (this.#byLabels.has(labels)) return this.#byLabels.get(labels);
    let subgroup: Subgroup | undefined;
    for (const [policy, known] of this.#byKey) {
      const key = policy.keyOf(labels);
      if (key === undefined) continue;
      subgroup = known.get(key) ?? new Subgroup(policy, key);
      known.set(key, subgroup);
      break;
    }
    this.#byLabels.set(labels, subgroup);
    return subgroup;
  }

  /** For `Job` alone. */
  countTask(task: Task, sign: 1 | -1): void {
    const subgroup = this.of(task);
    if (!subgroup) return;
    const { state } = task;
    const confirmed = state === 'bound' || state === 'running' || state === 'succeeded';
    const placed = confirmed || state === 'binding';
    if (sign > 0) subgroup.tasks.add(task);
    else subgroup.tasks.delete(task);
    if (confirmed) subgroup.count.confirmed += sign;
    if (placed) subgroup.count.placed += sign;
    if (placed || state === 'pending') subgroup.count.present += sign;
    this.#lacks.clear();
  }

  /** How many members the subgroup lacks at that level, to be whole. */
  shortOf({ policy: { size }, count }: Subgroup, level: Level): number {
    const absent = size - count.present;
    const needed = absent > 0 && absent <= this.forgotten() ? count.present : size;
    return Math.max(0, needed - count[level]);
  }

  /** How many more of the policy's subgroups must become whole. Below zero, so many are to spare. */
  missing(policy: SubgroupPolicy, level: Level): number {
    return this.#remembered(`missing ${level} ${this.policies.indexOf(policy)}`, () => {
      const whole = this.#present(policy).filter((each) => this.shortOf(each, level) === 0).length;
      return policy.minimum - whole - Math.floor(this.forgotten() / policy.size);
    });
  }

  /** The fewest members that would give every policy its minimum of whole subgroups. */
  lacks(level: Level): number {
    return this.#remembered(level, () => {
      let lacking = 0;
      for (const policy of this.policies) {
        const missing = policy.minimum > 0 ? this.missing(policy, level) : 0;
        if (missing <= 0) continue;
        const shortfalls = this.#present(policy).map((each) => this.shortOf(each, level));
        const nearest = shortfalls
          .filter(Boolean)
          .sort((a, b) => a - b)
          .slice(0, missing);
        lacking += nearest.reduce((sum, each) => sum + each, (missing - nearest.length) * policy.size);
      }
      return lacking;
    });
  }

  /** The pending pods, of one role or of all, that cannot start because too few of their subgroup exist. */
  stranded(role?: string): number {
    return this.#remembered(
      `stranded ${role}`,
      () =>
        this.policies
          .flatMap((policy) => this.#present(policy).filter((each) => this.shortOf(each, 'present') > 0))
          .flatMap(({ tasks }) => [...tasks])
          .filter((task) => task.state === 'pending' && (role === undefined || task.role === role)).length,
    );
  }

  /** Whether every policy would keep its minimum without these active members. */
  canSpare(tasks: readonly Task[]): boolean {
    const going = new Map<Subgroup | undefined, number>();
    for (const task of tasks) going.set(this.of(task), (going.get(this.of(task)) ?? 0) + 1);
    const broken = [...going].filter(
      ([each, count]) =>
        each && this.shortOf(each, 'placed') === 0 && each.count.placed - count < each.policy.size,
    );
    return broken.every(
      ([each]) =>
        broken.filter(([other]) => other!.policy === each!.policy).length <=
        -this.missing(each!.policy, 'placed'),
    );
  }

  /** These pending pods, as the sets that must start together, in their order. Stranded pods are in none. */
  unitsOf(ordered: readonly Task[]): Task[][] {
    const cores = new Map<Subgroup, Task[]>();
    const units: Task[][] = [];
    for (const task of ordered) {
      const subgroup = this.of(task);
      const short = subgroup ? this.shortOf(subgroup, 'placed') : 0;
      const core = subgroup && cores.get(subgroup);
      if (core && core.length < short) core.push(task);
      else units.push([task]);
      if (!core && short > 0) cores.set(subgroup!, units.at(-1)!);
    }
    const isShort = (subgroup: Subgroup | undefined): boolean =>
      !!subgroup && cores.has(subgroup) && cores.get(subgroup)!.length < this.shortOf(subgroup, 'placed');
    return units.filter(([task]) => !isShort(this.of(task!)));
  }

  #present(policy: SubgroupPolicy): Subgroup[] {
    return [...this.#byKey.get(policy)!.values()].filter(({ count }) => count.present > 0);
  }

  #remembered(question: string, answer: () => number): number {
    if (this.#forgottenAt !== this.forgotten()) this.#lacks.clear();
    this.#forgottenAt = this.forgotten();
    if (!this.#lacks.has(question)) this.#lacks.set(question, answer());
    return this.#lacks.get(question)!;
  }
}
