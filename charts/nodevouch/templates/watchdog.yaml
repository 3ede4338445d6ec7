{{- /* The watchdog runs where the operator may, and has the operator's settings for that. */}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodevouch-watchdog
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nodevouch.labels" . | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "nodevouch.selector" "watchdog" | nindent 6 }}
  template:
    metadata:
      {{- include "nodevouch.podMetadata" (list . "watchdog") | nindent 6 }}
    spec:
      {{- include "nodevouch.podSpec" (list . "watchdog") | nindent 6 }}
      {{- if not .Values.operator.affinity }}
      {{- include "nodevouch.operatorAntiAffinity" . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - {{ include "nodevouch.container" (list . "watchdog") | indent 10 | trim }}
          args: [watchdog]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- /* RBAC cannot say "only to Unknown". This policy does. */}}
{{- include "nodevouch.policy" (list . "nodevouch-watchdog") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [nodevouch.dev], apiVersions: ["*"], resources: ["*/status"], operations: [UPDATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes/status], operations: [UPDATE]}
  matchConditions:
    - name: watchdog
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:nodevouch-watchdog'
  variables:
    - name: node
      expression: request.resource.resource == 'nodes'
    - name: before
      expression: dyn(oldObject.status)
    - name: after
      expression: dyn(object.status)
    - name: ours
      expression: "['DaemonsVerified', 'RebootRequired']"
  validations:
    - expression: >-
        variables.node || (
          variables.after.all(field, field in ['observedGeneration', 'validUntil', 'conditions']) &&
          variables.after.observedGeneration == variables.before.observedGeneration &&
          variables.after.conditions.map(c, c.type + '=' + c.status) == ['Ready=Unknown', 'Reconciling=True'])
      message: the watchdog may only turn a declaration's Ready Unknown
      reason: Forbidden
    - expression: >-
        !variables.node || (
          variables.ours.all(name, size(variables.after.conditions.filter(c, c.type == name)) == size(variables.before.conditions.filter(c, c.type == name))) &&
          variables.after.conditions.all(c, c in variables.before.conditions || c.type in variables.ours && c.status == 'Unknown') &&
          variables.before.conditions.all(c, c.type in variables.ours || c in variables.after.conditions) &&
          variables.before.all(field, field in variables.after) &&
          variables.after.all(field, field == 'conditions' || variables.after[field] == variables.before[field]) &&
          object.metadata.?labels == oldObject.metadata.?labels &&
          object.metadata.?annotations == oldObject.metadata.?annotations &&
          object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
          object.metadata.?finalizers == oldObject.metadata.?finalizers)
      message: the watchdog may only turn a Node's DaemonsVerified or RebootRequired Unknown
      reason: Forbidden
