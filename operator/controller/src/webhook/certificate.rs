//! The webhook's certificate. Each replica signs its own, keeps the key in memory, and adds the certificate to the
//! configurations' `caBundle`. So no Secret exists, no replica waits for another, and the chart holds nothing random.
//!
//! A certificate is served once it has been in both configurations for 2 s. The replica replaces it after half of
//! `--certificate-lifetime`, which is 30 days by default, and puts it back if something removes it from a bundle.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, Patch},
    runtime::watcher::Config,
};
use nodevouch_cluster::{Change, Watch, within};
use rcgen::{CertificateParams, DnType, KeyPair};
use serde::Deserialize;
use serde_json::json;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs},
};

use crate::writes::{WRITE_TIMEOUT, patching};

/// The name of both webhook configurations, the validating one and the mutating one.
const CONFIGURATION: &str = "nodevouch";
/// A bundle keeps only this many certificates, the newest ones.
const MAX_BUNDLE: usize = 48;
/// A replica moves its certificate to the end of the bundle if it is among this many that would be dropped first.
const BUNDLE_MARGIN: usize = 8;
/// How long every API server gets to see a new certificate, before that is served.
const PROPAGATION_DELAY: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// How far a certificate is backdated, in case an API server's clock is behind.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);

type Failure = Box<dyn std::error::Error + Send + Sync>;

struct Certificate {
    host: String,
    pem: pem::Pem,
    acceptor: TlsAcceptor,
    made: Instant,
    /// When the certificate was first seen in every bundle.
    published: Option<Instant>,
}

