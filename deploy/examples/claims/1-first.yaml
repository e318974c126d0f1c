# Each pod wants three GPUs on one PCIe root. A node of eight has two roots.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: three-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.example.com
            count: 3
            selectors:
              - cel:
                  expression: device.capacity["gpu.example.com"].memory.compareTo(quantity("40Gi")) >= 0
      constraints:
        - matchAttribute: resource.kubernetes.io/pcieRoot
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: first
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          resourceClaims:
            - { name: gpus, resourceClaimTemplateName: three-gpus }
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                claims: [{ name: gpus }]
