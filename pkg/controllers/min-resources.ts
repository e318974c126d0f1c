/** What pods are charged at admission, in the keys of a PodGroup's `minResources`. */
import type { PodSpec, ResourceList } from '../api/core.ts';
import { SLOTS } from '../api/names.ts';
import { formatQuantity } from '../api/quantity.ts';
import { type Amounts, podLimits, podRequests } from '../api/requests.ts';
import { cardRequests, chargeForCards } from '../api/vgpu.ts';

/** In a queue, slots stand in for CPU and memory, and parts of GPUs count for each card. */
export function queueCharge(spec: PodSpec, requests: Amounts, slots: number): Amounts {
  const charge = chargeForCards(requests, cardRequests(spec));
  if (slots === 0) return charge;
  return new Map([...charge].filter(([name]) => name !== 'cpu' && name !== 'memory')).set(SLOTS, slots);
}

/** Bare names are for queues. The others are those that a ResourceQuota uses. */
export function admissionCharge(spec: PodSpec, slots: number): Amounts {
  const requests = podRequests(spec);
  const charge = new Map([...queueCharge(spec, requests, slots), ['pods', 1], ['count/pods', 1]]);
  for (const [name, amount] of requests) charge.set(`requests.${name}`, amount);
  for (const [name, amount] of podLimits(spec)) {
    if (['cpu', 'memory', 'ephemeral-storage'].includes(name)) charge.set(`limits.${name}`, amount);
  }
  return charge;
}

export function toResourceList(amounts: Amounts): ResourceList {
  const used = [...amounts].filter(([, amount]) => amount > 0);
  return Object.fromEntries(used.map(([name, amount]) => [name, formatQuantity(name, amount)]));
}
