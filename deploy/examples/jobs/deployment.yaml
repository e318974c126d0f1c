# All three pods start together, or none does.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shards
  annotations:
    scheduling.volcano.sh/group-min-member: "3"
spec:
  replicas: 3
  # A rolling update would make fewer new pods at a time than the gang needs.
  strategy:
    type: Recreate
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels: {app: shards}
    spec:
      schedulerName: volcano
      containers:
        - name: main
          image: busybox:1.36.1
          command: [sleep, "3600"]
          resources:
            requests: {cpu: "1"}
