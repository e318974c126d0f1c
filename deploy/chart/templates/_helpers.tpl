{{/* The labels of a component, which also select its pods. */}}
{{- define "rota.labels" -}}
app.kubernetes.io/name: rota
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "rota.image" -}}
{{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) (empty .Values.image.digest | ternary "" (print "@" .Values.image.digest)) | quote }}
{{- end }}
