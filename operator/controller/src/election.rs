//! Runs [`nodevouch_control::election`] against the leader's Lease. Each round trip is also the probe by which the engine
//! knows that its watches are alive.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, ResourceExt, api::PostParams};
use nodevouch_cluster::{Error, within};
use nodevouch_control::{
    Event,
    election::{AUTHORITY, Candidate, Eligibility, LEASE_DURATION, POLL},
};
use nodevouch_model::Moment;
use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    task::JoinHandle,
};

use crate::{
    clock::Clock,
    inbox::Message,
    names::{COMPONENT, FIELD_MANAGER, LEADER_LEASE, MANAGED_BY},
    watches::holder,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Election {
    authority: watch::Receiver<Option<Moment>>,
    fitness: watch::Sender<Eligibility>,
    nudge: Arc<Notify>,
    resign: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

struct Campaign {
    api: Api<Lease>,
    candidate: Candidate,
    clock: Clock,
    inbox: mpsc::Sender<Message>,
    /// Until when this process may write.
    authority: watch::Sender<Option<Moment>>,
    /// The Lease as we last wrote it, which saves reading it before the next renewal.
    held: Option<Lease>,
}

impl Election {
    pub(crate) fn start(client: Client, identity: String, clock: Clock, inbox: mpsc::Sender<Message>) -> Self {
        let ((grant, authority), (fitness, fit)) = (watch::channel(None), watch::channel(Eligibility::Unfit));
        let (nudge, (resign, mut resigned)) = (Arc::new(Notify::new()), oneshot::channel());
        let nudged = nudge.clone();
        let (api, candidate) = (Api::default_namespaced(client), Candidate::new(identity));
        let mut campaign = Campaign { api, candidate, clock, inbox, authority: grant, held: None };
        let task = tokio::spawn(async move {
            loop {
                let (began, fitness) = (clock.now(), *fit.borrow());
                let next = campaign.round(began, fitness).await.unwrap_or_else(|error| {
                    if !error.is_race() {
                        tracing::warn!(%error, "cannot take part in the election");
                    }
                    began + POLL / 2
                });
                tokio::select! {
                    biased;
                    _ = &mut resigned => return campaign.release().await,
                    () = nudged.notified() => {}
                    () = clock.sleep_until(next) => {}
                }
            }
        });
        Self { authority, fitness, nudge, resign, task }
    }

    /// Until when this process may write.
    pub(crate) fn leads_until(&self) -> Option<Moment> {
        *self.authority.borrow()
    }

    pub(crate) fn set_eligibility(&self, eligibility: Eligibility) {
        let before = *self.fitness.borrow();
        if before != eligibility {
            self.fitness.send_replace(eligibility);
            if before == Eligibility::Unfit {
                self.nudge();
            }
        }
    }

    /// Starts the next round now.
    pub(crate) fn nudge(&self) {
        self.nudge.notify_one();
    }

    pub(crate) async fn resign(self) {
        drop(self.resign);
        let _ = self.task.await;
    }
}

impl Campaign {
    /// Gives the time of the next round.
    async fn round(&mut self, began: Moment, fitness: Eligibility) -> Result<Moment, Error> {
        let eligible = fitness != Eligibility::Unfit;
        let found = match self.held.take().filter(|_| eligible) {
            Some(held) => Some(held),
            None => within(CALL_TIMEOUT, self.api.get_opt(LEADER_LEASE)).await?,
        };
        let mut lease = found.unwrap_or_default();
        let now = self.clock.now();
        let claim_from =
            self.candidate.may_claim_from(holder(&lease), &lease.resource_version().unwrap_or_default(), fitness, now);
        let mut next = began + POLL;
        if eligible && claim_from <= now {
            lease = self.claim(lease).await?;
            if self.authority.send_replace(Some(began + AUTHORITY)).is_none() {
                tracing::info!("leading");
            }
            self.held = Some(lease.clone());
        } else {
            if self.authority.send_replace(None).is_some() {
                tracing::warn!(leader = holder(&lease), "standing by");
            }
            next = if eligible { next.min(claim_from) } else { next };
        }
        if let Some(version) = lease.metadata.resource_version {
            // A full inbox must not delay the next renewal, and another probe is a second away.
            let _ = self.inbox.try_send(Event::Probed { version, began, renewed: self.held.is_some() }.into());
        }
        Ok(next)
    }

    /// The resource version that was read makes this a compare-and-swap.
    async fn claim(&self, mut lease: Lease) -> Result<Lease, Error> {
        let (identity, now) = (self.candidate.identity(), MicroTime(jiff::Timestamp::now()));
        let taking_over = holder(&lease) != Some(identity);
        let spec = lease.spec.get_or_insert_default();
        if taking_over {
            spec.holder_identity = Some(identity.to_owned());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (Some(now), LEASE_DURATION.as_secs().try_into().ok());
        lease.metadata.name = Some(LEADER_LEASE.into());
        lease.labels_mut().extend([MANAGED_BY, (COMPONENT, "operator")].map(|(key, value)| (key.into(), value.into())));
        self.write(&lease).await
    }

    async fn write(&self, lease: &Lease) -> Result<Lease, Error> {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        match lease.metadata.resource_version {
            Some(_) => within(CALL_TIMEOUT, self.api.replace(LEADER_LEASE, &params, lease)).await,
            None => within(CALL_TIMEOUT, self.api.create(&params, lease)).await,
        }
    }

    async fn release(mut self) {
        let Some(mut lease) = self.held.take() else { return };
        lease.spec.get_or_insert_default().holder_identity = None;
        if let Err(error) = self.write(&lease).await {
            tracing::warn!(%error, "cannot release the leadership; it will run out instead");
        }
    }
}
