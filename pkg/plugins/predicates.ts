/** Kubernetes' hard placement rules. Resources and readiness are checked by the core. */
import { z } from 'zod';
import { SLOTS } from '../api/names.ts';
import { boolean, definePlugin } from '../framework/plugin.ts';
import { abstain, reject, type Vote } from '../framework/votes.ts';
import type { NodeInfo } from '../model/node.ts';
import type { HostPort, Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import type { Filter } from '../placement/rules.ts';
import { selectsNode, tolerates, toleratesNode } from '../placement/selectors.ts';

const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const UNCORDONED: Filter = { reason: 'cordoned', allows: (node) => !node.cordoned, mask: 'uncordoned' };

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
});

const clash = (a: HostPort, b: HostPort): boolean =>
  a.port === b.port &&
  a.protocol === b.protocol &&
  (a.ip === b.ip || a.ip === '0.0.0.0' || b.ip === '0.0.0.0');

function portsAreFree({ hostPorts }: Shape, node: NodeInfo): boolean {
  for (const { shape } of node.tasks)
    if (shape.hostPorts.some((used) => hostPorts.some((port) => clash(used, port)))) return false;
  return true;
}

const unsupported = (task: Task, what: string): Vote =>
  reject('Unsupported', `a pod uses ${what}: pod ${task.name}`, {
    retryOn: [],
    unplaceable: true,
    hopeless: true,
  });

export const predicates = definePlugin({
  name: 'predicates',
  description: "Kubernetes' hard placement rules. It applies even if it is not listed.",
  args,
  create: (on) => ({
    taskValid(task, { tiers }) {
      const { peers } = task;
      const required = [peers?.affinity, peers?.antiAffinity].some(
        (each) => each?.requiredDuringSchedulingIgnoredDuringExecution?.length,
      );
      const spread = peers?.spread?.some((each) => each.whenUnsatisfiable === 'DoNotSchedule');
      if (task.hasResourceClaims)
        return unsupported(task, 'spec.resourceClaims, which Rota does not support');
      if (task.shape.slots > 0 && !tiers.has('slots'))
        return unsupported(task, `${SLOTS}, but the plugin slots is off`);
      if (required && on['predicate.PodAffinityEnable'])
        return unsupported(task, 'pod affinity, which Rota cannot check');
      if (spread && on['predicate.PodTopologySpreadEnable'])
        return unsupported(task, 'topology spread, which Rota cannot check');
      if (task.volumes && on['predicate.VolumeBindingEnable'])
        return unsupported(task, 'volumes, which Rota cannot check');
      return abstain;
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
        filters.push({ reason: 'with its host port in use', allows: (node) => portsAreFree(shape, node) });
      }
      return filters;
    },
  }),
});
