//! The commands with which people propose, approve and pause transitions.

mod answer;
mod eligibility;
mod follow;
mod harden;
mod named;
mod propose;
mod show;
mod stale;
mod submit;

use std::process::ExitCode;

use nodevouch_api::ApprovalDecision;
use serde_json::json;

use self::named::NamedProposal;
use crate::cluster::{self, Role};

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
    /// Pause a proposal, so that no further node starts
    Pause(NamedProposal),
    /// Let a paused proposal go on
    Resume(NamedProposal),
    /// End a proposal, once the nodes that have been acted on have their outcome
    Cancel(NamedProposal),
    /// Propose again, for the nodes that a finished proposal left undone
    Retry(propose::RetryArgs),
    /// Print the ApplyChange proposal that closes a daemon's conformance findings
    Harden(Box<harden::Args>),
}

pub fn run(command: Command) -> ExitCode {
    let role = match command {
        Command::Propose(_) | Command::Retry(_) | Command::Pause(_) | Command::Resume(_) | Command::Cancel(_) => {
            Role::Proposer
        }
        Command::Approve(_) | Command::Deny(_) => Role::Approver,
        Command::Harden(_) => Role::Viewer,
    };
    cluster::run(Some(role), async {
        match command {
            Command::Propose(args) => propose::propose(&args).await,
            Command::Approve(args) => answer::run(&args, ApprovalDecision::Approve).await,
            Command::Deny(args) => answer::run(&args, ApprovalDecision::Deny).await,
            Command::Pause(named) => named.patch_spec(json!({"paused": true}), "paused").await,
            Command::Resume(named) => named.patch_spec(json!({"paused": null}), "resumed").await,
            Command::Cancel(named) => named.patch_spec(json!({"cancelled": true}), "cancelled").await,
            Command::Retry(args) => propose::retry(&args).await,
            Command::Harden(args) => harden::run(&args).await,
        }
    })
}
