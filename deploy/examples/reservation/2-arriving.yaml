# It needs every node whole. Once it has a reservation, later jobs leave the free halves alone.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: large
spec:
  tasks:
    - name: main
      replicas: 3
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sleep, "3600"]
              resources:
                requests: {cpu: "8"}
