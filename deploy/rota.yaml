# Rendered from deploy/chart by hack/render-deploy.ts. Apply crds/ first.
apiVersion: v1
kind: Namespace
metadata:
  name: volcano-system
---
# Source: rota/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-controller
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
---
# Source: rota/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-scheduler
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
---
# Source: rota/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-scheduler
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list, watch, patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [list, watch, create]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues/status]
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes]
    verbs: [list, watch]
---
# Source: rota/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-controller
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/status, cronjobs/status, jobs/finalizers, cronjobs/finalizers]
    verbs: [patch, update]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [get, list, watch, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues, queues/status]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [""]
    resources: [pods, services, configmaps, secrets, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
---
# Source: rota/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-controller
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-controller
subjects:
  - kind: ServiceAccount
    name: rota-controller
    namespace: "volcano-system"
---
# Source: rota/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-scheduler
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-scheduler
subjects:
  - kind: ServiceAccount
    name: rota-scheduler
    namespace: "volcano-system"
---
# Source: rota/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-controller
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["vc-controller-manager"]
    verbs: [get, update]
---
# Source: rota/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-scheduler
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["volcano"]
    verbs: [get, update]
---
# Source: rota/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-controller
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-controller
subjects:
  - kind: ServiceAccount
    name: rota-controller
    namespace: "volcano-system"
---
# Source: rota/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-scheduler
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-scheduler
subjects:
  - kind: ServiceAccount
    name: rota-scheduler
    namespace: "volcano-system"
