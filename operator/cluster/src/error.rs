//! Why a call to the API server, or the start of a program, has failed.

use std::{io, time::Duration};

/// An error in dealing with the cluster. Its message is meant for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no cluster to talk to; run in a pod, or set KUBECONFIG: {0}")]
    Config(Box<kube::config::InferConfigError>),
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(Box<kube::config::KubeconfigError>),
    #[error("{0} does not hold the URL of a proxy")]
    Proxy(&'static str),
    #[error("{}", describe(.0))]
    Api(Box<kube::Error>),
    #[error("the API server did not answer in {0:?}")]
    Timeout(Duration),
    #[error("cannot serve {0} on {1}: {2}")]
    Listen(&'static str, std::net::SocketAddr, io::Error),
    #[error("cannot listen for signals: {0}")]
    Signals(io::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(Box::new(error))
    }
}

/// Returns the API server's own message, or else the innermost cause.
fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return format!("{} ({})", status.message, status.code);
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.last().map(|cause| format!("cannot reach the API server: {cause}")).unwrap_or_default()
}

impl Error {
    /// Whether someone else wrote, made or deleted the object first. The watch will show how, so that is no cause for
    /// alarm.
    pub fn is_race(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }

    /// Treats a [lost race](Self::is_race) as a success.
    pub fn ignore_race(result: Result<(), Self>) -> Result<(), Self> {
        result.or_else(|error| if error.is_race() { Ok(()) } else { Err(error) })
    }

    /// The messages of the causes that the API server has listed, such as the disruption budget behind a refusal.
    pub fn causes(&self) -> Vec<&str> {
        let Self::Api(error) = self else { return Vec::new() };
        let kube::Error::Api(status) = &**error else { return Vec::new() };
        status.details.iter().flat_map(|details| &details.causes).map(|cause| &*cause.message).collect()
    }

    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        let Self::Api(error) = self else { return None };
        if let kube::Error::Api(status) = &**error { Some(status.code) } else { None }
    }
}
