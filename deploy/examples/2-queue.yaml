apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: research
  annotations:
    # How long an admitted job may hold quota without a node while another waits. The default is 5m.
    volcano.sh/inqueue-timeout: 3s
spec:
  capability: {cpu: "8"}
