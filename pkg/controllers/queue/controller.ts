/** All queues are reconciled together, since each depends on its ancestors and descendants. */
import { type Command, Commands } from '../../api/batch.ts';
import { ROOT_QUEUE } from '../../api/names.ts';
import { ResourceClaims } from '../../api/resource.ts';
import { Queues } from '../../api/scheduling.ts';
import { inOrder, isAimedAt, issued, refused } from '../commands.ts';
import type { Context } from '../context.ts';
import { mergePatch, normal } from '../objects.ts';
import {
  CLOSED_BY_PARENT,
  chargedGroupOf,
  claimCharges,
  decide,
  followsParent,
  type Wanted,
} from './decide.ts';

const ALL = 'all';
/** Totals are summed afresh, so changes are left to pile up for this long, and longer in a large cluster. */
const REST = 500;
const REST_PER_MILLISECOND_OF_WORK = 20;

/** A Command counts only in `namespace`, since users who may suspend their Jobs can create one in their own. */
export function runQueueController(context: Context, namespace: string): void {
  const { client, queues, groups, pods, commands } = context;
  const claims = context.watch(ResourceClaims);
  const podsOf = pods.index(chargedGroupOf);
  const commandKeyOf = ({ target }: Command) => (target?.kind === Queues.kind ? ALL : undefined);
  const commandsOf = commands.index(commandKeyOf);

  /** The mark is set before the state and removed after it, so that a crash leaves no queue closed for good. */
  async function write({ queue, status, closedBy }: Wanted): Promise<void> {
    let current = queue;
    const patch = async (body: { metadata?: object; status?: unknown }) => {
      const metadata = { ...body.metadata, resourceVersion: current.metadata.resourceVersion };
      current = await client.patch(
        Queues,
        queue.metadata,
        { ...body, metadata },
        { subresource: body.status ? 'status' : undefined },
      );
    };
    const mark = (value: string | null) =>
      patch({ metadata: { annotations: { [CLOSED_BY_PARENT]: value } } });
    if (closedBy && !followsParent(queue)) await mark('true');
    const { reservation: _, ...before } = queue.status ?? {};
    const change = mergePatch({ allocated: {}, ...before }, status);
    if (change) await patch({ status: change });
    if (!closedBy && followsParent(queue)) await mark(null);
    if (status.state !== (before.state ?? 'Open')) {
      const message = `the queue is ${status.state}${closedBy ? `, because queue ${closedBy} is closed` : ''}`;
      context.record(Queues, queue, normal(status.state === 'Open' ? 'OpenQueue' : 'CloseQueue', message));
    }
    await queues.shows(current);
  }

  async function objectionTo(command: Command): Promise<string | undefined> {
    const { action, target, metadata } = command;
    if (metadata.namespace !== namespace)
      return `a Command for a queue counts only in the namespace ${namespace}`;
    const queue = queues.get({ name: target.name });
    if (!queue) {
      // The cache may only be late.
      const stored = await client.list(Queues);
      if (stored.some((each) => each.metadata.name === target.name)) {
        throw new Error(`queue ${target.name} is not in the cache yet`);
      }
      return `there is no queue ${target.name}`;
    }
    if (!isAimedAt(command, queue)) return 'it names the UID of another queue';
    if (action !== 'OpenQueue' && action !== 'CloseQueue') return 'that is not an action for a queue';
    return action === 'CloseQueue' && target.name === ROOT_QUEUE ? 'the root queue never closes' : undefined;
  }

  const work = context.workQueue('queue', 1, async () => {
    const pending = inOrder(commandsOf(ALL));
    const objections = await Promise.all(pending.map(objectionTo));
    const valid = pending.filter((_, position) => !objections[position]);
    const orders = new Map(valid.map(({ target, action }) => [target.name, action === 'CloseQueue']));
    const started = performance.now();
    const devices = claimCharges(claims.values(), (ref) => pods.get(ref));
    const wanted = decide([...queues.values()], groups.values(), podsOf, devices, orders);
    const rest = REST + (performance.now() - started) * REST_PER_MILLISECOND_OF_WORK;
    const results = await Promise.allSettled(wanted.map(write));
    for (const [position, command] of pending.entries()) {
      const index = wanted.findIndex(({ queue }) => queue.metadata.name === command.target.name);
      if (results[index]?.status === 'rejected') continue;
      const { queue, closedBy } = wanted[index] ?? {};
      const objection =
        objections[position] ?? (closedBy && `the queue stays closed until queue ${closedBy} opens`);
      const note = objection ? refused(command, objection) : issued(command);
      // The event goes where the sender can read it.
      if (queue && command.metadata.namespace === namespace) context.record(Queues, queue, note);
      else context.record(Commands, command, note);
      await context.remove(Commands, command);
    }
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return { rest };
  });
  work.follow(queues, () => ALL);
  work.follow(groups, () => ALL);
  work.follow(pods, (pod) => chargedGroupOf(pod) && ALL);
  work.follow(claims, ({ status }) => status?.allocation && ALL);
  work.follow(commands, commandKeyOf);
}
