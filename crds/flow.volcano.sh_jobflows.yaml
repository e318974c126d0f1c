# Generated from pkg/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobflows.flow.volcano.sh
spec:
  group: flow.volcano.sh
  scope: Namespaced
  names:
    kind: JobFlow
    listKind: JobFlowList
    plural: jobflows
    singular: jobflow
    shortNames:
      - jf
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Status
          type: string
          jsonPath: .status.state.phase
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Reason
          type: string
          jsonPath: .status.state.reason
        - name: Message
          type: string
          jsonPath: .status.state.message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          description: Runs Jobs from JobTemplates, each after those that it depends on.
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
                jobRetainPolicy:
                  description: Whether the Jobs stay once the flow has succeeded. Defaults to retain.
                  type: string
                  enum:
                    - retain
                    - delete
                flows:
                  minItems: 1
                  maxItems: 500
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        description: A JobTemplate in this namespace. The Job is named <jobflow>-<name>.
                      dependsOn:
                        description: What the step waits for.
                        type: object
                        properties:
                          targets:
                            description: Steps whose Jobs must be Completed first.
                            type: array
                            items:
                              type: string
                          probe:
                            description: Has no effect, as in Volcano.
                            type: object
                            properties:
                              httpGetList:
                                description: HTTP checks.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    taskName:
                                      description: The task to check.
                                      type: string
                                      maxLength: 253
                                    path:
                                      description: The path.
                                      type: string
                                    port:
                                      type: integer
                                      minimum: 0
                                      maximum: 65535
                                      description: The port.
                                      format: int32
                                    httpHeader:
                                      description: A header to send.
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          description: Its name.
                                        value:
                                          type: string
                                          description: Its value.
                                      required:
                                        - name
                                        - value
                              tcpSocketList:
                                description: TCP checks.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    taskName:
                                      description: The task to check.
                                      type: string
                                      maxLength: 253
                                    port:
                                      type: integer
                                      minimum: 0
                                      maximum: 65535
                                      description: The port.
                                      format: int32
                                  required:
                                    - port
                              taskStatusList:
                                description: Checks of a task's phase.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    taskName:
                                      description: The task to check.
                                      type: string
                                      maxLength: 253
                                    phase:
                                      description: The phase.
                                      type: string
                                      maxLength: 63
                      patch:
                        description: Changes to the template, for this flow only.
                        type: object
                        properties:
                          jobSpec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Any part of a Job's spec. Maps are merged, and so are tasks, containers and other lists of named
                              items.
                    required:
                      - name
                  description: The steps.
              required:
                - flows
              description: What to run, and in which order.
            status:
              description: Written by the controller.
              type: object
              properties:
                state:
                  description: The phase and its cause.
                  type: object
                  properties:
                    phase:
                      description: Succeed and Failed are final.
                      type: string
                      enum:
                        - Pending
                        - Running
                        - Succeed
                        - Failed
                        - Terminating
                    reason:
                      description: What is in the way, in one word.
                      type: string
                    message:
                      description: The same, for people.
                      type: string
                pendingJobs:
                  description: Jobs that are Pending.
                  type: array
                  items:
                    type: string
                runningJobs:
                  description: Jobs that are Running.
                  type: array
                  items:
                    type: string
                completedJobs:
                  description: Jobs that are Completed.
                  type: array
                  items:
                    type: string
                failedJobs:
                  description: Jobs that are Failed.
                  type: array
                  items:
                    type: string
                terminatedJobs:
                  description: Jobs that are Terminated, or were deleted before they ended.
                  type: array
                  items:
                    type: string
                unKnowJobs:
                  description: Jobs that are new, Restarting, Aborting or Aborted.
                  type: array
                  items:
                    type: string
                conditions:
                  description: Each Job, by name.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      phase:
                        description: The Job's phase.
                        type: string
                      createTime:
                        description: When the Job was created.
                        format: date-time
                        type: string
                      runningDuration:
                        description: From creation to the end.
                        type: string
                      taskStatusCount:
                        description: The counts for each task.
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            phase:
                              description: Pods by phase.
                              type: object
                              additionalProperties:
                                type: integer
                                minimum: -2147483648
                                maximum: 2147483647
                                format: int32
                jobStatusList:
                  description: Every Job that the flow has made, even if it has since been deleted.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        description: The Job's name.
                        type: string
                      state:
                        description: The Job's phase.
                        type: string
                      startTimestamp:
                        description: When it began.
                        format: date-time
                        type: string
                      endTimestamp:
                        description: When it ended.
                        format: date-time
                        type: string
                      restartCount:
                        description: Restarts so far.
                        type: integer
                        minimum: 0
                        maximum: 2147483647
                        format: int32
                      runningHistories:
                        description: Its latest phases, newest last.
                        type: array
                        items:
                          type: object
                          properties:
                            state:
                              description: The Job's phase.
                              type: string
                            startTimestamp:
                              description: When it began.
                              format: date-time
                              type: string
                            endTimestamp:
                              description: When it ended.
                              format: date-time
                              type: string
