/**
 * Shrinks a history as JSON. fast-check's own shrinking spends thousands of runs on the fields of steps
 * that could go altogether, so this removes the largest parts first.
 */

/** Every value that differs from this one by one simplification, exactly `depth` levels down. */
function* simplifications(value, depth) {
  if (typeof value !== 'object') return;
  const isList = Array.isArray(value);
  for (const key of Object.keys(value).reverse()) {
    const part = value[key];
    const replaced = (next) => (isList ? value.with(key, next) : { ...value, [key]: next });
    if (depth > 0) {
      for (const simpler of simplifications(part, depth - 1)) yield replaced(simpler);
      continue;
    }
    if (!isList) yield Object.fromEntries(Object.entries(value).filter(([other]) => other !== key));
    else if (value.length > 1) yield value.toSpliced(key, 1);
    if (typeof part === 'number' && part > 2) yield replaced(1);
    if (typeof part === 'number' && part > 1) yield replaced(part > 16 ? Math.ceil(part / 2) : part - 1);
  }
}

/** The deepest field is that of a member: steps, a step, `submit`, `members`, a member. */
const MAX_DEPTH = 5;

/** Returns a history that still `fails`, and of which no simplification does unless `budget` runs were spent. */
export function shrink(history, fails, budget) {
  let smallest = history;
  let runs = 0;
  for (let before; before !== smallest; ) {
    before = smallest;
    for (let depth = 1; depth <= MAX_DEPTH; depth++) {
      let candidates = [...simplifications(smallest, depth)];
      for (let index = 0; index < candidates.length && runs < budget; runs++) {
        if (!fails(candidates[index])) index++;
        else {
          smallest = candidates[index];
          candidates = [...simplifications(smallest, depth)];
        }
      }
    }
  }
  return smallest;
}
