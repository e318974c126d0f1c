/** Holds back status writes that only inform, so that they coalesce and leave the API server to pods. */

const TICK = 100;
/** So many Jobs that create something within a second are a burst. */
const BURST = 20;
const LONGEST_DELAY = 30_000;
/** Keys are let go only while the work queue holds fewer than this. */
const ROOM = 32;

export class Trailer {
  /** Each key and when it began to wait, oldest first. */
  readonly #waiting = new Map<string, number>();
  readonly #creations: number[] = [];
  readonly #depth: () => number;
  readonly #release: (key: string) => void;
  #timer: NodeJS.Timeout | undefined;

  constructor(depth: () => number, release: (key: string) => void) {
    this.#depth = depth;
    this.#release = release;
  }

  /** A Job has created its group or some pods. */
  noteCreation(): void {
    if (this.#creations.push(Date.now()) > BURST) this.#creations.shift();
  }

  add(key: string): void {
    if (!this.#waiting.has(key)) this.#waiting.set(key, Date.now());
    this.#timer ??= setInterval(() => this.#tick(), TICK).unref();
  }

  #tick(): void {
    const now = Date.now();
    const burst = this.#creations.length === BURST && now - this.#creations[0]! < 1000;
    // One at the least, so that a work queue which never drains starves nobody.
    let room = Math.max(1, ROOM - this.#depth());
    for (const [key, since] of this.#waiting) {
      if (room-- === 0 || now - since < (burst ? LONGEST_DELAY : TICK)) return;
      this.#waiting.delete(key);
      this.#release(key);
    }
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
