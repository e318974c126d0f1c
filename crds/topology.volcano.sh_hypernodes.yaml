# Generated from pkg/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hypernodes.topology.volcano.sh
spec:
  group: topology.volcano.sh
  scope: Cluster
  names:
    kind: HyperNode
    listKind: HyperNodeList
    plural: hypernodes
    singular: hypernode
    shortNames:
      - hn
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Tier
          type: string
          jsonPath: .spec.tier
        - name: TierName
          type: string
          jsonPath: .spec.tierName
        - name: NodeCount
          type: integer
          jsonPath: .status.nodeCount
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].reason
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          description: "A domain of the network, such as a rack: nodes or smaller domains that are close to each other."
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
                tier:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  description: The lower the tier, the closer its nodes are to each other.
                  format: int32
                tierName:
                  description: A name for the tier, such as rack, which jobs can use.
                  type: string
                  maxLength: 253
                members:
                  minItems: 1
                  maxItems: 10000
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                          - Node
                          - HyperNode
                        description: What the selector selects.
                      selector:
                        type: object
                        properties:
                          exactMatch:
                            description: Selects one by its name.
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: The name of a node or a HyperNode.
                            required:
                              - name
                          regexMatch:
                            description: Selects by a pattern of names.
                            type: object
                            properties:
                              pattern:
                                type: string
                                minLength: 1
                                maxLength: 256
                                description: An RE2 expression. Without ^ and $, it may match any part of a name.
                                x-kubernetes-validations:
                                  - rule: "''.matches(self) in [true, false]"
                                    message: must be an RE2 expression
                            required:
                              - pattern
                          labelMatch:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Selects by labels. An empty selector selects nothing.
                        description: Of HyperNodes, a pattern or labels select only those of lower tiers.
                        x-kubernetes-validations:
                          - rule: "(has(self.exactMatch) ? 1 : 0) + (has(self.regexMatch) ? 1 : 0) + (has(self.labelMatch) ? 1 : 0) == 1"
                            message: set exactly one of exactMatch, regexMatch and labelMatch
                    required:
                      - type
                  description: The nodes and HyperNodes in it.
              required:
                - tier
                - members
              description: Its place in the tree.
            status:
              description: Written by the controller.
              type: object
              properties:
                nodeCount:
                  description: The nodes in it, at any depth.
                  type: integer
                  minimum: 0
                  format: int32
                conditions:
                  description: Whether gangs can be placed by it.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        description: Valid.
                        type: string
                      status:
                        description: True or False.
                        type: string
                      observedGeneration:
                        description: The generation that was judged.
                        type: integer
                        minimum: -9007199254740991
                        format: int32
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
