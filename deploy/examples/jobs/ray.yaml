# The plugin starts the head and the workers. The Job completes with the driver that submits work to them.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: ray
spec:
  plugins:
    ray: []
  policies:
    - events: [PodFailed, PodEvicted]
      action: RestartJob
  tasks:
    - name: head
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: rayproject/ray:2.40.0
              readinessProbe:
                tcpSocket: {port: 8265}
              resources:
                requests: {cpu: "1", memory: 2Gi}
    - name: worker
      replicas: 2
      policies:
        - events: [PodFailed, PodEvicted]
          action: RestartPod
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: worker
              image: rayproject/ray:2.40.0
              resources:
                requests: {cpu: "1", memory: 1Gi}
    - name: driver
      replicas: 1
      dependsOn:
        name: [head, worker]
      policies:
        - event: TaskCompleted
          action: CompleteJob
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: rayproject/ray:2.40.0
              command: [python, -c, "import ray; ray.init('ray://ray-head-svc:10001'); print(ray.cluster_resources())"]
              resources:
                requests: {cpu: 500m, memory: 512Mi}
