/**
 * What a pod's claims add to its shape. Each class is a resource of nodes and queues, so all that counts
 * resources counts devices too. Those counts only rule out: which devices fit is for `solve` to say.
 */
import QuickLRU from 'quick-lru';
import {
  type Allocation,
  countByClass,
  DeviceClasses,
  deviceId,
  type ResourceClaim,
  ResourceClaims,
} from '../../api/resource.ts';
import { type Amounts, Total } from '../../model/amounts.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Shape } from '../../model/shape.ts';
import type { ClaimRef, Task } from '../../model/task.ts';
import { ClaimProblem, type ClaimSpec } from './spec.ts';
import type { ClaimStore } from './store.ts';

export interface Demand {
  /** Why the pod cannot be placed anywhere. */
  readonly problem: ClaimProblem | undefined;
  /** Of its claims that have no devices yet. */
  readonly specs: readonly ClaimSpec[];
  /** Of those, the ones that only this pod names, and the others by their claim's UID. */
  readonly own: readonly ClaimSpec[];
  readonly shared: ReadonlyMap<string, ClaimSpec>;
  readonly store: ClaimStore;
}

const demands = new WeakMap<Shape, Demand>();
const shapes = new WeakMap<Shape, QuickLRU<string, Shape>>();

export const demandOf = (shape: Shape): Demand | undefined => demands.get(shape);

const hasAlternatives = (shape: Shape): boolean =>
  !!demandOf(shape)?.specs.some(({ requests }) => requests.some((options) => options.length > 1));

/** A pod with alternatives chooses last, or its first choice could take the only devices of another. */
export const byAlternatives = (a: Shape, b: Shape): number =>
  Number(hasAlternatives(a)) - Number(hasAlternatives(b));

const notReady = (text: string) => new ClaimProblem('ClaimNotReady', text);

function specFor(task: Task, ref: ClaimRef, store: ClaimStore): ClaimSpec | ClaimProblem | undefined {
  const claim = store.get(ref.key);
  if (!claim) return notReady(`does not exist in ${ResourceClaims.apiVersion}`);
  const { deletionTimestamp, ownerReferences } = claim.metadata;
  if (deletionTimestamp) return notReady('is being deleted');
  if (ref.template && !ownerReferences?.some(({ uid, controller }) => controller && uid === task.uid))
    return notReady('was not made for that pod');
  return claim.status?.allocation && !task.node ? undefined : store.specOf(claim);
}

/** The devices of an allocated claim that the node still counts. */
export function listed(
  claim: ResourceClaim,
  allocation: Allocation,
  node: NodeInfo | undefined,
  store: ClaimStore,
): Amounts {
  const slices = node ? store.inventory.of(node).slices : [...store.inventory.slices.keys()];
  return countByClass(claim, allocation, ({ driver, pool, device }, className) => {
    const found = store.cluster.objects(DeviceClasses).get(className);
    const matcher = found && store.matchers.of(found.spec?.selectors);
    const id = deviceId(driver, pool, device);
    return slices.some(
      (slice) => slice.spec.pool.name === pool && matcher?.on(slice).devices.some((each) => each.id === id),
    );
  });
}

/** The shape of the pod as its claims stand. Pods with equal shapes can stand in for each other. */
export function shapeWithClaims(task: Task, store: ClaimStore): Shape {
  const plain = task.shape.plain ?? task.shape;
  const [requests, charge] = [new Total(), new Total()];
  const specs: ClaimSpec[] = [];
  const own: ClaimSpec[] = [];
  const shared = new Map<string, ClaimSpec>();
  const marks: unknown[] = [];
  let problem: ClaimProblem | undefined;
  for (const ref of task.claims!) {
    const found = specFor(task, ref, store);
    const spec = found instanceof ClaimProblem ? undefined : found;
    if (found instanceof ClaimProblem && !task.node)
      problem ??= new ClaimProblem(found.reason, `claim "${ref.name}" ${found.text}`);
    if (spec) specs.push(spec);
    const claim = store.get(ref.key);
    if (!claim) continue;
    const users = store.users.get(ref.key!)!;
    const { allocation, reservedFor = [] } = claim.status ?? {};
    const isShared = users.size > 1 || reservedFor.some(({ uid }) => uid !== task.uid);
    const amounts = allocation ? listed(claim, allocation, task.node, store) : spec?.least;
    if (spec && isShared) shared.set(claim.metadata.uid, spec);
    else if (spec) own.push(spec);
    if (amounts && !isShared) requests.add(amounts);
    if (amounts && (!isShared || store.expectedPayers.get(ref.key!)?.has(task))) charge.add(amounts);
    if (!task.node && (isShared || allocation)) marks.push(claim.metadata.uid);
  }

  const key = JSON.stringify([
    specs.map(({ id }) => id),
    own.map(({ id }) => id),
    marks,
    [...requests],
    [...charge],
    problem,
  ]);
  const known = shapes.get(plain) ?? shapes.set(plain, new QuickLRU({ maxSize: 1000 })).get(plain)!;
  let shape = known.get(key);
  if (!shape) {
    shape = {
      ...plain,
      plain,
      key: plain.key + key,
      requests: new Map([...plain.requests, ...requests]),
      charge: new Map([...plain.charge, ...charge]),
      fullCharge: new Map([...plain.fullCharge, ...charge]),
      others: [...plain.others, ...[...requests].map(([resource, amount]) => ({ resource, amount }))],
      bestEffort: false,
    };
    known.set(key, shape);
    demands.set(shape, { problem, specs, own, shared, store });
  }
  return shape;
}
