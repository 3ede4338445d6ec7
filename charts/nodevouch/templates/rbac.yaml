{{- range concat (list "operator" "watchdog" "reporter") (ternary (list "executor") list .Values.executor.enabled) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodevouch-{{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "nodevouch.labels" $ | nindent 4 }}
{{- end }}

{{- $operator := dict "root" . "component" "operator" "name" "nodevouch-operator" }}
{{- include "nodevouch.grant" (merge (dict "rules" `
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
- {apiGroups: [nodevouch.dev], resources: [daemonidentities, identityregistries, startupreceipts, trustbindings], verbs: [list, watch]}
- {apiGroups: [nodevouch.dev], resources: [daemonidentities/status, identityregistries/status, startupreceipts/status, trustbindings/status], verbs: [patch]}
- {apiGroups: [nodevouch.dev], resources: [nodereports], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [nodevouch.dev], resources: [nodehistories], verbs: [list, watch]}
- {apiGroups: [nodevouch.dev], resources: [nodehistories/status], verbs: [patch]}
- {apiGroups: [nodevouch.dev], resources: [transitionproposals], verbs: [get, list, watch, patch, create, delete]}
- {apiGroups: [nodevouch.dev], resources: [daemonidentities], verbs: [operate]}
- {apiGroups: [nodevouch.dev], resources: [transitionproposals/status], verbs: [patch]}
- {apiGroups: [nodevouch.dev], resources: [proposalnodesets], verbs: [list, watch, create]}
- {apiGroups: [nodevouch.dev], resources: [transitionapprovals, transitionpolicies], verbs: [list, watch]}
- {apiGroups: [nodevouch.dev], resources: [nodetransitions], verbs: [list, watch, create, update, delete]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], resourceNames: [nodevouch], verbs: [list, watch, patch]}
`) $operator) }}
{{- include "nodevouch.grant" (merge (dict "namespace" .Release.Namespace "rules" `
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets], resourceNames: [nodevouch-author-key], verbs: [get, update]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [nodevouch-audit, nodevouch-slots], verbs: [list, watch, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [operator.nodevouch.dev], verbs: [get, update]}
`) $operator) }}
{{- /* Kubernetes keeps the Events of cluster-scoped objects in the default namespace. */}}
{{- include "nodevouch.grant" (merge (dict "name" "nodevouch-operator-events" "namespace" "default" "rules" `
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
`) $operator) }}

{{- $watchdog := dict "root" . "component" "watchdog" "name" "nodevouch-watchdog" }}
{{- include "nodevouch.grant" (merge (dict "rules" `
- {apiGroups: [""], resources: [nodes], verbs: [list]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
- {apiGroups: [nodevouch.dev], resources: [daemonidentities, identityregistries, startupreceipts, trustbindings], verbs: [list]}
- {apiGroups: [nodevouch.dev], resources: [daemonidentities/status, identityregistries/status, startupreceipts/status, trustbindings/status], verbs: [patch]}
`) $watchdog) }}
{{- include "nodevouch.grant" (merge (dict "namespace" .Release.Namespace "rules" `
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [operator.nodevouch.dev], verbs: [get]}
`) $watchdog) }}

{{- /* RBAC cannot say "only its own node's". The admission policy does. */}}
{{- $reporter := dict "root" . "component" "reporter" "name" "nodevouch-reporter" }}
{{- include "nodevouch.grant" (merge (dict "rules" `
- {apiGroups: [nodevouch.dev], resources: [nodereports], verbs: [list, watch]}
- {apiGroups: [nodevouch.dev], resources: [nodereports/status], verbs: [patch]}
- {apiGroups: [nodevouch.dev], resources: [nodehistories], verbs: [create, patch]}
`) $reporter) }}
{{- include "nodevouch.grant" (merge (dict "namespace" .Release.Namespace "rules" `
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [patch]}
`) $reporter) }}

{{- if .Values.executor.enabled }}
{{- include "nodevouch.grant" (merge (dict "name" "nodevouch-operator-drain" "rules" `
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
`) $operator) }}
{{- if .Values.executor.allowReboot }}
{{- /* For the proposals of the policy's rebootWhenRequired. */}}
{{- include "nodevouch.grant" (merge (dict "name" "nodevouch-operator-reboot" "rules" `
- {apiGroups: [nodevouch.dev], resources: [daemonidentities], verbs: [administer]}
`) $operator) }}
{{- end }}
{{- /* RBAC cannot say "only a canary pod". The admission policy does. */}}
{{- include "nodevouch.grant" (merge (dict "name" "nodevouch-operator-canary" "namespace" .Release.Namespace "rules" `
- {apiGroups: [""], resources: [pods], verbs: [create, delete]}
`) $operator) }}
{{- include "nodevouch.grant" (dict "root" . "component" "executor" "name" "nodevouch-executor" "rules" `
- {apiGroups: [nodevouch.dev], resources: [nodetransitions], verbs: [list, watch]}
- {apiGroups: [nodevouch.dev], resources: [nodetransitions/status], verbs: [patch]}
`) }}
{{- end }}

{{- /* OpenShift admits hostPID and hostPath only for an account that may use the privileged SCC. */}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- range concat (list "reporter") (ternary (list "executor") list .Values.executor.enabled) }}
{{- include "nodevouch.grant" (dict "root" $ "component" . "name" (printf "nodevouch-%s-scc" .) "namespace" $.Release.Namespace "rules" `
- {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
`) }}
{{- end }}
{{- end }}
