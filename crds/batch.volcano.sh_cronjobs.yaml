# Generated from pkg/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronjobs.batch.volcano.sh
spec:
  group: batch.volcano.sh
  scope: Namespaced
  names:
    kind: CronJob
    listKind: CronJobList
    plural: cronjobs
    singular: cronjob
    shortNames:
      - cronvcjob
      - cronvj
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Schedule
          type: string
          jsonPath: .spec.schedule
        - name: Timezone
          type: string
          jsonPath: .spec.timeZone
        - name: Suspend
          type: boolean
          jsonPath: .spec.suspend
        - name: Last schedule
          type: date
          jsonPath: .status.lastScheduleTime
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Queue
          type: string
          jsonPath: .spec.jobTemplate.spec.queue
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          description: Creates Jobs on a schedule.
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 52
              message: the name of a CronJob must not exceed 52 characters
            - rule: "oldSelf.hasValue() || (self.spec.jobTemplate.spec.tasks.all(t, size(self.metadata.name) + (has(t.name)
                ? size(t.name) : 8) + [10, 100, 1000, 10000].filter(n, t.?replicas.orValue(0) > n).size() <=
                51))"
              message: pod names, <cronjob>-<minute>-<task>-<index>, must not exceed 63 characters, of which the minute
                takes 8
              optionalOldSelf: true
            - rule: "(self.spec.jobTemplate.spec.tasks.all(t, size(self.metadata.name) + (has(t.name) ? size(t.name) : 8) +
                [10, 100, 1000, 10000].filter(n, t.?replicas.orValue(0) > n).size() <= 51)) ||
                !(oldSelf.spec.jobTemplate.spec.tasks.all(t, size(oldSelf.metadata.name) + (has(t.name) ?
                size(t.name) : 8) + [10, 100, 1000, 10000].filter(n, t.?replicas.orValue(0) > n).size() <=
                51))"
              message: pod names, <cronjob>-<minute>-<task>-<index>, must not exceed 63 characters, of which the minute
                takes 8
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
                schedule:
                  type: string
                  maxLength: 512
                  description: "When to run: five cron fields, a name such as @hourly, or @every and a duration."
                  x-kubernetes-validations:
                    - rule: "!self.contains('TZ')"
                      message: put the time zone in timeZone, not in schedule
                    - rule: self.matches(r'^\s*(@\w+( .+)?|\S+(\s+\S+){4})\s*$')
                      message: a schedule has five fields (minute, hour, day, month, weekday) or is a name such as @hourly
                timeZone:
                  description: The zone of the schedule, such as Europe/Paris. Defaults to UTC.
                  x-kubernetes-validations:
                    - rule: timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0
                      message: timeZone must be a name such as Europe/Paris
                  type: string
                  maxLength: 64
                startingDeadlineSeconds:
                  description: A run that is later than this is skipped.
                  type: integer
                  minimum: 0
                  format: int32
                concurrencyPolicy:
                  default: Allow
                  description: "If the last Job has not finished: run beside it, wait for it, or delete it."
                  type: string
                  enum:
                    - Allow
                    - Forbid
                    - Replace
                suspend:
                  default: false
                  description: Start no further Jobs.
                  type: boolean
                successfulJobsHistoryLimit:
                  description: Completed Jobs to keep.
                  default: 3
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                failedJobsHistoryLimit:
                  description: Failed and Terminated Jobs to keep.
                  default: 1
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  format: int32
                jobTemplate:
                  type: object
                  properties:
                    metadata:
                      description: Metadata of what is made from the template.
                      type: object
                      properties:
                        name:
                          description: "Has no effect: the controller chooses the name."
                          type: string
                        namespace:
                          description: "Has no effect: the owner's namespace is used."
                          type: string
                        labels:
                          description: Labels to set.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations to set.
                          type: object
                          additionalProperties:
                            type: string
                        finalizers:
                          description: Finalizers to set.
                          type: array
                          items:
                            type: string
                        creationTimestamp:
                          description: Has no effect. Go clients send it as null.
                          nullable: true
                          type: string
                    spec:
                      type: object
                      properties:
                        schedulerName:
                          description: The scheduler of pods whose template names none. Defaults to volcano, which Rota answers to.
                          type: string
                        minAvailable:
                          description: Pods that must start together. Defaults to the sum of the tasks' minAvailable.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                          format: int32
                        queue:
                          default: default
                          description: The Queue whose quota the Job uses.
                          type: string
                        maxRetry:
                          default: 3
                          description: The Job fails on reaching this many restarts, so 3 allows two reruns.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                          format: int32
                        minSuccess:
                          description: The Job completes as soon as this many pods have succeeded.
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                          format: int32
                        ttlSecondsAfterFinished:
                          description: Delete the Job this long after it is Completed, Failed or Terminated.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                          format: int32
                        priorityClassName:
                          description: The PriorityClass of the Job, and of pods whose template names none.
                          type: string
                        runningEstimate:
                          description: How long the Job is expected to run. A short Job may use room that is reserved for another. For
                            example 90s or 1h30m.
                          pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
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
                        plugins:
                          description: "Job plugins, each with arguments such as --port=22: env, svc, ssh, pytorch, tensorflow, mpi,
                            ray, hcclrank."
                          maxProperties: 16
                          x-kubernetes-validations:
                            - rule: self.all(name, name in ["env","svc","ssh","pytorch","tensorflow","mpi","ray","hcclrank"])
                              message: "unknown plugin: the plugins are env, svc, ssh, pytorch, tensorflow, mpi, ray, hcclrank"
                          type: object
                          additionalProperties:
                            nullable: true
                            type: array
                            items:
                              type: string
                        volumes:
                          description: Volumes that all pods share.
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys:
                            - mountPath
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            properties:
                              mountPath:
                                type: string
                                minLength: 1
                                description: Where every regular container sees the volume.
                              volumeClaimName:
                                description: An existing PersistentVolumeClaim, which the Job waits for. Beside volumeClaim, the name to give
                                  the new one.
                                type: string
                              volumeClaim:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                description: The spec of a claim to create, which is deleted with the Job.
                            required:
                              - mountPath
                            x-kubernetes-validations:
                              - rule: has(self.volumeClaim) || self.?volumeClaimName.orValue('') != ''
                                message: a volume needs volumeClaim or volumeClaimName
                        policies:
                          description: What to do about events. The first that matches applies.
                          x-kubernetes-validations:
                            - rule: self.filter(p, (has(p.event) && p.event == '*' || has(p.events) && '*' in p.events)).size() <= 1
                              message: a list of policies may name each event only once, and this one repeats *
                            - rule: self.filter(p, (has(p.event) && p.event == 'PodFailed' || has(p.events) && 'PodFailed' in
                                p.events)).size() <= 1
                              message: a list of policies may name each event only once, and this one repeats PodFailed
                            - rule: self.filter(p, (has(p.event) && p.event == 'PodEvicted' || has(p.events) && 'PodEvicted' in
                                p.events)).size() <= 1
                              message: a list of policies may name each event only once, and this one repeats PodEvicted
                            - rule: self.filter(p, (has(p.event) && p.event == 'PodPending' || has(p.events) && 'PodPending' in
                                p.events)).size() <= 1
                              message: a list of policies may name each event only once, and this one repeats PodPending
                            - rule: self.filter(p, (has(p.event) && p.event == 'TaskCompleted' || has(p.events) && 'TaskCompleted' in
                                p.events)).size() <= 1
                              message: a list of policies may name each event only once, and this one repeats TaskCompleted
                            - rule: self.filter(p, (has(p.event) && p.event == 'TaskFailed' || has(p.events) && 'TaskFailed' in
                                p.events)).size() <= 1
                              message: a list of policies may name each event only once, and this one repeats TaskFailed
                            - rule: self.filter(p, (has(p.event) && p.event == 'Unknown' || has(p.events) && 'Unknown' in p.events)).size()
                                <= 1
                              message: a list of policies may name each event only once, and this one repeats Unknown
                            - rule: self.filter(p, (has(p.event) && p.event == 'JobUpdated' || has(p.events) && 'JobUpdated' in
                                p.events)).size() <= 1
                              message: a list of policies may name each event only once, and this one repeats JobUpdated
                            - rule: "!self.exists(p, (has(p.event) && p.event == '*' || has(p.events) && '*' in p.events)) || self.all(p,
                                (!has(p.event) || p.event == '*') && (!has(p.events) || p.events.all(e, e ==
                                '*')))"
                              message: in a list of policies, * excludes other events
                            - rule: "[self.map(p, has(p.exitCode), p.exitCode)].all(codes, self.all(p, !has(p.exitCode) ||
                                codes.indexOf(p.exitCode) == codes.lastIndexOf(p.exitCode)))"
                              message: a list of policies may name each exitCode only once
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              action:
                                type: string
                                enum:
                                  - AbortJob
                                  - TerminateJob
                                  - CompleteJob
                                  - ResumeJob
                                  - RestartJob
                                  - RestartTask
                                  - RestartPartition
                                  - RestartPod
                                description: What to do.
                              event:
                                description: When to do it.
                                type: string
                                enum:
                                  - "*"
                                  - PodFailed
                                  - PodEvicted
                                  - PodPending
                                  - TaskCompleted
                                  - TaskFailed
                                  - Unknown
                                  - JobUpdated
                              events:
                                description: The same, for several events.
                                maxItems: 8
                                type: array
                                items:
                                  type: string
                                  enum:
                                    - "*"
                                    - PodFailed
                                    - PodEvicted
                                    - PodPending
                                    - TaskCompleted
                                    - TaskFailed
                                    - Unknown
                                    - JobUpdated
                              exitCode:
                                description: Do it when a pod fails and its first container has this exit code.
                                type: integer
                                minimum: -2147483648
                                maximum: 2147483647
                                format: int32
                              timeout:
                                description: How long to wait first. The action is dropped if the pod recovers meanwhile. For example 90s or
                                  1h30m.
                                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                                type: string
                            required:
                              - action
                            x-kubernetes-validations:
                              - rule: (has(self.event) || has(self.events) && size(self.events) > 0) != has(self.exitCode)
                                message: a policy needs events or an exitCode, but not both
                              - rule: self.?exitCode.orValue(1) != 0
                                message: "exitCode 0 is not a failure: use the event TaskCompleted"
                        tasks:
                          minItems: 1
                          maxItems: 2048
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                description: Pods are named <job>-<task>-<index>. Defaults to default<position>.
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              replicas:
                                description: How many pods the task has.
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                                format: int32
                              minAvailable:
                                description: How many of them the gang needs. Defaults to all.
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                                format: int32
                              maxRetry:
                                description: Container restarts in live pods that raise TaskFailed. Defaults to 3.
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                                format: int32
                              template:
                                type: object
                                properties:
                                  metadata:
                                    description: Metadata of what is made from the template.
                                    type: object
                                    properties:
                                      name:
                                        description: "Has no effect: the controller chooses the name."
                                        type: string
                                      namespace:
                                        description: "Has no effect: the owner's namespace is used."
                                        type: string
                                      labels:
                                        description: Labels to set.
                                        type: object
                                        additionalProperties:
                                          type: string
                                      annotations:
                                        description: Annotations to set.
                                        type: object
                                        additionalProperties:
                                          type: string
                                      finalizers:
                                        description: Finalizers to set.
                                        type: array
                                        items:
                                          type: string
                                      creationTimestamp:
                                        description: Has no effect. Go clients send it as null.
                                        nullable: true
                                        type: string
                                  spec:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: See `kubectl explain pod.spec`.
                                    required:
                                      - containers
                                required:
                                  - spec
                                description: The pod to run. The API server checks it when the first pod is made.
                              policies:
                                description: What to do about this task's events, ahead of the Job's policies. The first that matches applies.
                                x-kubernetes-validations:
                                  - rule: self.filter(p, (has(p.event) && p.event == '*' || has(p.events) && '*' in p.events)).size() <= 1
                                    message: a list of policies may name each event only once, and this one repeats *
                                  - rule: self.filter(p, (has(p.event) && p.event == 'PodFailed' || has(p.events) && 'PodFailed' in
                                      p.events)).size() <= 1
                                    message: a list of policies may name each event only once, and this one repeats PodFailed
                                  - rule: self.filter(p, (has(p.event) && p.event == 'PodEvicted' || has(p.events) && 'PodEvicted' in
                                      p.events)).size() <= 1
                                    message: a list of policies may name each event only once, and this one repeats PodEvicted
                                  - rule: self.filter(p, (has(p.event) && p.event == 'PodPending' || has(p.events) && 'PodPending' in
                                      p.events)).size() <= 1
                                    message: a list of policies may name each event only once, and this one repeats PodPending
                                  - rule: self.filter(p, (has(p.event) && p.event == 'TaskCompleted' || has(p.events) && 'TaskCompleted' in
                                      p.events)).size() <= 1
                                    message: a list of policies may name each event only once, and this one repeats TaskCompleted
                                  - rule: self.filter(p, (has(p.event) && p.event == 'TaskFailed' || has(p.events) && 'TaskFailed' in
                                      p.events)).size() <= 1
                                    message: a list of policies may name each event only once, and this one repeats TaskFailed
                                  - rule: self.filter(p, (has(p.event) && p.event == 'Unknown' || has(p.events) && 'Unknown' in p.events)).size()
                                      <= 1
                                    message: a list of policies may name each event only once, and this one repeats Unknown
                                  - rule: self.filter(p, (has(p.event) && p.event == 'JobUpdated' || has(p.events) && 'JobUpdated' in
                                      p.events)).size() <= 1
                                    message: a list of policies may name each event only once, and this one repeats JobUpdated
                                  - rule: "!self.exists(p, (has(p.event) && p.event == '*' || has(p.events) && '*' in p.events)) || self.all(p,
                                      (!has(p.event) || p.event == '*') && (!has(p.events) || p.events.all(e,
                                      e == '*')))"
                                    message: in a list of policies, * excludes other events
                                  - rule: "[self.map(p, has(p.exitCode), p.exitCode)].all(codes, self.all(p, !has(p.exitCode) ||
                                      codes.indexOf(p.exitCode) == codes.lastIndexOf(p.exitCode)))"
                                    message: a list of policies may name each exitCode only once
                                maxItems: 32
                                type: array
                                items:
                                  type: object
                                  properties:
                                    action:
                                      type: string
                                      enum:
                                        - AbortJob
                                        - TerminateJob
                                        - CompleteJob
                                        - ResumeJob
                                        - RestartJob
                                        - RestartTask
                                        - RestartPartition
                                        - RestartPod
                                      description: What to do.
                                    event:
                                      description: When to do it.
                                      type: string
                                      enum:
                                        - "*"
                                        - PodFailed
                                        - PodEvicted
                                        - PodPending
                                        - TaskCompleted
                                        - TaskFailed
                                        - Unknown
                                        - JobUpdated
                                    events:
                                      description: The same, for several events.
                                      maxItems: 8
                                      type: array
                                      items:
                                        type: string
                                        enum:
                                          - "*"
                                          - PodFailed
                                          - PodEvicted
                                          - PodPending
                                          - TaskCompleted
                                          - TaskFailed
                                          - Unknown
                                          - JobUpdated
                                    exitCode:
                                      description: Do it when a pod fails and its first container has this exit code.
                                      type: integer
                                      minimum: -2147483648
                                      maximum: 2147483647
                                      format: int32
                                    timeout:
                                      description: How long to wait first. The action is dropped if the pod recovers meanwhile. For example 90s or
                                        1h30m.
                                      pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                                      type: string
                                  required:
                                    - action
                                  x-kubernetes-validations:
                                    - rule: (has(self.event) || has(self.events) && size(self.events) > 0) != has(self.exitCode)
                                      message: a policy needs events or an exitCode, but not both
                                    - rule: self.?exitCode.orValue(1) != 0
                                      message: "exitCode 0 is not a failure: use the event TaskCompleted"
                              dependsOn:
                                description: Holds the pods back until other tasks have minAvailable pods that are ready or have succeeded.
                                type: object
                                properties:
                                  name:
                                    description: The tasks to wait for.
                                    maxItems: 2048
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  iteration:
                                    description: Wait for one of them, or for all (the default).
                                    type: string
                                    enum:
                                      - any
                                      - all
                              topologyPolicy:
                                description: NUMA alignment. Rota does not act on it, and says so.
                                type: string
                                enum:
                                  - none
                                  - best-effort
                                  - restricted
                                  - single-numa-node
                              partitionPolicy:
                                description: Splits the pods into runs of consecutive indexes, which RestartPartition restarts together.
                                type: object
                                properties:
                                  totalPartitions:
                                    type: integer
                                    minimum: 1
                                    maximum: 2147483647
                                    description: How many partitions there are.
                                    format: int32
                                  partitionSize:
                                    type: integer
                                    minimum: 1
                                    maximum: 2147483647
                                    description: Pods in each.
                                    format: int32
                                  minPartitions:
                                    default: 0
                                    description: How many of them the gang needs.
                                    type: integer
                                    minimum: 0
                                    maximum: 2147483647
                                    format: int32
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
                                required:
                                  - totalPartitions
                                  - partitionSize
                            required:
                              - template
                            x-kubernetes-validations:
                              - rule: self.?minAvailable.orValue(0) <= self.?replicas.orValue(0)
                                message: a task's minAvailable must not exceed its replicas
                              - rule: "!has(self.partitionPolicy) || self.partitionPolicy.minPartitions <=
                                  self.partitionPolicy.totalPartitions && self.?replicas.orValue(0) ==
                                  self.partitionPolicy.totalPartitions * self.partitionPolicy.partitionSize"
                                message: replicas must equal totalPartitions times partitionSize, and minPartitions must not exceed
                                  totalPartitions
                          description: The roles in the Job, each a pod template and a count.
                          x-kubernetes-validations:
                            - rule: size(self) <= 1 || [self.map(t, t.?name)].all(names, [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(row, 0
                                + row * 16 >= size(self) ||
                                [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].map(column, 0 + row * 16 +
                                column).all(i, i >= size(self) || !names[i].hasValue() ||
                                names.indexOf(names[i]) == i)))
                              message: task names must differ
                            - rule: size(self) <= 256 || [self.map(t, t.?name)].all(names, [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(row,
                                256 + row * 16 >= size(self) ||
                                [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].map(column, 256 + row * 16 +
                                column).all(i, i >= size(self) || !names[i].hasValue() ||
                                names.indexOf(names[i]) == i)))
                              message: task names must differ
                            - rule: size(self) <= 512 || [self.map(t, t.?name)].all(names, [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(row,
                                512 + row * 16 >= size(self) ||
                                [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].map(column, 512 + row * 16 +
                                column).all(i, i >= size(self) || !names[i].hasValue() ||
                                names.indexOf(names[i]) == i)))
                              message: task names must differ
                            - rule: size(self) <= 768 || [self.map(t, t.?name)].all(names, [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(row,
                                768 + row * 16 >= size(self) ||
                                [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].map(column, 768 + row * 16 +
                                column).all(i, i >= size(self) || !names[i].hasValue() ||
                                names.indexOf(names[i]) == i)))
                              message: task names must differ
                            - rule: size(self) <= 1024 || [self.map(t, t.?name)].all(names, [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(row,
                                1024 + row * 16 >= size(self) ||
                                [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].map(column, 1024 + row * 16 +
                                column).all(i, i >= size(self) || !names[i].hasValue() ||
                                names.indexOf(names[i]) == i)))
                              message: task names must differ
                            - rule: size(self) <= 1280 || [self.map(t, t.?name)].all(names, [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(row,
                                1280 + row * 16 >= size(self) ||
                                [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].map(column, 1280 + row * 16 +
                                column).all(i, i >= size(self) || !names[i].hasValue() ||
                                names.indexOf(names[i]) == i)))
                              message: task names must differ
                            - rule: size(self) <= 1536 || [self.map(t, t.?name)].all(names, [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(row,
                                1536 + row * 16 >= size(self) ||
                                [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].map(column, 1536 + row * 16 +
                                column).all(i, i >= size(self) || !names[i].hasValue() ||
                                names.indexOf(names[i]) == i)))
                              message: task names must differ
                            - rule: size(self) <= 1792 || [self.map(t, t.?name)].all(names, [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(row,
                                1792 + row * 16 >= size(self) ||
                                [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].map(column, 1792 + row * 16 +
                                column).all(i, i >= size(self) || !names[i].hasValue() ||
                                names.indexOf(names[i]) == i)))
                              message: task names must differ
                      required:
                        - tasks
                      description: What to run.
                      x-kubernetes-validations:
                        - rule: "self.tasks.map(t, has(t.replicas) ? t.replicas : 0).sum() <= 50000"
                          message: a Job may have at most 50000 replicas in all
                        - rule: "!has(self.minAvailable) || self.minAvailable <= self.tasks.map(t, has(t.replicas) ? t.replicas :
                            0).sum()"
                          message: minAvailable must not exceed the tasks' replicas
                        - rule: "oldSelf.hasValue() || (!has(self.minSuccess) || self.minSuccess <= self.tasks.map(t, has(t.replicas) ?
                            t.replicas : 0).sum())"
                          message: minSuccess must not exceed the tasks' replicas
                          optionalOldSelf: true
                        - rule: "(!has(self.minSuccess) || self.minSuccess <= self.tasks.map(t, has(t.replicas) ? t.replicas : 0).sum())
                            || !(!has(oldSelf.minSuccess) || oldSelf.minSuccess <= oldSelf.tasks.map(t,
                            has(t.replicas) ? t.replicas : 0).sum())"
                          message: minSuccess must not exceed the tasks' replicas
                  required:
                    - spec
                  description: The Job to create.
              required:
                - schedule
                - jobTemplate
              description: What to run, and when.
            status:
              description: Written by the controller.
              type: object
              properties:
                active:
                  description: Jobs that have not finished.
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        description: Its API version.
                        type: string
                      kind:
                        description: Its kind.
                        type: string
                      namespace:
                        description: Its namespace.
                        type: string
                      name:
                        description: Its name.
                        type: string
                      uid:
                        description: Its UID.
                        type: string
                lastScheduleTime:
                  description: When the last Job was due.
                  format: date-time
                  type: string
                lastSuccessfulTime:
                  description: When a Job last completed.
                  format: date-time
                  type: string
