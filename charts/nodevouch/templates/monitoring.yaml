{{- $monitoring := .Values.monitoring | default dict }}
{{- range $key, $kind := dict "podMonitor" "PodMonitor" "rules" "PrometheusRule" "dashboard" "ConfigMap" }}
{{- if dig $key "enabled" false $monitoring }}
---
apiVersion: {{ ternary "v1" "monitoring.coreos.com/v1" (eq $kind "ConfigMap") }}
kind: {{ $kind }}
metadata:
  name: nodevouch-{{ kebabcase $key }}
  namespace: {{ dig $key "namespace" "" $monitoring | default $.Release.Namespace | quote }}
  labels:
    {{- merge (include "nodevouch.labels" $ | fromYaml) (dig $key "labels" dict $monitoring) | toYaml | nindent 4 }}
{{- if eq $key "podMonitor" }}
spec:
  {{- $spec := ($.Files.Get "files/podmonitor.yaml" | fromYaml).spec }}
  {{- set $spec "namespaceSelector" (dict "matchNames" (list $.Release.Namespace)) | toYaml | nindent 2 }}
{{- else if eq $key "rules" }}
spec:
  {{- $rules := $.Files.Get "files/alerts.yaml" | fromYaml }}
  {{- range (first $rules.groups).rules }}
  {{- $anchor := regexFind "#.*" .annotations.runbook_url }}
  {{- $_ := set .annotations "runbook_url" (print (dig $key "runbookUrl" "" $monitoring | default "docs/runbook.md") $anchor) }}
  {{- end }}
  {{- toYaml $rules | nindent 2 }}
{{- else }}
data:
  nodevouch.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
{{- end }}
