{{- /* By default the leases share a queue with Rota's other requests, where a burst can hold up a renewal. */ -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: rota-leader-election
  labels: {{- include "rota.labels" "leader-election" | nindent 4 }}
spec:
  matchingPrecedence: 200
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        {{- range list "scheduler" "controller" }}
        - kind: ServiceAccount
          serviceAccount:
            name: rota-{{ . }}
            namespace: {{ $.Release.Namespace | quote }}
        {{- end }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ .Release.Namespace | quote }}]
          verbs: [get, create, update]
