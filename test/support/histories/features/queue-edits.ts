/** Edits of a leaf or a parent. Each keeps guarantee ≤ deserved ≤ capability, as the CRD demands. */
import fc from 'fast-check';
import { Queues } from '../../../../pkg/api/scheduling.ts';
import { resources } from '../../objects.ts';
import { between, pick, position } from '../arbitraries.ts';
import { capOf, guaranteeOf, nameOf, queuesOf } from '../cluster.ts';

const isGenerated = (queue) => !['root', 'default'].includes(nameOf(queue));
const isClosed = ({ status }) => status?.state === 'Closed';
const deservedOf = ({ spec }) => Number(spec.deserved.cpu);

const edit = (to, patchOf) => ({
  value: () => fc.record({ queue: position, to }),
  play({ world }, { queue: index = 0, to: value }) {
    const queue = pick(world.list(Queues).filter(isGenerated), index);
    const patch = patchOf(value, queue);
    world.patch(Queues, nameOf(queue), patch);
    return `queue ${nameOf(queue)} is edited: ${JSON.stringify(patch)}`;
  },
});

const quota = (guarantee, deserved, cap) => ({
  spec: {
    guarantee: guarantee ? { resource: resources({ cpu: Math.min(guarantee, cap) }) } : null,
    deserved: resources({ cpu: Math.min(Math.max(guarantee, deserved), cap) }),
    capability: cap < Infinity ? resources({ cpu: cap }) : null,
  },
});

export const queueEdits = {
  steps: {
    setCap: edit(fc.option(between(2, 16), { nil: undefined }), (cap, queue) =>
      quota(guaranteeOf(queue), deservedOf(queue), cap ?? Infinity),
    ),
    setGuarantee: edit(between(0, 8), (cpu, queue) => quota(cpu ?? 0, deservedOf(queue), capOf(queue))),
    setWeight: edit(between(1, 5), (weight = 1) => ({ spec: { weight } })),
    toggleQueue: edit(fc.constant(undefined), (_, queue) => ({
      status: { state: isClosed(queue) ? 'Open' : 'Closed' },
    })),
  },
  allows: ({ world }, pod) => !queuesOf(world, pod).some(isClosed),
};
