{{- include "nodevouch.policy" (list . "nodevouch-own-node") }}
  matchConstraints:
    # Keeps the policy away from the kubelets' and the control plane's Leases. Cluster-scoped objects always match.
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    resourceRules:
      - {apiGroups: [nodevouch.dev], apiVersions: ["*"], resources: ["*/*"], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leases], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: node-agent
      expression: >-
        request.userInfo.username in ['reporter', 'executor'].map(
          agent, 'system:serviceaccount:{{ .Release.Namespace }}:nodevouch-' + agent)
  variables:
    - name: node
      expression: request.userInfo.?extra['authentication.kubernetes.io/node-name'][0].orValue('')
    - name: reporter
      expression: request.userInfo.username.endsWith('-reporter')
    - name: lease
      expression: request.resource.resource == 'leases'
  validations:
    - expression: variables.node != ''
      message: a reporter's or an executor's token must be bound to a pod or a node
      reason: Forbidden
    - expression: request.?name.orValue('') == variables.node
      messageExpression: "(variables.reporter ? 'the reporter of ' : 'the executor of ') + variables.node + ' may write only the objects of its own node'"
      reason: Forbidden
    - expression: >-
        request.operation + ' ' + request.resource.resource + '/' + request.?subResource.orValue('') in
          (variables.reporter
            ? ['UPDATE leases/', 'UPDATE nodereports/status', 'CREATE nodehistories/', 'UPDATE nodehistories/']
            : ['UPDATE nodetransitions/status'])
      message: >-
        a reporter may only renew its Lease, and write its NodeHistory and the status of its NodeReport; an executor
        may only write the status of its NodeTransition
      reason: Forbidden
    - expression: >-
        !variables.lease || request.operation != 'UPDATE' || (
          oldObject.metadata.?labels['app.kubernetes.io/managed-by'].orValue('') == 'nodevouch' &&
          oldObject.metadata.?labels['app.kubernetes.io/component'].orValue('') == 'reporter' &&
          object.metadata.?labels == oldObject.metadata.?labels &&
          object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
          object.metadata.?finalizers == oldObject.metadata.?finalizers)
      message: a reporter may renew only a node's Lease, and may not change its labels, owners or finalizers
      reason: Forbidden
