/** A tournament over the scores of all nodes: the best in O(1), an update in O(log n). The lower index wins a tie. */
import { EXCLUDED } from './rules.ts';

/** The first round is between this many nodes, since a scan is quicker than matches that go either way. */
export const HEAT = 64;

/** The index of the highest score in a range, and of those the first. */
export function highest(scores: Float64Array, from: number, to: number): number {
  let best = from;
  let top = EXCLUDED;
  for (let index = from; index < to; index++) {
    if (scores[index]! <= top) continue;
    best = index;
    top = scores[index]!;
  }
  return best;
}

export class ScoreTree {
  /** After writing to these, call `replay`. */
  readonly scores: Float64Array;
  /** The winner of each match. The final is at 1, and the heats follow the matches. */
  readonly #winners: Int32Array;
  readonly #heats: number;
  /** Rises with each `replay`. */
  replays = 0;

  constructor(size: number) {
    this.#heats = 2 ** Math.ceil(Math.log2(Math.max(1, size / HEAT)));
    this.scores = new Float64Array(size);
    this.#winners = new Int32Array(2 * this.#heats);
  }

  /** -1 if every node is excluded. */
  get best(): number {
    const index = this.#winners[1]!;
    return this.#scoreAt(index) === EXCLUDED ? -1 : index;
  }

  /** The highest score among the HEAT nodes from this index, which is a multiple of HEAT. */
  topFrom(index: number): number {
    return this.#scoreAt(this.#winners[this.#heats + index / HEAT]!);
  }

  /** Takes over the state of a tree of the same size. */
  copy(other: ScoreTree): void {
    this.scores.set(other.scores);
    this.#winners.set(other.#winners);
  }

  replay(): void {
    this.replays++;
    for (let heat = 0; heat < this.#heats; heat++) this.#runHeat(heat);
    for (let match = this.#heats - 1; match > 0; match--) this.#play(match);
  }

  set(index: number, score: number): void {
    const before = this.scores[index]!;
    if (before === score) return;
    this.scores[index] = score;
    const heat = Math.floor(index / HEAT);
    const winner = this.#winners[this.#heats + heat]!;
    if (score < this.scores[winner]!) return;
    if (index !== winner || score < before) this.#runHeat(heat);
    for (let match = (this.#heats + heat) >> 1; match > 0; match >>= 1) this.#play(match);
  }

  #scoreAt(index: number): number {
    return index < this.scores.length ? this.scores[index]! : EXCLUDED;
  }

  #runHeat(heat: number): void {
    const end = Math.min((heat + 1) * HEAT, this.scores.length);
    this.#winners[this.#heats + heat] = highest(this.scores, heat * HEAT, end);
  }

  #play(match: number): void {
    const left = this.#winners[2 * match]!;
    const right = this.#winners[2 * match + 1]!;
    this.#winners[match] = this.#scoreAt(right) > this.#scoreAt(left) ? right : left;
  }
}
