/** The checks and defaults of an API server, as far as a simulation depends on them. */
import { z } from 'zod';
import { Jobs } from '../api/batch.ts';
import * as core from '../api/core.ts';
import { JobFlows, JobTemplates } from '../api/flow.ts';
import { parseQuantity } from '../api/quantity.ts';
import {
  DeviceClasses,
  MAX_SLICE_DEVICES,
  ResourceClaims,
  ResourceClaimTemplates,
  ResourceSlices,
} from '../api/resource.ts';
import { PodGroups, Queues } from '../api/scheduling.ts';
import { jobFlow, jobTemplate } from '../api/schemas/flow.ts';
import { hyperNode } from '../api/schemas/hypernode.ts';
import { job } from '../api/schemas/job.ts';
import { podGroup } from '../api/schemas/podgroup.ts';
import { queue } from '../api/schemas/queue.ts';
import { HyperNodes } from '../api/topology.ts';
import { KEPT_KINDS } from '../model/kinds.ts';

/** Fields that pass unchecked. One that is named nowhere is dropped, with a warning. */
const others = (words: string) =>
  Object.fromEntries(words.split(/\s+/).map((word) => [word, z.unknown().optional()]));
const strings = z.record(z.string(), z.string()).optional();
const list = <T extends z.ZodType>(item: T) => z.array(item).optional();

export const amounts = z
  .record(z.string(), z.coerce.string().trim())
  .superRefine((given, context) => {
    for (const [resource, quantity] of Object.entries(given)) {
      try {
        parseQuantity(resource, quantity);
      } catch (error) {
        const message = `${(error as Error).message.slice(resource.length + 2)}; write it like 2, 500m or 4Gi`;
        context.addIssue({ code: 'custom', path: [resource], message });
      }
    }
  })
  .optional();

const resources = z.object({ requests: amounts, limits: amounts, ...others('claims') }).optional();
const container = z.object({
  resources,
  ports: list(z.looseObject({ containerPort: z.int(), hostPort: z.int().optional() })),
  ...others(`name image command args workingDir env envFrom resizePolicy restartPolicy restartPolicyRules volumeMounts
    volumeDevices livenessProbe readinessProbe startupProbe lifecycle terminationMessagePath terminationMessagePolicy
    imagePullPolicy securityContext stdin stdinOnce tty`),
});
const requirements = list(
  z.object({
    key: z.string(),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']),
    values: list(z.string()),
  }),
);
const term = z.object({ matchExpressions: requirements, matchFields: requirements });
const nodeAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z.object({ nodeSelectorTerms: z.array(term) }).optional(),
  preferredDuringSchedulingIgnoredDuringExecution: list(z.object({ weight: z.int(), preference: term })),
});
const labelSelector = z.object({ matchLabels: strings, matchExpressions: requirements }).optional();
const peerTerm = z.object({
  topologyKey: z.string(),
  labelSelector,
  namespaceSelector: labelSelector,
  ...others('namespaces matchLabelKeys mismatchLabelKeys'),
});
const podAffinity = z
  .object({
    requiredDuringSchedulingIgnoredDuringExecution: list(peerTerm),
    preferredDuringSchedulingIgnoredDuringExecution: list(
      z.object({ weight: z.int(), podAffinityTerm: peerTerm }),
    ),
  })
  .optional();
const spread = z.object({
  maxSkew: z.int(),
  minDomains: z.int().optional(),
  topologyKey: z.string(),
  whenUnsatisfiable: z.enum(['DoNotSchedule', 'ScheduleAnyway']),
  labelSelector,
  ...others('matchLabelKeys nodeAffinityPolicy nodeTaintsPolicy'),
});
const EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'] as const;
const taint = { key: z.string().optional(), value: z.string().optional() };
const toleration = z.object({
  ...taint,
  operator: z.enum(['Equal', 'Exists', 'Gt', 'Lt', '']).optional(),
  effect: z.enum([...EFFECTS, '']).optional(),
  ...others('tolerationSeconds'),
});

export const podSpec = z.object({
  containers: z.array(container).min(1),
  initContainers: list(container),
  resources,
  overhead: amounts,
  nodeSelector: strings,
  affinity: z
    .object({ nodeAffinity: nodeAffinity.optional(), podAffinity, podAntiAffinity: podAffinity })
    .optional(),
  tolerations: list(toleration),
  topologySpreadConstraints: list(spread),
  volumes: list(z.looseObject({})),
  resourceClaims: list(
    z
      .object({
        name: z.string(),
        resourceClaimName: z.string().optional(),
        resourceClaimTemplateName: z.string().optional(),
      })
      .refine(
        (each) => !each.resourceClaimName !== !each.resourceClaimTemplateName,
        'needs one of resourceClaimName and resourceClaimTemplateName',
      ),
  ),
  priority: z.int().optional(),
  activeDeadlineSeconds: z.int().optional(),
  terminationGracePeriodSeconds: z.int().optional(),
  ...others(`nodeName schedulerName priorityClassName preemptionPolicy schedulingGates restartPolicy os
    ephemeralContainers dnsPolicy dnsConfig serviceAccountName serviceAccount automountServiceAccountToken hostNetwork
    hostPID hostIPC hostUsers shareProcessNamespace securityContext imagePullSecrets hostname hostnameOverride subdomain
    hostAliases readinessGates runtimeClassName enableServiceLinks setHostnameAsFQDN`),
});

