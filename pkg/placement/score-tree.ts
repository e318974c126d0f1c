/** A tournament over the scores of all nodes: the best in O(1), an update in O(log n). The lower index wins a tie. */
import { EXCLUDED } from './rules.ts';

export class ScoreTree {
  readonly scores: Float64Array;
  /** The winner of each match. The final is at 1, and the leaves follow the matches. */
  readonly #winners: Int32Array;
  readonly #leaves: number;

  constructor(size: number, scoreAt: (index: number) => number) {
    this.#leaves = 2 ** Math.ceil(Math.log2(Math.max(2, size)));
    this.scores = new Float64Array(this.#leaves).fill(EXCLUDED);
    this.#winners = new Int32Array(2 * this.#leaves);
    for (let index = 0; index < size; index++) this.scores[index] = scoreAt(index);
    for (let index = 0; index < this.#leaves; index++) this.#winners[this.#leaves + index] = index;
    for (let match = this.#leaves - 1; match > 0; match--) this.#winners[match] = this.#play(match);
  }

  /** -1 if every node is excluded. */
  get best(): number {
    const index = this.#winners[1]!;
    return this.scores[index] === EXCLUDED ? -1 : index;
  }

  set(index: number, score: number): void {
    if (this.scores[index] === score) return;
    this.scores[index] = score;
    for (let match = (this.#leaves + index) >> 1; match > 0; match >>= 1) {
      const winner = this.#play(match);
      if (winner === this.#winners[match] && winner !== index) return;
      this.#winners[match] = winner;
    }
  }

  #play(match: number): number {
    const left = this.#winners[2 * match]!;
    const right = this.#winners[2 * match + 1]!;
    return this.scores[right]! > this.scores[left]! ? right : left;
  }
}
