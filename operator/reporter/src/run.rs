//! The reporter's process: its start, and its loop over the real host, with its probes and the observer link.

use std::{io, net::SocketAddr, os::unix::net::UnixListener, path::PathBuf, pin::pin, time::Duration};

use nodevouch_cluster::Probes;
use nodevouch_host::{HostRoot, PrivateSocket, now};
use nodevouch_model::observer::Snapshot;
use signal_hook::{
    consts::SIGTERM,
    iterator::{SignalsInfo, exfiltrator::WithOrigin},
};
use tokio::sync::mpsc;

use crate::{
    confine,
    error::Error,
    health::{Endpoints, HealthOptions},
    helper::Helper,
    history::History,
    observer::{self, SnapshotRequest},
    probe::Prober,
    reporting::Reporter,
    source::Source,
    state_file::StateFile,
    verifier::Verifier,
};

/// The reporter fails its readiness probe once it has been stuck for this long, or has had a worse verdict that it
/// could not write. The kubelet then tells the operator, which in a large fleet is minutes before a renewal would be
/// missed.
const UNREADY_AFTER: Duration = Duration::from_secs(5);

/// The reporter's configuration.
pub struct Options {
    pub node: String,
    /// The namespace of the node's Lease. `None` means the client's own.
    pub namespace: Option<String>,
    pub host_root: HostRoot,
    /// Where to serve the probes and the metrics.
    pub probe_address: Option<SocketAddr>,
    pub health: HealthOptions,
    /// Where to serve the observer link.
    pub observer_socket: Option<PathBuf>,
    /// The host's path of the executor's state directory, from which overrides are read.
    pub executor_state: Option<PathBuf>,
    /// Patterns of the units that are not reported as undeclared.
    pub coverage_ignore: Vec<String>,
}

/// The files that outlive the reporter. Each is `None` if the state directory cannot be used.
struct StateFiles {
    boot: Option<StateFile>,
    history: Option<StateFile>,
}

/// Runs the reporter until SIGTERM.
///
/// No other thread may have been started. Privileges are given up only for the calling thread, and later threads
/// inherit that.
pub fn run(options: Options) -> Result<(), Error> {
    // Whatever needs root is opened before root is given up.
    let helper = Helper::start(options.host_root).map_err(Error::Helper)?;
    let endpoints = Endpoints::open(&options.node, &options.health)?;
    let observer = match &options.observer_socket {
        Some(path) => Some(observer::bind(path).map_err(|error| Error::Observer(path.clone(), error))?),
        None => None,
    };
    // If the state directory cannot be used, the endpoints have a notice that says so.
    let create = |name| StateFile::create(options.health.state_directory.as_ref()?, name).ok();
    let state = StateFiles { boot: create("boot"), history: create("history") };
    confine::reporter()?;
    // One thread, however large the machine. The blocking threads read the host and write to disk, and end when idle.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Error::Runtime)?;
    let result = runtime.block_on(report(options, endpoints, state, observer, helper));
    runtime.shutdown_background();
    result
}

/// Drives the [`Reporter`], and answers the executor's requests between its passes.
async fn report(
    options: Options,
    endpoints: Endpoints,
    state: StateFiles,
    observer: Option<UnixListener>,
    helper: Helper,
) -> Result<(), Error> {
    let mut signals = SignalsInfo::<WithOrigin>::new([SIGTERM]).map_err(Error::Runtime)?;
    let mut termination = pin!(nodevouch_cluster::termination()?);
    let (prober, link) = Prober::through_helper(helper.cri);
    let mut link = tokio::spawn(link);
    let private = PrivateSocket::relayed(helper.systemd).await.map_err(Error::Helper)?;
    let mut verifier = Verifier::new(options.host_root, private, endpoints, options.executor_state.as_deref(), prober);
    if let Some(file) = state.boot {
        verifier.keep_state_in(file);
    }
    verifier.list_undeclared_services(options.coverage_ignore);
    let probes = Probes::serve(options.probe_address, verifier.health.metrics()).await?;
    let mut reporter = Reporter::new(verifier, nodevouch_cluster::connect(options.namespace).await?, &options.node);
    reporter.history = History::new(state.history);
    let instance = reporter.publisher.instance.clone();
    let boot = reporter.source.boot_id();
    tracing::info!(node = options.node, instance, boot = boot.ok(), "reporter started");
    if let Err(fault) = boot {
        tracing::error!(reason = %fault.reason, "{}", fault.message());
    }
    let (request_sender, mut requests) = mpsc::channel(8);
    if let Some(listener) = observer {
        tokio::spawn(observer::serve(listener, instance, request_sender));
    }
    let mut has_started = false;
    let result = loop {
        let deadline = reporter.run_once().await;
        probes.record_progress();
        // A reporter that cannot read the host must not turn ready, so that a broken release halts its own rollout.
        let can_read_host = reporter.source.boot_id().is_ok() && !reporter.results.is_blind();
        has_started |= can_read_host && reporter.has_renewed() && reporter.source.health.is_listening();
        if has_started {
            probes.ready_for(UNREADY_AFTER.saturating_sub(reporter.age_of_undelivered_failure()));
        }
        tokio::select! {
            () = &mut termination => break Ok(()),
            // The reporter cannot start another helper, so it has the kubelet start them both again.
            _ = &mut link => break Err(Error::Helper(io::Error::other("it has exited"))),
            Some(request) = requests.recv() => send_snapshot(&mut reporter, request).await,
            () = reporter.wait(deadline) => {}
        }
    };
    // A shutdown of the node ends the reporter too, and the gate must hear of it. The kubelet stops a container through
    // its runtime, so a SIGTERM from PID 1 means a shutdown, even if systemd is by then too busy to say so.
    if signals.pending().any(|origin| origin.process.is_some_and(|sender| sender.pid == 1)) {
        reporter.source.is_stopped_by_init = true;
    } else {
        reporter.source.check_init_again();
    }
    reporter.stop().await;
    result
}

/// Checks the daemon or registry again, and sends the executor its snapshot. The findings also go into the report, so
/// the operator learns what the executor has been told.
async fn send_snapshot(reporter: &mut Reporter<Verifier>, snapshot_request: SnapshotRequest) {
    let SnapshotRequest { request, reply } = snapshot_request;
    let taken = now();
    reporter.source.make_due(&request);
    reporter.verify().await;
    let unit_snapshot =
        if reporter.has_report() { reporter.source.snapshot(&request, &reporter.results) } else { None };
    let boot_id = reporter.source.userspace_id().unwrap_or_default();
    let _ = reply.try_send(Snapshot { request: request.request, taken, boot_id, unit_snapshot });
}
