import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The package's directory, whether this file runs as source or from dist/. */
export const ROOT = fileURLToPath(
  new URL(import.meta.url.endsWith('.ts') ? '../..' : '../../..', import.meta.url),
);
export const CRDS = join(ROOT, 'crds');
export const ROTA = join(ROOT, 'dist/cmd/rota.js');
