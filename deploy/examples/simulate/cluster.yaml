# For `rota simulate`. The Job pinned waits for the fast node, and holds quota that the Job short could use.
apiVersion: v1
kind: Node
metadata:
  name: fast
  labels: {pool: fast}
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Node
metadata:
  name: plain
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 8}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: research
spec:
  capability: {nvidia.com/gpu: 14}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: long
  annotations: {rota.sh/submit-at: 0s}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata:
          annotations: {rota.sh/run-time: 40m}
        spec:
          restartPolicy: Never
          nodeSelector: {pool: fast}
          containers:
            - name: main
              image: busybox:1.36.1
              resources:
                limits: {nvidia.com/gpu: 4}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pinned
  annotations: {rota.sh/submit-at: 1m}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata:
          annotations: {rota.sh/run-time: 15m}
        spec:
          restartPolicy: Never
          nodeSelector: {pool: fast}
          containers:
            - name: main
              image: busybox:1.36.1
              resources:
                limits: {nvidia.com/gpu: 8}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: short
  annotations: {rota.sh/submit-at: 2m}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          annotations: {rota.sh/run-time: 20m}
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              resources:
                limits: {nvidia.com/gpu: 4}
