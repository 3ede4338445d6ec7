# Generated from operator/api by `cargo lab generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: transitionapprovals.nodevouch.dev
spec:
  group: nodevouch.dev
  names:
    categories:
    - nodevouch
    kind: TransitionApproval
    plural: transitionapprovals
    shortNames:
    - approval
    - approvals
    singular: transitionapproval
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.proposal
      name: Proposal
      type: string
    - jsonPath: .spec.decision
      name: Decision
      type: string
    - jsonPath: .spec.author.name
      name: Author
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A TransitionApproval approves or denies a TransitionProposal. It has no status of its own: the proposal''s status.approvals shows whether it counts.'
        properties:
          spec:
            description: The proposal that is approved or denied, and by whom. The spec cannot be edited after creation.
            properties:
              author:
                description: The user who created the approval. Set by the operator's admission webhook, which overwrites any value that you supply.
                properties:
                  agent:
                    description: The name of the agent that acted for the user, from the user extra nodevouch.dev/agent. Absent if the user acted directly.
                    maxLength: 1024
                    type: string
                  groups:
                    description: The groups that the user belonged to when the object was created.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 1024
                    type: array
                  instance:
                    description: The UID of the caller's pod or, if it has none, the id of its credential. Absent if the request carried neither.
                    maxLength: 1024
                    type: string
                  name:
                    description: The user name, as authenticated by the API server.
                    maxLength: 1024
                    type: string
                  sealed:
                    description: The user's uid and extra, which some authorizers need. They can hold credentials, so they are encrypted with a key that only the operator has. Absent if the request carried neither.
                    maxLength: 32768
                    type: string
                required:
                - name
                type: object
              decision:
                description: Approve or Deny. A denial ends the proposal and cannot be undone.
                enum:
                - Approve
                - Deny
                type: string
              digest:
                description: 'The proposal''s status.digest, which identifies what you reviewed: the proposal''s spec, its nodes, what the action would disturb, and the policy. An approval stops counting if the proposal''s digest changes.'
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be sha256- and 64 lower-case hex digits
                  rule: self.matches(r'^sha256-[0-9a-f]{64}$')
              proposal:
                description: The name of the TransitionProposal to approve or deny.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an object name of lower-case letters, digits, hyphens and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$')
              reason:
                description: One line of free text that says why the proposal is approved or denied.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be one line that is not blank
                  rule: self.matches(r'^ *[^ \x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*$')
            required:
            - decision
            - digest
            - proposal
            type: object
            x-kubernetes-validations:
            - message: an approval cannot be edited
              rule: self == oldSelf
        required:
        - spec
        title: TransitionApproval
        type: object
    served: true
    storage: true
