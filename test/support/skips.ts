/**
 * A reporter that says why tests were skipped, in one line for each cause. With ROTA_NO_SKIPS set, as
 * .ci/run does, any skip fails the run.
 */
import type { Reporter, TestCase, TestModule, TestSuite } from 'vitest/node';

function causeOf(task: TestCase | TestSuite | TestModule): string | undefined {
  return task.meta().missing ?? (task.type === 'module' ? undefined : causeOf(task.parent));
}

export default class SkipReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    const strict = Boolean(process.env.ROTA_NO_SKIPS);
    const counts = new Map<string, number>();
    for (const test of modules.flatMap((module) => [...module.children.allTests('skipped')])) {
      const cause = causeOf(test) ?? (strict ? test.fullName : undefined);
      if (cause) counts.set(cause, (counts.get(cause) ?? 0) + 1);
    }
    for (const [cause, count] of counts) console.log(`Skipped ${count} of the tests: ${cause}`);
    if (!strict || counts.size === 0) return;
    console.log('ROTA_NO_SKIPS is set, so the run fails.');
    process.exitCode = 1;
  }
}
