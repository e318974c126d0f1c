# Three nodes on two hosts. The first pod takes the warm node-1, and the second the other host's node-2.
#
#   rota sandbox --scheduler-conf deploy/examples/spreadfirst/scheduler.conf
#   kubectl label node node-0 node-1 rota.sh/host=host-a
#   kubectl label node node-2 rota.sh/host=host-b
#   kubectl annotate node node-1 rota.sh/warm=genome,corpus
#   kubectl apply -f deploy/examples/spreadfirst
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: align
spec:
  minAvailable: 2
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          annotations:
            rota.sh/spread-class: disk-heavy
            rota.sh/warm-key: genome
            rota.sh/run-time: 60s # read by the sandbox alone
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "60"]
              resources:
                requests: { cpu: "1" }
