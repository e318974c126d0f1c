# Two GPUs are free, but on different roots, so this Job waits.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.example.com
            count: 2
      constraints:
        - matchAttribute: resource.kubernetes.io/pcieRoot
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: second
spec:
  tasks:
    - name: worker
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          resourceClaims:
            - { name: gpus, resourceClaimTemplateName: two-gpus }
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                claims: [{ name: gpus }]
