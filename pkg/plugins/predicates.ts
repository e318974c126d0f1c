/** Kubernetes' hard placement rules. Resources and readiness are checked by the core. */
import { z } from 'zod';
import { SLOTS } from '../api/names.ts';
import { reportIdlePreferences } from '../framework/domain-waits.ts';
import { boolean, definePlugin, number } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { abstain, reject, type Vote } from '../framework/votes.ts';
import { CARDS } from '../model/cards.ts';
import { ownPodsOf } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { affinityFilters } from '../placement/affinity.ts';
import { CLAIMS } from '../placement/claims/kind.ts';
import { claimFilter, claimWait, lastingClaimFilters } from '../placement/claims/rules.ts';
import { portsClash } from '../placement/counting.ts';
import { neighboursOf } from '../placement/neighbours.ts';
import type { Filter } from '../placement/rules.ts';
import { selectsNode, tolerates, toleratesNode } from '../placement/selectors.ts';
import { spreadFilters } from '../placement/spread.ts';
import { claimProblem } from '../placement/storage.ts';
import { VolumeLedger } from '../placement/volume-ledger.ts';
import { attachFilters, bindingFilters, exclusionFilters, zoneFilters } from '../placement/volumes.ts';

const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const UNCORDONED: Filter = { reason: 'cordoned', allows: (node) => !node.cordoned, mask: 'uncordoned' };

/** Building the rules of a pod with peers or volumes, and counting it once placed, in units of work. */
const OWN_RULES_COST = 400;

const NO_STORAGE_SCORE = 'No effect: nodes are not scored by their free storage.';
const NO_DEVICE_SCORE = 'No effect: nodes are not scored by the alternatives that a claim would get.';
const NO_CLAIM_SWITCH = 'No effect: resource claims work wherever the API server has them.';
const NO_TIMEOUT = 'No effect: the search for devices has a budget of work instead.';

const rule = (what: string) => boolean.prefault(true).describe(`Check ${what}.`);

const args = z.strictObject({
  'predicate.NodeAffinityEnable': rule('node selectors and required node affinity'),
  'predicate.NodePortsEnable': rule('host ports'),
  'predicate.TaintTolerationEnable': rule('taints'),
  'predicate.PodAffinityEnable': rule('required pod affinity and anti-affinity'),
  'predicate.PodTopologySpreadEnable': rule('hard topology spread'),
  'predicate.NodeVolumeLimitsEnable': rule('CSI attach limits'),
  'predicate.VolumeZoneEnable': rule('the zones of bound volumes'),
  'predicate.VolumeBindingEnable': rule('claims, and bind those that wait for a pod'),
  'predicate.CacheEnable': boolean.prefault(false).describe('No effect: the cache never changes a result.'),
  'volumebinding.bindTimeoutSeconds': number(z.number().positive())
    .prefault(600)
    .describe('How long a gang waits for its volumes before it gives up its nodes.'),
  'volumebinding.weight': number().optional().describe(NO_STORAGE_SCORE),
  'volumebinding.shape': z.unknown().optional().describe(NO_STORAGE_SCORE),
  'predicate.DynamicResourceAllocationEnable': boolean.optional().describe(NO_CLAIM_SWITCH),
  'dynamicresources.filterTimeoutSeconds': number().optional().describe(NO_TIMEOUT),
  'dynamicresources.weight': number().optional().describe(NO_DEVICE_SCORE),
});

function warnOfIdleArguments(given: z.output<typeof args>, warn: (message: string) => void): void {
  for (const [key, { description }] of Object.entries(args.shape)) {
    const isIdle = [NO_STORAGE_SCORE, NO_DEVICE_SCORE, NO_TIMEOUT].includes(description!);
    if (isIdle && given[key as keyof typeof given]) warn(`${key}: ${description}`);
  }
  if (given['predicate.DynamicResourceAllocationEnable'] === false)
    warn(`predicate.DynamicResourceAllocationEnable: ${NO_CLAIM_SWITCH}`);
}

function portsAreFree({ hostPorts }: Shape, pods: Iterable<Task>): boolean {
  for (const { shape } of pods)
    if (shape.hostPorts.some((used) => hostPorts.some((port) => portsClash(used, port)))) return false;
  return true;
}

const unsupported = (task: Task, what: string): Vote =>
  reject('Unsupported', `a pod uses ${what}: pod ${task.name}`, {
    retryOn: [],
    unplaceable: true,
    hopeless: true,
  });

