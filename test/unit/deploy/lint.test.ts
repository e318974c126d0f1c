import { expect, test } from 'vitest';
import { findTool, runTool } from '../../../hack/tools.ts';

// The first run installs each tool.
const slow = { timeout: 600_000 };

test('the kind script passes shellcheck', slow, async () => {
  expect(await runTool('shellcheck', 'hack/kind-e2e')).toBe('');
});

test('the workflow passes actionlint', slow, async () => {
  const shellcheck = `-shellcheck=${await findTool('shellcheck')}`;
  expect(await runTool('actionlint', shellcheck, '.github/workflows/ci.yaml')).toBe('');
});
