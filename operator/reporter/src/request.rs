//! A request that someone has put in the NodeReport's annotations, and its answer for the status.

use std::time::Duration;

use nodevouch_host::now;
use nodevouch_model::Moment;
use tokio::task::JoinSet;

/// An answer is taken out of the status after this long, in case its caller has gone without removing the request.
const ANSWER_LIFETIME: Duration = Duration::from_secs(30);

pub(crate) struct Request<R, A> {
    request: Option<R>,
    task: JoinSet<A>,
    /// The answer, and when it was ready.
    answer: Option<(A, Moment)>,
}

impl<R: Clone + PartialEq, A: Send + 'static> Request<R, A> {
    pub(crate) fn new() -> Self {
        Self { request: None, task: JoinSet::new(), answer: None }
    }

    /// If the request has changed, drops the old one's answer, and has `answer` work out that of the new one.
    pub(crate) fn set<F>(&mut self, request: Option<R>, answer: impl FnOnce(R) -> F)
    where
        F: Future<Output = A> + Send + 'static,
    {
        if self.request == request {
            return;
        }
        *self = Self { request: request.clone(), ..Self::new() };
        if let Some(request) = request {
            self.task.spawn(answer(request));
        }
    }

    /// Waits until the answer is ready. Nothing is lost if the wait is cancelled.
    pub(crate) async fn answered(&mut self) {
        match self.task.join_next().await {
            Some(answer) => self.answer = answer.ok().map(|answer| (answer, now())),
            None => std::future::pending().await,
        }
    }

    pub(crate) fn answer(&self) -> Option<&A> {
        self.answer.as_ref().filter(|(_, ready)| now() < *ready + ANSWER_LIFETIME).map(|(answer, _)| answer)
    }
}
