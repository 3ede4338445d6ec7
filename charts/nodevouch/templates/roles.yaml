{{- /* For people and automation. The chart binds none of them. */}}
{{- $rules := `
viewer: []
proposer:
  - {resources: [transitionproposals], verbs: [create, update, patch, delete]}
  - {resources: [daemonidentities], verbs: [operate]}
approver:
  - {resources: [transitionapprovals], verbs: [create]}
  - {resources: [transitionproposals], verbs: [patch]}
  - {resources: [daemonidentities, identityregistries], verbs: [approve]}
log-reader:
  - {resources: [daemonidentities], verbs: [logs]}
  - {resources: [nodereports], verbs: [patch]}
admin:
  - resources: [daemonidentities, identityregistries, startupreceipts, trustbindings, transitionpolicies, transitionproposals, transitionapprovals]
    verbs: [create, update, patch, delete]
  - {resources: [daemonidentities, identityregistries], verbs: [operate, administer, approve]}
  - {resources: [nodereports], verbs: [patch]}
` }}
{{- range $role, $own := fromYaml $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodevouch-{{ $role }}
  labels:
    {{- include "nodevouch.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [nodevouch.dev], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  {{- range $own }}
  - {{ set . "apiGroups" (list "nodevouch.dev") | toJson }}
  {{- end }}
{{- end }}
