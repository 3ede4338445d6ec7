//! The commands with which people propose, answer, steer and look back on transitions.

mod answer;
mod follow;
mod harden;
mod history;
mod propose;
mod show;

use std::process::ExitCode;

use anyhow::{Result, bail};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use nodevouch_api::{ApprovalDecision, ObjectName, TransitionProposal};
use nodevouch_cluster::within;
use serde_json::{Value, json};

use crate::{
    cluster::{self, Cluster, TIMEOUT},
    finish, text,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Propose an action on a daemon, and show what is decided
    ///
    /// Exits 1 if the proposal is rejected or, with --wait, if it ends in any phase but Succeeded.
    Propose(Box<propose::Args>),
    /// Show a proposal's nodes, effects and rules, and approve exactly those
    Approve(answer::Args),
    /// Deny a proposal, for good
    Deny(answer::Args),
    /// Start no further node of a proposal
    Pause(Named),
    /// Let a paused proposal go on
    Resume(Named),
    /// End a proposal, once the nodes that have been acted on have their outcome
    Cancel(Named),
    /// Propose again, for the nodes that a finished proposal left undone
    Retry(propose::RetryArgs),
    /// Print the ApplyChange proposal that closes a daemon's conformance findings
    Harden(Box<harden::Args>),
    /// List what has been done to nodes, from their journals
    History(history::Args),
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Named {
    /// The TransitionProposal
    #[arg(value_parser = text::<ObjectName>)]
    name: ObjectName,
    #[command(flatten)]
    cluster: Cluster,
}

impl Named {
    async fn get(&self) -> Result<(Api<TransitionProposal>, TransitionProposal)> {
        let proposals = Api::all(self.cluster.connect().await?);
        let proposal = within(TIMEOUT, proposals.get(&self.name)).await?;
        Ok((proposals, proposal))
    }

    async fn steer(&self, change: Value, done: &str) -> Result<ExitCode> {
        let (proposals, proposal) = self.get().await?;
        if let Some(status) = proposal.status.filter(|status| status.phase.is_final()) {
            bail!("{} has already ended as {}", self.name, status.phase);
        }
        within(TIMEOUT, proposals.patch(&self.name, &PatchParams::default(), &Patch::Merge(json!({"spec": change}))))
            .await?;
        Ok(finish(&format!("{} {done}", self.name), ExitCode::SUCCESS))
    }
}

pub fn run(command: Command) -> ExitCode {
    cluster::run(async {
        match command {
            Command::Propose(args) => propose::propose(&args).await,
            Command::Approve(args) => answer::run(&args, ApprovalDecision::Approve).await,
            Command::Deny(args) => answer::run(&args, ApprovalDecision::Deny).await,
            Command::Pause(named) => named.steer(json!({"paused": true}), "paused").await,
            Command::Resume(named) => named.steer(json!({"paused": null}), "resumed").await,
            Command::Cancel(named) => named.steer(json!({"cancelled": true}), "cancelled").await,
            Command::Retry(args) => propose::retry(&args).await,
            Command::Harden(args) => harden::run(&args).await,
            Command::History(args) => history::run(&args).await,
        }
    })
}
