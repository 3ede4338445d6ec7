//! The liveness and readiness probes, which the operator, the reporter and the executor serve on `--probe-port`.
//!
//! `/livez` passes while the main loop makes progress. `/readyz` also needs the program to have said that it is ready.
//! From then on neither depends on the API server: its outage must not restart or unready all of our pods at once.

use std::{net::SocketAddr, time::Duration};

use axum::{Router, http::StatusCode, routing::get};
use tokio::{net::TcpListener, sync::watch, time::Instant};

use crate::{Error, serve_http};

/// Both probes fail if the main loop has made no progress for this long.
const STUCK_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
struct State {
    last_progress: Instant,
    ready: bool,
}

/// The main loop's handle on its probes.
pub struct Probes(watch::Sender<State>);

impl Probes {
    /// Serves the probes, and the routes of `others` beside them. With no address, nothing is served.
    pub async fn serve(address: Option<SocketAddr>, others: Router) -> Result<Self, Error> {
        let (sender, state) = watch::channel(State { last_progress: Instant::now(), ready: false });
        if let Some(address) = address {
            let listener = TcpListener::bind(address).await.map_err(|error| Error::Listen("probes", address, error))?;
            let probe = |needs_ready: bool| {
                let state = state.clone();
                get(async move || match *state.borrow() {
                    State { last_progress, .. } if last_progress.elapsed() > STUCK_AFTER => {
                        (StatusCode::SERVICE_UNAVAILABLE, "stuck\n")
                    }
                    State { ready: false, .. } if needs_ready => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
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
        self.0.send_modify(|state| state.ready = true);
    }
}
