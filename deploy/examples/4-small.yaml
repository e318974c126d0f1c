# This gang of 2 x 2 CPUs fits the nodes, but not the queue while big holds 6 of its 8 CPUs.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: small
spec:
  queue: research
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
                requests: {cpu: "2"}
