# Twenty nodes, in two blocks of two racks. `train` takes one block, with a rack for each partition,
# and `tune` takes six nodes of the other. Then six nodes are free, but no rack has five.
#
#   rota sandbox --nodes 20 --gpus 8 --topology block=2,rack=2 --scheduler-conf deploy/chart/scheduler.yaml
#   kubectl apply -f deploy/examples/topology/1-running.yaml
#   kubectl apply -f deploy/examples/topology/2-arriving.yaml
#   rota get topology
#   rota explain job/wide
---
# A failed pod restarts its partition, and the other keeps running.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
spec:
  networkTopology:
    mode: hard
    highestTierName: block
  tasks:
    - name: worker
      replicas: 8
      partitionPolicy:
        totalPartitions: 2
        partitionSize: 4
        networkTopology:
          mode: hard
          highestTierName: rack
      policies:
        - event: PodFailed
          action: RestartPartition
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
---
# As close together as there is room for.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: tune
spec:
  networkTopology:
    mode: soft
  tasks:
    - name: worker
      replicas: 6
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
