//! Serves projections at `GET /v1/health/<daemon id>/<contract>`. Each answer is signed on request, from the statements
//! that are current at that moment.

use std::{
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError},
};

use axum::{
    Router,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use nodevouch_evidence::SigningKey;
use nodevouch_verify::health::Limiter;

use super::intake::HealthIntake;

/// Signed answers a second, for all clients together.
const RATE: NonZeroU32 = NonZeroU32::new(1000).unwrap();

/// The state that all requests share.
struct Projector {
    intake: HealthIntake,
    key: SigningKey,
    /// The id of this run of the reporter, within which `sequence` counts the answers.
    incarnation: String,
    sequence: u64,
    limiter: Limiter<()>,
}

/// Returns the route, whose answers are signed with `key`.
pub(super) fn router(intake: HealthIntake, key: SigningKey) -> Router {
    let incarnation = nodevouch_cluster::instance_id();
    let limiter = Limiter::per_second(RATE);
    let projector = Arc::new(Mutex::new(Projector { intake, key, incarnation, sequence: 0, limiter }));
    Router::new().route("/v1/health/{daemon}/{contract}", get(project)).with_state(projector)
}

async fn project(
    State(projector): State<Arc<Mutex<Projector>>>,
    Path((daemon, contract)): Path<(String, String)>,
) -> Response {
    let projector = &mut *projector.lock().unwrap_or_else(PoisonError::into_inner);
    let (projection, clocks) =
        projector.intake.with(|admissions, clocks| (admissions.projection(&daemon, &contract, clocks), clocks));
    let answer = match projection {
        None => Err(StatusCode::NOT_FOUND),
        Some(_) if !projector.limiter.allows((), clocks.now) => Err(StatusCode::TOO_MANY_REQUESTS),
        Some(projection) => {
            projector.sequence += 1;
            let signed = projection.sign(&projector.key, clocks.wall, &projector.incarnation, projector.sequence);
            Ok(([(header::CONTENT_TYPE, "application/vnd.msgpack")], signed))
        }
    };
    ([(header::CACHE_CONTROL, "no-store")], answer).into_response()
}
