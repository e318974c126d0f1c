/** Ties queues to groups of nodes. */
import { z } from 'zod';
import { NODE_GROUP } from '../api/names.ts';
import { boolean, definePlugin } from '../framework/plugin.ts';
import type { NodeInfo } from '../model/node.ts';
import type { QueueInfo } from '../model/queue.ts';
import { groupOf, limitHooks } from './nodegroup-limits.ts';

/** Undefined if the queue names no group. */
function listsOf({ object }: QueueInfo) {
  const { nodeGroupAffinity: to, nodeGroupAntiAffinity: against } = object?.spec?.affinity ?? {};
  const lists = {
    required: to?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    preferred: to?.preferredDuringSchedulingIgnoredDuringExecution ?? [],
    forbidden: against?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    avoided: against?.preferredDuringSchedulingIgnoredDuringExecution ?? [],
  };
  return Object.values(lists).some((list) => list.length > 0) ? lists : undefined;
}

const openIn = (lists: ReturnType<typeof listsOf>): string[] =>
  lists
    ? [...lists.required, ...lists.preferred, ...lists.avoided].filter(
        (group) => !lists.forbidden.includes(group),
      )
    : [];

export const nodeGroup = definePlugin({
  name: 'nodegroup',
  description: `Keeps a queue's pods on the groups of nodes, by the label ${NODE_GROUP}, in its spec.affinity.`,
  args: z.strictObject({
    strict: boolean
      .prefault(true)
      .describe('If false, a queue without affinity may use the nodes of no group.'),
    enablePreferredOrder: boolean
      .prefault(false)
      .describe('Rank preferred groups in the order of their list.'),
  }),
  create({ strict, enablePreferredOrder }, { flags }) {
    const groupsOf = (queue: QueueInfo) =>
      (flags.enableHierarchy ? queue.path : [queue]).map(listsOf).find(Boolean);
    return {
      ...limitHooks,
      queueFilters(queue) {
        const lists = groupsOf(queue);
        if (!lists) {
          const reason = `closed by the plugin nodegroup to a queue without spec.affinity`;
          return [{ reason, allows: (node) => !strict && !groupOf(node), mask: 'no node group' }];
        }
        const open = openIn(lists);
        return [
          {
            reason: 'outside the node groups of its queue',
            allows: (node) => open.includes(groupOf(node)),
            mask: `node groups ${JSON.stringify(open)}`,
          },
        ];
      },
      queueScorers(queue) {
        const lists = groupsOf(queue);
        if (!lists) return [];
        const { required, preferred, avoided } = lists;
        const score = (node: NodeInfo): number => {
          const group = groupOf(node);
          if (avoided.includes(group)) return -1;
          const rank = preferred.indexOf(group);
          const liking = enablePreferredOrder ? 1 - rank / preferred.length : 1;
          return (required.includes(group) ? 100 : 0) + (rank < 0 ? 0 : 50 * liking);
        };
        return [{ score, mask: `node group scores ${JSON.stringify(lists)}` }];
      },
    };
  },
});
