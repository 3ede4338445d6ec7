//! Serves the signed projections, over HTTP and over Idunn's snapshot query. Nothing here has the key.

use std::{
    num::NonZeroU32,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Router,
    extract::Path,
    http::{StatusCode, header},
    routing::get,
};
use nodevouch_evidence::{projection::record_key, rudp::MAX_DATAGRAM};
use nodevouch_host::now;
use nodevouch_verify::health::{Limiter, Projections, QueryServer};
use tokio::{net::UdpSocket, time::timeout};

/// HTTP answers with a projection a second, for all clients together.
const HTTP_RATE: NonZeroU32 = NonZeroU32::new(1000).unwrap();

/// A shared handle to the projections.
#[derive(Clone, Default)]
pub(super) struct Served(Arc<Mutex<Projections>>);

impl Served {
    pub(super) fn lock(&self) -> MutexGuard<'_, Projections> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the route for `GET /v1/health/<daemon id>/<contract>`.
    pub(super) fn router(self) -> Router {
        let limiter = Arc::new(Mutex::new(Limiter::per_second(HTTP_RATE)));
        let answer = async move |Path((daemon, contract)): Path<(String, String)>| {
            let allows = || limiter.lock().unwrap_or_else(PoisonError::into_inner).allows((), now());
            let answer = match self.lock().get(&record_key(&daemon, &contract), now()) {
                None => Err(StatusCode::NOT_FOUND),
                Some(_) if !allows() => Err(StatusCode::TOO_MANY_REQUESTS),
                Some(record) => Ok(([(header::CONTENT_TYPE, "application/vnd.msgpack")], record.bytes.clone())),
            };
            ([(header::CACHE_CONTROL, "no-store")], answer)
        };
        Router::new().route("/v1/health/{daemon}/{contract}", get(answer))
    }

    /// Answers snapshot queries.
    pub(super) async fn answer_queries(self, socket: UdpSocket) {
        let mut server = QueryServer::default();
        // One byte more than the limit, so that a datagram that is too large is not cut to fit.
        let mut buffer = vec![0; MAX_DATAGRAM + 1];
        loop {
            let wait = server.deadline().map_or(std::time::Duration::MAX, |deadline| deadline.since(now()));
            let reply = match timeout(wait, socket.recv_from(&mut buffer)).await {
                Ok(Ok((length, from))) => server.receive(from, &buffer[..length], &self.lock(), now()),
                Ok(Err(_)) | Err(_) => None,
            };
            for (to, datagram) in reply.into_iter().chain(server.take_due(now())) {
                let _ = socket.try_send_to(&datagram, to);
            }
        }
    }
}
