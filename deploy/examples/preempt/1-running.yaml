# The Job fills its queue's cap, and can spare four of its six pods.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: urgent
value: 1000
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: team
spec:
  capability: {cpu: "6"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: routine
spec:
  queue: team
  minAvailable: 2
  tasks:
    - name: main
      replicas: 6
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sleep, "3600"]
              resources:
                requests: {cpu: "1"}
