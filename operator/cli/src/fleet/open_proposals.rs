//! The proposals that have not finished, which `status` and `why` mention.

use anyhow::Result;
use kube::{Api, Client, ResourceExt, core::DeserializeGuard};
use nodevouch_api::{Action, Phase, TransitionProposal, printable};
use serde::Serialize;

use crate::{cluster::collect, node_sets};

#[derive(Serialize)]
pub(super) struct OpenProposal {
    name: String,
    action: Action,
    daemons: Vec<String>,
    phase: Phase,
    progress: String,
    message: String,
    /// The operator has made the proposal, to repair a daemon.
    repair: bool,
    /// The nodes that it has yet to finish. `None` if they cannot be read, and it is then mentioned for every node.
    #[serde(skip)]
    nodes: Option<Vec<String>>,
}

/// Lists the open proposals. A user whose role has only the declarations gets none, and no error.
pub(super) async fn list(client: &Client) -> Result<Vec<OpenProposal>> {
    let keep_if_open = |proposal: DeserializeGuard<TransitionProposal>| {
        proposal.0.ok().filter(|proposal| {
            proposal.status.as_ref().is_some_and(|status| !status.phase.is_final()) && !proposal.spec.dry_run
        })
    };
    let listed = match collect(&Api::all(client.clone()), keep_if_open).await {
        Err(error) if matches!(error.code(), Some(403 | 404)) => return Ok(Vec::new()),
        listed => listed?,
    };
    let mut open = Vec::new();
    for mut proposal in listed.into_iter().flatten() {
        let has_lists = node_sets::expand(client, &mut proposal).await.is_ok();
        open.push(OpenProposal::of(proposal, has_lists));
    }
    Ok(open)
}

impl OpenProposal {
    fn of(proposal: TransitionProposal, has_lists: bool) -> Self {
        let name = proposal.name_any();
        let TransitionProposal { spec, status, .. } = proposal;
        let status = status.unwrap_or_default();
        let is_operators = spec
            .author
            .as_ref()
            .is_some_and(|author| author.is_service_account() && author.name.ends_with(":nodevouch-operator"));
        Self {
            name,
            action: spec.action,
            daemons: spec.daemon_names().map(Into::into).collect(),
            phase: status.phase,
            repair: is_operators && spec.action == Action::Restart && !spec.only_if_stale,
            nodes: has_lists.then(|| status.nodes.unfinished().cloned().collect()),
            progress: status.progress.unwrap_or_default(),
            message: status.message,
        }
    }

    /// Whether the proposal has yet to finish a node that passes `is_shown`. If a daemon is given, it must also act on
    /// that one, as a reboot does.
    pub(super) fn concerns(&self, daemon: Option<&str>, is_shown: impl Fn(&str) -> bool) -> bool {
        let acts_on = |daemon| self.action == Action::Reboot || self.daemons.iter().any(|own| own == daemon);
        daemon.is_none_or(acts_on) && self.nodes.as_ref().is_none_or(|nodes| nodes.iter().any(|node| is_shown(node)))
    }

    pub(super) fn label(&self) -> &'static str {
        if self.repair { "Repair" } else { "Rollout" }
    }

    pub(super) fn describe(&self) -> String {
        let Self { name, action, daemons, phase, progress, message, .. } = self;
        let what = format!("{action} {}", daemons.join(", "));
        printable(&format!("{name} ({}, {progress} nodes) is {phase}: {message}", what.trim_end()), 1024)
    }
}
