apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodevouch-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nodevouch.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  # A replica is ready once it is warm, so an upgrade always leaves one that can take over unnoticed.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "nodevouch.selector" "operator" | nindent 6 }}
  template:
    metadata:
      {{- include "nodevouch.podMetadata" (list . "operator") | nindent 6 }}
    spec:
      {{- include "nodevouch.podSpec" (list . "operator") | nindent 6 }}
      {{- if not .Values.operator.affinity }}
      {{- include "nodevouch.operatorAntiAffinity" . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - {{ include "nodevouch.container" (list . "operator") | indent 10 | trim }}
          args:
            - operator
            - --probe-ip=$(POD_IP)
            - --probe-port=8080
            - --webhook-ip=$(POD_IP)
            - --webhook-port={{ .Values.webhook.port }}
            - --renewal-budget={{ .Values.operator.renewalBudget }}
            - --gate-grace={{ .Values.gate.grace }}
            - --gate-cap={{ .Values.gate.cap }}
            - --gate-taint-key={{ include "nodevouch.taintKey" . }}
            - {{ printf "--canary-image=%s" (include "nodevouch.image" .) | quote }}
            {{- range .Values.imagePullSecrets }}
            - {{ printf "--canary-pull-secret=%s" .name | quote }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: 8080}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: 8080}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- if gt (int .Values.operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nodevouch-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nodevouch.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nodevouch.selector" "operator" | nindent 6 }}
{{- end }}
