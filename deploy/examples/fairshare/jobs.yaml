# Three users ask a queue of 10 cores for 20, 20 and 2. They get 4, 4 and 2.
# Nothing is evicted, so a user whose pods came first keeps them until they end.
#
#   rota sandbox --scheduler-conf deploy/examples/fairshare/scheduler.conf
#   kubectl apply -f deploy/examples/fairshare
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: shared
spec:
  capability:
    cpu: "10"
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: sweep
  labels:
    example.com/user: vision
spec:
  queue: shared
  minAvailable: 1
  tasks:
    - name: worker
      replicas: 20
      template:
        metadata:
          annotations:
            rota.sh/run-time: 60s # read by the sandbox alone
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "60"]
              resources:
                requests: { cpu: "1" }
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: search
  labels:
    example.com/user: speech
spec:
  queue: shared
  minAvailable: 1
  tasks:
    - name: worker
      replicas: 20
      template:
        metadata:
          annotations:
            rota.sh/run-time: 60s # read by the sandbox alone
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "60"]
              resources:
                requests: { cpu: "1" }
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: check
  labels:
    example.com/user: ranking
spec:
  queue: shared
  minAvailable: 1
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          annotations:
            rota.sh/run-time: 60s # read by the sandbox alone
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "60"]
              resources:
                requests: { cpu: "1" }
