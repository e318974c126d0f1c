// Makes a new clone ready for `npm start` and `npm test`: installs the dependencies once, then builds.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync('node_modules/.package-lock.json')) execSync('npm ci --ignore-scripts', { stdio: 'inherit' });
execSync('npm run --silent build', { stdio: 'inherit' });
