import type { Filter } from '../placement/rules.ts';
import type { Domain } from './tree.ts';

/** Confines a search to the nodes of a domain. */
export const scopeOf = (domain: Domain): Filter => ({
  reason: `outside ${domain.title}`,
  allows: (node) => domain.has(node),
  nodes: domain.nodes,
});
