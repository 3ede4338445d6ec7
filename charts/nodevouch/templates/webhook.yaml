apiVersion: v1
kind: Service
metadata:
  name: nodevouch-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nodevouch.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "nodevouch.selector" "operator" | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: {{ .Values.webhook.port }}}
---
# The operator fills in the key with which it encrypts the uid and extra of proposers and approvers.
apiVersion: v1
kind: Secret
metadata:
  name: nodevouch-author-key
  namespace: {{ .Release.Namespace | quote }}
  {{- include "nodevouch.crdMetadata" . | nindent 2 }}
---
# The operator fills in caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: nodevouch
  labels:
    {{- include "nodevouch.labels" . | nindent 4 }}
webhooks:
  - name: registry.nodevouch.dev
    clientConfig:
      {{- include "nodevouch.webhookClient" (list . "/registry") | nindent 6 }}
    rules:
      - apiGroups: [nodevouch.dev]
        apiVersions: [v1alpha1]
        resources: [identityregistries]
        operations: [CREATE, UPDATE, DELETE]
        scope: Cluster
    # Labels, annotations and a deletion that is allowed need no operator.
    matchConditions:
      - name: changes-the-table
        expression: >-
          request.operation == 'CREATE' ||
          (request.operation == 'UPDATE' && object.spec != oldObject.spec) ||
          (request.operation == 'DELETE' &&
          oldObject.metadata.?annotations[?'nodevouch.dev/allow-delete'].orValue('') != 'true')
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: nodevouch
  labels:
    {{- include "nodevouch.labels" . | nindent 4 }}
webhooks:
  # Only a creation needs the operator, so a proposal can be paused or cancelled without it.
  - name: stamp.nodevouch.dev
    clientConfig:
      {{- include "nodevouch.webhookClient" (list . "/stamp") | nindent 6 }}
    rules:
      - apiGroups: [nodevouch.dev]
        apiVersions: [v1alpha1]
        resources: [transitionproposals, transitionapprovals]
        operations: [CREATE]
        scope: Cluster
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    sideEffects: None
    timeoutSeconds: 5
    admissionReviewVersions: [v1]
