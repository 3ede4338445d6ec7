//! Waits on a proposal. It polls, because the rollout may well restart what a watch depends on.

use std::{io::IsTerminal, time::Duration};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use kube::{Api, ResourceExt};
use nodevouch_api::{ProposalStatus, TransitionProposal, printable};
use nodevouch_cluster::within;
use tokio::time::{Instant, sleep};

use crate::{cluster::TIMEOUT, node_sets};

/// How long to wait for the operator to answer, and how long to put up with failed requests. It is longer than the
/// operator waits for a daemon's evidence before it decides.
const MAX_WAIT: Duration = Duration::from_secs(75);

/// Gets the proposal again and again until `done`, and returns it. It fails if the proposal is deleted or replaced.
async fn poll(
    proposals: &Api<TransitionProposal>,
    proposal: &TransitionProposal,
    mut done: impl FnMut(&ProposalStatus) -> Result<bool>,
) -> Result<TransitionProposal> {
    let name = proposal.name_any();
    let mut last_answer = Instant::now();
    let mut pause = Duration::from_millis(50);
    loop {
        match within(TIMEOUT, proposals.get(&name)).await {
            Ok(found) => {
                ensure!(found.uid() == proposal.uid(), "{name} has been deleted and made again");
                if done(&found.status.clone().unwrap_or_default())? {
                    return Ok(found);
                }
                last_answer = Instant::now();
            }
            Err(error) if error.code().is_some_and(|code| code == 404) || last_answer.elapsed() > MAX_WAIT => {
                return Err(error.into());
            }
            Err(_) => {}
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(500));
    }
}

/// Waits until `done`, for at most [`MAX_WAIT`]. It is for what the operator does at once, such as deciding.
pub(super) async fn until(
    proposals: &Api<TransitionProposal>,
    proposal: &TransitionProposal,
    done: impl Fn(&ProposalStatus) -> bool,
) -> Result<TransitionProposal> {
    let name = proposal.name_any();
    let began = Instant::now();
    let mut answered = poll(proposals, proposal, |status| {
        ensure!(
            began.elapsed() < MAX_WAIT,
            "the operator has not answered, and {name} is still {}; see its pods",
            status.phase
        );
        Ok(done(status))
    })
    .await?;
    node_sets::expand(&proposals.clone().into_client(), &mut answered).await?;
    Ok(answered)
}

/// Waits until the proposal has ended. It shows a progress bar or, if there is no terminal, a line for each change.
pub(super) async fn to_the_end(
    proposals: &Api<TransitionProposal>,
    proposal: &TransitionProposal,
) -> Result<ProposalStatus> {
    let bar =
        ProgressBar::new(0).with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")?);
    let ended = poll(proposals, proposal, |status| {
        let message = printable(&format!("{}: {}", status.phase, status.message), 600);
        if !std::io::stderr().is_terminal() && message != bar.message() && !status.phase.is_final() {
            eprintln!("{}/{} {message}", status.nodes.done(), status.nodes.len());
        }
        bar.set_length(status.nodes.len() as u64);
        bar.set_position(status.nodes.done() as u64);
        bar.set_message(message);
        Ok(status.phase.is_final())
    })
    .await;
    bar.finish_and_clear();
    Ok(ended?.status.unwrap_or_default())
}
