/** Plays many seeds, groups their failures by property, and shrinks them. */
import { historyOfSeed } from './generate.ts';
import { Run } from './run.ts';
import { shrink } from './shrink.ts';
import { storyOf } from './timeline.ts';

const sizeOf = (history) => JSON.stringify(history).length;

/** Returns the seeds that fail each property, and the sums of the runs' counts. */
export function search(first, count, onProgress = (_done, _seed, _failures) => {}) {
  const failing = new Map();
  const counts = new Map();
  for (let seed = first; seed < first + count; seed++) {
    const run = new Run(historyOfSeed(seed)).play();
    for (const property of run.failures.keys())
      failing.set(property, [...(failing.get(property) ?? []), seed]);
    for (const [name, more] of run.counts) counts.set(name, (counts.get(name) ?? 0) + more);
    onProgress(seed - first + 1, seed, run.failures);
  }
  return { failing, counts };
}

/** Shrinks the three shortest of the failing histories, and tells the story of the smallest result. */
export function report(property, seeds, budget) {
  const bySize = (a, b) => sizeOf(a.history) - sizeOf(b.history);
  const fails = (history) => new Run(history).play().failures.has(property);
  const [{ seed, history: smallest }] = seeds
    .map((each) => ({ seed: each, history: historyOfSeed(each) }))
    .sort(bySize)
    .slice(0, 3)
    .map((each) => ({ ...each, history: shrink(each.history, fails, budget) }))
    .sort(bySize);
  return [
    `"${property}" fails for ${seeds.length} seeds: ${seeds.slice(0, 12).join(', ')}${seeds.length > 12 ? ', …' : ''}`,
    `Shrunk from seed ${seed}:`,
    storyOf(smallest, property),
    `npm run test:histories -- --case '${JSON.stringify(smallest)}'`,
  ].join('\n');
}
