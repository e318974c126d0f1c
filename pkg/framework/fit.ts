/** What a node has for one task, beside the room that is reserved against it. */
import type { Amounts } from '../model/amounts.ts';
import type { Assignment } from '../model/assignment.ts';
import type { DeviceTerms } from '../model/devices.ts';
import type { NodeInfo, ReservedRoom } from '../model/node.ts';
import { isNominated, isStarving } from '../model/reservation.ts';
import { reachesBeyondNode, type Task } from '../model/task.ts';
import { assign } from '../placement/assign.ts';
import type { Free } from '../placement/counting.ts';
import { chooseDevices, remoteHolders, wantsDevices, waysToFree } from '../placement/devices.ts';
import type { Neighbours } from '../placement/neighbours.ts';
import { besideReserved, lackOn, nominatedPodsFilter, reservedRoomFilter } from '../placement/reserved.ts';
import type { Filter } from '../placement/rules.ts';
import type { Session } from './session.ts';

const DEVICE_COST = 20;

export type MayGo = (pod: Task) => boolean;

export class Fit {
  readonly #session: Session;
  readonly #task: Task;
  /** Whether reserved room is kept from the task. */
  readonly binds: (room: ReservedRoom) => boolean;

  constructor(session: Session, task: Task) {
    this.#session = session;
    this.#task = task;
    // By the time that running jobs have ended, so have the jobs that now wait for victims, and no job ends in time any more.
    const drained = session.stage === 'drained';
    this.binds = (room) =>
      room.job !== task.job &&
      !(drained && !room.ofPlugin && !isStarving(room.job)) &&
      (!room.yieldsTo(task, drained && !room.ofPlugin ? Infinity : session.now) ||
        this.#keepsToOwnRoom(room));
  }

  /** A preemptor that has its room takes that of a second preemptor only if their pods can trade places. */
  #keepsToOwnRoom({ job, node, shape, task }: ReservedRoom): boolean {
    const own = this.#task.nomination?.node;
    if (!task || own === node || !isNominated(job) || !isNominated(this.#task.job!)) return false;
    const hasOwnRules = reachesBeyondNode(task) || job.topology || job.subgroups;
    return !own || this.#task.shape !== shape || !!hasOwnRules || !!this.#session.fit(task).neighbours;
  }

  /** Those that keep the task off reserved room. `rules` gives all its other filters. */
  filters(rules: () => Filter[]): Filter[] {
    const { cluster } = this.#session;
    const nominated = nominatedPodsFilter(this.#task, cluster, this.binds, rules);
    const room = reservedRoomFilter(this.#task, cluster, this.binds, this.deviceTerms());
    return nominated ? [room, nominated] : [room];
  }

  lackOn(node: NodeInfo): Amounts {
    return lackOn(node, this.#task, this.binds);
  }

  besideReserved(free: Free): Free {
    return besideReserved(free, this.binds);
  }

  get neighbours(): Neighbours | undefined {
    return this.#session.tiers.all('neighbours')[0]?.(this.#task, this.#session);
  }

  #repellers(node: NodeInfo): Task[] {
    return this.neighbours?.repellers(node).flatMap((pods) => [...pods]) ?? [];
  }

  /**
   * Those that `mayGo` of the pods that could be in the task's way: the node's own, those that hold devices that it
   * reaches, and repellers. One that meets its affinity stays.
   */
  occupants(node: NodeInfo, mayGo: MayGo): Task[] {
    const others = [...remoteHolders(this.#task, node, this.#session.cluster), ...this.#repellers(node)];
    this.#session.spend(3 * others.length);
    const all = [...(others.length > 0 ? new Set([...node.tasks, ...others]) : node.tasks)].filter(mayGo);
    const anchor = this.#task.peers?.affinity && this.neighbours?.anchorAmong(node, all);
    return anchor ? all.filter((pod) => pod !== anchor) : all;
  }

  /** Leaves out the nodes that a spread or an affinity would refuse even once cleared, until further members are placed. */
  openNodes(mayGo: MayGo): ((node: NodeInfo) => boolean) | undefined {
    const rules = this.#task.peers ? this.#session.search(this.#task).loosening : [];
    if (rules.length === 0) return undefined;
    const { neighbours } = this;
    return (node) =>
      rules.every((rule) =>
        rule.allowsWithout!(node, (selects) => {
          let going = 0;
          for (const pods of [node.tasks, ...(neighbours?.repellers(node) ?? [])])
            for (const pod of pods) if (selects(pod) && mayGo(pod)) going++;
          return going;
        }),
      );
  }

  /** Sets of these pods whose going would rid the node of repellers and give the task its devices, the earliest first. */
  waysToFree(node: NodeInfo, pods: readonly Task[]): ReadonlySet<Task>[] {
    const { cluster } = this.#session;
    const going = new Set(this.#repellers(node));
    const rest = going.size > 0 ? pods.filter((pod) => !going.has(pod)) : pods;
    if (rest.length + going.size > pods.length) return [];
    if (!wantsDevices(this.#task, cluster)) return [going];
    const withRepellers = (some: ReadonlySet<Task>) => (going.size > 0 ? new Set([...going, ...some]) : some);
    return waysToFree(rest, (some) => {
      this.#session.spend(DEVICE_COST);
      const terms = { ...this.deviceTerms(), without: withRepellers(some) };
      return !!chooseDevices(this.#task, node, cluster, this.binds, terms);
    }).map(withRepellers);
  }

  /** All that the task would take on a node that it fits. */
  assign(node: NodeInfo): Assignment {
    return assign(this.#task, node, this.#session.cluster, this.binds, this.deviceTerms());
  }

  deviceTerms(): DeviceTerms {
    const session = this.#session;
    const job = this.#task.job!;
    return {
      later: session.stage === 'eviction' || session.stage === 'drained',
      affords: (charge) =>
        !session.ledger
          .lacks(session.limits(job) ?? [], job, charge, session.placementStage)
          .some(({ resource }) => charge.has(resource)),
    };
  }
}
