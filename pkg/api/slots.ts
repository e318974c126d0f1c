/** Reads `rota.sh/slots`: a pod's need or a node's limit. */
import type { StringMap } from './core.ts';
import { SLOTS } from './names.ts';

export interface Slots {
  /** Zero for an ordinary pod or node. */
  slots: number;
  /** Set if the value is not an integer, to be reported on the object. */
  problem?: string;
}

interface Marked {
  annotations?: StringMap;
  labels?: StringMap;
}

const MAX_SLOTS = 2 ** 31 - 1;
const ORDINARY: Slots = { slots: 0 };

function parseSlots(value: string | undefined): Slots {
  if (value === undefined) return ORDINARY;
  const text = String(value).trim();
  if (/^[+-]?\d+$/.test(text) && Number(text) <= MAX_SLOTS) return { slots: Math.max(0, Number(text)) };
  return { slots: 0, problem: `${SLOTS}: "${text.slice(0, 64)}" is not an integer up to ${MAX_SLOTS}` };
}

export const podSlots = (metadata: Marked | undefined): Slots => parseSlots(metadata?.annotations?.[SLOTS]);

export const nodeSlots = (metadata: Marked): Slots =>
  parseSlots(metadata.annotations?.[SLOTS] ?? metadata.labels?.[SLOTS]);
