{{- /* Runs after `helm uninstall`, when the controller and its rights are gone, so it has an account of its own. */}}
{{- define "rota.uninstallHook" -}}
name: rota-release-pods
labels: {{- include "rota.labels" "release-pods" | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "rota.uninstallHook" 0 | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "rota.uninstallHook" 0 | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "rota.uninstallHook" 1 | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-release-pods
subjects:
  - kind: ServiceAccount
    name: rota-release-pods
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "rota.uninstallHook" 2 | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "rota.labels" "release-pods" | nindent 8 }}
        {{- with .Values.controller.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.controller.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: rota-release-pods
      restartPolicy: Never
      enableServiceLinks: false
      {{- range $key, $value := pick .Values.controller "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}{{ toYaml (dict $key $value) | nindent 6 }}{{ end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: release-pods
          image: {{ include "rota.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [release-pods]
          {{- with .Values.controller.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          resources: {{- toYaml .Values.controller.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
