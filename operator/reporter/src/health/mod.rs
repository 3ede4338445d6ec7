//! Signed health on one node. The transports run as tasks beside the verifying loop, and meet it at the desk.

mod desk;
mod endpoints;
mod projection;
mod rudp;
mod socket;
mod store;

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

pub use endpoints::{Endpoints, HealthOptions};
use nodevouch_api::{BindingCheckSpec, DeclarationKey, Kind, MAX_NOTICES, Outcome, Reason, printable};
use nodevouch_host::{Host, clocks, now};
use nodevouch_model::{Moment, facts::FileId};
use nodevouch_verify::{daemon::RECHECK, health::Admissions};
use tokio::{
    net::{TcpListener, UdpSocket, UnixListener},
    task::JoinSet,
};

use self::{desk::HealthIntake, endpoints::Bound, store::Store};
use crate::Verified;

/// What the host calls the files that are read here. No daemon can have this name.
pub(crate) const FILES: &str = "(health)";
const BACKLOG: i32 = 1024;
/// The least time between two writes of records.
const SAVE_GAP: Duration = Duration::from_millis(250);

pub(crate) struct Health {
    desk: HealthIntake,
    /// Until they are served.
    unserved: Option<Endpoints>,
    opens_at: Moment,
    servers: JoinSet<()>,
    socket: Result<(PathBuf, FileId), Outcome>,
    /// Absent until the first spec.
    names: Option<BTreeSet<String>>,
    files_due: Moment,
    store: Option<Store>,
    saving: JoinSet<io::Result<()>>,
    saved_at: Moment,
    unswept: bool,
    pub(crate) projection_key: Option<String>,
    notices: Vec<String>,
    save_trouble: Option<String>,
}

impl Health {
    pub(crate) fn new(mut endpoints: Endpoints) -> Self {
        let (started, mut notices) = (clocks(), Vec::new());
        let mut admissions = Admissions::new(&endpoints.node, started);
        let store = endpoints.store.take().and_then(|store| store.map_err(|notice| notices.push(notice)).ok());
        notices.extend(store.iter().flat_map(|store| store.load(|record| admissions.restore(record))));
        let mut health = Self {
            desk: HealthIntake::new(admissions),
            opens_at: started.now + Admissions::DEAF_FOR,
            servers: JoinSet::new(),
            socket: endpoints.socket.as_ref().map(|bound| (bound.path.clone(), bound.file)).map_err(Clone::clone),
            names: None,
            files_due: Moment::default(),
            store,
            saving: JoinSet::new(),
            saved_at: Moment::default(),
            unswept: false,
            projection_key: None,
            notices,
            save_trouble: None,
            unserved: None,
        };
        if let Some(Err(trouble)) = endpoints.projection.take().map(|listener| health.project(listener)) {
            health.notices.insert(0, format!("the projection is not served: {trouble}"));
        }
        health.notices.iter().for_each(|notice| tracing::warn!("{}", printable(notice, 512)));
        Self { unserved: Some(endpoints), ..health }
    }

    fn project(&mut self, listener: std::net::TcpListener) -> Result<(), String> {
        let key = self.store.as_ref().ok_or("there is nowhere to keep its key")?.projection_key()?;
        let listener = TcpListener::from_std(listener).map_err(|error| error.to_string())?;
        self.projection_key = Some(key.public().to_string());
        self.servers.spawn(nodevouch_cluster::serve_http(listener, projection::router(self.desk.clone(), key)));
        Ok(())
    }

    /// Publishers speak as soon as they can connect, so they are not let in until what they say can be admitted.
    fn serve(&mut self, Endpoints { socket, rudp, rate, .. }: Endpoints) {
        let listen = |Bound { socket, .. }| {
            socket.listen(BACKLOG)?;
            UnixListener::from_std(std::os::fd::OwnedFd::from(socket).into())
        };
        match socket.map(listen) {
            Ok(Ok(listener)) => drop(self.servers.spawn(socket::serve(listener, self.desk.clone(), rate))),
            Ok(Err(error)) => {
                self.socket = Err(Outcome::new(Reason::SocketUnavailable, format!("cannot listen: {error}")))
            }
            Err(_) => {}
        }
        if let Some(rudp) = rudp {
            // What has queued up is too early to count, and its publishers are still resending it or have given up.
            (0..10_000).take_while(|_| rudp.recv(&mut []).is_ok()).for_each(drop);
            match UdpSocket::from_std(rudp) {
                Ok(rudp) => drop(self.servers.spawn(rudp::serve(rudp, self.desk.clone()))),
                Err(error) => self.notices.push(format!("RUDP is not served: {error}")),
            }
        }
        self.files_due = Moment::default();
    }

