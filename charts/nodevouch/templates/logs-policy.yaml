{{- /* A request for a daemon's log is a set of annotations on the node's NodeReport. RBAC cannot see into a patch. */}}
{{- include "nodevouch.policy" (list . "nodevouch-logs") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [nodevouch.dev], apiVersions: ["*"], resources: [nodereports], operations: [CREATE, UPDATE]}
  variables:
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: "request.operation == 'CREATE' ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: asks
      expression: >-
        'nodevouch.dev/logs-key' in variables.annotations &&
        ['key', 'daemon', 'user', 'lines'].map(part, 'nodevouch.dev/logs-' + part).exists(
          name, variables.annotations[?name] != variables.oldAnnotations[?name])
    - name: daemon
      expression: variables.annotations[?'nodevouch.dev/logs-daemon'].orValue('')
  validations:
    - expression: >-
        !variables.asks ||
        authorizer.group('nodevouch.dev').resource('daemonidentities').name(variables.daemon).check('logs').allowed()
      messageExpression: "'reading a log needs the verb logs on the DaemonIdentity ' + variables.daemon"
      reason: Forbidden
    - expression: "!variables.asks || variables.annotations[?'nodevouch.dev/logs-user'].orValue('') == request.userInfo.username"
      message: the annotation nodevouch.dev/logs-user must name the caller
      reason: Forbidden
    # Otherwise the right to ask for a log would be enough to change what a node checks.
    - expression: >-
        request.operation == 'CREATE' ||
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:nodevouch-operator' ||
        (object.spec == oldObject.spec &&
          object.metadata.?labels == oldObject.metadata.?labels &&
          object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
          object.metadata.?finalizers == oldObject.metadata.?finalizers) ||
        authorizer.requestResource.check('update').allowed() ||
        authorizer.group('nodevouch.dev').resource('daemonidentities').check('administer').allowed()
      message: you may change only a NodeReport's annotations
      reason: Forbidden
