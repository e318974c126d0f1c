{{/* The labels of a component, which also select its pods. */}}
{{- define "rota.labels" -}}
app.kubernetes.io/name: rota
app.kubernetes.io/component: {{ . }}
{{- end }}