/// A webhook configuration: the validating one or the mutating one.
struct Configuration {
    api: Api<DynamicObject>,
    _watch: Watch,
    listed: bool,
    /// The configuration's webhooks, and its resource version. `None` while it does not exist.
    hooks: Option<(Vec<Hook>, Option<String>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hook {
    name: String,
    client_config: WebhookClientConfig,
}

/// Keeps `serving` at a certificate that the API server trusts, and replaces it after half of `lifetime`.
pub(super) async fn maintain(client: Client, lifetime: Duration, serving: watch::Sender<Option<TlsAcceptor>>) {
    let (inbox, mut changes) = mpsc::channel(8);
    let kinds = [
        ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ApiResource::erase::<MutatingWebhookConfiguration>(&()),
    ];
    let mut configurations = [0, 1].map(|index| {
        let own = Config::default().fields(&format!("metadata.name={CONFIGURATION}")).timeout(45);
        let api = Api::<DynamicObject>::all_with(client.clone(), &kinds[index]);
        let _watch = Watch::start(api.clone(), own, RETRY_DELAY * 2, inbox.clone(), move |change| (index, change));
        Configuration { api, _watch, listed: false, hooks: None }
    });
    // The certificate that is served, followed by its successor while that is being published.
    let mut certificates = Vec::new();
    let mut was_failing = false;
    loop {
        let mut next = Instant::now() + lifetime;
        if configurations.iter().all(|configuration| configuration.listed) {
            let result = reconcile(&configurations, &mut certificates, lifetime, &serving).await;
            if let Err(error) = &result
                && !was_failing
            {
                tracing::warn!(%error, "cannot publish the webhook's certificate; trying again");
            }
            was_failing = result.is_err();
            next = result.unwrap_or(Instant::now() + RETRY_DELAY);
        }
        tokio::select! {
            Some((index, change)) = changes.recv() => configurations[index].apply(change),
            () = sleep_until(next) => {}
        }
    }
}

impl Configuration {
    fn apply(&mut self, change: Change<DynamicObject>) {
        match change {
            Change::Applied { object, .. } => {
                let hooks = Vec::deserialize(&object.data["webhooks"]).unwrap_or_default();
                self.hooks = Some((hooks, object.metadata.resource_version));
            }
            Change::Deleted { .. } => self.hooks = None,
            Change::Synced => self.listed = true,
            Change::Lost => {}
        }
    }
}

/// Makes a certificate if one is due, patches one configuration that lacks ours, or else serves the newest once it has
/// propagated. Returns when to run again, if no configuration changes before.
async fn reconcile(
    configurations: &[Configuration],
    certificates: &mut Vec<Certificate>,
    lifetime: Duration,
    serving: &watch::Sender<Option<TlsAcceptor>>,
) -> Result<Instant, Failure> {
    let now = Instant::now();
    let found =
        || configurations.iter().filter_map(|configuration| Some((&configuration.api, configuration.hooks.as_ref()?)));
    let host = found().find_map(|(_, (hooks, _))| host(&hooks.first()?.client_config));
    let host = host.ok_or_else(|| format!("there is no webhook configuration {CONFIGURATION}; install the chart"))?;
    if certificates.last().is_none_or(|newest| newest.host != host || now >= newest.made + lifetime / 2) {
        certificates.truncate(1);
        certificates.push(Certificate::new(host, lifetime)?);
    }
    for (api, (hooks, version)) in found() {
        let patched = hooks.iter().filter_map(|hook| {
            let bundle = bundle(&hook.client_config, certificates)?;
            Some(json!({"name": hook.name, "clientConfig": {"caBundle": k8s_openapi::ByteString(bundle.into_bytes())}}))
        });
        let patched: Vec<_> = patched.collect();
        if !patched.is_empty() {
            let patch = json!({"metadata": {"resourceVersion": version}, "webhooks": patched});
            let params = patching();
            return match within(WRITE_TIMEOUT, api.patch(CONFIGURATION, &params, &Patch::Strategic(patch))).await {
                Err(error) if !error.is_race() => Err(error.into()),
                _ => Ok(now + RETRY_DELAY),
            };
        }
    }
    let newest = certificates.last_mut().ok_or("no certificate was made")?;
    let propagated = *newest.published.get_or_insert(now) + PROPAGATION_DELAY;
    let renewal = newest.made + lifetime / 2;
    if now < propagated {
        return Ok(propagated);
    }
    serving.send_replace(Some(newest.acceptor.clone()));
    certificates.drain(..certificates.len() - 1);
    Ok(renewal)
}

/// The name under which the API server calls the webhook.
fn host(client: &WebhookClientConfig) -> Option<String> {
    let of_url =
        || Some(client.url.as_ref()?.parse::<axum::http::Uri>().ok()?.host()?.trim_matches(['[', ']']).to_owned());
    client.service.as_ref().map(|service| format!("{}.{}.svc", service.name, service.namespace)).or_else(of_url)
}

/// Returns the bundle to write. `None` if the stored one has all of `ours`, and none of them within the margin.
fn bundle(client: &WebhookClientConfig, ours: &[Certificate]) -> Option<String> {
    let mut all = client.ca_bundle.as_ref().and_then(|bundle| pem::parse_many(&bundle.0).ok()).unwrap_or_default();
    let safe = &all[all.len().saturating_sub(MAX_BUNDLE - BUNDLE_MARGIN)..];
    if ours.iter().all(|certificate| safe.contains(&certificate.pem)) {
        return None;
    }
    all.retain(|other| ours.iter().all(|certificate| certificate.pem != *other));
    all.extend(ours.iter().map(|certificate| certificate.pem.clone()));
    Some(pem::encode_many(&all[all.len().saturating_sub(MAX_BUNDLE)..]))
}

impl Certificate {
    fn new(host: String, lifetime: Duration) -> Result<Self, Failure> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::new([host.clone()])?;
        let now = Timestamp::now();
        params.distinguished_name.push(DnType::CommonName, format!("nodevouch {}", nodevouch_cluster::instance_id()));
        params.not_before = std::time::SystemTime::from(now - CLOCK_SKEW).into();
        params.not_after = std::time::SystemTime::from(now.checked_add(lifetime)?).into();
        let certificate = params.self_signed(&key)?;
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into())?;
        let pem = pem::Pem::new("CERTIFICATE", certificate.der().to_vec());
        Ok(Self { host, pem, acceptor: Arc::new(config).into(), made: Instant::now(), published: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replicas_that_come_and_go_never_push_out_one_that_stays() {
        let new = || [Certificate::new("localhost".into(), Duration::from_secs(60)).unwrap()];
        let stays = new();
        let mut client = WebhookClientConfig::default();
        let mut publish = |ours: &[Certificate]| {
            client.ca_bundle =
                bundle(&client, ours).map(|bundle| k8s_openapi::ByteString(bundle.into())).or(client.ca_bundle.take());
            pem::parse_many(&client.ca_bundle.as_ref().unwrap().0).unwrap()
        };
        for _ in 0..MAX_BUNDLE * 2 {
            publish(&stays);
            let all = publish(&new());
            assert!(all.len() <= MAX_BUNDLE && all.contains(&stays[0].pem));
        }
    }
}
