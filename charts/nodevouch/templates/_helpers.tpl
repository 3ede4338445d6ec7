{{/*
Names are fixed and not derived from the release: the resources are cluster-scoped, so a cluster has one install.
*/}}

{{- define "nodevouch.labels" -}}
app.kubernetes.io/name: nodevouch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The operator finds the reporters' pods by these. Takes the component. */}}
{{- define "nodevouch.selector" -}}
app.kubernetes.io/name: nodevouch
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The metadata of what outlives an uninstall together with the objects that users have stored. */}}
{{- define "nodevouch.crdMetadata" -}}
labels:
  {{- include "nodevouch.labels" . | nindent 2 }}
{{- if .Values.crds.keep }}
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Delete=false,Prune=false
  kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
{{- end }}

{{- define "nodevouch.image" -}}
{{- $image := .Values.image }}
{{- if $image.digest }}
{{- printf "%s@%s" $image.repository $image.digest }}
{{- else }}
{{- /* A tag of digits arrives as a number, which would be printed with an exponent. */}}
{{- $tag := ternary (int64 $image.tag) $image.tag (kindIs "float64" $image.tag) }}
{{- printf "%s:%v" $image.repository ($tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{/* The default is repeated here for an upgrade with --reuse-values. */}}
{{- define "nodevouch.taintKey" -}}
{{ .Values.gate.taintKey | default "nodevouch.dev/unverified" }}
{{- end }}

{{/* A node agent's affinity: the given one, with each of its required terms made to leave out virtual Nodes. */}}
{{- define "nodevouch.agentAffinity" -}}
{{- $affinity := deepCopy (. | default dict) }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $real := list
  (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate"))
  (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet")) }}
{{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" list $affinity | default (list dict) }}
{{- range $terms }}
{{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $real) }}
{{- end }}
{{- $nodeAffinity := set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms) }}
{{- set $affinity "nodeAffinity" $nodeAffinity | toYaml }}
{{- end }}

{{/* An affinity that prefers the nodes with no operator on them. */}}
{{- define "nodevouch.operatorAntiAffinity" -}}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "nodevouch.selector" "operator" | nindent 14 }}
{{- end }}

{{/* The key of the values that a component goes by. The watchdog and the uninstall Job have the operator's. */}}
{{- define "nodevouch.valuesKey" -}}
{{ ternary . "operator" (has . (list "reporter" "executor")) }}
{{- end }}

{{/* The next three take a list of the root context and the component. */}}
{{- define "nodevouch.podMetadata" -}}
{{- $component := last . }}
{{- $own := get (first .).Values (include "nodevouch.valuesKey" $component) -}}
labels:
  {{- merge (include "nodevouch.selector" $component | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $own.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "nodevouch.podSpec" -}}
{{- $values := (first .).Values }}
{{- $key := include "nodevouch.valuesKey" (last .) }}
{{- $own := get $values $key -}}
serviceAccountName: nodevouch-{{ last . }}
enableServiceLinks: false
terminationGracePeriodSeconds: 10
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- /* Whatever else is given: only our own pods can prove a node, and lift its taint. */}}
{{- $tolerations := $own.tolerations | default list }}
{{- range list "nodevouch.dev/unverified" (include "nodevouch.taintKey" (first .)) | uniq }}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}
{{- end }}
{{- /* The last operator must be able to return to a node that it has rebooted. */}}
{{- if eq $key "operator" }}
{{- $tolerations = append $tolerations (dict "key" "nodevouch.dev/transition" "operator" "Exists") }}
{{- end }}
tolerations:
  {{- toYaml $tolerations | nindent 2 }}
{{- if ne $key "operator" }}
affinity:
  {{- include "nodevouch.agentAffinity" $own.affinity | nindent 2 }}
{{- else if $own.affinity }}
affinity:
  {{- toYaml $own.affinity | nindent 2 }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" }}
{{- with get $own $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "nodevouch.container" -}}
{{- $root := first . }}
{{- $image := $root.Values.image }}
{{- $own := get $root.Values (include "nodevouch.valuesKey" (last .)) -}}
name: {{ last . }}
image: {{ include "nodevouch.image" $root | quote }}
imagePullPolicy: {{ $image.pullPolicy | default "IfNotPresent" }}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
  - name: NODE_NAME
    valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
  - {name: NODEVOUCH_LOG_FORMAT, value: {{ $root.Values.log.format | quote }}}
  - {name: NODEVOUCH_LOG_LEVEL, value: {{ $root.Values.log.level | quote }}}
  {{- with $own.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with ternary (dig "watchdog" "resources" dict $root.Values.AsMap) $own.resources (eq (last .) "watchdog") }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A Role or ClusterRole for one component, with its binding. Takes root, component, name, rules, and maybe namespace and annotations. */}}
{{- define "nodevouch.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $metadata := dict "name" .name "labels" (include "nodevouch.labels" .root | fromYaml) | merge (pick . "namespace" "annotations") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: nodevouch-{{ .component }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* Takes a list of the root context and a path. */}}
{{- define "nodevouch.webhookClient" -}}
{{- $root := first . }}
{{- with $root.Values.webhook.url -}}
url: {{ printf "%s%s" . (last $) | quote }}
{{- else -}}
service: {name: nodevouch-operator, namespace: {{ $root.Release.Namespace | quote }}, port: 443, path: {{ last . }}}
{{- end }}
{{- end }}

{{/* A ValidatingAdmissionPolicy that denies, up to its spec's own fields. Takes a list of the root context and its name. */}}
{{- define "nodevouch.policy" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ last . }}
  labels:
    {{- include "nodevouch.labels" (first .) | nindent 4 }}
spec:
  policyName: {{ last . }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ last . }}
  labels:
    {{- include "nodevouch.labels" (first .) | nindent 4 }}
spec:
  failurePolicy: Fail
{{- end }}

{{/* A node agent's DaemonSet, up to its pod's own fields. Takes a list of the root context and the component. */}}
{{- define "nodevouch.daemonSet" -}}
{{- $own := get (first .).Values (last .) -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nodevouch-{{ last . }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "nodevouch.labels" (first .) | nindent 4 }}
spec:
  # A share of the fleet at a time, and no surge: two on one node would contend for its Lease or its journal.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ $own.maxUnavailable }}}
  {{- with $own.minReadySeconds }}
  minReadySeconds: {{ . }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "nodevouch.selector" (last .) | nindent 6 }}
  template:
    metadata:
      {{- include "nodevouch.podMetadata" . | nindent 6 }}
    spec:
      {{- include "nodevouch.podSpec" . | nindent 6 }}
      hostPID: true
      hostNetwork: true
      dnsPolicy: Default
{{- end }}

{{/* Takes a list of the port, and how many readiness probes in a row must fail. */}}
{{- define "nodevouch.hostProbes" -}}
readinessProbe:
  httpGet: {host: 127.0.0.1, path: /readyz, port: {{ first . }}}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: {{ last . }}
livenessProbe:
  httpGet: {host: 127.0.0.1, path: /livez, port: {{ first . }}}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}
