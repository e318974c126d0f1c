# It takes half of each node for a minute.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: early
spec:
  tasks:
    - name: main
      replicas: 3
      template:
        metadata:
          annotations: {rota.sh/run-time: 60s} # for the sandbox
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sleep, "60"]
              resources:
                requests: {cpu: "4"}
