//! Serves the webhook's two paths over TLS.

use std::{net::SocketAddr, time::Duration};

use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use kube::{
    Client,
    api::DynamicObject,
    core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use nodevouch_cluster::{Error, serve_over};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{certificate, registry, stamp};

/// The largest request. It has room for two objects of etcd's largest size.
const MAX_REVIEW: usize = 4 << 20;

/// The webhook's settings.
pub struct WebhookOptions {
    pub address: SocketAddr,
    /// How long a certificate is valid. It is replaced after half of that.
    pub certificate_lifetime: Duration,
}

/// The running webhook. Dropping this handle ends it.
pub(crate) struct Webhook {
    certificate: watch::Receiver<Option<TlsAcceptor>>,
    _tasks: JoinSet<()>,
}

impl Webhook {
    pub(crate) async fn start(client: Client, options: WebhookOptions) -> Result<Self, Error> {
        let listener = TcpListener::bind(options.address)
            .await
            .map_err(|error| Error::Listen("the webhook", options.address, error))?;
        let (serving, certificate) = watch::channel(None);
        let mut tasks = JoinSet::new();
        tasks.spawn(certificate::maintain(client.clone(), options.certificate_lifetime, serving));
        let router = Router::new()
            .route(
                "/registry",
                post(async |body: Bytes| answer(&body, async |request| registry::review(&request)).await),
            )
            .route(
                "/stamp",
                post(move |body: Bytes| async move {
                    answer(&body, async |request| stamp::review(client, &request).await).await
                }),
            );
        let current = certificate.clone();
        tasks.spawn(serve_over(listener, router.layer(DefaultBodyLimit::max(MAX_REVIEW)), move |stream| {
            let acceptor = current.borrow().clone();
            async move { acceptor?.accept(stream).await.ok() }
        }));
        Ok(Self { certificate, _tasks: tasks })
    }

    /// Whether the webhook has a certificate that the API server trusts. The replica is not ready before that.
    pub(crate) fn is_serving(&self) -> bool {
        self.certificate.borrow().is_some()
    }
}

/// Parses an AdmissionReview, and answers it with the result of `review`.
async fn answer(
    body: &[u8],
    review: impl AsyncFnOnce(AdmissionRequest<DynamicObject>) -> AdmissionResponse,
) -> Response {
    let request =
        serde_json::from_slice::<AdmissionReview<DynamicObject>>(body).ok().and_then(|review| review.try_into().ok());
    let Some(request) = request else { return StatusCode::BAD_REQUEST.into_response() };
    let answer = serde_json::to_vec(&review(request).await.into_review()).ok();
    answer
        .map(|answer| ([(header::CONTENT_TYPE, "application/json")], answer))
        .ok_or(StatusCode::BAD_REQUEST)
        .into_response()
}
