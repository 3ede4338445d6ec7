{{- /*
The operator creates a canary pod to see whether a node can start pods. This keeps that right from giving it a token,
a Secret, access to a host, or code other than ours. It is installed even without the executor, so that the right is
never there before the policy.
*/}}
{{- include "nodevouch.policy" (list . "nodevouch-canary") }}
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, DELETE]}
  matchConditions:
    - name: operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:nodevouch-operator'
  variables:
    - name: deletes
      expression: request.operation == 'DELETE'
    - name: pod
      expression: "variables.deletes ? oldObject : object"
    - name: spec
      expression: variables.pod.spec
  validations:
    # The component label keeps the pod out of our own Service and watches.
    - expression: >-
        variables.pod.metadata.name.startsWith('nodevouch-canary-') &&
        variables.pod.metadata.?labels[?'app.kubernetes.io/component'].orValue('') == 'canary'
      message: the operator may create and delete only canary pods
      reason: Forbidden
    - expression: >-
        variables.deletes || (
          size(variables.spec.containers) == 1 && !has(variables.spec.initContainers) &&
          variables.spec.containers.all(c,
            c.image == {{ include "nodevouch.image" . | toJson }} &&
            !has(c.command) && c.?args.orValue([]) == ['--version'] && !has(c.lifecycle) && !has(c.envFrom) &&
            c.?env.orValue([]).all(e, !has(e.valueFrom)) &&
            !has(c.startupProbe) && !has(c.readinessProbe) && !has(c.livenessProbe)))
      message: a canary pod may only print the version of the chart's own image
      reason: Forbidden
    - expression: >-
        variables.deletes || (
          variables.spec.?serviceAccountName.orValue('') == 'default' &&
          !variables.spec.?automountServiceAccountToken.orValue(true) &&
          !has(variables.spec.volumes) && !has(variables.spec.resourceClaims))
      message: a canary pod may have no token and no volume
      reason: Forbidden
    - expression: >-
        variables.deletes || (
          !variables.spec.?hostNetwork.orValue(false) && !variables.spec.?hostPID.orValue(false) &&
          !variables.spec.?hostIPC.orValue(false) && !has(variables.spec.runtimeClassName) &&
          !variables.spec.?priorityClassName.orValue('').startsWith('system-') &&
          variables.spec.?securityContext.?runAsNonRoot.orValue(false) &&
          variables.spec.?securityContext.?seccompProfile.?type.orValue('') == 'RuntimeDefault' &&
          !has(variables.spec.securityContext.sysctls) && !has(variables.spec.securityContext.appArmorProfile) &&
          variables.spec.securityContext.?seLinuxOptions.?type.orValue('') == '' &&
          variables.pod.metadata.?annotations.orValue({}).all(key,
            !key.startsWith('container.apparmor.') && key != 'k8s.v1.cni.cncf.io/networks') &&
          variables.spec.containers.all(c,
            !has(c.ports) && has(c.securityContext) && !c.securityContext.?privileged.orValue(false) &&
            !c.securityContext.?allowPrivilegeEscalation.orValue(true) && c.securityContext.?runAsNonRoot.orValue(true) &&
            c.securityContext.?capabilities.?drop.orValue([]) == ['ALL'] && !has(c.securityContext.capabilities.add) &&
            !has(c.securityContext.procMount) && !has(c.securityContext.seccompProfile) &&
            !has(c.securityContext.appArmorProfile) && c.securityContext.?seLinuxOptions.?type.orValue('') == ''))
      message: a canary pod may have no access to its host, and no privilege
      reason: Forbidden
