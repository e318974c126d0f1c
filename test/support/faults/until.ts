import { setTimeout as sleep } from 'node:timers/promises';

const TIMEOUT = 90_000;

/** Polls until `check` gives a truthy value. `what` is text, or a function that says what is still missing. */
export async function until(what, check) {
  const deadline = performance.now() + TIMEOUT;
  for (;;) {
    const value = await check();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what.call?.() ?? what}`);
    await sleep(50);
  }
}
