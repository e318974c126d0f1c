# It wants all 32 GPUs, of either model, and tries to make itself immune to reclaim.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: sweep
  namespace: vision
spec:
  minAvailable: 1
  tasks:
    - name: main
      replicas: 8
      template:
        metadata:
          annotations:
            volcano.sh/preemptable: "false"
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sleep, "3600"]
              resources:
                limits: {nvidia.com/gpu: 4}
