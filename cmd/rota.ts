#!/usr/bin/env node
import { main } from '../pkg/cli/main.ts';

await main(process.argv);
