/** One history, played on the whole scheduler while the checks watch. */
import { Pods } from '../../../pkg/api/core.ts';
import { world } from '../world.ts';
import { CHECKS } from './checks/index.ts';
import { takesRoom } from './cluster.ts';
import { FLAKY_WATCH_LAG } from './features/flaky-api.ts';
import { FEATURES } from './features/index.ts';
import { fieldsOf, STEPS } from './generate.ts';

export const HOUR = 3_600_000;
/** Longer than any pod runs, so an hour in which no pod starts or ends leaves only endless ones. */
const QUIET = HOUR;
const MAX_SETTLING = 48 * HOUR;

/** Ends a run that cannot go on. Its failure is recorded already. */
class Abandoned extends Error {}

const isMap = (value) => typeof value === 'object' && !Array.isArray(value);

export class Run {
  /** By name, the jobs that were submitted and not deleted. */
  jobs = new Map();
  /** By property, the first failure. */
  failures = new Map();
  /** How often each property was put to the test, and how many decisions of each kind were made. */
  counts = new Map();
  /** Gets each line of the timeline. */
  onNote = (_text) => {};
  config = {};
  #names = new Map();
  #watchers;
  #podsMovedAt;

  constructor(history, checks = CHECKS) {
    this.history = history;
    this.settings = history.settings;
    for (const feature of FEATURES) feature.configure?.(this.config, this.settings);
    this.world = world({
      config: JSON.stringify(this.config),
      queueGates: true,
      watchLag: this.settings.flakyApi && FLAKY_WATCH_LAG,
    });
    this.#watchers = checks
      .filter((check) => check.appliesTo?.(this.settings) ?? true)
      .map((check) => check.watch(this, this.#verdictsFor(check.name)));
    this.world.onCycle = (outcome) => {
      for (const kind of ['binds', 'evictions', 'requeues']) this.#count(kind, outcome[kind].length);
      this.#tell('cycle', outcome);
    };
    this.world.api.listeners.push((kind, before, after) => {
      if (kind !== Pods) return;
      if (!!(before && takesRoom(before)) !== !!(after && takesRoom(after)))
        this.#podsMovedAt = this.world.now;
      if (before && !before.spec.nodeName && after?.spec.nodeName) this.#tell('bound', after);
    });
  }

  play() {
    try {
      for (const feature of FEATURES) feature.start?.(this);
      for (const step of this.history.steps) this.#playStep(step);
      this.note('outside events stop');
      for (const feature of FEATURES) feature.stop?.(this);
      const settled = this.#settle();
      this.#tell(settled ? 'settled' : 'unsettled');
    } catch (error) {
      if (!(error instanceof Abandoned)) this.#verdictsFor('nothing throws').fail(error.stack);
    }
    return this;
  }

  note(text) {
    if (text) this.onNote(text);
  }

  /** The new process has new plugins, and knows only what the API server holds. */
  restart() {
    this.#tell('restarting');
    this.note('the scheduler restarts');
    this.world.restart();
    this.#tell('restarted');
  }

  /** Gives time-outs that double half a day to bring something about. */
  eventually(holds) {
    for (let hours = 0; hours < 12 && !holds(); hours++) this.world.advance(HOUR);
  }

  newName = (prefix, separator = '-') => {
    const index = this.#names.get(prefix) ?? 0;
    this.#names.set(prefix, index + 1);
    return `${prefix}${separator}${index}`;
  };

  /** What all the features make of these generated fields, as options for a builder. */
  optionsFor(builder, fields) {
    const merged = {};
    for (const { options } of FEATURES)
      for (const [key, value] of Object.entries(options?.[builder]?.(fields, this.settings) ?? {}))
        if (value !== undefined) merged[key] = isMap(value) ? { ...merged[key], ...value } : value;
    return merged;
  }

  without(part, fields) {
    return Object.fromEntries(Object.entries(fields).filter(([key]) => !(key in fieldsOf(part))));
  }

  #playStep({ wait, ...step }) {
    for (const [name, value] of Object.entries(step)) {
      const { play, internal } = STEPS[name];
      this.note(play(this, value));
      if (!internal) this.#tell('outsideEvent');
    }
    if (!wait) return;
    this.world.advance(wait);
    this.#tell('waited', wait);
    for (const feature of FEATURES) feature.afterWait?.(this);
  }

  /** Returns whether pods stopped starting and ending. */
  #settle() {
    const { world } = this;
    const limit = world.now + MAX_SETTLING;
    this.#podsMovedAt = world.now;
    while (world.now < this.#podsMovedAt + QUIET && world.now < limit)
      world.runUntil(this.#podsMovedAt + QUIET);
    return world.now < limit;
  }

  #tell(event, subject) {
    for (const watcher of this.#watchers) watcher[event]?.(subject);
  }

  #count(name, more = 1) {
    this.counts.set(name, (this.counts.get(name) ?? 0) + more);
  }

  #verdictsFor(property) {
    const fail = (message) => {
      if (this.failures.has(property)) return;
      this.failures.set(property, message);
      this.note(`FAILED "${property}": ${message}`);
    };
    const abandon = (message) => {
      fail(message);
      throw new Abandoned();
    };
    return { fail, abandon, tested: () => this.#count(property) };
  }
}
