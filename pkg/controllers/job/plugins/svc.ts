/** Gives each pod a DNS name, and tells every pod the names of the others. */
import { defineKind } from '../../../api/core.ts';
import {
  addVariables,
  allContainers,
  type Companion,
  checkData,
  checkVariable,
  definePlugin,
  hostsOf,
  mount,
  selectorOf,
} from './plugin.ts';

export const Services = defineKind('v1', 'Service', 'services', 'Namespaced');
const ConfigMaps = defineKind('v1', 'ConfigMap', 'configmaps', 'Namespaced');
const NetworkPolicies = defineKind('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies', 'Namespaced');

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
    return {
      companions,
      decorate(pod) {
        pod.spec.hostname ||= pod.metadata.name;
        pod.spec.subdomain ||= name;
        addVariables(allContainers(pod), variables);
        mount(
          pod,
          allContainers(pod),
          { name: configMap, configMap: { name: configMap } },
          { mountPath: '/etc/volcano' },
        );
      },
    };
  },
});
