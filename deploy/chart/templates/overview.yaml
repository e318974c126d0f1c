# The scheduler fills it with quota and places in line. It names queues, but no job, user or namespace.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-overview
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-overview
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rota-overview]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-overview
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rota.labels" "user-roles" | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-overview
subjects:
  {{- range .Values.overviewReaders }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ quote . }}
  {{- end }}
