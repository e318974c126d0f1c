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
{{- with .Values.controller.topology }}
{{- $types := dict }}
{{- range $name, $labels := . }}
{{- $levels := list }}
{{- range (append (without $labels "kubernetes.io/hostname") "kubernetes.io/hostname") }}{{ $levels = append $levels (dict "nodeLabel" .) }}{{ end }}
{{- $_ := set $types $name $levels }}
{{- end }}
{{- $source := dict "source" "label" "enabled" true "config" (dict "networkTopologyTypes" $types) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-controller-configmap
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rota.labels" "controller" | nindent 4 }}
data:
  volcano-controller.conf: |
    {{- toYaml (dict "networkTopologyDiscovery" (list $source)) | nindent 4 }}
{{- end }}
