# Five pods of 6,000 MiB on two cards of 16,000. Four run. The fifth waits, though 8,000 are free in all.
#
#   rota sandbox --nodes 1 --vgpus 2 --scheduler-conf deploy/examples/vgpu/scheduler.conf
#   kubectl apply -f deploy/examples/vgpu
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: notebooks
spec:
  minAvailable: 4
  tasks:
    - name: worker
      replicas: 5
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits:
                  volcano.sh/vgpu-number: 1
                  volcano.sh/vgpu-memory: 6000
                  volcano.sh/vgpu-cores: 30
