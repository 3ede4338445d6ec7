# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: proposalnodesets.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: ProposalNodeSet
    plural: proposalnodesets
    singular: proposalnodeset
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A ProposalNodeSet lists the nodes of a large rollout, so that the proposal's status need not repeat them in every write. Only the operator creates one, and it is deleted with its proposal.
        properties:
          spec:
            description: The nodes that one decision of a proposal is for.
            properties:
              nodes:
                description: The names of all of the proposal's nodes, in order.
                items:
                  maxLength: 253
                  type: string
                maxItems: 10000
                type: array
              uids:
                description: The proposal's status.uids.nodes.
                items:
                  maxLength: 8
                  type: string
                maxItems: 10000
                type: array
            required:
            - nodes
            - uids
            type: object
        required:
        - spec
        title: ProposalNodeSet
        type: object
    served: true
    storage: true
