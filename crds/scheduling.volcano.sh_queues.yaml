# Generated from pkg/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Cluster
  names:
    kind: Queue
    listKind: QueueList
    plural: queues
    singular: queue
    shortNames:
      - q
      - queue-v1beta1
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Parent
          type: string
          jsonPath: .spec.parent
        - name: State
          type: string
          jsonPath: .status.state
        - name: Pending
          type: integer
          jsonPath: .status.pending
        - name: Inqueue
          type: integer
          jsonPath: .status.inqueue
        - name: Running
          type: integer
          jsonPath: .status.running
        - name: CPU
          type: string
          jsonPath: .status.allocated.cpu
        - name: Memory
          type: string
          jsonPath: .status.allocated.memory
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Weight
          type: integer
          jsonPath: .spec.weight
          priority: 1
        - name: Allocated
          type: string
          jsonPath: .status.allocated
          priority: 1
        - name: Capability
          type: string
          jsonPath: .spec.capability
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: A quota and a share of the cluster, which PodGroups wait for.
          x-kubernetes-validations:
            - rule: self.metadata.name != 'root' || (!self.?spec.capability.hasValue() || self.spec.capability.all(name,
                oldSelf.?spec.capability.hasValue() && name in oldSelf.spec.capability)) &&
                (!oldSelf.?spec.capability.hasValue() || oldSelf.spec.capability.all(name,
                self.?spec.capability.hasValue() && name in self.spec.capability)) &&
                (!self.?spec.capability.hasValue() || !oldSelf.?spec.capability.hasValue() || ['cpu',
                'memory', 'pods', 'nvidia.com/gpu', 'rota.sh/slots'].all(name, !(name in self.spec.capability)
                || !(name in oldSelf.spec.capability) ||
                quantity(string(self.spec.capability[name])).compareTo(quantity(string(oldSelf.spec.capability[name])))
                == 0) && self.spec.capability.all(name, !(name in oldSelf.spec.capability) ||
                type(self.spec.capability[name]) != int || type(oldSelf.spec.capability[name]) != int ||
                int(self.spec.capability[name]) == int(oldSelf.spec.capability[name])))
              message: "the root queue stands for the whole cluster: its resources cannot be changed"
            - rule: self.metadata.name != 'root' || (!self.?spec.deserved.hasValue() || self.spec.deserved.all(name,
                oldSelf.?spec.deserved.hasValue() && name in oldSelf.spec.deserved)) &&
                (!oldSelf.?spec.deserved.hasValue() || oldSelf.spec.deserved.all(name,
                self.?spec.deserved.hasValue() && name in self.spec.deserved)) &&
                (!self.?spec.deserved.hasValue() || !oldSelf.?spec.deserved.hasValue() || ['cpu', 'memory',
                'pods', 'nvidia.com/gpu', 'rota.sh/slots'].all(name, !(name in self.spec.deserved) || !(name
                in oldSelf.spec.deserved) ||
                quantity(string(self.spec.deserved[name])).compareTo(quantity(string(oldSelf.spec.deserved[name])))
                == 0) && self.spec.deserved.all(name, !(name in oldSelf.spec.deserved) ||
                type(self.spec.deserved[name]) != int || type(oldSelf.spec.deserved[name]) != int ||
                int(self.spec.deserved[name]) == int(oldSelf.spec.deserved[name])))
              message: "the root queue stands for the whole cluster: its resources cannot be changed"
            - rule: self.metadata.name != 'root' || (!self.?spec.guarantee.resource.hasValue() ||
                self.spec.guarantee.resource.all(name, oldSelf.?spec.guarantee.resource.hasValue() && name in
                oldSelf.spec.guarantee.resource)) && (!oldSelf.?spec.guarantee.resource.hasValue() ||
                oldSelf.spec.guarantee.resource.all(name, self.?spec.guarantee.resource.hasValue() && name in
                self.spec.guarantee.resource)) && (!self.?spec.guarantee.resource.hasValue() ||
                !oldSelf.?spec.guarantee.resource.hasValue() || ['cpu', 'memory', 'pods', 'nvidia.com/gpu',
                'rota.sh/slots'].all(name, !(name in self.spec.guarantee.resource) || !(name in
                oldSelf.spec.guarantee.resource) ||
                quantity(string(self.spec.guarantee.resource[name])).compareTo(quantity(string(oldSelf.spec.guarantee.resource[name])))
                == 0) && self.spec.guarantee.resource.all(name, !(name in oldSelf.spec.guarantee.resource) ||
                type(self.spec.guarantee.resource[name]) != int || type(oldSelf.spec.guarantee.resource[name])
                != int || int(self.spec.guarantee.resource[name]) ==
                int(oldSelf.spec.guarantee.resource[name])))
              message: "the root queue stands for the whole cluster: its resources cannot be changed"
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                weight:
                  default: 1
                  description: The queue's share under the proportion plugin.
                  type: integer
                  minimum: 1
                  maximum: 65535
                  format: int32
                capability:
                  description: The most that the queue may use. A resource that is not named is not capped.
                  maxProperties: 128
                  type: object
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    x-kubernetes-int-or-string: true
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    minimum: 0
                deserved:
                  description: The queue's share under the capacity plugin. What it uses beyond this can be reclaimed.
                  maxProperties: 128
                  type: object
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    x-kubernetes-int-or-string: true
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    minimum: 0
                guarantee:
                  description: What no other queue may use, even while this one is idle.
                  type: object
                  properties:
                    resource:
                      description: The amounts.
                      maxProperties: 128
                      type: object
                      additionalProperties:
                        anyOf:
                          - type: integer
                          - type: string
                        x-kubernetes-int-or-string: true
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        minimum: 0
                reclaimable:
                  default: true
                  description: Whether other queues may take back what this one borrowed.
                  type: boolean
                priority:
                  description: Queues with a higher priority are served first.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                parent:
                  description: The parent under the capacity plugin. Without one, it is root.
                  type: string
                dequeueStrategy:
                  default: traverse
                  description: With fifo, a job that cannot start blocks those behind it. With traverse, they may pass.
                  type: string
                  enum:
                    - fifo
                    - traverse
                affinity:
                  description: Node groups, by the node label volcano.sh/nodegroup-name.
                  type: object
                  properties:
                    nodeGroupAffinity:
                      description: Groups to run on.
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution:
                          description: A requirement.
                          type: array
                          items:
                            type: string
                        preferredDuringSchedulingIgnoredDuringExecution:
                          description: A preference.
                          type: array
                          items:
                            type: string
                    nodeGroupAntiAffinity:
                      description: Groups to avoid.
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution:
                          description: A requirement.
                          type: array
                          items:
                            type: string
                        preferredDuringSchedulingIgnoredDuringExecution:
                          description: A preference.
                          type: array
                          items:
                            type: string
                type:
                  description: For multi-cluster set-ups. Rota does not act on it.
                  type: string
                extendClusters:
                  description: For multi-cluster set-ups. Rota does not act on it.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        description: The cluster.
                        type: string
                      weight:
                        description: Its weight.
                        type: integer
                        minimum: -2147483648
                        maximum: 2147483647
                        format: int32
                      capacity:
                        description: Its capacity.
                        type: object
                        additionalProperties:
                          anyOf:
                            - type: integer
                            - type: string
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          minimum: 0
              description: The queue's quota and share.
              default: {}
              x-kubernetes-validations:
                - rule: oldSelf.hasValue() || (!self.?guarantee.resource.hasValue() || !self.?deserved.hasValue() || ['cpu',
                    'memory', 'pods', 'nvidia.com/gpu', 'rota.sh/slots'].all(name, !(name in
                    self.guarantee.resource) || !(name in self.deserved) ||
                    quantity(string(self.guarantee.resource[name])).compareTo(quantity(string(self.deserved[name])))
                    <= 0) && self.guarantee.resource.all(name, !(name in self.deserved) ||
                    type(self.guarantee.resource[name]) != int || type(self.deserved[name]) != int ||
                    int(self.guarantee.resource[name]) <= int(self.deserved[name])))
                  message: guarantee must not exceed deserved
                  optionalOldSelf: true
                - rule: (!self.?guarantee.resource.hasValue() || !self.?deserved.hasValue() || ['cpu', 'memory', 'pods',
                    'nvidia.com/gpu', 'rota.sh/slots'].all(name, !(name in self.guarantee.resource) || !(name
                    in self.deserved) ||
                    quantity(string(self.guarantee.resource[name])).compareTo(quantity(string(self.deserved[name])))
                    <= 0) && self.guarantee.resource.all(name, !(name in self.deserved) ||
                    type(self.guarantee.resource[name]) != int || type(self.deserved[name]) != int ||
                    int(self.guarantee.resource[name]) <= int(self.deserved[name]))) ||
                    [dyn(self.?guarantee.resource), dyn(self.?deserved)] == [dyn(oldSelf.?guarantee.resource),
                    dyn(oldSelf.?deserved)]
                  message: guarantee must not exceed deserved
                - rule: oldSelf.hasValue() || (!self.?guarantee.resource.hasValue() || !self.?capability.hasValue() || ['cpu',
                    'memory', 'pods', 'nvidia.com/gpu', 'rota.sh/slots'].all(name, !(name in
                    self.guarantee.resource) || !(name in self.capability) ||
                    quantity(string(self.guarantee.resource[name])).compareTo(quantity(string(self.capability[name])))
                    <= 0) && self.guarantee.resource.all(name, !(name in self.capability) ||
                    type(self.guarantee.resource[name]) != int || type(self.capability[name]) != int ||
                    int(self.guarantee.resource[name]) <= int(self.capability[name])))
                  message: guarantee must not exceed capability
                  optionalOldSelf: true
                - rule: (!self.?guarantee.resource.hasValue() || !self.?capability.hasValue() || ['cpu', 'memory', 'pods',
                    'nvidia.com/gpu', 'rota.sh/slots'].all(name, !(name in self.guarantee.resource) || !(name
                    in self.capability) ||
                    quantity(string(self.guarantee.resource[name])).compareTo(quantity(string(self.capability[name])))
                    <= 0) && self.guarantee.resource.all(name, !(name in self.capability) ||
                    type(self.guarantee.resource[name]) != int || type(self.capability[name]) != int ||
                    int(self.guarantee.resource[name]) <= int(self.capability[name]))) ||
                    [dyn(self.?guarantee.resource), dyn(self.?capability)] ==
                    [dyn(oldSelf.?guarantee.resource), dyn(oldSelf.?capability)]
                  message: guarantee must not exceed capability
                - rule: oldSelf.hasValue() || (!self.?deserved.hasValue() || !self.?capability.hasValue() || ['cpu', 'memory',
                    'pods', 'nvidia.com/gpu', 'rota.sh/slots'].all(name, !(name in self.deserved) || !(name in
                    self.capability) ||
                    quantity(string(self.deserved[name])).compareTo(quantity(string(self.capability[name])))
                    <= 0) && self.deserved.all(name, !(name in self.capability) || type(self.deserved[name])
                    != int || type(self.capability[name]) != int || int(self.deserved[name]) <=
                    int(self.capability[name])))
                  message: deserved must not exceed capability
                  optionalOldSelf: true
                - rule: (!self.?deserved.hasValue() || !self.?capability.hasValue() || ['cpu', 'memory', 'pods',
                    'nvidia.com/gpu', 'rota.sh/slots'].all(name, !(name in self.deserved) || !(name in
                    self.capability) ||
                    quantity(string(self.deserved[name])).compareTo(quantity(string(self.capability[name])))
                    <= 0) && self.deserved.all(name, !(name in self.capability) || type(self.deserved[name])
                    != int || type(self.capability[name]) != int || int(self.deserved[name]) <=
                    int(self.capability[name]))) || [dyn(self.?deserved), dyn(self.?capability)] ==
                    [dyn(oldSelf.?deserved), dyn(oldSelf.?capability)]
                  message: deserved must not exceed capability
            status:
              description: Written by the controller.
              type: object
              properties:
                state:
                  description: Only an Open queue admits jobs. A queue is Closing until its last job has gone.
                  type: string
                  enum:
                    - Open
                    - Closing
                    - Closed
                    - Unknown
                allocated:
                  description: What the bound pods of this queue and its descendants request.
                  type: object
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    x-kubernetes-int-or-string: true
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    minimum: 0
                pending:
                  description: PodGroups that wait for quota.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                inqueue:
                  description: PodGroups that hold quota and wait for nodes.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                running:
                  description: PodGroups that run.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                unknown:
                  description: PodGroups of which only a part runs.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                completed:
                  description: PodGroups that have finished.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                reservation:
                  description: Rota does not write it.
                  type: object
                  properties:
                    nodes:
                      description: Nodes.
                      type: array
                      items:
                        type: string
                    resource:
                      description: Amounts.
                      type: object
                      additionalProperties:
                        anyOf:
                          - type: integer
                          - type: string
                        x-kubernetes-int-or-string: true
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        minimum: 0
