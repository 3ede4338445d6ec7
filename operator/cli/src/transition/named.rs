//! The arguments that name an existing proposal, and `pause`, `resume` and `cancel`, which only patch its spec.

use std::process::ExitCode;

use anyhow::{Result, bail};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use nodevouch_api::{ObjectName, TransitionProposal};
use nodevouch_cluster::within;
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, TIMEOUT},
    exit::finish,
    parse::validated,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct NamedProposal {
    /// The TransitionProposal
    #[arg(value_parser = validated::<ObjectName>)]
    pub(super) name: ObjectName,
    #[command(flatten)]
    pub(super) cluster: Cluster,
}

impl NamedProposal {
    /// Connects, and returns the API of proposals and this proposal.
    pub(super) async fn get(&self) -> Result<(Api<TransitionProposal>, TransitionProposal)> {
        let proposals = Api::all(self.cluster.connect().await?);
        let proposal = within(TIMEOUT, proposals.get(&self.name)).await?;
        Ok((proposals, proposal))
    }

    /// Merges `change` into the proposal's spec, and prints its name and `done`. It fails if the proposal has ended.
    pub(super) async fn patch_spec(&self, change: Value, done: &str) -> Result<ExitCode> {
        let (proposals, proposal) = self.get().await?;
        if let Some(status) = proposal.status.filter(|status| status.phase.is_final()) {
            bail!("{} has already ended as {}", self.name, status.phase);
        }
        within(TIMEOUT, proposals.patch(&self.name, &PatchParams::default(), &Patch::Merge(json!({"spec": change}))))
            .await?;
        Ok(finish(&format!("{} {done}", self.name), ExitCode::SUCCESS))
    }
}
