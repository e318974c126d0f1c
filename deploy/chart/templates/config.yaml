apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rota.labels" "scheduler" | nindent 4 }}
data:
  {{- $data := dict "scheduler.yaml" (.Values.scheduler.config | default (.Files.Get "scheduler.yaml")) }}
  {{- range $name, $source := .Values.scheduler.plugins }}
  {{- $_ := set $data (print $name ".js") $source }}
  {{- end }}
  {{- toYaml $data | nindent 2 }}