    pub(crate) fn is_open(&self) -> bool {
        self.unserved.is_none()
    }

    pub(crate) fn set_bindings(&mut self, proofs: &[BindingCheckSpec]) {
        self.desk.with(|admissions, clocks| admissions.set_bindings(proofs, clocks));
        let names = Some(proofs.iter().map(|proof| proof.name.clone()).collect());
        self.unswept |= std::mem::replace(&mut self.names, names) != self.names;
        self.touched();
    }

    pub(crate) fn covers(&self, name: &str) -> bool {
        self.names.as_ref().is_some_and(|names| names.contains(name))
    }

    pub(crate) fn heard(&self, daemon: &str) -> Vec<(String, Option<Moment>)> {
        self.desk.with(|admissions, clocks| admissions.heard(daemon, clocks.now))
    }

    pub(crate) fn has_bindings(&self) -> bool {
        self.names.as_ref().is_some_and(|names| !names.is_empty())
    }

    /// A key file or the socket may have changed.
    pub(crate) fn touched(&mut self) {
        self.files_due = Moment::default();
    }

    /// Gives the findings that may have changed.
    pub(crate) fn verify(&mut self, host: &mut Host) -> Vec<Verified> {
        if let Some(endpoints) = self.unserved.take_if(|_| self.names.is_some() && now() >= self.opens_at) {
            self.serve(endpoints);
        }
        if self.has_bindings() && self.files_due <= now() {
            self.read_files(host);
        }
        self.save();
        let findings = self.desk.with(Admissions::findings).into_iter();
        findings
            .map(|(name, digest, finding)| Verified {
                key: DeclarationKey { kind: Kind::TrustBinding, name },
                digest,
                finding,
            })
            .collect()
    }

    fn read_files(&mut self, host: &mut Host) {
        self.files_due = now() + RECHECK;
        let mut files = host.files(FILES);
        let mut on_host = |path: &Path| files.as_mut().map_err(|fault| fault.clone())?.on_disk(path);
        let socket = self.socket.clone().and_then(|(path, ours)| match on_host(&path)?.file == Some(ours) {
            true => Ok(()),
            false => {
                let message = format!(
                    "{} is no longer this reporter's socket; stop what removed or replaced it, then restart the reporter",
                    path.display()
                );
                Err(Outcome::new(Reason::SocketReplaced, message))
            }
        });
        self.desk.with(|admissions, clocks| {
            admissions.set_fault(socket.err());
            admissions
                .set_key_files(|path| files.as_mut().map_err(|fault| fault.clone())?.key_file(Path::new(path)), clocks);
        });
    }

    /// On another thread, one batch at a time, so that a slow disk delays no verdict.
    fn save(&mut self) {
        if let Some(Ok(saved)) = self.saving.try_join_next() {
            let trouble = saved.err().map(|error| format!("cannot write health records: {error}"));
            if std::mem::replace(&mut self.save_trouble, trouble) != self.save_trouble {
                tracing::warn!("{}", self.save_trouble.as_deref().unwrap_or("health records are written again"));
            }
        }
        let Some(store) = self.store.clone().filter(|_| self.saving.is_empty() && now() >= self.saved_at + SAVE_GAP)
        else {
            return;
        };
        let records = self.desk.with(|admissions, clocks| admissions.unsaved(clocks.now));
        let keep = self.names.clone().filter(|_| std::mem::take(&mut self.unswept));
        if !records.is_empty() || keep.is_some() {
            self.saved_at = now();
            self.saving.spawn_blocking(move || store.save(&records, keep.as_ref()));
        }
    }

    pub(crate) fn deadline(&self) -> Option<Moment> {
        let opening = (self.names.is_some() && !self.is_open()).then_some(self.opens_at);
        self.desk.with(|admissions, _| admissions.deadline()).into_iter().chain(opening).min()
    }

    pub(crate) async fn changed(&self) {
        self.desk.news().await;
    }

    pub(crate) fn notices(&self) -> Vec<String> {
        let notices = self.save_trouble.iter().chain(&self.notices);
        notices.take(MAX_NOTICES).map(|notice| printable(notice, 512)).collect()
    }

    pub(crate) fn metrics(&self) -> axum::Router {
        self.desk.metrics()
    }
}
