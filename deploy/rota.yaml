# Rendered from deploy/chart by hack/render-deploy.ts. Apply crds/ first.
apiVersion: v1
kind: Namespace
metadata:
  name: volcano-system
---
# Source: rota/templates/workloads.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rota-scheduler
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rota
      app.kubernetes.io/component: scheduler
---
# Source: rota/templates/workloads.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rota-controller
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rota
      app.kubernetes.io/component: controller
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
# Source: rota/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-scheduler
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
data:
  scheduler.yaml: |
    # The scheduler reloads this file when it changes. See docs/configuration.md.
    actions: enqueue, allocate, backfill, requeue
    tiers:
      - plugins:
          - name: priority
          - name: gang
          - name: conformance
          # Takes the quota back from an admitted job that has bound nothing, if another job waits for it.
          - name: inqueuetimeout
            arguments:
              inqueue-timeout: 5m
          # Does so at once if the job fits nowhere.
          - name: unplaceable
          # Sets nodes aside for a large job that small ones keep overtaking. One at a time: held room is idle.
          - name: reservation
            arguments:
              max-reservations: 1
              reservation-timeout: 4h
              lend-for: 1h
      - plugins:
          - name: overcommit
          - name: drf
          - name: predicates
          - name: proportion
          # Spreading is off, so that the next plugin decides.
          - name: nodeorder
            arguments:
              leastrequested.weight: 0
              balancedresource.weight: 0
          # Packs GPUs, and keeps whole and scarce nodes free for the pods that need them. See docs/placement.md.
          - name: fragmentation
          # Places gangs by their networkTopology. It does nothing without HyperNodes. See docs/topology.md.
          - name: network-topology-aware
          # Gives whole nodes that fall free to the jobs that need them whole. Keep it last: earlier orders go first.
          - name: largefirst
    configurations:
      - name: requeue
        arguments:
          backoff-base: 30s
          backoff-max: 10m
---
# Source: rota/templates/overview.yaml
# The scheduler fills it with quota and places in line. It names queues, but no job, user or namespace.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-overview
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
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
---
# Source: rota/templates/user-roles.yaml
# Kubernetes passes these on: view to edit, and edit to admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-view
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows, jobtemplates]
    verbs: [get, list, watch]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [get, list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [get, list, watch]
---
# Source: rota/templates/user-roles.yaml
# No PodGroups: their status is no subresource, so whoever writes one can mark it admitted.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-edit
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs, cronjobs]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows, jobtemplates]
    verbs: [create, update, patch, delete, deletecollection]
  # To suspend and resume Jobs. The policy below keeps this from reaching queues.
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [create, delete]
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
# Source: rota/templates/overview.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-overview
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-overview]
    verbs: [get, list, watch]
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
  # The settings of topology discovery: the chart's, or those that Volcano left.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-controller-configmap, volcano-controller-configmap]
    verbs: [list, watch]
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
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-overview]
    verbs: [get, patch]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["volcano"]
    verbs: [get, update]
  # The record of usage, one ConfigMap for each day. By name, so that it cannot change its own config.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-usage-0, rota-usage-1, rota-usage-2, rota-usage-3, rota-usage-4, rota-usage-5, rota-usage-6, rota-usage-7, rota-usage-8, rota-usage-9, rota-usage-10, rota-usage-11, rota-usage-12, rota-usage-13, rota-usage-14, rota-usage-15, rota-usage-16, rota-usage-17, rota-usage-18, rota-usage-19, rota-usage-20, rota-usage-21, rota-usage-22, rota-usage-23, rota-usage-24, rota-usage-25, rota-usage-26, rota-usage-27, rota-usage-28, rota-usage-29, rota-usage-30, rota-usage-31, rota-usage-32, rota-usage-33, rota-usage-34, rota-usage-35, rota-usage-36, rota-usage-37, rota-usage-38, rota-usage-39, rota-usage-40, rota-usage-41, rota-usage-42, rota-usage-43, rota-usage-44, rota-usage-45, rota-usage-46, rota-usage-47, rota-usage-48, rota-usage-49, rota-usage-50, rota-usage-51, rota-usage-52, rota-usage-53, rota-usage-54, rota-usage-55, rota-usage-56, rota-usage-57, rota-usage-58, rota-usage-59, rota-usage-60, rota-usage-61, rota-usage-62, rota-usage-63, rota-usage-64, rota-usage-65, rota-usage-66, rota-usage-67, rota-usage-68, rota-usage-69, rota-usage-70, rota-usage-71, rota-usage-72, rota-usage-73, rota-usage-74, rota-usage-75, rota-usage-76, rota-usage-77, rota-usage-78, rota-usage-79, rota-usage-80, rota-usage-81, rota-usage-82, rota-usage-83, rota-usage-84, rota-usage-85, rota-usage-86, rota-usage-87, rota-usage-88, rota-usage-89, rota-usage-90]
    verbs: [patch]
