# A queue on a pool of two 8-core nodes. Its cap is their 16 cores, so four of these six pods run.
# Add node-2 to the pool, and the others start. The cap of 4 applies only while the pool has no node.
#
#   rota sandbox --scheduler-conf deploy/examples/pools/scheduler.conf
#   kubectl label node node-0 node-1 example.com/pool=render
#   kubectl apply -f deploy/examples/pools
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: render
  annotations:
    rota.sh/pool: example.com/pool=render
spec:
  capability:
    cpu: "4"
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: frames
spec:
  queue: render
  minAvailable: 1
  tasks:
    - name: worker
      replicas: 6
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
                requests: { cpu: "4" }
