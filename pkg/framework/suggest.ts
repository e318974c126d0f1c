import { closest, distance } from 'fastest-levenshtein';

const MAX_WORD = 80;

/** `unknown plugin "gangs"; did you mean "gang"?`, or the list of known words if none is close. */
export function unknownWord(what: string, word: string, known: readonly string[]): string {
  const shown = word.slice(0, MAX_WORD);
  const start = `unknown ${what} ${JSON.stringify(shown)}`;
  if (known.length === 0) return `${start}; there are none here, so remove it`;
  const best = closest(shown, known);
  if (distance(shown, best) <= Math.max(2, best.length / 3)) return `${start}; did you mean "${best}"?`;
  return `${start}; expected one of ${known.join(', ')}`;
}
