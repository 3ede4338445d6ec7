//! Signed health on one node. The transports run as tasks beside the main loop, and share a `HealthIntake` with it.
//!
//! - `endpoints` opens the sockets, `files` reads the keys, and `store` keeps the state on disk.
//! - `socket` and `rudp` receive statements, and hand them to `intake`.
//! - `served` serves the projections to consumers outside the cluster, and `projection_key` waits for their key.

mod endpoints;
mod files;
mod intake;
mod projection_key;
mod rudp;
mod served;
mod socket;
mod store;

use std::{collections::BTreeSet, io, path::PathBuf, time::Duration};

pub use endpoints::{Endpoints, HealthOptions};
use nodevouch_api::{BindingCheckSpec, DeclarationKey, Kind, MAX_NOTICES, Outcome, Reason, printable};
use nodevouch_evidence::SigningKey;
use nodevouch_host::{Host, Reader, Reading, clocks, now};
use nodevouch_model::{
    Moment,
    facts::{FileId, KeyFile},
};
use nodevouch_verify::{
    daemon::{RECHECK, StatementCutoff},
    health::{Admissions, BindingFinding, Projector},
};
use tokio::{
    net::{TcpListener, UdpSocket, UnixListener},
    task::JoinSet,
};

use self::{
    endpoints::BoundSocket, files::HealthFiles, intake::HealthIntake, projection_key::MissingKey, store::Store,
};
use crate::source::DeclarationFinding;

/// The length of the Unix socket's queue of connections.
const BACKLOG: i32 = 1024;
/// The least time between two writes of records.
const SAVE_GAP: Duration = Duration::from_millis(250);

/// The main loop's side of signed health: it starts the servers, reads key files, saves records and collects findings.
pub(crate) struct Health {
    intake: HealthIntake,
    /// The endpoints, until they are served.
    unserved: Option<Endpoints>,
    /// The earliest time at which a statement can be admitted.
    listen_at: Moment,
    servers: JoinSet<()>,
    /// The path and the inode of the Unix socket, or why there is none.
    socket: Result<(PathBuf, FileId), Outcome>,
    /// `None` until the first spec.
    binding_names: Option<BTreeSet<String>>,
    /// The paths of the bindings' key files.
    key_paths: BTreeSet<String>,
    /// Those that held a key at the last read.
    had_keys: BTreeSet<String>,
    /// The read of the key files, and of the socket's path.
    pub(crate) reading: Reading<HealthFiles>,
    store: Option<Store>,
    /// The write of records that is in flight, if any.
    saving: JoinSet<io::Result<()>>,
    saved_at: Moment,
    /// The bindings have changed, so the next save removes the records of those that are gone.
    needs_cleanup: bool,
    /// The public key that signs projections, if they are served.
    pub(crate) projection_key: Option<String>,
    missing_key: Option<MissingKey>,
    /// What went wrong while starting.
    notices: Vec<String>,
    /// Why the last write of records failed.
    save_error: Option<String>,
}

impl Health {
    /// Restores the records from disk, and starts to serve projections. Statements are received only later.
    pub(crate) fn new(host: &Host, mut endpoints: Endpoints) -> Self {
        let started = clocks();
        let mut notices = Vec::new();
        let mut admissions = Admissions::new(&endpoints.node, started);
        let store = match endpoints.store.take() {
            Some(Ok(store)) => {
                notices.extend(store.load(|record| admissions.restore(record)));
                Some(store)
            }
            Some(Err(notice)) => {
                notices.push(notice);
                None
            }
            None => None,
        };
        let mut health = Self {
            intake: HealthIntake::new(admissions),
            listen_at: started.now + Admissions::STARTUP_DELAY,
            servers: JoinSet::new(),
            socket: endpoints.socket.as_ref().map(|bound| (bound.path.clone(), bound.file)).map_err(Clone::clone),
            binding_names: None,
            key_paths: BTreeSet::new(),
            had_keys: BTreeSet::new(),
            reading: Reading::new(host, Duration::ZERO),
            store,
            saving: JoinSet::new(),
            saved_at: Moment::default(),
            needs_cleanup: false,
            projection_key: None,
            missing_key: None,
            notices,
            save_error: None,
            unserved: None,
        };
        if (endpoints.projection.is_some() || endpoints.query.is_some())
            && let Err(error) = health.serve_projections(&mut endpoints)
        {
            health.notices.insert(0, format!("the projection is not served: {error}"));
        }
        for notice in health.notices() {
            tracing::warn!("{notice}");
        }
        Self { unserved: Some(endpoints), ..health }
    }

