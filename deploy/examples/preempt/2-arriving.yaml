# Exactly two of the routine Job's pods are evicted for it.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: hotfix
spec:
  queue: team
  priorityClassName: urgent
  tasks:
    - name: main
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sleep, "3600"]
              resources:
                requests: {cpu: "1"}
