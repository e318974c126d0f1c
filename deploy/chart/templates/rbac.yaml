{{- $leases := dict "scheduler" (ternary (first .Values.schedulerNames) "volcano" (eq (len .Values.schedulerNames) 1)) "controller" "vc-controller-manager" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-scheduler
  labels: {{- include "rota.labels" "scheduler" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch, create]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues/status]
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [list, watch]
  # For the plugin usage, with the source prometheus_adaptor.
  - apiGroups: [custom.metrics.k8s.io]
    resources: [nodes/node_cpu_usage_avg, nodes/node_memory_usage_avg]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, patch]
  # From Kubernetes 1.36 on, writing an allocation needs binding too.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-controller
  labels: {{- include "rota.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [batch.volcano.sh]
    resources: [cronjobs]
    verbs: [list, watch]
  # An owner reference that blocks deletion needs the owner's finalizers.
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/status, jobs/finalizers, cronjobs/status, cronjobs/finalizers]
    verbs: [update]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows, jobtemplates]
    verbs: [list, watch]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows/status, jobflows/finalizers, jobtemplates/status]
    verbs: [update]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes/status]
    verbs: [update]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [list, watch, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  # To tell when a pod's node is lost, to find the topology, and which queue a namespace gives its Jobs.
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [list, watch]
  # To count devices in a queue's status.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list, watch]
  # For Jobs' plugins. It reads one to check the owner, so as never to overwrite a user's of the same name.
  - apiGroups: [""]
    resources: [services, configmaps, secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # The owners of pods that name no PodGroup.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
{{- range $role, $lease := $leases }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rota.labels" $role | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rota.labels" $role | nindent 4 }}
rules:
  {{- if eq $role "scheduler" }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-overview]
    verbs: [get, patch]
  {{- end }}
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease | quote }}]
    verbs: [get, update]
  {{- if eq $role "scheduler" }}
  # The record of usage, one ConfigMap for each day. By name, so that it cannot change its own config.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ range until 91 }}{{ if . }}, {{ end }}rota-usage-{{ . }}{{ end }}]
    verbs: [patch]
  {{- else }}
  # The settings of topology discovery: the chart's, or those that Volcano left.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-controller-configmap, volcano-controller-configmap]
    verbs: [list, watch]
  {{- end }}
{{- range $kind := list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: rota-{{ $role }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "rota.labels" $role | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: rota-{{ $role }}
subjects:
  - kind: ServiceAccount
    name: rota-{{ $role }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
