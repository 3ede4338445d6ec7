//! What the rounds of a run share, and the healthy state to which each round must return.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{
    admin::Admin,
    daemon,
    fault::ExpiringToken,
    observe::{has_condition, has_gate_taint},
};
use crate::{
    Nodes, Statuses,
    shell::{PATIENCE, within},
};

/// The longest that a daemon must stay up to end a crash loop.
const CRASH_LOOP_RESET: Duration = Duration::from_secs(120);

/// What every round works with.
pub(super) struct Environment<'a> {
    pub(super) lab: &'a Nodes,
    pub(super) statuses: &'a Statuses,
    pub(super) admin: Admin<'a>,
    pub(super) token: ExpiringToken,
    /// Seconds that are added to the bound on detection.
    pub(super) slack: f64,
}

impl Environment<'_> {
    /// Waits until every declaration is verified on the daemon's current process, no node is tainted or cordoned, and every
    /// pod is ready.
    pub(super) fn await_recovery(&self) -> Result<()> {
        let cluster = &self.lab.cluster;
        within(CRASH_LOOP_RESET + PATIENCE, || {
            for node in self.lab.all() {
                let pid = node.run(&format!("systemctl show -P MainPID {}", daemon::UNIT))?;
                let name = node.name();
                let report = cluster.get(&format!("nodereport {name}"))?["status"].to_string();
                ensure!(
                    report.contains(&format!("\"processId\":{pid},")),
                    "{name} has not reported process {pid}: {report}"
                );
                let object = cluster.get(&format!("node {name}"))?;
                ensure!(has_condition(&object, "DaemonsVerified"), "the Node {name} is not verified");
                ensure!(!has_gate_taint(&object), "the Node {name} is still tainted");
                ensure!(object["spec"]["unschedulable"] != true, "the Node {name} is still cordoned");
            }
            for key in daemon::keys() {
                let seen = self.statuses.latest(&key).context("it is not declared")?;
                let status = &seen.object["status"];
                ensure!(status["nodes"]["verified"] == 2 && seen.is_valid(), "{key} has {status:#}");
            }
            cluster.run("wait pods --selector app.kubernetes.io/name=nodevouch --for condition=Ready --timeout 5s")?;
            self.spread_operators()
        })
    }

    /// Fails unless each node runs one operator. A drain leaves both on n1, so the younger is then deleted.
    fn spread_operators(&self) -> Result<()> {
        let operators = "pods --selector app.kubernetes.io/component=operator --sort-by .metadata.creationTimestamp";
        let listed = self.lab.cluster.get(operators)?;
        let Some([older, younger]) = listed["items"].as_array().map(Vec::as_slice) else {
            bail!("there are not two operators");
        };
        if older["spec"]["nodeName"] == younger["spec"]["nodeName"] {
            self.lab
                .cluster
                .run(&format!("delete pod {}", younger["metadata"]["name"].as_str().unwrap_or_default()))?;
            bail!("both operators are on one node");
        }
        Ok(())
    }
}
