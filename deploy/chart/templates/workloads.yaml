{{- range $role := list "scheduler" "controller" }}
{{- $values := get $.Values $role }}
{{- $labels := include "rota.labels" $role | fromYaml }}
{{- range $key, $_ := $values.podLabels }}
{{- if hasKey $labels $key }}{{ fail (printf "%s.podLabels: %s selects the pods, and cannot be changed" $role $key) }}{{ end }}
{{- end }}
{{- $annotations := deepCopy $values.podAnnotations }}
{{- /* The configuration reloads by itself, but code takes a restart. */}}
{{- with $values.plugins }}{{ $_ := set $annotations "rota.sh/plugins-checksum" (toJson . | sha256sum) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rota-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rota.labels" $role | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{- include "rota.labels" $role | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rota.labels" $role | nindent 8 }}
        {{- with $values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: rota-{{ $role }}
      enableServiceLinks: false
      {{- range $key, $value := pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}{{ toYaml (dict $key $value) | nindent 6 }}{{ end }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range $values.topologySpreadConstraints }}
        - {{- toYaml (set (deepCopy .) "labelSelector" (.labelSelector | default (dict "matchLabels" $labels))) | nindent 10 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "rota.labels" $role | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $role }}
          image: {{ include "rota.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - {{ $role }}
            - --listen-address=:8080
            - --log-level={{ $.Values.logLevel }}
            - --leader-elect=true
            - --leader-elect-resource-namespace={{ $.Release.Namespace }}
            {{- range $.Values.schedulerNames }}
            - --scheduler-name={{ . }}
            {{- end }}
            {{- if eq $role "scheduler" }}
            - --scheduler-conf=/app/config/scheduler.yaml
            {{- end }}
            {{- range $name, $_ := $values.plugins }}
            - --plugin=/app/config/{{ $name }}.js
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- $env := $values.extraEnv | default list }}
          {{- if $values.topology }}{{ $env = prepend $env (dict "name" "HELM_RELEASE_NAME" "value" "rota") }}{{ end }}
          {{- with $env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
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
          resources: {{- toYaml $values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if eq $role "scheduler" }}
          volumeMounts:
            # Inside the package, where a plugin's import of rota/plugin resolves.
            - {name: config, mountPath: /app/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: rota-scheduler}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rota-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rota.labels" $role | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "rota.labels" $role | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: rota-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rota.labels" $role | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "rota.labels" $role | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
