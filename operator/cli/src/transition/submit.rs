//! Names a new proposal, and then prints it, or creates it and waits for its decision.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ValueEnum;
use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ObjectMeta, PostParams},
};
use nodevouch_api::{DurationString, ObjectName, Phase, TransitionProposal, TransitionProposalSpec};
use nodevouch_cluster::within;
use nodevouch_control::decision::START_WITHIN;
use nodevouch_model::whole_seconds;

use super::{follow, show};
use crate::{
    cluster::{Cluster, TIMEOUT},
    exit::{FAILURE, finish},
    parse::validated,
};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Submission {
    /// What to call the new proposal [default: the action, the daemon and the time]
    #[arg(long = "name", value_name = "NAME", value_parser = validated::<ObjectName>)]
    new_name: Option<ObjectName>,
    /// Expire unless the first node has started by then [default: 23h, and with --output never]
    #[arg(long, value_name = "DURATION")]
    start_within: Option<DurationString>,
    /// Show what would be decided, and do nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait until the proposal has ended
    #[arg(long, conflicts_with = "output")]
    wait: bool,
    /// Print the manifest, and create nothing
    #[arg(long, short)]
    output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Yaml,
    Json,
}

impl Format {
    pub(super) fn render(self, proposal: &TransitionProposal) -> Result<String> {
        Ok(match self {
            Self::Yaml => serde_yaml::to_string(proposal)?,
            Self::Json => serde_json::to_string_pretty(proposal)?,
        })
    }
}

impl Submission {
    /// Returns a submission that only prints the manifest.
    pub(super) fn printing(new_name: Option<ObjectName>, format: Format) -> Self {
        Self { new_name, start_within: None, dry_run: false, wait: false, output: Some(format) }
    }

    /// Whether the manifest is only printed, and nothing may be created.
    pub(super) fn only_prints(&self) -> bool {
        self.output.is_some()
    }

    pub(super) async fn submit(&self, spec: TransitionProposalSpec, cluster: &Cluster) -> Result<ExitCode> {
        let proposal = self.manifest(spec)?;
        match self.output {
            Some(format) => Ok(finish(&format.render(&proposal)?, ExitCode::SUCCESS)),
            None => self.create(&Api::all(cluster.connect().await?), &proposal).await,
        }
    }

    /// Gives the spec its name and its deadline.
    pub(super) fn manifest(&self, spec: TransitionProposalSpec) -> Result<TransitionProposal> {
        let now = Timestamp::now();
        // A printed manifest may be applied at any later time, so it has no deadline by default.
        let default_span = self.output.is_none().then_some(START_WITHIN);
        let not_after = match self.start_within.as_ref().map(DurationString::duration).or(default_span) {
            Some(span) => Some(whole_seconds(now.checked_add(span)?)),
            None => None,
        };
        let subject = match (spec.has_several_daemons(), spec.only_if_stale) {
            (false, _) => spec.subject_names(),
            (true, true) => "stale".into(),
            (true, false) => "daemons".into(),
        };
        let stem = format!("{}-{subject:.200}", spec.action).to_lowercase();
        let dated = format!("{}-{}", stem.trim_end_matches(['.', '-']), now.strftime("%Y%m%d-%H%M%S"));
        let metadata = match (&self.new_name, self.output) {
            (Some(name), _) => ObjectMeta { name: Some(name.to_string()), ..Default::default() },
            (None, Some(_)) => ObjectMeta { name: Some(dated), ..Default::default() },
            (None, None) => ObjectMeta { generate_name: Some(format!("{dated}-")), ..Default::default() },
        };
        let spec = TransitionProposalSpec { dry_run: self.dry_run, not_after, ..spec };
        Ok(TransitionProposal { metadata, spec, status: None })
    }

    /// Creates the proposal and shows its decision. `--wait` follows it to its end.
    async fn create(&self, proposals: &Api<TransitionProposal>, proposal: &TransitionProposal) -> Result<ExitCode> {
        let decided = create_and_decide(proposals, proposal).await?;
        let phase = decided.status.as_ref().map_or(Phase::Pending, |status| status.phase);
        let code = finish(&show::proposal(&decided), exit_code_for(phase));
        if !self.wait {
            return Ok(code);
        }
        let status = follow::to_the_end(proposals, &decided).await?;
        let message = format!("{} {}: {}", decided.name_any(), status.phase, status.message);
        if status.phase == Phase::Succeeded { Ok(finish(&message, code)) } else { bail!(message) }
    }
}

/// Creates the proposal, and returns it once it is decided. A dry run is then deleted.
pub(super) async fn create_and_decide(
    proposals: &Api<TransitionProposal>,
    proposal: &TransitionProposal,
) -> Result<TransitionProposal> {
    let created = within(TIMEOUT, proposals.create(&PostParams::default(), proposal)).await?;
    let decided = follow::until(proposals, &created, |status| status.phase != Phase::Pending).await;
    if proposal.spec.dry_run {
        let _ = within(TIMEOUT, proposals.delete(&created.name_any(), &DeleteParams::default())).await;
    }
    decided
}

/// Returns the exit code for a proposal that is in `phase` just after its decision.
fn exit_code_for(phase: Phase) -> ExitCode {
    match phase {
        Phase::Rejected | Phase::Failed | Phase::Expired => FAILURE.into(),
        Phase::Pending
        | Phase::AwaitingApproval
        | Phase::Running
        | Phase::Succeeded
        | Phase::Cancelled
        | Phase::DryRun => ExitCode::SUCCESS,
    }
}
