/**
 * Injects faults in a seeded order for ten minutes, and reports those survived and memory over time.
 * The faults that end a process come first, so that the same leaders live through the rest and a leak shows.
 */
import Table from 'cli-table3';
import { Command, InvalidArgumentError } from 'commander';
import { formatDuration, parseDuration } from '../../pkg/api/time.ts';
import { API_FAULTS, SLOW_FAULTS } from '../support/faults/api-faults.ts';
import { OBJECT_FAULTS } from '../support/faults/object-faults.ts';
import { PROCESS_FAULTS } from '../support/faults/process-faults.ts';
import { Rig } from '../support/faults/rig.ts';
import { seededIntegers } from '../support/faults/workload.ts';

/** Kept at the end for the last fault to pass and the cluster to empty. */
const WIND_DOWN = 30_000;
const SHORTEST = 60_000;
const SAMPLES = 20;

function invalid(message) {
  throw new InvalidArgumentError(message);
}

const { seed, duration } = new Command('npm run soak --')
  .option(
    '--seed <number>',
    'decides the Jobs and the order of the faults',
    (text) => (/^\d{1,9}$/.test(text) ? Number(text) : invalid('Give a whole number.')),
    1,
  )
  .option('--duration <time>', 'the longest it may take (default: 10m)', (text) =>
    parseDuration(text) >= SHORTEST ? parseDuration(text) : invalid('Give 1m or more.'),
  )
  .parse()
  .opts();
const limit = duration ?? 600_000;
const random = seededIntegers(seed);

function shuffled(faults) {
  const left = Object.entries(faults);
  return Array.from({ length: left.length }, () => left.splice(random(0, left.length - 1), 1)[0]);
}

function* schedule() {
  yield* shuffled(PROCESS_FAULTS);
  yield* shuffled({ ...API_FAULTS, ...OBJECT_FAULTS, ...SLOW_FAULTS });
  for (;;) yield* shuffled({ ...API_FAULTS, ...OBJECT_FAULTS });
}

const rig = new Rig();
const elapsed = () => performance.now();
const table = (...head) => new Table({ head, style: { head: [], border: [], compact: true } });
const memory = table(
  'Time',
  'Jobs done',
  ...['Scheduler', 'Controller'].flatMap((role) => [`${role} pid`, 'RSS', 'Heap']),
);
/** By fault: how long each of its runs took, until every Job submitted by its end had completed. */
const survived = new Map();

async function sample() {
  const row = [formatDuration(elapsed()), rig.checker.completed.size];
  for (const { leader } of rig.roles) {
    // A leader may be frozen or dying just now.
    const samples = (await leader?.metrics().catch(() => undefined)) ?? [];
    const mebibytes = (name) =>
      samples
        .filter((each) => each.name === name)
        .map(({ value }) => `${Math.round(value / 2 ** 20)} MiB`)[0];
    row.push(
      leader?.pid,
      mebibytes('process_resident_memory_bytes'),
      mebibytes('nodejs_heap_size_used_bytes'),
    );
  }
  memory.push(row);
}

async function soak() {
  await rig.start({ seed });
  setInterval(sample, limit / SAMPLES).unref();
  for (const [name, fault] of schedule()) {
    const started = elapsed();
    if (started > limit - WIND_DOWN) break;
    // One that takes 35 s to be noticed may not fit any more.
    if (name in SLOW_FAULTS && started > limit - 3 * WIND_DOWN) continue;
    console.error(`${formatDuration(started).padStart(6)}  ${name}`);
    await rig.survive(fault);
    survived.set(name, [...(survived.get(name) ?? []), elapsed() - started]);
  }
  await rig.drain();
  await sample();
}

const overdue = new Promise((_, reject) => {
  setTimeout(() => reject(new Error(`not finished in ${formatDuration(limit)}`)), limit - elapsed()).unref();
});
const failure = await Promise.race([soak(), overdue]).catch((error) => error);

const faults = table('Fault', 'Survived', 'Longest');
for (const [name, times] of survived) faults.push([name, times.length, formatDuration(Math.max(...times))]);
const { completed, binds, requeues, changes, longestPartial } = rig.checker;
console.log(`${faults}\n${memory}`);
console.log(
  `Seed ${seed}: ${[...survived.values()].flat().length} faults survived in ${formatDuration(elapsed())}. ` +
    `${completed.size} of ${rig.workload?.submitted.size ?? 0} Jobs completed, with ${binds} binds and ${requeues} requeues. ` +
    `${changes} stored changes checked. Longest partial gang: ${formatDuration(longestPartial)}.`,
);
if (failure) console.error(`${rig.report()}\nFAILED: ${failure.message}`);
await rig.stop();
process.exit(failure ? 1 : 0);
