# It waits, and says which rack comes nearest. See 1-running.yaml.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: wide
spec:
  networkTopology:
    mode: hard
    highestTierAllowed: 1
  tasks:
    - name: worker
      replicas: 5
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, infinity]
              resources:
                limits:
                  nvidia.com/gpu: 8
