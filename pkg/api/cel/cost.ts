/** Bounds the work of one evaluation. A unit is about one operation, one list item or ten characters. */

/** Kubernetes' limit, though it counts its units a little differently. */
const MAX_COST = 1_000_000;
/** Loops swallow errors and go on, so this is thrown often: it is made once. */
const TOO_COSTLY = new RangeError(`it costs more than the limit of ${MAX_COST} operations`);

let spent = 0;

export function spend(units: number): void {
  spent += units;
  if (spent > MAX_COST) throw TOO_COSTLY;
}

/** Charges for the size of a value, since whatever gets it may walk all of it. */
export function spendOn(value: unknown): void {
  if (typeof value === 'string' || value instanceof Uint8Array) spend(value.length / 10);
  else if (Array.isArray(value) || value instanceof Map || value?.constructor === Object) {
    for (const item of value instanceof Map ? value.values() : Object.values(value)) {
      spend(1);
      spendOn(item);
    }
  }
}

/** Runs one evaluation. One that passes the limit fails, even if `||` has swallowed that error. */
export function metered(evaluate: () => unknown): { value?: unknown; error?: unknown; cost: number } {
  spent = 0;
  try {
    const value = evaluate();
    spend(0);
    return { value, cost: spent };
  } catch (error) {
    return { error: spent > MAX_COST ? TOO_COSTLY : error, cost: spent };
  }
}
