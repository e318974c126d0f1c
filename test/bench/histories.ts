/** `npm run test:histories`: random histories over the config matrix, or the replay of one. */
import { Command, InvalidArgumentError } from 'commander';
import { historyOfSeed } from '../support/histories/generate.ts';
import { report, search } from '../support/histories/search.ts';
import { replay } from '../support/histories/timeline.ts';

function wholeNumber(text) {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It takes a whole number of up to 9 digits.');
  return Number(text);
}

function printedCase(text) {
  try {
    const { settings, nodes, queues, steps } = JSON.parse(text);
    return { settings: { ...settings }, nodes: [...nodes], queues: [...queues], steps: [...steps] };
  } catch {
    throw new InvalidArgumentError('It takes the JSON that was printed with a failure.');
  }
}

const options = new Command('npm run test:histories --')
  .option('--count <number>', 'how many histories to play', wholeNumber, 20_000)
  .option('--first <seed>', 'the seed of the first', wholeNumber, 1)
  .option('--shrink <runs>', 'how many runs to spend on shrinking one history', wholeNumber, 400)
  .option('--seed <seed>', 'replay one seed, and print its timeline', wholeNumber)
  .option('--case <json>', 'replay one shrunk case, and print its timeline', printedCase)
  .parse()
  .opts();

if (options.case || options.seed !== undefined) {
  const { run, lines } = replay(options.case ?? historyOfSeed(options.seed));
  console.log(lines.join('\n'));
  for (const [property, message] of run.failures) console.log(`\n"${property}" fails: ${message}`);
  process.exitCode = run.failures.size > 0 ? 1 : 0;
} else {
  const { failing, counts } = search(options.first, options.count, (done, seed, failures) => {
    for (const property of failures.keys()) console.error(`seed ${seed} fails "${property}"`);
    if (done % 500 === 0) console.error(`${done} of ${options.count}`);
  });
  const rows = [...new Set([...counts.keys(), ...failing.keys()])].sort();
  console.table(
    Object.fromEntries(
      rows.map((name) => [
        name,
        { times: counts.get(name) ?? 0, 'failing seeds': failing.get(name)?.length ?? 0 },
      ]),
    ),
  );
  for (const [property, seeds] of failing) console.log(`\n${report(property, seeds, options.shrink)}`);
  process.exitCode = failing.size > 0 ? 1 : 0;
}