    fn serve_projections(&mut self, endpoints: &mut Endpoints) -> io::Result<()> {
        let store = self.store.clone().ok_or(io::Error::other("there is nowhere to keep its key"))?;
        match store.projection_key() {
            Ok(key) => self.sign_projections_with(key),
            Err(why) => self.missing_key = Some(MissingKey::new(store, why)),
        }
        if let Some(listener) = endpoints.projection.take() {
            self.servers.spawn(nodevouch_cluster::serve_http(
                TcpListener::from_std(listener)?,
                self.intake.served.clone().router(),
            ));
        }
        if let Some(socket) = endpoints.query.take() {
            self.servers.spawn(self.intake.served.clone().answer_queries(UdpSocket::from_std(socket)?));
        }
        Ok(())
    }

    fn sign_projections_with(&mut self, key: SigningKey) {
        self.missing_key = None;
        self.projection_key = Some(key.public().to_string());
        self.intake.set_projector(Projector::new(key, nodevouch_cluster::instance_id()));
    }

    /// Starts to receive statements. Publishers send as soon as they can connect, so this is put off until their
    /// statements can be admitted.
    fn serve(&mut self, endpoints: Endpoints) {
        let Endpoints { socket, rudp, rate, .. } = endpoints;
        if let Ok(bound) = socket {
            match listen(bound) {
                Ok(listener) => {
                    self.servers.spawn(socket::serve(listener, self.intake.clone(), rate));
                }
                Err(error) => {
                    self.socket = Err(Outcome::new(Reason::SocketUnavailable, format!("cannot listen: {error}")));
                }
            }
        }
        if let Some(rudp) = rudp {
            discard_queued(&rudp);
            match UdpSocket::from_std(rudp) {
                Ok(rudp) => {
                    self.servers.spawn(rudp::serve(rudp, self.intake.clone()));
                }
                Err(error) => self.notices.push(format!("RUDP is not served: {error}")),
            }
        }
        self.reading.start_over();
    }

    /// Whether the transports have been started, as far as they could be.
    pub(crate) fn is_listening(&self) -> bool {
        self.unserved.is_none()
    }

    /// Replaces the bindings, and schedules a read of their key files.
    pub(crate) fn set_bindings(&mut self, specs: &[BindingCheckSpec]) {
        self.intake.with(|admissions, clocks| admissions.set_bindings(specs, clocks));
        let binding_names = Some(specs.iter().map(|spec| spec.name.clone()).collect());
        self.needs_cleanup |= self.binding_names != binding_names;
        self.binding_names = binding_names;
        self.key_paths = specs.iter().filter_map(|spec| Some(spec.key_from.as_ref()?.host_path.to_string())).collect();
        self.reading.start_over();
    }

    /// Whether a binding has this name.
    pub(crate) fn covers(&self, name: &str) -> bool {
        self.binding_names.as_ref().is_some_and(|binding_names| binding_names.contains(name))
    }

    /// Returns the names of a DaemonIdentity's bindings, each with when its current statement was observed, if it has
    /// one.
    pub(crate) fn last_heard(&self, daemon: &str) -> Vec<(String, Option<Moment>)> {
        self.intake.with(|admissions, clocks| admissions.last_heard(daemon, clocks.now))
    }

    /// Sets the earliest time at which a statement about a DaemonIdentity counts.
    pub(crate) fn set_statement_cutoff(&self, daemon: &str, cutoff: StatementCutoff) {
        self.intake.with(|admissions, _| admissions.set_statement_cutoff(daemon, cutoff));
    }

    fn has_bindings(&self) -> bool {
        self.binding_names.as_ref().is_some_and(|binding_names| !binding_names.is_empty())
    }

