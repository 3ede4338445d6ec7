# For the Prometheus Operator. Apply it in nodevouch's namespace.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nodevouch-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodevouch
      app.kubernetes.io/component: operator
  podMetricsEndpoints:
    - port: metrics
      # The label `node` names the node on which a daemon has failed, and not the one that the operator runs on.
      honorLabels: true
