{{- /* These hold for every user, a cluster's administrators too, and need no operator. The CRDs keep a stamp unchanged. */}}
{{- include "nodevouch.policy" (list . "nodevouch-stamp") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [nodevouch.dev], apiVersions: ["*"], resources: [transitionproposals, transitionapprovals], operations: [CREATE]}
  variables:
    - name: extra
      expression: request.userInfo.?extra.orValue({})
    - name: instance
      expression: >-
        variables.extra[?'authentication.kubernetes.io/pod-uid'][?0].or(
          variables.extra[?'authentication.kubernetes.io/credential-id'][?0]).orValue('')
  validations:
    - expression: >-
        has(object.spec.author) &&
        object.spec.author.name == request.userInfo.username &&
        object.spec.author.?groups.orValue([]) == request.userInfo.?groups.orValue([]) &&
        object.spec.author.?instance.orValue('') == variables.instance &&
        has(object.spec.author.agent) == ('nodevouch.dev/agent' in variables.extra) &&
        object.spec.author.?agent.orValue('') == variables.extra[?'nodevouch.dev/agent'][?0].orValue('')
      message: spec.author must be the caller, as the operator's webhook writes it
      reason: Forbidden
{{- include "nodevouch.policy" (list . "nodevouch-writers") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [nodevouch.dev]
        apiVersions: ["*"]
        resources: [nodehistories, nodehistories/status, nodetransitions, nodetransitions/status, proposalnodesets, transitionproposals/status]
        operations: [CREATE, UPDATE]
  variables:
    - name: writer
      expression: >-
        {'nodetransitions/status': 'executor', 'nodehistories/': 'reporter'}[
          ?(request.resource.resource + '/' + request.?subResource.orValue(''))].orValue('operator')
  validations:
    # The garbage collector and labelling tools edit only metadata.
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:nodevouch-' + variables.writer ||
        (request.operation == 'UPDATE' && object.spec == oldObject.spec && object.?status == oldObject.?status)
      messageExpression: "'only the ' + variables.writer + ' of nodevouch may write this'"
      reason: Forbidden
