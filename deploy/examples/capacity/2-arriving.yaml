# Within the share of its queue, so two of the sweep's elastic pods are evicted for it.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: release
spec:
  queue: product
  tasks:
    - name: main
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sleep, "3600"]
              resources:
                requests: {cpu: "4"}
