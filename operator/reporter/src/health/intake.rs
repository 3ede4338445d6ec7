//! Where the transports hand statements in, and the main loop picks changed findings up. A heartbeat that changes
//! nothing does not wake that loop.

use std::sync::{Arc, Mutex, PoisonError};

use axum::{Router, routing::get};
use nodevouch_evidence::{ADMITTED, Received, Refusal, rudp};
use nodevouch_host::clocks;
use nodevouch_model::Clocks;
use nodevouch_verify::health::{Admissions, Projector};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use tokio::sync::Notify;

use super::served::Served;

/// How a statement arrived. This is a metric's label.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Transport {
    Socket,
    Rudp,
}

/// A shared handle to the node's [`Admissions`].
#[derive(Clone)]
pub(super) struct HealthIntake {
    /// The projector is there once projections are served, and their key has been loaded.
    state: Arc<Mutex<(Admissions, Option<Projector>)>>,
    pub(super) served: Served,
    changed: Arc<Notify>,
    /// The statements by transport and result. No label holds anything that a sender chose.
    counts: Family<[(&'static str, &'static str); 2], Counter>,
}

impl HealthIntake {
    pub(super) fn new(admissions: Admissions) -> Self {
        Self {
            state: Arc::new(Mutex::new((admissions, None))),
            served: Served::default(),
            changed: Arc::default(),
            counts: Family::default(),
        }
    }

    /// Starts to sign projections, beginning with those of the statements that are current.
    pub(super) fn set_projector(&self, projector: Projector) {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).1 = Some(projector);
        self.with(|_, _| ());
    }

    /// Runs `work` with the admissions locked, brings the projections up to date, and wakes the main loop if a finding
    /// may have changed.
    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Admissions, Clocks) -> T) -> T {
        let (admissions, projector) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let clocks = clocks();
        let result = work(admissions, clocks);
        if let Some(projector) = projector {
            projector.update(admissions, &mut self.served.lock(), clocks);
        }
        if admissions.has_changes() {
            self.changed.notify_one();
        }
        result
    }

    /// Decodes and admits what a transport has received, or takes the transport's own refusal. Counts the result, and
    /// returns it as the answer for the sender.
    pub(super) fn submit(&self, transport: Transport, received: Result<&[u8], Refusal>) -> Result<(), Refusal> {
        let result = received.and_then(|bytes| {
            let statement = match transport {
                Transport::Socket => Received::decode(bytes).map_err(|refusal| (refusal, Received::daemon_in(bytes))),
                Transport::Rudp => rudp::open_envelope(bytes).map_err(|refusal| (refusal, rudp::record_key(bytes))),
            };
            self.with(|admissions, clocks| match statement {
                Ok(statement) => admissions.admit(&statement, clocks),
                Err((refusal, daemon)) => {
                    if let Some(daemon) = daemon {
                        admissions.record_refusal(daemon, refusal);
                    }
                    Err(refusal)
                }
            })
        });
        self.counts.get_or_create(&[("transport", transport.into()), ("result", answer(result))]).inc();
        result
    }

    /// Waits until a finding may have changed.
    pub(super) async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Returns the route for `/metrics`.
    pub(super) fn metrics(&self) -> Router {
        let mut registry = Registry::default();
        let help = "Health statements that were admitted, or refused for each reason";
        registry.register("nodevouch_health_statements", help, self.counts.clone());
        let registry = Arc::new(registry);
        let scrape = async move || {
            let mut text = String::new();
            let _ = encode(&mut text, &registry);
            nodevouch_cluster::metrics_response(text)
        };
        Router::new().route("/metrics", get(scrape))
    }
}

/// Returns the word for a result, as both the sender and the metric get it.
pub(super) fn answer(result: Result<(), Refusal>) -> &'static str {
    result.map_or_else(Into::into, |()| ADMITTED)
}
