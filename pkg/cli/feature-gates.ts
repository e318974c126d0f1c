/** `--feature-gates`, as Volcano's processes take it. */
import { InvalidArgumentError, Option } from 'commander';
import { QUEUE_GATE_FEATURE } from '../scheduler/queue-gate.ts';

/** By name, in lower case, with the name as it was given. */
export type FeatureGates = ReadonlyMap<string, { name: string; on: boolean }>;

function parse(text: string, before: FeatureGates = new Map()): FeatureGates {
  const gates = new Map(before);
  for (const pair of text.split(/[,;]/).filter((each) => each.trim())) {
    const [, name, value] = /^\s*(\w+)\s*=\s*(true|false)\s*$/i.exec(pair) ?? [];
    if (!name)
      throw new InvalidArgumentError(
        `Expected pairs such as ${QUEUE_GATE_FEATURE}=true, with commas between them.`,
      );
    gates.set(name.toLowerCase(), { name, on: value!.toLowerCase() === 'true' });
  }
  return gates;
}

export const featureGatesOption = (): Option =>
  new Option(
    '--feature-gates <name=true,...>',
    `${QUEUE_GATE_FEATURE}=true makes the scheduler lift queue-allocation gates`,
  ).argParser(parse);

export const liftsQueueGates = (gates: FeatureGates | undefined): boolean =>
  !!gates?.get(QUEUE_GATE_FEATURE.toLowerCase())?.on;

export const featureGateWarnings = (gates: FeatureGates = new Map()): string[] =>
  [...gates]
    .filter(([key]) => key !== QUEUE_GATE_FEATURE.toLowerCase())
    .map(
      ([, { name }]) => `--feature-gates: ${name} has no effect: Rota's only gate is ${QUEUE_GATE_FEATURE}`,
    );
