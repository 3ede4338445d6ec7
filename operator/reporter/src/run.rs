//! The reporter's process: its loop over the real host, with its probes and the observer link.

use std::{os::unix::net::UnixListener, pin::pin};

use nodevouch_api::{DeclarationKey, Kind};
use nodevouch_cluster::Probes;
use nodevouch_host::now;
use nodevouch_model::observer::Snapshot;
use tokio::sync::mpsc;

use crate::{
    Endpoints, Error, Options, Reporter, Verifier,
    observer::{self, Asked},
};

pub(crate) async fn report(
    options: Options,
    endpoints: Endpoints,
    observer: Option<UnixListener>,
) -> Result<(), Error> {
    let mut termination = pin!(nodevouch_cluster::termination()?);
    let verifier = Verifier::new(options.host_root, endpoints, options.executor_state.as_deref());
    let probes = Probes::serve(options.probe_address, verifier.health.metrics()).await?;
    let mut reporter = Reporter::new(verifier, nodevouch_cluster::connect(options.namespace).await?, &options.node);
    let (instance, boot) = (reporter.publisher.instance.clone(), reporter.source.boot_id());
    tracing::info!(node = options.node, instance, boot = boot.ok(), "reporter started");
    if let Err(fault) = boot {
        tracing::error!(reason = %fault.reason, "{}", fault.message());
    }
    let (asking, mut requests) = mpsc::channel(8);
    observer.map(|listener| tokio::spawn(observer::serve(listener, instance, asking)));
    loop {
        let deadline = reporter.turn().await;
        probes.turned();
        // A release that cannot read the host must halt its own rollout.
        let sees = reporter.source.boot_id().is_ok() && !reporter.ledger.is_blind();
        if sees && reporter.has_renewed() && reporter.source.health.is_open() {
            probes.ready();
        }
        tokio::select! {
            () = &mut termination => break,
            Some(asked) = requests.recv() => snapshot(&mut reporter, asked).await,
            () = reporter.wait(deadline) => {}
        }
    }
    reporter.stop().await;
    Ok(())
}

/// Looks at the daemon anew. What that finds is also reported, so the operator learns what the executor has.
async fn snapshot(reporter: &mut Reporter<Verifier>, (request, reply): Asked) {
    let taken = now();
    let subject = DeclarationKey::new(
        if request.registry { Kind::IdentityRegistry } else { Kind::DaemonIdentity },
        &request.daemon,
    );
    reporter.source.touch(&subject);
    reporter.verify().await;
    let look = reporter.has_report().then(|| reporter.source.look(&subject, &reporter.ledger)).flatten();
    let boot_id = reporter.source.boot_id().unwrap_or_default().to_owned();
    let _ = reply.try_send(Snapshot { request: request.request, taken, boot_id, look });
}
