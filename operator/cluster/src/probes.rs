//! The liveness and readiness probes, which the operator, the reporter and the executor serve on `--probe-port`.
//!
//! `/livez` passes while the main loop makes progress. `/readyz` also needs the program to have said that it is ready.
//! From then on an outage of the API server alone fails neither: it must not restart or unready all of our pods at
//! once.

use std::{net::SocketAddr, time::Duration};

use axum::{Router, http::StatusCode, routing::get};
use tokio::{net::TcpListener, sync::watch, time::Instant};

use crate::{Error, serve_http};

/// Both probes fail if the main loop has made no progress for this long.
const STUCK_AFTER: Duration = Duration::from_secs(30);
const FOR_GOOD: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(Clone, Copy)]
struct State {
    last_progress: Instant,
    /// `None` until the program is first ready.
    ready_until: Option<Instant>,
}

/// The main loop's handle on its probes.
pub struct Probes(watch::Sender<State>);

impl Probes {
    /// Serves the probes, and the routes of `others` beside them. With no address, nothing is served.
    pub async fn serve(address: Option<SocketAddr>, others: Router) -> Result<Self, Error> {
        let (sender, state) = watch::channel(State { last_progress: Instant::now(), ready_until: None });
        if let Some(address) = address {
            let listener = TcpListener::bind(address).await.map_err(|error| Error::Listen("probes", address, error))?;
            let probe = |needs_ready: bool| {
                let state = state.clone();
                get(async move || match *state.borrow() {
                    State { last_progress, .. } if last_progress.elapsed() > STUCK_AFTER => {
                        (StatusCode::SERVICE_UNAVAILABLE, "stuck\n")
                    }
                    State { ready_until: None, .. } if needs_ready => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
                    State { ready_until: Some(until), .. } if needs_ready && until <= Instant::now() => {
                        (StatusCode::SERVICE_UNAVAILABLE, "stuck, or cannot write a worse verdict\n")
                    }
                    _ => (StatusCode::OK, "ok\n"),
                })
            };
            tokio::spawn(serve_http(listener, others.route("/livez", probe(false)).route("/readyz", probe(true))));
        }
        Ok(Self(sender))
    }

    /// Records that the main loop has made progress. Call it on every iteration.
    pub fn record_progress(&self) {
        self.0.send_modify(|state| state.last_progress = Instant::now());
    }

    /// Makes the program ready, for good.
    pub fn ready(&self) {
        self.ready_for(FOR_GOOD);
    }

    /// Makes the program ready for this long from now, and no longer.
    pub fn ready_for(&self, time: Duration) {
        self.0.send_modify(|state| state.ready_until = Some(Instant::now() + time));
    }
}
