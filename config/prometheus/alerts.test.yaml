# Each trouble begins at minute 5. Its alert is quiet until its time is up, and fires then.
rule_files: [alerts.yaml]
tests:
  # A stale daemon pages no one. The operator is away for a moment at minute 600.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_declaration_ready{kind="StartupReceipt", name="sshd", status="False"}', values: 0 0 0 0 0 1x1500}
      - {series: 'nodevouch_declaration_nodes{kind="StartupReceipt", name="sshd", verdict="Failed"}', values: 0 0 0 0 0 3x1500}
      - {series: 'nodevouch_daemon_nodes{daemon="sshd", pool="web", state="Stale"}', values: _ _ _ _ _ 3x1500}
      - {series: 'nodevouch_leader', values: 1x1500}
      - {series: 'nodevouch_declaration_stale_nodes{kind="StartupReceipt", name="sshd"}', values: 0 0 0 0 0 3x595 stale _ 3x900}
    promql_expr_test:
      - {expr: 'ALERTS{alertname!="NodevouchDaemonStale"}', eval_time: 1445m, exp_samples: []}
    alert_rule_test:
      - {alertname: NodevouchDaemonStale, eval_time: 1444m}
      - alertname: NodevouchDaemonStale
        eval_time: 1445m
        exp_alerts:
          - exp_labels: {severity: warning, kind: StartupReceipt, name: sshd}
            exp_annotations:
              summary: "StartupReceipt sshd has needed a restart for a day, now on 3 nodes"
              runbook_url: docs/runbook.md#nodevouchdaemonstale
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1 1 1 1 1 0x400}
      - {series: 'nodevouch_daemon_nodes{daemon="gpu", pool="gpu", state="Failed"}', values: _ _ _ _ _ 4x400}
      - {series: 'nodevouch_watch_unsynced{resource="Policy"}', values: _ _ _ _ _ 1x400}
      - {series: 'nodevouch_gate_spared_nodes{daemon="gpu"}', values: _ _ _ _ _ 3x400}
      - {series: 'nodevouch_gate_tainted_nodes{since="Service"}', values: 0 0 0 0 0 3x400}
      - {series: 'nodevouch_repair_suspended{daemon="gpu"}', values: _ _ _ _ _ 1x400}
      - {series: 'nodevouch_unattributed_restart_nodes{daemon="sshd"}', values: _ _ _ _ _ 12x400}
      - {series: 'nodevouch_blocked_nodes{reason="UndoFailed"}', values: 0 0 0 0 0 3x400}
      - {series: 'nodevouch_proposals{phase="AwaitingApproval"}', values: 0 0 0 0 0 3x400}
    alert_rule_test:
      - {alertname: NodevouchNoLeader, eval_time: 6m}
      - alertname: NodevouchNoLeader
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No nodevouch operator leads, so every status is expiring"
              runbook_url: docs/runbook.md#nodevouchnoleader
      - {alertname: NodevouchWatchFailing, eval_time: 9m}
      - alertname: NodevouchWatchFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, resource: Policy}
            exp_annotations:
              summary: "The operator cannot watch Policy, so rollouts and repairs stand still"
              runbook_url: docs/runbook.md#nodevouchwatchfailing
      - {alertname: NodevouchGateCapped, eval_time: 5m}
      - alertname: NodevouchGateCapped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, daemon: gpu}
            exp_annotations:
              summary: "The gate of gpu is at its cap, and 3 unproven nodes stay in service"
              runbook_url: docs/runbook.md#nodevouchgatecapped
      - {alertname: NodevouchNodesHeld, eval_time: 34m}
      - alertname: NodevouchNodesHeld
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The gate has kept pods off 3 nodes for a long time"
              runbook_url: docs/runbook.md#nodevouchnodesheld
      - {alertname: NodevouchRepairSuspended, eval_time: 9m}
      - alertname: NodevouchRepairSuspended
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, daemon: gpu}
            exp_annotations:
              summary: "gpu is down on too many nodes to be repaired"
              runbook_url: docs/runbook.md#nodevouchrepairsuspended
      - {alertname: NodevouchUnattributedRestarts, eval_time: 5m}
      - alertname: NodevouchUnattributedRestarts
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, daemon: sshd}
            exp_annotations:
              summary: "Something outside nodevouch has restarted sshd on 12 nodes, so its rollouts wait"
              runbook_url: docs/runbook.md#nodevouchunattributedrestarts
      - {alertname: NodevouchNodeBlocked, eval_time: 5m}
      - alertname: NodevouchNodeBlocked
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "An undo has failed on 3 nodes"
              runbook_url: docs/runbook.md#nodevouchnodeblocked
      - {alertname: NodevouchProposalWaiting, eval_time: 244m}
      - alertname: NodevouchProposalWaiting
        eval_time: 245m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: "3 proposals await approval"
              runbook_url: docs/runbook.md#nodevouchproposalwaiting
  # One dead kubelet is one alert, though its reason changes, the node's other daemons turn Unknown, and the operator
  # fails over at minute 20.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1x60}
      - {series: 'nodevouch_failing_node{node="n2", pool="web", daemon="kubelet", state="Failed", reason="CrashLooping"}', values: _ _ _ _ _ 1 1 stale}
      - {series: 'nodevouch_failing_node{node="n2", pool="web", daemon="kubelet", state="Failed", reason="UnitFailed"}', values: _ _ _ _ _ _ _ 1x12 stale 1x40}
      - {series: 'nodevouch_daemon_nodes{daemon="kubelet", pool="web", state="Failed"}', values: _ _ _ _ _ 1x14 stale 1x40}
      - {series: 'nodevouch_failing_node{node="n2", pool="web", daemon="containerd", state="Unknown", reason="NodeNotReady"}', values: _ _ _ _ _ 1x14 stale 1x40}
      - {series: 'nodevouch_failing_node{node="n2", pool="web", daemon="sshd", state="Unknown", reason="NodeNotReady"}', values: _ _ _ _ _ 1x14 stale 1x40}
      - {series: 'nodevouch_declaration_ready{kind="DaemonIdentity", name="kubelet", status="False"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_declaration_nodes{kind="DaemonIdentity", name="kubelet", verdict="Failed"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_declaration_ready{kind="StartupReceipt", name="kubelet", status="False"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_declaration_nodes{kind="StartupReceipt", name="kubelet", verdict="Failed"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_declaration_ready{kind="DaemonIdentity", name="sshd", status="Unknown"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_declaration_nodes{kind="DaemonIdentity", name="sshd", verdict="Unknown"}', values: _ _ _ _ _ 1x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 9m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 10m, exp_samples: [{value: 1}]}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{value: 1}]}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 22m, exp_samples: [{value: 1}]}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
    alert_rule_test:
      - alertname: NodevouchDaemonFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, node: n2, pool: web, daemon: kubelet}
            exp_annotations:
              summary: "kubelet has failed on n2: UnitFailed"
              description: "Run: nodevouch why n2 kubelet"
              runbook_url: docs/runbook.md#nodevouchdaemonfailed
  # A daemon that is down within maxUnverified leaves its declaration Ready, and still pages.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1x60}
      - {series: 'nodevouch_declaration_ready{kind="DaemonIdentity", name="sshd", status="True"}', values: 1x60}
      - {series: 'nodevouch_failing_node{node="n7", pool="web", daemon="sshd", state="Failed", reason="UnitInactive"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_daemon_nodes{daemon="sshd", pool="web", state="Failed"}', values: _ _ _ _ _ 1x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
    alert_rule_test:
      - alertname: NodevouchDaemonFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, node: n7, pool: web, daemon: sshd}
            exp_annotations:
              summary: "sshd has failed on n7: UnitInactive"
              description: "Run: nodevouch why n7 sshd"
              runbook_url: docs/runbook.md#nodevouchdaemonfailed
  # A daemon that fails on 300 nodes is one alert.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1x60}
      - {series: 'nodevouch_failing_node{node="n1", pool="web", daemon="sshd", state="Failed", reason="UnitFailed"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_failing_node{node="n2", pool="gpu", daemon="sshd", state="Failed", reason="UnitFailed"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_daemon_nodes{daemon="sshd", pool="web", state="Failed"}', values: _ _ _ _ _ 295x60}
      - {series: 'nodevouch_daemon_nodes{daemon="sshd", pool="gpu", state="Failed"}', values: _ _ _ _ _ 5x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 6m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 7m, exp_samples: [{value: 1}]}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
    alert_rule_test:
      - alertname: NodevouchDaemonFailedWidely
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, daemon: sshd}
            exp_annotations:
              summary: "sshd has failed on 300 nodes, such as n1: UnitFailed"
              description: "Run: nodevouch status sshd"
              runbook_url: docs/runbook.md#nodevouchdaemonfailedwidely
  # Overrides and rollouts raise nothing, even on more nodes than the gate's cap. A failure on a cordoned node only warns.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1x60}
      - {series: 'nodevouch_daemon_nodes{daemon="gpu", pool="gpu", state="Maintenance"}', values: _ _ _ _ _ 40x60}
      - {series: 'nodevouch_daemon_nodes{daemon="gpu", pool="gpu", state="Unknown"}', values: 1x60}
      - {series: 'nodevouch_gate_spared_nodes{daemon="gpu"}', values: _ _ _ _ _ 30x60}
      - {series: 'nodevouch_declaration_ready{kind="DaemonIdentity", name="gpu", status="Unknown"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_declaration_nodes{kind="DaemonIdentity", name="gpu", verdict="Unknown"}', values: _ _ _ _ _ 40x60}
      - {series: 'nodevouch_failing_node{node="n3", pool="web", daemon="kubelet", state="Cordoned", reason="UnitInactive"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_failing_node{node="n3", pool="web", daemon="sshd", state="Unknown", reason="NodeNotReady"}', values: _ _ _ _ _ 1x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 19m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
    alert_rule_test:
      - alertname: NodevouchDaemonFailedOnCordonedNode
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: n3, pool: web, daemon: kubelet}
            exp_annotations:
              summary: "kubelet has failed on n3, which is cordoned"
              runbook_url: docs/runbook.md#nodevouchdaemonfailedoncordonednode
  # A silent reporter, a unit that is not hardened and a declaration that selects nothing are one warning each.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1x60}
      - {series: 'nodevouch_failing_node{node="n4", pool="web", daemon="containerd", state="Unknown", reason="ReporterSilent"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_failing_node{node="n4", pool="web", daemon="sshd", state="Unknown", reason="ReporterSilent"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_daemon_nodes{daemon="maild", pool="web", state="NotConforming"}', values: _ _ _ _ _ 40x60}
      - {series: 'nodevouch_declaration_ready{kind="DaemonIdentity", name="typo", status="Unknown"}', values: _ _ _ _ _ 1x60}
      - {series: 'nodevouch_declaration_nodes{kind="DaemonIdentity", name="typo", verdict="Unknown"}', values: _ _ _ _ _ 0x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 19m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{value: 3}]}
    alert_rule_test:
      - alertname: NodevouchDaemonUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: n4, pool: web}
            exp_annotations:
              summary: "Daemons on n4 cannot be verified: ReporterSilent"
              runbook_url: docs/runbook.md#nodevouchdaemonunknown
      - alertname: NodevouchNotConforming
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, daemon: maild}
            exp_annotations:
              summary: "maild is not set up as declared on 40 nodes"
              runbook_url: docs/runbook.md#nodevouchnotconforming
      - alertname: NodevouchDeclarationNotChecked
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: DaemonIdentity, name: typo}
            exp_annotations:
              summary: "DaemonIdentity typo is checked on no node"
              runbook_url: docs/runbook.md#nodevouchdeclarationnotchecked
  # A failure still pages while the count of failed nodes keeps crossing 10.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1x60}
      - {series: 'nodevouch_failing_node{node="n1", pool="web", daemon="sshd", state="Failed", reason="UnitFailed"}', values: 1x60}
      - {series: 'nodevouch_daemon_nodes{daemon="sshd", pool="web", state="Failed"}', values: 10 10 11 10 10 11 10 10 11 10}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 9m, exp_samples: [{value: 1}]}
  # Silent reporters on 300 nodes are one warning.
  - interval: 1m
    input_series:
      - {series: 'nodevouch_leader', values: 1x60}
      - {series: 'nodevouch_failing_node{node="n1", pool="web", daemon="sshd", state="Unknown", reason="ReporterSilent"}', values: 1x60}
      - {series: 'nodevouch_daemon_nodes{daemon="sshd", pool="web", state="Unknown"}', values: 300x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{value: 1}]}
    alert_rule_test:
      - alertname: NodevouchDaemonUnknownWidely
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Daemons on 300 nodes cannot be verified"
              runbook_url: docs/runbook.md#nodevouchdaemonunknownwidely
