# See docs/install.md. An unknown key is an error.

image:
  # No image is published: build the Dockerfile and push it where your nodes can pull it.
  repository: rota
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:…. It pins the image, whatever the tag points to.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Rota serves pods and Jobs with one of these as their schedulerName.
schedulerNames: [volcano, rota]
logLevel: info

scheduler:
  # The text of the configuration file. Empty means scheduler.yaml, beside this file.
  config: ""
  # Your own plugins: name -> JavaScript source.
  plugins: {}
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}
  extraArgs: []
  extraEnv: []
  priorityClassName: system-cluster-critical
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty means a preference for different nodes. Without a labelSelector, one counts this Deployment's pods.
  topologySpreadConstraints: []

controller:
  # Makes HyperNodes from node labels: a name for each tree, and its labels from the widest to the narrowest.
  # Empty means the ConfigMap volcano-controller-configmap, if there is one. See docs/topology.md.
  topology: {}
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 4Gi}
  extraArgs: []
  extraEnv: []
  priorityClassName: system-cluster-critical
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

# The groups that may read every queue's quota, and so their own jobs' places in line.
overviewReaders: ["system:authenticated"]

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Added to all three, for your Prometheus to select them by.
  labels: {}
