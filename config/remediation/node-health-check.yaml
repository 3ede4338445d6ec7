# Has medik8s' Node Health Check Operator remediate a worker on which a gated daemon has been Failed for 10 minutes.
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata:
  name: daemons-failed
spec:
  selector:
    matchExpressions:
      - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
  # Do not add Unknown. That is what the condition says when nodevouch itself is down.
  unhealthyConditions:
    - {type: DaemonsVerified, status: "False", duration: 10m}
  # A mistyped declaration fails on every node at once. This stops remediation then.
  minHealthy: 80%
  remediationTemplate:
    apiVersion: self-node-remediation.medik8s.io/v1alpha1
    kind: SelfNodeRemediationTemplate
    namespace: self-node-remediation
    name: self-node-remediation-automatic-strategy-template
