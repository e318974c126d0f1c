# Prepares data, trains two models side by side, and then reports. Follow it with: rota explain jobflow/pipeline
apiVersion: flow.volcano.sh/v1alpha1
kind: JobFlow
metadata:
  name: pipeline
spec:
  flows:
    - name: prepare
    - name: train-small
      dependsOn: {targets: [prepare]}
    - name: train-large
      dependsOn: {targets: [prepare]}
      patch:
        jobSpec:
          tasks:
            - {name: main, replicas: 2}
    - name: report
      dependsOn: {targets: [train-small, train-large]}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: prepare
spec:
  tasks:
    - name: main
      replicas: 1
      template:
        metadata:
          annotations: {rota.sh/run-time: 1s}
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: busybox, command: [echo, prepare], resources: {requests: {cpu: 100m}}}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: train-small
spec:
  tasks:
    - name: main
      replicas: 1
      template:
        metadata:
          annotations: {rota.sh/run-time: 1s}
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: busybox, command: [echo, train-small], resources: {requests: {cpu: 100m}}}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: train-large
spec:
  tasks:
    - name: main
      replicas: 1
      template:
        metadata:
          annotations: {rota.sh/run-time: 1s}
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: busybox, command: [echo, train-large], resources: {requests: {cpu: 100m}}}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: report
spec:
  tasks:
    - name: main
      replicas: 1
      template:
        metadata:
          annotations: {rota.sh/run-time: 1s}
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: busybox, command: [echo, report], resources: {requests: {cpu: 100m}}}