function volumeVote(task: Task, { cluster, now }: Session): Vote {
  const setback = cluster.tally(VolumeLedger).setbacks.get(task);
  if (setback && setback.until > now) {
    const message = `the pods gave up their nodes for lack of a volume: ${setback.message}`;
    return reject('VolumeBindFailed', message, { retryOn: [], retryAt: setback.until, unplaceable: true });
  }
  const problem = claimProblem(task, cluster);
  const facts = { retryOn: ['storage'], transient: true, unplaceable: true, hopeless: true } as const;
  return problem ? reject('VolumeNotReady', `a volume is not ready: ${problem}`, facts) : abstain;
}

export const predicates = definePlugin({
  name: 'predicates',
  description: "Kubernetes' hard placement rules. It applies even if it is not listed.",
  args,
  create(on, { warn }) {
    warnOfIdleArguments(on, warn);
    const bindsVolumes = on['predicate.VolumeBindingEnable'];
    return {
      sessionOpen(session) {
        const { cluster } = session;
        reportIdlePreferences(session);
        if (bindsVolumes) cluster.tally(VolumeLedger).timeout = 1000 * on['volumebinding.bindTimeoutSeconds'];
      },
      // Actions clear the wait of a job whose pods all have nodes.
      sessionClose({ cluster }) {
        for (const [job, wait] of cluster.tally(VolumeLedger).waits)
          if (!job.wait && job.phase === 'Inqueue') cluster.update(job, { wait });
      },
      // A Job has no pods before it is admitted.
      jobEnqueueable: (job, { tiers }) =>
        job.minResources.has(SLOTS) && !tiers.has('slots')
          ? reject('Unsupported', `the job asks for ${SLOTS}, but the plugin slots is off`, {
              retryOn: [],
              unplaceable: true,
              hopeless: true,
            })
          : abstain,
      deviceKind: () => CLAIMS,
      taskValid(task, session) {
        const wait = task.claims && claimWait(task, session.cluster);
        if (wait) return { verdict: 'reject', wait };
        if (task.shape.cards && !session.cluster.deviceKinds.some(({ name }) => name === CARDS))
          return unsupported(task, 'a vGPU, but deviceshare.VGPUEnable is off');
        if (task.shape.slots > 0 && !session.tiers.has('slots'))
          return unsupported(task, `${SLOTS}, but the plugin slots is off`);
        return task.volumes && bindsVolumes ? volumeVote(task, session) : abstain;
      },
      neighbours: (task, { cluster }) => neighboursOf(task, cluster, on['predicate.PodAffinityEnable']),
      taskFilters(task, session) {
        const { cluster } = session;
        if (task.peers || task.volumes) session.spend(OWN_RULES_COST);
        const filters = on['predicate.PodAffinityEnable'] ? affinityFilters(task, cluster) : [];
        if (task.peers && on['predicate.PodTopologySpreadEnable'])
          filters.push(...spreadFilters(task, cluster));
        if (task.claims)
          filters.push(
            claimFilter(task, cluster, session.fit(task).deviceTerms(), (units) => session.spend(units)),
          );
        if (!task.volumes) return filters;
        filters.push(...exclusionFilters(task, cluster));
        if (on['predicate.VolumeZoneEnable']) filters.push(...zoneFilters(task, cluster));
        if (bindsVolumes) filters.push(...bindingFilters(task, cluster));
        if (on['predicate.NodeVolumeLimitsEnable']) filters.push(...attachFilters(task, cluster));
        return filters;
      },
      shapeFilters(shape) {
        const filters = tolerates(shape.tolerations, CORDON) ? [] : [UNCORDONED];
        const required = shape.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
        if (on['predicate.NodeAffinityEnable'] && (shape.nodeSelector || required)) {
          filters.push({
            reason: 'outside its node selector or affinity',
            allows: (node) => selectsNode(shape, node),
            mask: `selector ${JSON.stringify([shape.nodeSelector, required])}`,
          });
        }
        if (on['predicate.TaintTolerationEnable']) {
          filters.push({
            reason: 'with a taint that it does not tolerate',
            allows: (node) => toleratesNode(shape, node),
            mask: `taints ${JSON.stringify(shape.tolerations)}`,
          });
        }
        if (on['predicate.NodePortsEnable'] && shape.hostPorts.length > 0) {
          filters.push({
            reason: 'with its host port in use',
            allows: (node) => portsAreFree(shape, node.tasks),
            allowsIfEmpty: (node) => portsAreFree(shape, ownPodsOf(node)),
          });
        }
        return [...filters, ...lastingClaimFilters(shape)];
      },
    };
  },
});
