# Six copies of 2 slots each, on nodes with 4 and 6 slots. The queue's cap of 8 lets four run at once.
#
#   rota sandbox --scheduler-conf deploy/examples/slots/scheduler.conf
#   kubectl annotate node node-0 rota.sh/slots=4
#   kubectl label node node-1 rota.sh/slots=6
#   kubectl apply -f deploy/examples/slots
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: transfers
spec:
  capability:
    rota.sh/slots: "8"
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: copy
spec:
  queue: transfers
  minAvailable: 1
  tasks:
    - name: worker
      replicas: 6
      template:
        metadata:
          annotations:
            rota.sh/slots: "2"
            rota.sh/run-time: 60s # read by the sandbox alone
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "60"]
              resources:
                limits: { cpu: "16", memory: 1Gi }