    /// Does whatever is due: starts the transports, reads the files, saves records. Returns the findings that may have
    /// changed.
    pub(crate) async fn verify(&mut self, host: &mut Host) -> Vec<DeclarationFinding> {
        if let Some(endpoints) = self.unserved.take_if(|_| self.binding_names.is_some() && now() >= self.listen_at) {
            self.serve(endpoints);
        }
        if self.has_bindings() {
            self.read_files(host).await;
        }
        if let Some(key) = self.missing_key.as_mut().and_then(MissingKey::retry) {
            self.sign_projections_with(key);
        }
        self.save();
        let findings = self.intake.with(Admissions::take_findings).into_iter();
        findings
            .map(|BindingFinding { name, digest, finding }| DeclarationFinding {
                key: DeclarationKey { kind: Kind::TrustBinding, name },
                digest,
                finding,
            })
            .collect()
    }

    /// Reads the key files and the socket's path, if that is due.
    async fn read_files(&mut self, host: &mut Host) {
        let prepare = || {
            let socket = self.socket.clone();
            let key_paths = self.key_paths.clone();
            let had_keys = self.had_keys.clone();
            async move |reader: &mut Reader| files::read(reader, socket, key_paths, &had_keys)
        };
        let Some(read) = self.reading.advance(host, RECHECK, prepare).await else { return };
        self.intake.with(|admissions, clocks| match read {
            Ok(HealthFiles { socket_fault, keys }) => {
                self.had_keys =
                    keys.iter().filter(|(_, file)| files::holds_key(file)).map(|(path, _)| path.clone()).collect();
                admissions.set_fault(socket_fault);
                admissions.set_key_files(|path| keys.get(path).cloned().unwrap_or(Ok(KeyFile::Missing)), clocks);
            }
            Err(overdue) => admissions.set_key_files(|_| Err(overdue.clone()), clocks),
        });
    }

    /// Writes the records that are due. That is done on another thread, one batch at a time, so that a slow disk delays
    /// no verdict.
    fn save(&mut self) {
        if let Some(Ok(saved)) = self.saving.try_join_next() {
            let save_error = saved.err().map(|error| format!("cannot write health records: {error}"));
            if self.save_error != save_error {
                self.save_error = save_error;
                tracing::warn!("{}", self.save_error.as_deref().unwrap_or("health records are written again"));
            }
        }
        let Some(store) = self.store.clone() else { return };
        if !self.saving.is_empty() || now() < self.saved_at + SAVE_GAP {
            return;
        }
        let records = self.intake.with(|admissions, clocks| admissions.take_unsaved(clocks.now));
        let keep = if self.needs_cleanup { self.binding_names.clone() } else { None };
        self.needs_cleanup = false;
        if !records.is_empty() || keep.is_some() {
            self.saved_at = now();
            self.saving.spawn_blocking(move || store.save(&records, keep.as_ref()));
        }
    }

    /// When to call [`Self::verify`] next: a binding turns silent, the transports must start, or a file must be read.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        let opening = (self.binding_names.is_some() && !self.is_listening()).then_some(self.listen_at);
        let files = self.has_bindings().then(|| self.reading.deadline());
        let key = self.missing_key.as_ref().map(|missing| missing.retry_at);
        self.intake.with(|admissions, _| admissions.deadline()).into_iter().chain(opening).chain(files).chain(key).min()
    }

    /// Waits until a finding may have changed.
    pub(crate) async fn changed(&self) {
        self.intake.changed().await;
    }

    /// Returns the notices for the NodeReport.
    pub(crate) fn notices(&self) -> Vec<String> {
        let key = self.missing_key.as_ref().map(|missing| format!("the projection is not served: {}", missing.why));
        let notices = key.iter().chain(&self.save_error).chain(&self.notices);
        notices.take(MAX_NOTICES).map(|notice| printable(notice, 512)).collect()
    }

    pub(crate) fn metrics(&self) -> axum::Router {
        self.intake.metrics()
    }
}

fn listen(bound: BoundSocket) -> io::Result<UnixListener> {
    bound.socket.listen(BACKLOG)?;
    UnixListener::from_std(std::os::fd::OwnedFd::from(bound.socket).into())
}

/// Discards the datagrams that have queued up. They are too early to count, and their publishers are still resending
/// them or have given up.
fn discard_queued(socket: &std::net::UdpSocket) {
    for _ in 0..10_000 {
        if socket.recv(&mut []).is_err() {
            break;
        }
    }
}