const conditions = list(z.looseObject({ type: z.string(), status: z.string() }));
const node = z.object({
  spec: z
    .object({
      taints: list(z.object({ ...taint, effect: z.enum(EFFECTS), ...others('timeAdded') })),
      unschedulable: z.boolean().optional(),
      ...others('podCIDR podCIDRs providerID externalID configSource'),
    })
    .optional(),
  status: z.looseObject({ capacity: amounts, allocatable: amounts, conditions }).optional(),
});

const selectors = list(z.object({ cel: z.object({ expression: z.string() }) }));
const configs = list(z.object({ requests: list(z.string()), ...others('opaque') }));
const classSpec = z.object({ selectors, config: configs, ...others('extendedResourceName') });
const nodeSelector = z.object({ nodeSelectorTerms: z.array(term) }).optional();
const attribute = z
  .object({ int: z.int(), bool: z.boolean(), string: z.string(), version: z.string() })
  .partial();
const device = z.object({
  name: z.string(),
  attributes: z.record(z.string(), attribute).optional(),
  capacity: z.record(z.string(), z.looseObject({ value: z.coerce.string().trim() })).optional(),
  ...others(`consumesCounters nodeName nodeSelector allNodes taints bindsToNode bindingConditions bindingFailureConditions
    allowMultipleAllocations`),
});
const sliceSpec = z
  .object({
    driver: z.string(),
    pool: z.object({ name: z.string(), generation: z.int().default(0), resourceSliceCount: z.int().min(1) }),
    nodeName: z.string().optional(),
    nodeSelector,
    allNodes: z.boolean().optional(),
    devices: z.array(device).max(MAX_SLICE_DEVICES).optional(),
    ...others('perDeviceNodeSelection sharedCounters'),
  })
  .refine(
    (spec) => spec.nodeName || spec.nodeSelector || spec.allNodes || 'perDeviceNodeSelection' in spec,
    'needs one of nodeName, nodeSelector and allNodes',
  );
const deviceRequest = z.object({
  deviceClassName: z.string(),
  selectors,
  allocationMode: z.enum(['ExactCount', 'All']).optional(),
  count: z.int().min(1).optional(),
  ...others('tolerations capacity'),
});
const claimSpec = z.object({
  devices: z
    .object({
      requests: list(
        z.object({
          name: z.string(),
          exactly: deviceRequest.extend({ adminAccess: z.boolean().optional() }).optional(),
          firstAvailable: list(deviceRequest.extend({ name: z.string() })),
        }),
      ),
      constraints: list(
        z.object({
          requests: list(z.string()),
          matchAttribute: z.string().optional(),
          ...others('distinctAttribute'),
        }),
      ),
      config: configs,
    })
    .optional(),
});
const claimStatus = z.looseObject({
  allocation: z
    .looseObject({ nodeSelector, devices: z.looseObject({ results: list(z.looseObject({})) }).optional() })
    .optional(),
  reservedFor: list(z.looseObject({ resource: z.string(), name: z.string(), uid: z.string() })),
});

const header = {
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({
    name: z.string().min(1).max(253),
    namespace: z.string().optional(),
    uid: z.string().optional(),
    labels: strings,
    annotations: strings,
    ownerReferences: list(z.looseObject({ kind: z.string(), name: z.string(), uid: z.string() })),
    creationTimestamp: z.iso
      .datetime({ offset: true, error: 'expected a time like 2026-01-31T09:00:00Z' })
      .optional(),
    ...others(`generateName resourceVersion generation deletionTimestamp deletionGracePeriodSeconds finalizers
      managedFields selfLink`),
  }),
};

const bodies: [core.Kind, z.ZodObject][] = [
  ...[...KEPT_KINDS.keys()].map((kind): [core.Kind, z.ZodObject] => [kind, z.looseObject({})]),
  [core.PriorityClasses, z.looseObject({ value: z.int(), globalDefault: z.boolean().optional() })],
  [DeviceClasses, z.object({ spec: classSpec.optional() })],
  [ResourceSlices, z.object({ spec: sliceSpec })],
  [ResourceClaims, z.object({ spec: claimSpec, status: claimStatus.optional() })],
  [ResourceClaimTemplates, z.object({ spec: z.object({ spec: claimSpec, ...others('metadata') }) })],
  [core.Nodes, node],
  [HyperNodes, hyperNode.schema],
  [Queues, queue.schema],
  [Jobs, job.schema],
  [JobTemplates, jobTemplate.schema],
  [JobFlows, jobFlow.schema],
  [PodGroups, podGroup.schema],
  [core.Pods, z.object({ spec: podSpec, status: z.looseObject({ conditions }).optional() })],
];

/** The kinds that can be simulated, in the order in which they are created. */
export const SCHEMAS = new Map(bodies.map(([kind, body]) => [kind, body.safeExtend(header)]));
