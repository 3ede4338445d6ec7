//! Connects to the API server, and makes calls that are sure to end.

use std::{path::Path, time::Duration};

use kube::{
    Api, Client, Config,
    api::{ListParams, Patch},
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::{Error, proxy};

/// A client for the cluster of the pod or of `KUBECONFIG`. Its default namespace is `namespace`, if that is given.
pub async fn connect(namespace: Option<String>) -> Result<Client, Error> {
    Ok(Client::try_from(infer(namespace).await?)?)
}

/// Like [`connect`], but the client never repeats a request by itself. A repeat could come after the caller has stopped
/// wanting it, and the caller would see a timeout in place of the API server's refusal.
pub async fn connect_without_retries(namespace: Option<String>) -> Result<Client, Error> {
    let mut config = infer(namespace).await?;
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}

async fn infer(namespace: Option<String>) -> Result<Config, Error> {
    let mut config = Config::infer().await.map_err(|error| Error::Config(Box::new(error)))?;
    config.connect_timeout = Some(Duration::from_secs(5));
    config.default_namespace = namespace.unwrap_or(config.default_namespace);
    Ok(config)
}

/// A client for the CLI, by its `--kubeconfig` and `--context`. Where one is `None`, it is chosen as kubectl would, and
/// so is the proxy. No other thread may be running.
pub async fn connect_as(kubeconfig: Option<&Path>, context: Option<String>) -> Result<Client, Error> {
    let options = KubeConfigOptions { context, ..Default::default() };
    let load = async {
        let config = match kubeconfig {
            None if options.context.is_none() => return infer(None).await,
            None => Config::from_kubeconfig(&options).await,
            Some(path) => async { Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await }.await,
        };
        config.map_err(|error| Error::Kubeconfig(error.into()))
    };
    // kube would apply these variables by rules of its own. Without them, it gives only the kubeconfig's `proxy-url`.
    let hidden = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"].map(|name| (name, None::<&str>));
    let mut config = temp_env::async_with_vars(hidden, load).await?;
    if config.proxy_url.is_none() {
        config.proxy_url = proxy::from_environment(&config.cluster_url, |name| std::env::var(name).ok())?;
    }
    Ok(Client::try_from(config)?)
}

/// Makes a JSON patch from a JSON array of operations.
pub fn json_patch(operations: serde_json::Value) -> Result<Patch<()>, Error> {
    Ok(Patch::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?))
}

/// Awaits a call to the API server, for no longer than `limit`.
pub async fn within<T>(limit: Duration, call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    Ok(tokio::time::timeout(limit, call).await.map_err(|_| Error::Timeout(limit))??)
}

/// Lists a resource a page at a time, and passes each object to `visit`.
pub async fn each<K>(api: &Api<K>, visit: impl FnMut(K)) -> Result<(), Error>
where
    K: Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    each_matching(api, ListParams::default(), visit).await
}

/// Like [`each`], for the objects that the selectors of `params` match.
pub async fn each_matching<K>(api: &Api<K>, params: ListParams, mut visit: impl FnMut(K)) -> Result<(), Error>
where
    K: Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    let mut params = params.limit(250);
    loop {
        let page = within(Duration::from_secs(60), api.list(&params)).await?;
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        page.items.into_iter().for_each(&mut visit);
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
