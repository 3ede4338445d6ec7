//! The flags and helpers of every command that talks to a cluster.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;
use kube::{Api, Client, config::Kubeconfig};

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
    /// The name of the kubeconfig's context that is used. `None` in a pod.
    pub fn context(&self) -> Option<String> {
        let read = || self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        self.context.clone().or_else(|| read().ok()?.current_context)
    }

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

/// One of the chart's ClusterRoles for people.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case", prefix = "nodevouch-")]
pub enum Role {
    Viewer,
    LogReader,
    Proposer,
    Approver,
    Admin,
}

/// Runs an async command to its end, and prints its error if it fails. An invalid spec counts as bad input. If the API
/// server forbids a call, the error names the `role` that allows the command.
pub fn run(role: Option<Role>, command: impl Future<Output = Result<ExitCode>>) -> ExitCode {
    let result = crate::runtime::current_thread().map_err(Into::into).and_then(|runtime| runtime.block_on(command));
    result.unwrap_or_else(|error| match role.filter(|_| is_forbidden(&error)) {
        Some(role) => fail(FAILURE, format!("{error:#}; this needs the ClusterRole {role}, so have it bound to you")),
        None => fail(if error.is::<nodevouch_api::InvalidSpec>() { BAD_INPUT } else { FAILURE }, error),
    })
}

/// Whether the API server has answered 403.
pub fn is_forbidden(error: &anyhow::Error) -> bool {
    error.downcast_ref::<nodevouch_cluster::Error>().is_some_and(|error| error.code() == Some(403))
}
