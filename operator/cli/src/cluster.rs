//! The flags and helpers of every command that talks to a cluster.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;
use kube::{Api, Client};

use crate::exit::{BAD_INPUT, FAILURE, fail};

/// The time limit of one request to the API server.
pub const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[group(skip)]
pub struct Cluster {
    /// The kubeconfig to use [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Cluster {
    pub async fn connect(&self) -> Result<Client> {
        Ok(nodevouch_cluster::connect_as(self.kubeconfig.as_deref(), self.context.clone()).await?)
    }
}

/// Lists all objects, and keeps only what `keep` returns for each.
pub async fn collect<K, T>(api: &Api<K>, mut keep: impl FnMut(K) -> T) -> Result<Vec<T>, nodevouch_cluster::Error>
where
    K: Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    let mut all = Vec::new();
    nodevouch_cluster::each(api, |object| all.push(keep(object))).await?;
    Ok(all)
}

/// Runs an async command to its end, and prints its error if it fails. An invalid spec counts as bad input.
pub fn run(command: impl Future<Output = Result<ExitCode>>) -> ExitCode {
    let result = crate::runtime::current_thread().map_err(Into::into).and_then(|runtime| runtime.block_on(command));
    result
        .unwrap_or_else(|error| fail(if error.is::<nodevouch_api::InvalidSpec>() { BAD_INPUT } else { FAILURE }, error))
}
