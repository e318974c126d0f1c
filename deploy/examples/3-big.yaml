# Its 6 CPUs fit the queue, so it is admitted, but they fit on no node.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: big
spec:
  queue: research
  tasks:
    - name: main
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sleep, "3600"]
              resources:
                requests: {cpu: "6"}
