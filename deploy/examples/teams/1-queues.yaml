# Each team has a queue, and a namespace whose jobs go there.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: language
  annotations:
    rota.sh/namespaces: kubernetes.io/metadata.name=language
spec:
  deserved: {nvidia.com/gpu.H100: 16}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: vision
  annotations:
    rota.sh/namespaces: kubernetes.io/metadata.name=vision
    rota.sh/protection: share
    rota.sh/max-run-time: 24h
spec:
  deserved: {nvidia.com/gpu.A100: 8}
  capability: {nvidia.com/gpu.H100: 8}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: product
  annotations:
    rota.sh/namespaces: kubernetes.io/metadata.name=product
spec:
  guarantee:
    resource: {nvidia.com/gpu.A100: 4}
  deserved: {nvidia.com/gpu.A100: 8}
  capability: {nvidia.com/gpu.H100: 0}
---
apiVersion: v1
kind: Namespace
metadata:
  name: language
  annotations:
    scheduling.volcano.sh/queue-name: language
---
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  annotations:
    scheduling.volcano.sh/queue-name: vision
---
apiVersion: v1
kind: Namespace
metadata:
  name: product
  annotations:
    scheduling.volcano.sh/queue-name: product
