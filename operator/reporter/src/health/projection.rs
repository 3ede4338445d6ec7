//! `GET /v1/health/<daemon id>/<contract>`. Each answer is signed when it is asked for, from what holds at that moment.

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

use super::desk::HealthIntake;

const RATE: NonZeroU32 = NonZeroU32::MIN.saturating_add(999);

struct Projector {
    desk: HealthIntake,
    key: SigningKey,
    incarnation: String,
    sequence: u64,
    limiter: Limiter<()>,
}

pub(super) fn router(desk: HealthIntake, key: SigningKey) -> Router {
    let (incarnation, limiter) = (nodevouch_cluster::instance_id(), Limiter::per_second(RATE));
    let projector = Arc::new(Mutex::new(Projector { desk, key, incarnation, sequence: 0, limiter }));
    Router::new().route("/v1/health/{daemon}/{contract}", get(project)).with_state(projector)
}

async fn project(State(projector): State<Arc<Mutex<Projector>>>, Path(pair): Path<(String, String)>) -> Response {
    let projector = &mut *projector.lock().unwrap_or_else(PoisonError::into_inner);
    let (projection, clocks) =
        projector.desk.with(|admissions, clocks| (admissions.projection(&pair.0, &pair.1, clocks), clocks));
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
