# Kubernetes passes these on: view to edit, and edit to admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-view
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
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
# No PodGroups: their status is no subresource, so whoever writes one can mark it admitted.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-edit
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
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
# RBAC cannot look inside a Command, and the controller cannot tell who made one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-queue-commands
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-queue-commands
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
spec:
  policyName: rota-queue-commands
  validationActions: [Deny]
---
# With no name in paramRef, the rules are checked once for each Queue, which is how children are found.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-queue-deletion
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-queue-deletion
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
spec:
  policyName: rota-queue-deletion
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
# A scheduler that starts reads from these what a running pod is charged, and to which queue.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-pod-charges
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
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
        oldObject.spec.?nodeName.orValue('') != '' && oldObject.spec.schedulerName in {{ toJson .Values.schedulerNames }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-pod-charges
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
spec:
  policyName: rota-pod-charges
  validationActions: [Deny]
