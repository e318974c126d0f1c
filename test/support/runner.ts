/** Skips a test, or a whole file, that stopped because a program cannot be had. skips.ts reports it. */
import { type RunnerTask, type RunnerTestSuite, TestRunner } from 'vitest';

declare module 'vitest' {
  interface TaskMeta {
    /** Which program is missing, and how to get it. */
    missing?: string;
  }
}

function skipIfMissing({ result, meta }: RunnerTask): void {
  const [error] = result?.errors ?? [];
  if (!result || error?.name !== 'MissingProgram') return;
  Object.assign(result, { state: 'skip', errors: undefined });
  meta.missing = error.message.split('\n')[0];
}

export default class Runner extends TestRunner {
  override onAfterRunTask(test: RunnerTask) {
    skipIfMissing(test);
    return super.onAfterRunTask(test);
  }

  override onAfterRunSuite(suite: RunnerTestSuite) {
    skipIfMissing(suite);
    return super.onAfterRunSuite(suite);
  }
}
