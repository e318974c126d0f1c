/** Pod affinity and topology spread by walking every pod on every node, with no index, count or cache. */
import { Namespaces } from '../../pkg/api/core.ts';
import { matchesSelector, selectsNode, toleratesNode } from '../../pkg/placement/selectors.ts';

const requiredOf = (rules) => rules?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
const preferredOf = (rules) => rules?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const has = (node, { topologyKey }) => topologyKey in node.labels;

/** Whether a term of `owner` selects the pod. */
function selects(term, owner, pod, cluster) {
  const { labelSelector, namespaces = [], namespaceSelector, matchLabelKeys, mismatchLabelKeys } = term;
  const same = (keys = []) =>
    keys.filter((key) => key in owner.labels).map((key) => owner.labels[key] === pod.labels[key]);
  const inNamespace =
    namespaces.length > 0 || namespaceSelector
      ? namespaces.includes(pod.namespace) ||
        matchesSelector(namespaceSelector, cluster.objects(Namespaces).get(pod.namespace).metadata.labels)
      : pod.namespace === owner.namespace;
  return (
    inNamespace &&
    matchesSelector(labelSelector, pod.labels) &&
    !same(matchLabelKeys).includes(false) &&
    !same(mismatchLabelKeys).includes(true)
  );
}

const around = (pods, node, term) =>
  pods.filter(
    (pod) => has(node, term) && pod.node.labels[term.topologyKey] === node.labels[term.topologyKey],
  );

/** The task's hard or soft constraints, each with the pods that it counts and the counts of its domains. */
function spreadOf(task, pods, cluster, whenUnsatisfiable) {
  const constraints =
    task.peers?.spread?.filter((each) => each.whenUnsatisfiable === whenUnsatisfiable) ?? [];
  return constraints.map((constraint) => {
    const { labelSelector = {}, matchLabelKeys = [], nodeAffinityPolicy, nodeTaintsPolicy } = constraint;
    const nodes = cluster.nodes.list.filter(
      (node) =>
        constraints.every((each) => has(node, each)) &&
        (nodeAffinityPolicy === 'Ignore' || selectsNode(task.shape, node)) &&
        (nodeTaintsPolicy !== 'Honor' || toleratesNode(task.shape, node)),
    );
    const narrows = Object.keys(labelSelector).length > 0 || matchLabelKeys.some((key) => key in task.labels);
    const counted = pods.filter(
      (pod) =>
        narrows &&
        pod.state !== 'leaving' &&
        nodes.includes(pod.node) &&
        selects(constraint, task, pod, cluster),
    );
    const domains = new Map(nodes.map((node) => [node.labels[constraint.topologyKey], node]));
    const counts = [...domains.values()].map((node) => around(counted, node, constraint).length);
    return { constraint, counted, counts };
  });
}

/** Functions of a node: whether the task may go there, its points for soft spread, and its pull. */
export function naivePeers(task, cluster, max) {
  const pods = cluster.nodes.list.flatMap((node) => [...node.tasks]);
  const selected = (...terms) =>
    pods.filter((pod) => terms.every((term) => selects(term, task, pod, cluster)));
  const near = requiredOf(task.peers?.affinity);
  const wanted = selected(...near);
  const leads =
    near.every((term) => selects(term, task, task, cluster)) &&
    !wanted.some((pod) => near.some((term) => has(pod.node, term)));
  const hard = spreadOf(task, pods, cluster, 'DoNotSchedule');
  const isLevel = (node, { constraint, counted, counts }) => {
    const least = counts.length < (constraint.minDomains ?? 1) ? 0 : Math.min(...counts);
    const after = around(counted, node, constraint).length + Number(selects(constraint, task, task, cluster));
    return has(node, constraint) && after - least <= constraint.maxSkew;
  };
  const repels = (owner, pod, other, node) =>
    requiredOf(owner.peers?.antiAffinity).some(
      (term) => selects(term, owner, pod, cluster) && around([other], node, term).length > 0,
    );
  const allows = (node) =>
    near.every((term) => has(node, term) && (leads || around(wanted, node, term).length > 0)) &&
    !pods.some((pod) => repels(task, pod, pod, node) || repels(pod, task, pod, node)) &&
    hard.every((each) => isLevel(node, each));

  const soft = spreadOf(task, pods, cluster, 'ScheduleAnyway');
  const weighed = (count) => sum(soft.map((each) => Math.log(each.counts.length + 2) * count(each)));
  const spreadScore = (node) => {
    if (soft.length === 0 || !soft.every(({ constraint }) => has(node, constraint))) return 0;
    const crowd = weighed(({ constraint, counted }) => around(counted, node, constraint).length);
    const least = weighed(({ counts }) => (counts.length > 0 ? Math.min(...counts) : 0));
    const scale =
      weighed(({ counts }) => Math.max(0, ...counts)) + sum(soft.map((each) => each.constraint.maxSkew - 1));
    return crowd > least ? max * (1 - (crowd - least) / scale) : max;
  };

  const liked = ({ peers }) => [
    ...preferredOf(peers?.affinity).map(({ weight, podAffinityTerm }) => [weight, podAffinityTerm]),
    ...preferredOf(peers?.antiAffinity).map(({ weight, podAffinityTerm }) => [-weight, podAffinityTerm]),
  ];
  /** Before scaling. A running pod's required affinity draws at weight 1. */
  const liking = (node) =>
    sum(liked(task).map(([weight, term]) => weight * around(selected(term), node, term).length)) +
    sum(
      pods.flatMap((pod) => {
        const own = requiredOf(pod.peers?.affinity);
        return [...liked(pod), ...own.map((term) => [1, term])]
          .filter(([, term]) => selects(term, pod, task, cluster))
          .map(([weight, term]) => weight * around([pod], node, term).length);
      }),
    );
  return { allows, spreadScore, liking };
}
