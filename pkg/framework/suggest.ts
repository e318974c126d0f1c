import { closest, distance } from 'fastest-levenshtein';

const MAX_WORD = 80;

/** The known word that this one is probably a slip for. */
export function nearest(word: string, known: readonly string[]): string | undefined {
  const best = closest(word, known);
  return distance(word, best) <= Math.max(2, best.length / 3) ? best : undefined;
}

/** `unknown plugin "gangs"; did you mean "gang"?`, or the list of known words if none is close. */
export function unknownWord(what: string, word: string, known: readonly string[]): string {
  const shown = word.slice(0, MAX_WORD);
  const start = `unknown ${what} ${JSON.stringify(shown)}`;
  if (known.length === 0) return `${start}; there are none here, so remove it`;
  const best = nearest(shown, known);
  if (best) return `${start}; did you mean "${best}"?`;
  return `${start}; expected one of ${known.join(', ')}`;
}
