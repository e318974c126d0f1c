/** Kubernetes' selectors and tolerations. */
import type { LabelSelector, StringMap } from '../api/core.ts';
import type { NodeInfo, Taint } from '../model/node.ts';
import type { NodeAffinity, Shape, Toleration } from '../model/shape.ts';

type Requirement = NonNullable<LabelSelector['matchExpressions']>[number];
export type NodeTerm = NonNullable<
  NodeAffinity['requiredDuringSchedulingIgnoredDuringExecution']
>['nodeSelectorTerms'][number];

const INTEGER = /^[+-]?\d+$/;

/** A label called `constructor` is a label like any other. */
export const labelOf = (labels: StringMap, key: string): string | undefined =>
  Object.hasOwn(labels, key) ? labels[key] : undefined;

function meets({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
    case 'Lt': {
      const [bound = ''] = values;
      if (value === undefined || !INTEGER.test(value) || !INTEGER.test(bound)) return false;
      return operator === 'Gt' ? BigInt(value) > BigInt(bound) : BigInt(value) < BigInt(bound);
    }
    default:
      return false;
  }
}

export function hasLabels(labels: StringMap, wanted: StringMap | undefined): boolean {
  for (const key in wanted) if (labels[key] !== wanted[key]) return false;
  return true;
}

/** An empty selector matches everything, and a missing one nothing. */
export function matchesSelector(selector: LabelSelector | undefined, labels: StringMap): boolean {
  if (!selector || !hasLabels(labels, selector.matchLabels)) return false;
  return selector.matchExpressions?.every((each) => meets(each, labelOf(labels, each.key))) ?? true;
}

/** What is wrong with a selector that no API server has checked, since its CRD takes any object there. */
export function selectorProblem(selector: LabelSelector): string | undefined {
  const { matchLabels = {}, matchExpressions = [], ...rest } = selector;
  const [unknown] = Object.keys(rest);
  if (unknown) return `a label selector has matchLabels and matchExpressions, not "${unknown.slice(0, 64)}"`;
  const isText = (values: unknown): boolean =>
    Array.isArray(values) && values.every((value) => typeof value === 'string');
  if (!matchLabels || typeof matchLabels !== 'object' || !isText(Object.values(matchLabels)))
    return 'the values of matchLabels must be strings; put numbers in quotes';
  const isSound = (each: Requirement | null): boolean =>
    typeof each?.key === 'string' &&
    /^(In|NotIn|Exists|DoesNotExist)$/.test(each.operator) &&
    isText(each.values ?? []);
  return Array.isArray(matchExpressions) && matchExpressions.every(isSound)
    ? undefined
    : 'each of matchExpressions needs a key, the operator In, NotIn, Exists or DoesNotExist, and strings as values';
}

/** An empty term matches no node. The only field that can be matched is the node's name. */
export function matchesTerm({ matchExpressions = [], matchFields = [] }: NodeTerm, node: NodeInfo): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchFields.every((each) => meets(each, node.name)) &&
    matchExpressions.every((each) => meets(each, labelOf(node.labels, each.key)))
  );
}

/** The node selector and the required node affinity. */
export function selectsNode({ nodeSelector, nodeAffinity }: Shape, node: NodeInfo): boolean {
  const terms = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return hasLabels(node.labels, nodeSelector) && (terms?.some((term) => matchesTerm(term, node)) ?? true);
}

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

/** Every taint that keeps pods away is tolerated. */
export function toleratesNode({ tolerations }: Shape, node: NodeInfo): boolean {
  return node.taints.every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(tolerations, taint));
}
