# Completes only if both pods run at once, and the client finds the server through the svc plugin.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: hello
spec:
  schedulerName: rota
  minAvailable: 2
  plugins:
    env: []
    svc: []
  tasks:
    - name: server
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sh, -c, echo hello | nc -l -p 8000]
              resources:
                requests: { cpu: 50m }
    - name: client
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36.1
              command: [sh, -c, 'until sleep 2 | nc -w 5 "$VC_SERVER_HOSTS" 8000 | grep hello; do :; done']
              resources:
                requests: { cpu: 50m }
