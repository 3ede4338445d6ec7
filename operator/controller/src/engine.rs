//! The operator's main loop. It passes events to the [`Controller`], starts the writes that come out, and decides
//! nothing.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kube::Client;
use nodevouch_cluster::Probes;
use nodevouch_control::{Controller, Event, Notice, Resource};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    clock::Clock,
    election::Election,
    events::Events,
    gate_taint::GateTaint,
    inbox::Message,
    metrics,
    watches::Watches,
    webhook::Webhook,
    writes::{self, CanaryOptions},
};

/// The most messages between two ticks.
const BATCH: usize = 1024;

/// The controller, and everything that does I/O for it.
pub(crate) struct Engine<'a> {
    pub(crate) controller: Controller,
    pub(crate) client: Client,
    pub(crate) clock: Clock,
    pub(crate) watches: Watches,
    pub(crate) election: &'a Election,
    pub(crate) webhook: Option<&'a Webhook>,
    pub(crate) events: Events,
    pub(crate) canary: Arc<CanaryOptions>,
    pub(crate) gate_taint: GateTaint,
    /// The last write of a Node's condition was forbidden. The leader then counts as stalled, so that the watchdog
    /// turns the conditions Unknown.
    pub(crate) conditions_are_forbidden: Arc<AtomicBool>,
    pub(crate) probes: Probes,
}

impl Engine<'_> {
    /// Runs for ever.
    pub(crate) async fn run(mut self, mut inbox: mpsc::Receiver<Message>) {
        let mut messages = Vec::new();
        let mut writes = JoinSet::new();
        loop {
            let mut scrapes = Vec::new();
            for message in messages.drain(..) {
                match message {
                    Message::Event(event) => self.handle(*event),
                    Message::Scrape(reply) => scrapes.push(reply),
                }
            }
            self.handle(Event::Leadership { until: self.election.leads_until() });
            self.handle(Event::Tick);
            while let Some(notice) = self.controller.poll_notice() {
                self.act_on(notice);
            }
            while let Some(write) = self.controller.poll_write(self.clock.read()) {
                writes.spawn(writes::perform(
                    self.client.clone(),
                    self.events.clone(),
                    self.canary.clone(),
                    self.gate_taint.clone(),
                    self.conditions_are_forbidden.clone(),
                    write,
                ));
            }
            for reply in scrapes {
                let _ = reply.send(metrics::render(self.controller.view()));
            }
            if self.controller.view().is_some() && !self.conditions_are_forbidden.load(Ordering::Relaxed) {
                self.election.record_work(self.clock.now());
            }
            self.probes.record_progress();
            if self.controller.is_warm() && self.webhook.is_none_or(Webhook::is_serving) {
                self.probes.ready();
            }
            tokio::select! {
                _ = inbox.recv_many(&mut messages, BATCH) => {}
                Some(Ok(written)) = writes.join_next() => self.handle(written),
                () = self.clock.sleep_until(self.controller.poll_timeout()) => {}
            }
        }
    }

    fn handle(&mut self, event: Event) {
        self.controller.handle(event, self.clock.read());
        self.election.set_eligibility(self.controller.eligibility());
    }

    fn act_on(&self, notice: Notice) {
        match notice {
            Notice::Audit { line, uid } => self.events.audit(&line, uid),
            Notice::KeyChanged { change, binding_uid } => self.events.key_changed(&change, &binding_uid),
            Notice::OutageEnded(length) => {
                tracing::info!(seconds = length.as_secs(), "in contact with the cluster again")
            }
            Notice::RelistEverything => self.watches.restart(|_| true),
            Notice::RelistDeclarations => {
                self.watches.restart(|resource| matches!(resource, Resource::Declarations(_)))
            }
            Notice::RelistPolicyAndApprovals => {
                self.watches.restart(|resource| matches!(resource, Resource::Policy | Resource::Approvals))
            }
            Notice::LeaderLeaseVacant => self.election.poll_now(),
        }
    }
}
