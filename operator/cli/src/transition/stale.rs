//! Chooses the daemons for `nodevouch propose restart --stale`.

use anyhow::Result;
use kube::{Api, Client, api::ObjectMeta};
use nodevouch_api::{
    DecisionOutcome, MAX_DAEMONS, ObjectName, Sensitivity, TransitionProposal, TransitionProposalSpec, printable,
};
use nodevouch_model::known_units;

use super::submit::create_and_decide;
use crate::fleet::{StaleDaemon, stale_daemons};

/// The stale daemons that a proposal can have, and a line about each of the others.
#[derive(Default)]
pub(super) struct Choice {
    pub(super) daemons: Vec<ObjectName>,
    pub(super) left_out: Vec<String>,
}

impl Choice {
    fn leave_out(&mut self, daemon: &str, why: &str) {
        self.left_out.push(printable(&format!("Leaves out {daemon}: {why}"), 1024));
    }
}

/// Chooses among the daemons that are stale on the nodes of `spec`.
///
/// One daemon that is rejected would have the whole proposal rejected. Only the operator knows all the reasons for that,
/// so it is asked with dry runs, unless `only_reads` is set.
pub(super) async fn choose(client: Client, spec: &TransitionProposalSpec, only_reads: bool) -> Result<Choice> {
    let mut choice = Choice::default();
    let (stale, unchecked) = stale_daemons(client.clone(), |node, labels| spec.covers(node, labels)).await?;
    if let Some(nodes) = unchecked {
        eprintln!("Not every daemon could be checked on {nodes}; see nodevouch status");
    }
    for daemon in stale {
        match why_not(&daemon) {
            Some(why) => choice.leave_out(&daemon.name, why),
            None if choice.daemons.len() == MAX_DAEMONS => {
                choice.leave_out(
                    &daemon.name,
                    &format!("a proposal takes {MAX_DAEMONS} daemons, so propose again afterwards"),
                );
            }
            None => choice.daemons.push(daemon.name.try_into().map_err(anyhow::Error::msg)?),
        }
    }
    let proposals = Api::all(client);
    if only_reads || choice.daemons.is_empty() || rejection(&proposals, spec, &choice.daemons).await?.is_none() {
        return Ok(choice);
    }
    for daemon in std::mem::take(&mut choice.daemons) {
        match rejection(&proposals, spec, std::slice::from_ref(&daemon)).await? {
            Some(why) => choice.leave_out(&daemon, &why),
            None => choice.daemons.push(daemon),
        }
    }
    Ok(choice)
}

/// Says why no proposal could restart the daemon, as far as its declaration and the reports show that.
fn why_not(daemon: &StaleDaemon) -> Option<&'static str> {
    let is_core = daemon.sensitivity.contains(&Sensitivity::Core)
        || daemon.units.iter().any(|unit| known_units::has_sensitivity(&unit.name, Sensitivity::Core));
    if is_core {
        Some("it is a Core daemon, which takes a reboot; run nodevouch propose reboot --if-required")
    } else if daemon.units.is_empty() {
        Some("it has no unit to restart")
    } else if daemon.units.iter().all(|unit| unit.has_explicit_override()) {
        Some("it has an override wherever it is stale")
    } else {
        None
    }
}

/// Returns why the operator would reject `spec` with these daemons. `None` if it would not.
async fn rejection(
    proposals: &Api<TransitionProposal>,
    spec: &TransitionProposalSpec,
    daemons: &[ObjectName],
) -> Result<Option<String>> {
    let trial = TransitionProposal {
        metadata: ObjectMeta { generate_name: Some("dry-run-stale-".into()), ..Default::default() },
        spec: TransitionProposalSpec { daemons: Some(daemons.into()), dry_run: true, ..spec.clone() },
        status: None,
    };
    let status = create_and_decide(proposals, &trial).await?.status.unwrap_or_default();
    Ok(status.decision.is_none_or(|decision| decision.outcome == DecisionOutcome::Reject).then_some(status.message))
}
