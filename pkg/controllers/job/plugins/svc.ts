/** Gives each pod a DNS name, and tells every pod the names of the others. */
import { ConfigMaps, defineKind } from '../../../api/core.ts';
import type { Blueprint } from '../blueprint.ts';
import { addVolume, showFiles } from './additions.ts';
import {
  addVariables,
  allContainers,
  type Companion,
  checkData,
  checkVariable,
  definePlugin,
  hostsOf,
  selectorOf,
} from './plugin.ts';

export const Services = defineKind('v1', 'Service', 'services', 'Namespaced');
const NetworkPolicies = defineKind('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies', 'Namespaced');

/** Past this, a reference for each variable would add tens of kilobytes to every pod. */
const MAX_REFERENCES = 256;

function noticesOf({ tasks }: Blueprint, hasPolicy: boolean): string[] {
  const specs = tasks.map((task) => task.template.spec);
  const notices = [];
  if (specs.some((spec) => spec.dnsPolicy === 'Default')) {
    notices.push('the host names of plugin svc do not resolve in a pod with dnsPolicy Default');
  }
  if (hasPolicy && specs.some((spec) => spec.hostNetwork) && specs.some((spec) => !spec.hostNetwork)) {
    notices.push(
      "the NetworkPolicy of plugin svc may shut out the Job's pods with hostNetwork: set --disable-network-policy",
    );
  }
  return notices;
}

export const svc = definePlugin({
  defaults: {
    'publish-not-ready-addresses': false,
    'disable-network-policy': false,
    'inject-hosts-env': true,
  },
  create(args, job) {
    const { name } = job.metadata;
    const configMap = `${name}-svc`;
    const data: Record<string, string> = {};
    for (const task of job.tasks) {
      const key = task.name.replaceAll('-', '_');
      const hosts = hostsOf(job, task);
      data[`${key}.host`] = hosts.join('\n');
      data[`VC_${key.toUpperCase()}_HOSTS`] = hosts.join();
      data[`VC_${key.toUpperCase()}_NUM`] = `${task.replicas}`;
    }
    checkData('ConfigMap', data);
    const injected = args['inject-hosts-env'] ? Object.keys(data).filter((key) => key.startsWith('VC_')) : [];
    for (const key of injected) checkVariable(key, data[key]!, 'set --inject-hosts-env=false');
    const selector = selectorOf(job);
    const podSelector = { matchLabels: selector };
    const companions: Companion[] = [
      { kind: ConfigMaps, name: configMap, data },
      {
        kind: Services,
        name,
        spec: { clusterIP: 'None', selector, publishNotReadyAddresses: args['publish-not-ready-addresses'] },
      },
    ];
    if (!args['disable-network-policy']) {
      const spec = { podSelector, policyTypes: ['Ingress'], ingress: [{ from: [{ podSelector }] }] };
      companions.push({ kind: NetworkPolicies, name, spec });
    }
    const variables = injected.map((key) => ({
      name: key,
      valueFrom: { configMapKeyRef: { name: configMap, key } },
    }));
    job.notices.push(...noticesOf(job, !args['disable-network-policy']));
    const files = Object.keys(data);
    return {
      companions,
      decorate(pod) {
        const { spec } = pod;
        spec.hostname ||= pod.metadata.name;
        spec.subdomain ||= name;
        // On the host's network, ClusterFirst falls back to the node's resolver, which knows no Service.
        if (spec.hostNetwork && spec.dnsPolicy === 'ClusterFirst') spec.dnsPolicy = 'ClusterFirstWithHostNet';
        const volume = addVolume(pod, configMap, { configMap: { name: configMap } });
        for (const container of allContainers(pod)) {
          showFiles(container, { name: volume, mountPath: '/etc/volcano' }, files);
          if (variables.length <= MAX_REFERENCES) addVariables([container], variables);
          else container.envFrom = [{ configMapRef: { name: configMap } }, ...(container.envFrom ?? [])];
        }
      },
    };
  },
});
