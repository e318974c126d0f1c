/** What the API objects say. Nothing here reads the scheduler's model. */
import { Pods, PriorityClasses } from '../../../pkg/api/core.ts';
import { GROUP_NAME, QUEUE_GATE } from '../../../pkg/api/names.ts';
import { parseAmounts, podRequests } from '../../../pkg/api/requests.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';

export const nameOf = ({ metadata }) => metadata.name;
export const groupNameOf = ({ metadata }) => metadata.annotations?.[GROUP_NAME];
/** The scheduler lifts the queue gate itself. */
export const isGated = ({ spec }) => !!spec.schedulingGates?.some(({ name }) => name !== QUEUE_GATE);

const hasEnded = ({ status }) => status?.phase === 'Succeeded' || status?.phase === 'Failed';
export const isLive = (pod) => !hasEnded(pod) && !pod.metadata.deletionTimestamp;
export const isPending = (pod) => isLive(pod) && !pod.spec.nodeName && !isGated(pod);
export const isActive = (pod) => isLive(pod) && !!pod.spec.nodeName;
/** A terminating pod still takes its room. */
export const takesRoom = (pod) => !hasEnded(pod) && !!pod.spec.nodeName;

export const podsOf = (w, group) => w.list(Pods).filter((pod) => groupNameOf(pod) === group);
export const podsOn = (w, node) =>
  w.list(Pods).filter((pod) => takesRoom(pod) && pod.spec.nodeName === nameOf(node));

export const minMemberOf = (w, group) => w.get(PodGroups, group).spec.minMember;
export const queueOf = (w, group) => w.get(PodGroups, group)?.spec.queue;

/** A class that is deleted lives on in its pods. */
export function priorityOf(w, group) {
  const { priorityClassName: name } = w.get(PodGroups, group).spec;
  if (!name) return 0;
  const member = podsOf(w, group).find(({ spec }) => spec.priorityClassName === name);
  return w.get(PriorityClasses, name)?.value ?? member?.spec.priority ?? 0;
}

/** Both are in CPU. */
export const capOf = ({ spec }) => Number(spec.capability?.cpu ?? Infinity);
export const guaranteeOf = ({ spec }) => Number(spec.guarantee?.resource.cpu ?? 0);

/** The pod's queue, then that queue's ancestors. */
export function queuesOf(w, pod) {
  const chain = [];
  for (let name = queueOf(w, groupNameOf(pod) ?? ''); name; name = chain.at(-1).spec.parent)
    chain.push(w.get(Queues, name));
  return chain;
}

const requests = new WeakMap();
const requestsOf = ({ spec }) => requests.get(spec) ?? requests.set(spec, podRequests(spec)).get(spec);

/**
 * Says which limit these pods pass together, of the resources that `asker` requests. A resource with no
 * limit has the limit `unlisted`: 0 on a node, and Infinity in a queue.
 */
export function excess(pods, limits, asker, unlisted = 0) {
  const parsed = parseAmounts(limits);
  for (const [resource, asked] of requestsOf(asker)) {
    const used = pods.reduce((sum, pod) => sum + (requestsOf(pod).get(resource) ?? 0), 0);
    const limit = parsed.get(resource) ?? unlisted;
    if (asked > 0 && used > limit) return `${used} of ${limit} ${resource}`;
  }
  return undefined;
}
