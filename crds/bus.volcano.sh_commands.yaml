# Generated from pkg/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: commands.bus.volcano.sh
spec:
  group: bus.volcano.sh
  scope: Namespaced
  names:
    kind: Command
    listKind: CommandList
    plural: commands
    singular: command
    shortNames: []
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Action
          type: string
          jsonPath: .action
        - name: Target
          type: string
          jsonPath: .target.name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required:
            - action
            - target
          description: Asks the controller to act once on a Job or a Queue. The controller then deletes the Command.
          x-kubernetes-validations:
            - rule: self.action.endsWith(self.target.kind)
              message: the action does not apply to this kind of target
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            action:
              type: string
              enum:
                - AbortJob
                - ResumeJob
                - RestartJob
                - TerminateJob
                - CompleteJob
                - OpenQueue
                - CloseQueue
              description: What to do. AbortJob suspends a Job.
            target:
              type: object
              properties:
                apiVersion:
                  description: Its API version.
                  type: string
                kind:
                  type: string
                  enum:
                    - Job
                    - Queue
                  description: Its kind.
                name:
                  type: string
                  minLength: 1
                  description: Its name.
                uid:
                  description: If set, the Command applies only to the object with this UID.
                  type: string
                controller:
                  description: Part of an owner reference; it has no meaning here.
                  type: boolean
                blockOwnerDeletion:
                  description: Part of an owner reference; it has no meaning here.
                  type: boolean
              required:
                - kind
                - name
              description: A Job in the same namespace, or a Queue.
            reason:
              description: Why, in one word.
              type: string
            message:
              description: Why, for people.
              type: string
