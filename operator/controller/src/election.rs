//! Runs [`nodevouch_control::election`] against the leader's Lease. Each round is also the probe by which
//! [`nodevouch_control::watch_health`] knows that the watches are alive.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, ResourceExt};
use nodevouch_cluster::{Error, within};
use nodevouch_control::{
    Event,
    election::{Candidate, Eligibility, LEASE_DURATION, POLL, RENEW_DEADLINE},
};
use nodevouch_model::Moment;
use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    task::JoinHandle,
};

use crate::{
    clock::Clock,
    inbox::Message,
    names::{COMPONENT, LEADER_LEASE, MANAGED_BY, STALLED_ANNOTATION},
    watches::holder,
    writes::posting,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(2);

/// The main loop's handle on the task that takes part in the election.
pub(crate) struct Election {
    leads_until: watch::Receiver<Option<Moment>>,
    eligibility: watch::Sender<Eligibility>,
    last_work: watch::Sender<Option<Moment>>,
    poll_now: Arc<Notify>,
    resign: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

/// The state of that task.
struct Elector {
    api: Api<Lease>,
    candidate: Candidate,
    clock: Clock,
    inbox: mpsc::Sender<Message>,
    /// Until when this process may write.
    leads_until: watch::Sender<Option<Moment>>,
    /// When the main loop last decided on writes, as a leader with healthy watches.
    last_work: watch::Receiver<Option<Moment>>,
    /// The Lease as we last wrote it, which saves reading it before the next renewal.
    own_lease: Option<Lease>,
}

impl Election {
    pub(crate) fn start(client: Client, identity: String, clock: Clock, inbox: mpsc::Sender<Message>) -> Self {
        let (leads_until_sender, leads_until) = watch::channel(None);
        let (eligibility, eligibility_receiver) = watch::channel(Eligibility::Unsynced);
        let (last_work, last_work_receiver) = watch::channel(None);
        let (resign, mut resigned) = oneshot::channel();
        let poll_now = Arc::new(Notify::new());
        let poll_requested = poll_now.clone();
        let mut elector = Elector {
            api: Api::default_namespaced(client),
            candidate: Candidate::new(identity),
            clock,
            inbox,
            leads_until: leads_until_sender,
            last_work: last_work_receiver,
            own_lease: None,
        };
        let task = tokio::spawn(async move {
            loop {
                let began = clock.now();
                let eligibility = *eligibility_receiver.borrow();
                let next = elector.round(began, eligibility).await.unwrap_or_else(|error| {
                    if !error.is_race() {
                        tracing::warn!(%error, "cannot take part in the election");
                    }
                    began + POLL / 2
                });
                tokio::select! {
                    biased;
                    _ = &mut resigned => return elector.release().await,
                    () = poll_requested.notified() => {}
                    () = clock.sleep_until(next) => {}
                }
            }
        });
        Self { leads_until, eligibility, last_work, poll_now, resign, task }
    }

    /// Until when this process may write.
    pub(crate) fn leads_until(&self) -> Option<Moment> {
        *self.leads_until.borrow()
    }

    /// Tells the task whether this replica is fit to lead. One that has just become synced polls at once.
    pub(crate) fn set_eligibility(&self, eligibility: Eligibility) {
        let before = *self.eligibility.borrow();
        if before != eligibility {
            self.eligibility.send_replace(eligibility);
            if before == Eligibility::Unsynced {
                self.poll_now();
            }
        }
    }

    /// Records that the main loop has decided on writes. Without that, the Lease is marked as stalled.
    pub(crate) fn record_work(&self, now: Moment) {
        self.last_work.send_replace(Some(now));
    }

    /// Starts the next round now.
    pub(crate) fn poll_now(&self) {
        self.poll_now.notify_one();
    }

    /// Ends the task, and releases the Lease if this replica holds it.
    pub(crate) async fn resign(self) {
        drop(self.resign);
        let _ = self.task.await;
    }
}

impl Elector {
    /// Reads the Lease, and claims or renews it if this replica may. Returns the time of the next round.
    async fn round(&mut self, began: Moment, eligibility: Eligibility) -> Result<Moment, Error> {
        let eligible = eligibility != Eligibility::Unsynced;
        let found = match self.own_lease.take().filter(|_| eligible) {
            Some(lease) => Some(lease),
            None => within(CALL_TIMEOUT, self.api.get_opt(LEADER_LEASE)).await?,
        };
        let mut lease = found.unwrap_or_default();
        let now = self.clock.now();
        let claim_from = self.candidate.may_claim_from(
            holder(&lease),
            &lease.resource_version().unwrap_or_default(),
            eligibility,
            now,
        );
        let mut next = began + POLL;
        if eligible && claim_from <= now {
            lease = self.claim(lease).await?;
            if self.leads_until.send_replace(Some(began + RENEW_DEADLINE)).is_none() {
                tracing::info!("leading");
            }
            self.own_lease = Some(lease.clone());
        } else {
            if self.leads_until.send_replace(None).is_some() {
                tracing::warn!(leader = holder(&lease), "standing by");
            }
            if eligible {
                next = next.min(claim_from);
            }
        }
        if let Some(version) = lease.metadata.resource_version {
            // A full inbox must not delay the next renewal, and another probe is a second away.
            let _ = self.inbox.try_send(Event::Probed { version, began, renewed: self.own_lease.is_some() }.into());
        }
        Ok(next)
    }

    /// Writes this replica as the holder. The resource version that was read makes this a compare-and-swap.
    async fn claim(&self, mut lease: Lease) -> Result<Lease, Error> {
        let identity = self.candidate.identity();
        let now = MicroTime(jiff::Timestamp::now());
        let taking_over = holder(&lease) != Some(identity);
        let spec = lease.spec.get_or_insert_default();
        if taking_over {
            spec.holder_identity = Some(identity.to_owned());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = LEASE_DURATION.as_secs().try_into().ok();
        lease.metadata.name = Some(LEADER_LEASE.into());
        lease.labels_mut().extend([MANAGED_BY, (COMPONENT, "operator")].map(|(key, value)| (key.into(), value.into())));
        if self.last_work.borrow().is_some_and(|at| self.clock.now().since(at) < LEASE_DURATION) {
            lease.annotations_mut().remove(STALLED_ANNOTATION);
        } else {
            lease.annotations_mut().insert(STALLED_ANNOTATION.into(), "true".into());
        }
        self.write(&lease).await
    }

    async fn write(&self, lease: &Lease) -> Result<Lease, Error> {
        let params = posting();
        match lease.metadata.resource_version {
            Some(_) => within(CALL_TIMEOUT, self.api.replace(LEADER_LEASE, &params, lease)).await,
            None => within(CALL_TIMEOUT, self.api.create(&params, lease)).await,
        }
    }

    /// Clears the holder, so that a standby takes over at once.
    async fn release(mut self) {
        let Some(mut lease) = self.own_lease.take() else { return };
        lease.spec.get_or_insert_default().holder_identity = None;
        if let Err(error) = self.write(&lease).await {
            tracing::warn!(%error, "cannot release the leadership; it will run out instead");
        }
    }
}
