# `npm start` applies the files of this folder in order, on three nodes of 8 CPUs.
# This Job takes half of each node, so 12 CPUs are free but no more than 4 in one place.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: background
spec:
  tasks:
    - name: main
      replicas: 3
      template:
        spec:
          restartPolicy: Never
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {volcano.sh/job-name: background}
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sleep, "3600"]
              resources:
                requests: {cpu: "4"}
