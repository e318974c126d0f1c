# Generated from pkg/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Namespaced
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    singular: podgroup
    shortNames:
      - pg
      - podgroup-v1beta1
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Status
          type: string
          jsonPath: .status.phase
        - name: minMember
          type: integer
          jsonPath: .spec.minMember
        - name: Runnings
          type: integer
          jsonPath: .status.running
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Queue
          type: string
          jsonPath: .spec.queue
          priority: 1
        - name: Requeues
          type: string
          jsonPath: .metadata.annotations.scheduler\.rota\.sh/requeue-count
          priority: 1
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.status=="True")].reason
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: Pods that are scheduled as a gang. A pod joins with the annotation scheduling.k8s.io/group-name.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What the group needs.
              type: object
              properties:
                minMember:
                  description: Pods that must start together, or not at all.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                minTaskMember:
                  description: The same for each role. A pod's role is its volcano.sh/task-spec annotation or label.
                  type: object
                  additionalProperties:
                    type: integer
                    minimum: 0
                    maximum: 2147483647
                    format: int32
                queue:
                  default: default
                  description: The Queue whose quota the group uses.
                  type: string
                priorityClassName:
                  description: The PriorityClass of the group.
                  type: string
                minResources:
                  description: What the group needs to start. Admission holds this much of the queue's quota.
                  type: object
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    x-kubernetes-int-or-string: true
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    minimum: 0
                networkTopology:
                  description: Keeps the pods close in the network, within one HyperNode.
                  x-kubernetes-validations:
                    - rule: "!has(self.highestTierAllowed) || !has(self.highestTierName)"
                      message: set highestTierAllowed or highestTierName, not both
                  type: object
                  properties:
                    mode:
                      default: hard
                      description: Whether the limit is required or preferred.
                      type: string
                      enum:
                        - hard
                        - soft
                    highestTierAllowed:
                      description: The highest network tier that the pods may span.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                      format: int32
                    highestTierName:
                      description: The same, by the name of the tier.
                      type: string
                subGroupPolicy:
                  description: Gangs within the gang. Each starts whole, and is evicted whole. A pod follows the first policy
                    that it matches.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        description: The name of the policy.
                        type: string
                      subGroupSize:
                        default: 1
                        description: Pods in each subgroup.
                        type: integer
                        minimum: 1
                        maximum: 2147483647
                        format: int32
                      minSubGroups:
                        default: 0
                        description: Subgroups that must start together.
                        type: integer
                        minimum: 0
                        maximum: 2147483647
                        format: int32
                      labelSelector:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: The pods that the policy covers.
                      matchLabelKeys:
                        description: Pods with the same values form a subgroup.
                        type: array
                        items:
                          type: string
                      networkTopology:
                        description: Keeps the pods close in the network, within one HyperNode.
                        x-kubernetes-validations:
                          - rule: "!has(self.highestTierAllowed) || !has(self.highestTierName)"
                            message: set highestTierAllowed or highestTierName, not both
                        type: object
                        properties:
                          mode:
                            default: hard
                            description: Whether the limit is required or preferred.
                            type: string
                            enum:
                              - hard
                              - soft
                          highestTierAllowed:
                            description: The highest network tier that the pods may span.
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                            format: int32
                          highestTierName:
                            description: The same, by the name of the tier.
                            type: string
            status:
              description: Written by the scheduler.
              type: object
              properties:
                phase:
                  description: Pending (waits for quota), Inqueue (holds quota), Running, Unknown (part of the gang runs) or
                    Completed.
                  type: string
                conditions:
                  description: Why the group waits, or was requeued.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        description: Unschedulable, Scheduled or Requeued.
                        type: string
                      status:
                        description: True or False.
                        type: string
                      transitionID:
                        description: Identifies the scheduling cycle that made the change.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        format: date-time
                        type: string
                      reason:
                        description: The cause, in one word.
                        type: string
                      message:
                        description: The cause, for people.
                        type: string
                running:
                  description: Pods that run.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                succeeded:
                  description: Pods that succeeded.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                failed:
                  description: Pods that failed.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
