# A parameter server never exits, so the Job completes with its workers.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: tensorflow
spec:
  plugins:
    tensorflow: []
  policies:
    - events: [PodFailed, PodEvicted]
      action: RestartJob
  tasks:
    - name: ps
      replicas: 1
      template: &node
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: tensorflow/tensorflow:2.18.0
              command:
                - python
                - -c
                - |
                  import tensorflow as tf
                  me = tf.distribute.cluster_resolver.TFConfigClusterResolver()
                  server = tf.distribute.Server(me.cluster_spec(), me.task_type, me.task_id)
                  if me.task_type == "ps":
                      server.join()
                  print("worker", me.task_id, "of", me.cluster_spec().as_dict())
              resources:
                requests: {cpu: "1", memory: 1Gi}
    - name: worker
      replicas: 2
      policies:
        - event: TaskCompleted
          action: CompleteJob
        - event: PodFailed
          action: RestartTask
      template: *node
