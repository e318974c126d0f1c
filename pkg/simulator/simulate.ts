/** Runs one config on one input. The same arguments always give the same result. */
import { DEFAULT_SCHEDULER_NAMES } from '../api/names.ts';
import type { Config } from '../framework/config.ts';
import type { Host } from '../scheduler/context.ts';
import type { Input } from './input.ts';
import { Recorder } from './recorder.ts';
import type { Run } from './results.ts';
import { submitWorkload, type WorkloadOptions } from './workload.ts';
import { World } from './world.ts';

/** The start of a simulation whose input has no timestamp. */
const EPOCH = Date.parse('2026-01-01T00:00:00Z');

export interface Settings extends Partial<WorkloadOptions> {
  duration: number;
  userLabel?: string;
  /** Gets the part of the duration that is done. */
  progress?(part: number): void;
}

export function simulate(input: Input, name: string, config: Config, settings: Settings): Run {
  const { duration, schedulerNames = DEFAULT_SCHEDULER_NAMES, compress = 1, warn = () => {} } = settings;
  const start = input.newest ?? EPOCH;
  const end = start + duration;
  // Waits and evictions are results. Any other warning tells of a fault in the input.
  const event: Host['event'] = (_, type, reason, message) => {
    if (type === 'Warning' && /^Invalid|NotFound$|^NoEffect$|^GateNotLifted$/.test(reason)) warn(message);
  };
  const world = new World(config, { now: start, schedulerNames, queueGates: true, host: { event } });
  const recorder = new Recorder(world, duration, settings.userLabel);
  world.onCycle = (outcome) => {
    recorder.cycle(outcome);
    for (const { error } of outcome.faults) warn(`${name}: ${(error as Error).message}`);
  };
  submitWorkload(world, input, end, { ...settings, schedulerNames, compress, warn });
  do {
    const next = Math.min(world.nextAt, end);
    recorder.holdUntil(next);
    world.runUntil(next);
    settings.progress?.((next - start) / duration);
  } while (world.now < end);
  return recorder.finish(name);
}
