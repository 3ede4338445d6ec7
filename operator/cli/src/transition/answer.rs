//! `nodevouch approve` and `nodevouch deny`: create a TransitionApproval, and say whether it counts.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use kube::{
    Api, Resource, ResourceExt,
    api::{ObjectMeta, PostParams},
};
use nodevouch_api::{
    ApprovalDecision, Identifier, Phase, ProposalStatus, TaggedDigest, TransitionApproval, TransitionApprovalSpec,
};
use nodevouch_cluster::within;

use super::{eligibility, follow, named::NamedProposal, show};
use crate::{
    cluster::TIMEOUT,
    exit::{BAD_INPUT, fail, finish},
    parse::validated,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    proposal: NamedProposal,
    /// Do not ask before approving
    #[arg(long, short)]
    yes: bool,
    /// Answer only if this is still the proposal's digest
    #[arg(long, value_parser = validated::<TaggedDigest>)]
    digest: Option<TaggedDigest>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = validated::<Identifier>)]
    reason: Option<Identifier>,
}

pub(super) async fn run(args: &Args, decision: ApprovalDecision) -> Result<ExitCode> {
    let (proposals, found) = args.proposal.get().await?;
    let name = &args.proposal.name;
    let proposal = follow::until(&proposals, &found, |status| status.phase != Phase::Pending).await?;
    let status = proposal.status.clone().unwrap_or_default();
    ensure!(!status.phase.is_final(), "{name} has already ended as {}: {}", status.phase, status.message);
    let digest =
        status.digest.and_then(|digest| TaggedDigest::try_from(digest).ok()).context("it has no decision yet")?;
    ensure!(
        args.digest.as_ref().is_none_or(|given| *given == digest),
        "the digest of {name} is now {digest}; review it again"
    );
    let generate_name = Some(format!("{name:.200}-"));
    let owner_references = proposal.owner_ref(&()).map(|owner| vec![owner]);
    let approval = TransitionApproval {
        metadata: ObjectMeta { generate_name, owner_references, ..Default::default() },
        spec: TransitionApprovalSpec {
            proposal: name.clone(),
            digest,
            decision,
            reason: args.reason.clone(),
            author: None,
        },
    };
    if let Some(why) = eligibility::why_ignored(proposals.clone().into_client(), &proposal, &approval).await? {
        bail!("your answer would not count, so none was created: {why}");
    }
    finish(&show::proposal(&proposal), ExitCode::SUCCESS);
    if decision == ApprovalDecision::Approve && !args.yes {
        if !io::stdin().is_terminal() {
            return Ok(fail(BAD_INPUT, "there is no terminal to ask on; give --yes"));
        }
        eprint!("Approve exactly this? [y/N] ");
        let typed = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(matches!(&*typed.trim().to_lowercase(), "y" | "yes"), "nothing was approved");
    }
    let approvals = Api::<TransitionApproval>::all(proposals.clone().into_client());
    let created = within(TIMEOUT, approvals.create(&PostParams::default(), &approval)).await?.name_any();
    let our_approval =
        |status: &ProposalStatus| status.approvals.iter().find(|approval| approval.name == created).cloned();
    let after = follow::until(&proposals, &proposal, |status| {
        our_approval(status).is_some() || status.phase.is_final() || status.halt.is_some()
    });
    let status = after.await?.status.unwrap_or_default();
    let Some(approval) = our_approval(&status) else { bail!("{created} came too late: {}", status.message) };
    if let Some(why) = approval.ignored {
        bail!("{created} does not count: {why}");
    }
    let message = format!("Your answer is recorded as {created}.\n{name} is {}: {}", status.phase, status.message);
    Ok(finish(&message, ExitCode::SUCCESS))
}
