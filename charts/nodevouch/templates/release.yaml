{{- if .Values.gate.releaseOnUninstall }}
{{- /* After the delete, when no operator has the right to put anything back. So it brings its own. */}}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" "nodevouch-release" "namespace" .Release.Namespace "labels" (include "nodevouch.labels" . | fromYaml) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- merge (dict "annotations" $hook) $metadata | toYaml | nindent 2 }}
{{- /*
Argo CD up to 3.3 never finishes a post-delete hook that is cluster-scoped. So the role is no hook: it is installed with
the chart, outlives the uninstall, and is deleted by the Job. Its account exists only while the Job does.
*/}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false" }}
{{- include "nodevouch.grant" (dict "root" . "component" "release" "name" "nodevouch-release" "annotations" $kept "rules" `
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
- {apiGroups: [nodevouch.dev], resources: [daemonidentities, identityregistries, startupreceipts, trustbindings], verbs: [list]}
- {apiGroups: [nodevouch.dev], resources: [daemonidentities/status, identityregistries/status, startupreceipts/status, trustbindings/status], verbs: [patch]}
- {apiGroups: [nodevouch.dev], resources: [transitionproposals], verbs: [get, list, patch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [nodevouch-release], verbs: [get, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], resourceNames: [nodevouch-release], verbs: [patch, delete]}
`) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- merge (dict "annotations" (merge (dict "helm.sh/hook-weight" "1") $hook)) $metadata | toYaml | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    spec:
      {{- include "nodevouch.podSpec" (list . "release") | nindent 6 }}
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - {{ include "nodevouch.container" (list . "release") | indent 10 | trim }}
          args:
            - release
            - --gate-taint-key={{ include "nodevouch.taintKey" . }}
            - --delete-role=nodevouch-release
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
