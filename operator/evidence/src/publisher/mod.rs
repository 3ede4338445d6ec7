//! Publishing a daemon's health.
//!
//! Each statement comes from a check that was run for it, and bears the time at which that check began. No state is
//! remembered and repeated, so a daemon whose check hangs or panics falls silent.

mod background;
mod link;

use std::{
    io,
    path::PathBuf,
    time::{Duration, SystemTime},
};

pub use background::Publishing;

use self::link::Link;
use crate::{
    InvalidField, Refusal, Release, SOCKET, SigningKey, State, Statement, Subject,
    statement::{CHECK_PUBLISHER, MAX_DETAIL, validate_identifier},
};

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub state: State,
    /// Free text for a person on the node. It never leaves the node, and is cut to 512 bytes.
    pub detail: String,
}

impl Health {
    /// The daemon is serving. Only this state is Verified.
    pub fn active() -> Self {
        Self { state: State::Active, detail: String::new() }
    }

    /// The daemon is not serving yet, and nothing is wrong. The verdict is Unknown.
    pub fn warming(detail: impl Into<String>) -> Self {
        Self { state: State::Warming, detail: detail.into() }
    }

    /// The daemon is serving, but not as its contract promises. The verdict is Failed.
    pub fn degraded(detail: impl Into<String>) -> Self {
        Self { state: State::Degraded, detail: detail.into() }
    }

    /// The daemon is not serving. The verdict is Failed.
    pub fn failed(detail: impl Into<String>) -> Self {
        Self { state: State::Failed, detail: detail.into() }
    }
}

/// Why a statement did not count.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    #[error("cannot reach the reporter at {0:?}: {1}")]
    Unreachable(PathBuf, io::Error),
    #[error("the reporter refused the statement as {}: {}", .0, .0.explain())]
    Refused(Refusal),
    #[error(transparent)]
    Invalid(#[from] InvalidField),
    #[error("cannot make an incarnation id: {0}")]
    Randomness(io::Error),
}

type OnChange = Box<dyn FnMut(Result<(), &PublishError>) + Send>;

/// Signs a daemon's health, and sends it to the reporter on its node. Use one for each subject: the first statement of
/// a second publisher retires the first for good.
pub struct Publisher {
    key: SigningKey,
    subject: Subject,
    release: Option<Release>,
    deployment: Option<String>,
    socket: PathBuf,
    every: Duration,
    on_change: OnChange,
    /// What comes before the random part of the incarnation.
    incarnation_prefix: String,
    incarnation: Option<String>,
    sequence: u64,
    link: Option<Link>,
}

impl Publisher {
    /// Makes a publisher. `{node}` in the subject's runtime stands for the Node's name, as it does in a TrustBinding.
    pub fn new(key: SigningKey, subject: Subject) -> Self {
        Self {
            key,
            subject,
            release: None,
            deployment: None,
            socket: SOCKET.into(),
            every: Duration::from_secs(10),
            on_change: Box::new(|_| {}),
            incarnation_prefix: String::new(),
            incarnation: None,
            sequence: 0,
            link: None,
        }
    }

    /// Sets how often to check and publish: 10 s by default. Use a third of the binding's `maxSilence`, or less.
    pub fn every(self, every: Duration) -> Self {
        Self { every, ..self }
    }

    /// Sets the path of the reporter's socket: [`SOCKET`] by default.
    pub fn socket(self, path: impl Into<PathBuf>) -> Self {
        Self { socket: path.into(), ..self }
    }

    /// Sets the release that statements name, for a binding that lists `releases`.
    pub fn release(self, release: Release) -> Self {
        Self { release: Some(release), ..self }
    }

    /// Sets the deployment that statements name, for a binding whose entry for that release has a `deployment`.
    pub fn deployment(self, id: &str) -> Result<Self, InvalidField> {
        validate_identifier("deployment id", id).map(|()| Self { deployment: Some(id.into()), ..self })
    }

    /// Says in each statement that this publisher is not the daemon, and only checks it from outside. `unit` is the
    /// publisher's own systemd unit, whose log has the details of a failure.
    pub fn graded_as_check(self, unit: Option<&str>) -> Self {
        let unit = unit.filter(|unit| unit.len() <= 200).unwrap_or_default();
        Self { incarnation_prefix: format!("{CHECK_PUBLISHER}{unit}/"), ..self }
    }

    /// Sets a callback, meant for logging. It gets the result of the first attempt to publish, and then each result
    /// that differs from the one before.
    pub fn on_change(self, callback: impl FnMut(Result<(), &PublishError>) + Send + 'static) -> Self {
        Self { on_change: Box::new(callback), ..self }
    }

    /// Checks and publishes once, on this thread, which waits a few seconds if the reporter is frozen. If there is no
    /// reporter, the check is not run.
    pub fn publish_once(&mut self, check: impl FnOnce() -> Health) -> Result<(), PublishError> {
        self.publish(|| Some(check()))
    }

    /// Connects if need be, runs `check`, and sends its result. It sends nothing if `check` returns `None`.
    fn publish(&mut self, check: impl FnOnce() -> Option<Health>) -> Result<(), PublishError> {
        let unreachable = |error| PublishError::Unreachable(self.socket.clone(), error);
        let still_open = self.link.take().and_then(|mut link| link.is_open().then_some(link));
        let mut link = match still_open {
            Some(link) => link,
            None => Link::open(&self.socket, &self.subject.runtime).map_err(unreachable)?,
        };
        let incarnation = match &self.incarnation {
            Some(incarnation) => incarnation,
            None => self
                .incarnation
                .insert(self.incarnation_prefix.clone() + &random_id().map_err(PublishError::Randomness)?),
        };
        let observed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let Some(Health { state, mut detail }) = check() else { return Ok(()) };
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL));
        self.sequence += 1;
        let statement = Statement {
            subject: Subject { runtime: link.runtime.clone(), ..self.subject.clone() },
            state,
            detail,
            incarnation: incarnation.clone(),
            sequence: self.sequence,
            observed,
            release: self.release.clone(),
            deployment: self.deployment.clone(),
        };
        let answer = link.send(&statement.sign(&self.key)?).map_err(unreachable)?;
        self.link = Some(link);
        answer.map_err(PublishError::Refused)
    }
}

fn random_id() -> io::Result<String> {
    let mut id = [0; 16];
    getrandom::fill(&mut id)?;
    Ok(hex::encode(id))
}
