# The master starts once the workers' SSH servers are ready, and the Job completes with it.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: mpi
spec:
  plugins:
    mpi: []
  policies:
    - events: [PodFailed, PodEvicted]
      action: RestartJob
  tasks:
    - name: master
      replicas: 1
      dependsOn:
        name: [worker]
      policies:
        - event: TaskCompleted
          action: CompleteJob
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              # Any image with Open MPI and OpenSSH.
              image: example.com/openmpi
              command: [mpirun, --allow-run-as-root, --host, $(MPI_HOST), hostname]
              resources:
                requests: {cpu: "1"}
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: example.com/openmpi
              command: [sh, -c, mkdir -p /run/sshd && exec /usr/sbin/sshd -D -o StrictModes=no]
              readinessProbe:
                tcpSocket: {port: 22}
              resources:
                requests: {cpu: "1"}