---
# Source: rota/templates/overview.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-overview
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-overview
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: "system:authenticated"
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
---
# Source: rota/templates/workloads.yaml
apiVersion: v1
kind: Service
metadata:
  name: rota-scheduler
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
# Source: rota/templates/workloads.yaml
apiVersion: v1
kind: Service
metadata:
  name: rota-controller
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
# Source: rota/templates/workloads.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rota-scheduler
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: scheduler
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rota
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rota
        app.kubernetes.io/component: scheduler
    spec:
      serviceAccountName: rota-scheduler
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rota
              app.kubernetes.io/component: scheduler
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: "rota:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - scheduler
            - --listen-address=:8080
            - --log-level=info
            - --leader-elect=true
            - --leader-elect-resource-namespace=volcano-system
            - --scheduler-name=volcano
            - --scheduler-name=rota
            - --scheduler-conf=/app/config/scheduler.yaml
          ports:
            - {name: metrics, containerPort: 8080}
          # On a starved node, Node.js takes longer to load than the liveness probe allows.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            limits:
              memory: 4Gi
            requests:
              cpu: 500m
              memory: 512Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Inside the package, where a plugin's import of rota/plugin resolves.
            - {name: config, mountPath: /app/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: rota-scheduler}
---
# Source: rota/templates/workloads.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rota-controller
  namespace: "volcano-system"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rota
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rota
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: rota-controller
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rota
              app.kubernetes.io/component: controller
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: "rota:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --listen-address=:8080
            - --log-level=info
            - --leader-elect=true
            - --leader-elect-resource-namespace=volcano-system
            - --scheduler-name=volcano
            - --scheduler-name=rota
          ports:
            - {name: metrics, containerPort: 8080}
          # On a starved node, Node.js takes longer to load than the liveness probe allows.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            limits:
              memory: 4Gi
            requests:
              cpu: 200m
              memory: 256Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# Source: rota/templates/flowschema.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: rota-leader-election
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: leader-election
spec:
  matchingPrecedence: 200
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: rota-scheduler
            namespace: "volcano-system"
        - kind: ServiceAccount
          serviceAccount:
            name: rota-controller
            namespace: "volcano-system"
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ["volcano-system"]
          verbs: [get, create, update]
---
# Source: rota/templates/user-roles.yaml
# RBAC cannot look inside a Command, and the controller cannot tell who made one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-queue-commands
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [bus.volcano.sh]
        apiVersions: ["*"]
        resources: [commands]
        operations: [CREATE, UPDATE]
  validations:
    - expression: >-
        object.target.kind != 'Queue' ||
        authorizer.group('scheduling.volcano.sh').resource('queues').name(object.target.name).check('update').allowed()
      reason: Forbidden
      message: opening or closing a queue needs permission to update that Queue
---
# Source: rota/templates/user-roles.yaml
# With no name in paramRef, the rules are checked once for each Queue, which is how children are found.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-queue-deletion
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue}
  matchConstraints:
    resourceRules:
      - apiGroups: [scheduling.volcano.sh]
        apiVersions: ["*"]
        resources: [queues]
        operations: [DELETE]
  validations:
    - expression: "!(oldObject.metadata.name in ['root', 'default'])"
      reason: Forbidden
      message: the queues root and default cannot be deleted
    - expression: >-
        !has(oldObject.status) || ['pending', 'inqueue', 'running', 'unknown'].all(
        phase, !(phase in dyn(oldObject.status)) || dyn(oldObject.status)[phase] == 0)
      reason: Forbidden
      messageExpression: >-
        'the queue still has jobs: see "rota get jobs -A --queue ' + oldObject.metadata.name + '"'
    - expression: params.?spec.?parent.orValue('') != oldObject.metadata.name
      reason: Forbidden
      messageExpression: >-
        'the queue ' + params.metadata.name + ' is below it: delete or move that one first'
---
# Source: rota/templates/user-roles.yaml
# A scheduler that starts reads from these what a running pod is charged, and to which queue.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-pod-charges
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE]
  matchConditions:
    - name: placed-by-rota
      expression: >-
        oldObject.spec.?nodeName.orValue('') != '' && oldObject.spec.schedulerName in ["volcano","rota"]
  variables:
    # A pod that was created on its node gets its group afterwards.
    - name: edited
      expression: >-
        ['scheduling.k8s.io/group-name', 'rota.sh/slots', 'volcano.sh/vgpu-ids-new'].filter(key,
        oldObject.metadata.?annotations[?key] != object.metadata.?annotations[?key] &&
        (key != 'scheduling.k8s.io/group-name' || oldObject.metadata.?annotations[?key].orValue('') != ''))
  validations:
    - expression: size(variables.edited) == 0
      reason: Forbidden
      messageExpression: >-
        'the annotation ' + variables.edited[0] + ' cannot change once the pod has a node: its quota depends on it'
---
# Source: rota/templates/user-roles.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-queue-commands
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
spec:
  policyName: rota-queue-commands
  validationActions: [Deny]
---
# Source: rota/templates/user-roles.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-queue-deletion
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
spec:
  policyName: rota-queue-deletion
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
# Source: rota/templates/user-roles.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-pod-charges
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: user-roles
spec:
  policyName: rota-pod-charges
  validationActions: [Deny]
