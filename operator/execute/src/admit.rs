//! Decides whether the executor may act on an intent.
//!
//! These are the executor's own checks, against its allowlist, its journal and a fresh snapshot from the reporter. They
//! apply whatever the operator has decided.

use std::collections::BTreeSet;

use nodevouch_api::{Cause, GenerationChange, Intent, Sensitivity, TransitionReason::*, UnitState, Verdict};
use nodevouch_model::{
    Clocks, Moment,
    action::{GenerationTarget, HostOp, JournalOp},
    allowlist::Allowlist,
    change,
    init::InitSystem,
    journal::{ActiveOverride, InFlight, JournalState, NodeOverrides},
    known_units,
    observer::UnitSnapshot,
    plan::registry_digest,
    registry::provision,
};

use crate::session::Observed;

/// An intent that has passed every check, with the snapshot that it passed on. Only [`admit`] makes one.
#[derive(Clone, Debug)]
pub struct Authorized {
    intent: Intent,
    snapshot: UnitSnapshot,
    boot_id: String,
    dependents: Vec<String>,
}

impl Authorized {
    pub fn intent(&self) -> &Intent {
        &self.intent
    }

    pub fn snapshot(&self) -> &UnitSnapshot {
        &self.snapshot
    }

    /// The dependents that must run after a start: those that run now, and those that the unit's last stop took down
    /// and that the executor may start again.
    pub fn dependents(&self) -> &[String] {
        &self.dependents
    }

    /// Repeats the checks on a later snapshot, once the intent is journaled. Also refuses if the daemon has been
    /// restarted in between.
    pub fn check_again(
        &self,
        observed: Option<&Observed>,
        allowlist: &Allowlist,
        journal: &JournalState,
        clocks: Clocks,
    ) -> Result<Self, Cause> {
        let last = admit(&self.intent, observed, allowlist, journal, clocks)?;
        if last.snapshot.run != self.snapshot.run {
            return Err(FactsChanged.because("the daemon has just had another start"));
        }
        Ok(last)
    }

    /// Whether the intent is a Resolve on a node whose journal is damaged.
    pub(crate) fn replaces_journal(&self) -> bool {
        HostOp::from(&self.intent) == HostOp::JournalOnly(JournalOp::Unblock) && self.snapshot.unit.journal_damaged
    }

    /// Returns the journal entry which records that the transition `id` begins.
    pub fn begin(&self, id: &str, now: Moment) -> InFlight {
        let reasons = self.snapshot.verdicts.iter().map(|result| result.reason);
        InFlight {
            id: id.into(),
            intent: self.intent.clone(),
            proposal_reason: None,
            boot_id: self.boot_id.clone(),
            began: now,
            before: self.snapshot.run.clone(),
            restarts_before: self.snapshot.restarts,
            faults_before: reasons.filter(|reason| reason.verdict() != Verdict::Verified).collect(),
            names: self.snapshot.unit.names().cloned().collect(),
            dependents: self.dependents.clone(),
            acted: None,
            first_run: None,
            undo: None,
            lost: None,
        }
    }
}

/// Checks whether the executor may act on `intent` now.
///
/// An error with the reason [`ObserverUnavailable`] is temporary, and worth another try. Any other is a refusal.
pub fn admit(
    intent: &Intent,
    observed: Option<&Observed>,
    allowlist: &Allowlist,
    journal: &JournalState,
    clocks: Clocks,
) -> Result<Authorized, Cause> {
    if journal.has_carried_out(&intent.manifest) {
        let message = "this node has already carried out a proposal of this name and spec; give it a new name";
        return Err(AlreadyCarriedOut.because(message));
    }
    if clocks.wall as i64 > intent.expires_at.0.as_millisecond() {
        return Err(
            Expired.because("the intent ran out before it could be taken up; check the node's clock and network")
        );
    }
    let Some(evidence) = observed.and_then(|observed| observed.at(clocks.now)) else {
        let message = "the executor has no live evidence from the reporter; see the reporter's pod";
        return Err(ObserverUnavailable.because(message));
    };
    let Some(snapshot) = &evidence.unit_snapshot else {
        return Err(ObserverUnavailable.because(format!(
            "the reporter cannot see {}",
            if intent.daemon.is_empty() { "the init system" } else { &intent.daemon }
        )));
    };
    let boot_id = &*evidence.boot_id;
    let unit = &snapshot.unit;
    let host_op = HostOp::from(intent);
    let overrides = &journal.settled;
    let override_on = |unit: &str| overrides.override_on(unit, boot_id, clocks);
    // Once the intent is journaled, the reporter shows its effect in place of the state that it was decided on.
    let journaled = journal.in_flight.is_some();

    check_node_block(intent, overrides, unit.journal_damaged || journaled)?;
    if host_op == HostOp::Provision {
        check_provision(intent, snapshot, allowlist)?;
    } else if host_op == HostOp::Reboot {
        check_reboot(snapshot, allowlist)?;
    } else {
        check_units_allowed(host_op, snapshot, allowlist)?;
        check_supported(host_op, snapshot, allowlist)?;
        let inherited = overrides.override_through(&unit.name, boot_id, clocks).filter(|_| unit.state.is_down());
        check_overrides(intent, snapshot, override_on, inherited)?;
        if intent.override_.is_some_and(|terms| terms.has_expired(clocks.wall)) {
            return Err(Expired.because("the time until which the override was to hold has passed"));
        }
        if host_op == HostOp::JournalOnly(JournalOp::LiftOverride) && unit.own_override().is_none() && !journaled {
            return Err(FactsChanged.because(format!("{} has no override", unit.name)));
        }
        check_facts_unchanged(intent, snapshot, journaled && !host_op.runs())?;
        check_approved_with_stop(intent, overrides, boot_id, clocks)?;
        check_loads(intent, snapshot)?;
        check_change(intent, snapshot, allowlist, overrides, journaled)?;
    }

    let stopped_dependents = overrides
        .stopped_dependents_of(&intent.unit, boot_id)
        .iter()
        .filter(|dependent| allowlist.allows_affected_unit(dependent) && override_on(dependent).is_none());
    let dependents: BTreeSet<_> = snapshot.running_dependents.keys().chain(stopped_dependents).cloned().collect();
    Ok(Authorized {
        intent: intent.clone(),
        snapshot: snapshot.clone(),
        boot_id: boot_id.into(),
        dependents: dependents.into_iter().collect(),
    })
}

/// On a node that a failed undo has blocked, refuses everything but a Resolve of that unit. On any other node, refuses
/// a Resolve, unless it may be for a damaged journal.
fn check_node_block(intent: &Intent, overrides: &NodeOverrides, may_be_damaged: bool) -> Result<(), Cause> {
    let unblocks = HostOp::from(intent) == HostOp::JournalOnly(JournalOp::Unblock);
    match &overrides.blocked_by {
        Some(unit) if unblocks && *unit == intent.unit => Ok(()),
        Some(unit) => Err(Blocked.because(format!(
            "the undo of a change to {unit} has failed on this node; look at it, then propose Resolve for its daemon"
        ))),
        None if unblocks && !may_be_damaged => Err(FactsChanged.because("the node is not blocked")),
        None => Ok(()),
    }
}

/// Refuses unless the unit, and every other unit that the operation would disturb, may be acted on.
fn check_units_allowed(host_op: HostOp, snapshot: &UnitSnapshot, allowlist: &Allowlist) -> Result<(), Cause> {
    let unit = &snapshot.unit;
    let others = host_op.affected(unit);
    let refuse = |name: &str, why: &str| Err(UnitNotAllowed.because(format!("{name} {why}")));
    if let Some(core) = unit.names().chain(&others).find(|name| known_units::has_sensitivity(name, Sensitivity::Core)) {
        return refuse(core, "is a Core unit");
    }
    if let Some(node_critical) = host_op.stopped_node_critical(unit) {
        return refuse(node_critical, "would be stopped or changed, and nothing could undo that");
    }
    if unit.truncated && host_op.asks_init() {
        return refuse(&unit.name, "reaches too many units");
    }
    allowlist.check_units(host_op, unit).map_err(|why| UnitNotAllowed.because(why))
}

/// Refuses an operation that this node or this unit cannot carry out.
fn check_supported(host_op: HostOp, snapshot: &UnitSnapshot, allowlist: &Allowlist) -> Result<(), Cause> {
    let name = &snapshot.unit.name;
    if host_op.asks_init() {
        allowlist.check_init(snapshot.init).map_err(|why| Unsupported.because(why))?;
    }
    let obstacle = match host_op {
        HostOp::JournalOnly(_) => None,
        HostOp::Reload if !snapshot.can_reload => Some(format!("{name} has no way to reload; restart it")),
        HostOp::Reload if snapshot.unit.state != UnitState::Running => Some(format!("{name} is not running; start it")),
        HostOp::Change(_) => snapshot.unit.unchangeable.map(|why| format!("{name} cannot have a drop-in: {why:?}")),
        HostOp::Start | HostOp::Restart | HostOp::Reload | HostOp::Stop | HostOp::Provision | HostOp::Reboot => None,
    };
    obstacle.map_or(Ok(()), |why| Err(Unsupported.because(why)))
}

/// Refuses to act against an override, on the unit itself or on a unit that the operation would reach.
///
/// `inherited` is the override on another unit that keeps this one down, with that unit's name.
fn check_overrides<'a>(
    intent: &Intent,
    snapshot: &UnitSnapshot,
    override_on: impl Fn(&str) -> Option<&'a ActiveOverride>,
    inherited: Option<(&str, &ActiveOverride)>,
) -> Result<(), Cause> {
    let refuse = |unit: &str, active: &ActiveOverride, advice: &str| {
        let ActiveOverride { terms, holder, .. } = active;
        Err(Overridden.because(format!("{holder} has overridden {unit} as {terms}; {advice}")))
    };
    const LIFT: &str = "they or an administrator must lift that first";
    let host_op = HostOp::from(intent);
    let name = &*snapshot.unit.name;
    if let Some(own) = override_on(name) {
        let is_holder = own.user == intent.user;
        match host_op {
            HostOp::JournalOnly(JournalOp::Unblock) => {}
            HostOp::JournalOnly(JournalOp::LiftOverride) if is_holder || intent.administrator => {}
            HostOp::JournalOnly(JournalOp::LiftOverride) => {
                return refuse(name, own, "only they or an administrator may lift it");
            }
            HostOp::Stop | HostOp::JournalOnly(JournalOp::SetOverride) if is_holder => {}
            HostOp::Stop
            | HostOp::JournalOnly(JournalOp::SetOverride)
            | HostOp::Start
            | HostOp::Restart
            | HostOp::Reload
            | HostOp::Change(_)
            | HostOp::Provision
            | HostOp::Reboot => return refuse(name, own, LIFT),
        }
    }
    let disturbed = host_op.affected(&snapshot.unit);
    let pulled_in = snapshot.would_start.iter().filter(|_| host_op.starts());
    let overridden = disturbed.iter().chain(pulled_in).find_map(|other| Some((&**other, override_on(other)?)));
    match overridden.or(inherited.filter(|_| host_op.runs())) {
        Some((other, theirs)) => refuse(other, theirs, &format!("{name} goes with it, so {LIFT}")),
        None => Ok(()),
    }
}

/// Refuses if the facts on which the operator decided no longer hold.
///
/// `reasons_masked` says that the intent's own override may hide the daemon's reasons, so `onlyIfReason` is skipped.
fn check_facts_unchanged(intent: &Intent, snapshot: &UnitSnapshot, reasons_masked: bool) -> Result<(), Cause> {
    let unit = &snapshot.unit;
    if unit.name != intent.unit {
        return Err(FactsChanged.because(format!("the daemon's unit is now {}", unit.name)));
    }
    if let Some(other) = HostOp::from(intent).affected(unit).iter().find(|other| !intent.affected.contains(other)) {
        return Err(FactsChanged.because(format!("it would now disturb {other} too")));
    }
    if intent.assumes.is_some_and(|state| state != unit.state) {
        return Err(FactsChanged.because(format!("{} is now {}", unit.name, unit.state)));
    }
    let shows_reason = snapshot.verdicts.iter().any(|result| intent.only_if_reason.contains(&result.reason));
    if intent.only_if_reason.is_empty() || reasons_masked || shows_reason {
        return Ok(());
    }
    if unit.has_explicit_override() {
        return Err(Overridden.because(format!("an override hides whether {} shows the reason", unit.name)));
    }
    Err(FactsChanged.because("the daemon no longer shows the reason"))
}

/// Refuses an action that rests on the approval of a stop, unless the journal shows that this approval covers it.
fn check_approved_with_stop(
    intent: &Intent,
    overrides: &NodeOverrides,
    boot_id: &str,
    clocks: Clocks,
) -> Result<(), Cause> {
    let Some(stop) = intent.approved_with.as_deref() else { return Ok(()) };
    let host_op = HostOp::from(intent);
    let is_lifted_by_its_holder =
        |active: &ActiveOverride| active.terms.then_start && active.proposal == stop && active.user == intent.user;
    let covers_lift = host_op == HostOp::JournalOnly(JournalOp::LiftOverride)
        && overrides.override_on(&intent.unit, boot_id, clocks).is_some_and(is_lifted_by_its_holder);
    let covers_start =
        host_op == HostOp::Start && overrides.start_approved_with(&intent.unit, boot_id, clocks) == Some(stop);
    if covers_lift || covers_start {
        return Ok(());
    }
    Err(FactsChanged.because(format!("the approval of {stop} no longer covers this start or lift; propose it again")))
}

/// Refuses to load changed files, unless they are exactly those that the decision is about.
fn check_loads(intent: &Intent, snapshot: &UnitSnapshot) -> Result<(), Cause> {
    let unit = &snapshot.unit;
    let host_op = HostOp::from(intent);
    if host_op.runs() && unit.files_changing {
        return Err(ObserverUnavailable.because(format!("the files of {} are being written or hashed", unit.name)));
    }
    match host_op.loads(unit) {
        Some(pending) if intent.loads.as_ref() != Some(&pending.id) => {
            Err(FactsChanged.because(format!("the files of {} have changed since the decision", unit.name)))
        }
        Some(_) | None => Ok(()),
    }
}

/// Refuses a change of the drop-in that sets a forbidden directive, or does not follow from the journal's generations.
fn check_change(
    intent: &Intent,
    snapshot: &UnitSnapshot,
    allowlist: &Allowlist,
    overrides: &NodeOverrides,
    journaled: bool,
) -> Result<(), Cause> {
    let GenerationChange { from, to, settings } = match (&intent.change, HostOp::from(intent).writes_drop_in()) {
        (Some(change), true) => change,
        (None, false) => return Ok(()),
        _ => return Err(Unsupported.because("the intent's change does not go with its action")),
    };
    let generations = overrides.generations(&snapshot.unit.name);
    let before = change::settings(&generations, generations.current);
    let unlisted = allowlist.check_directives(&before, settings).err();
    if let Some(why) = change::flaws(settings).map(|(_, flaw)| flaw).chain(unlisted).next() {
        return Err(DirectiveNotAllowed.because(why));
    }
    // Once the change is journaled, the drop-in on disk differs from the journal anyway.
    let edited = journaled || snapshot.unit.generations.as_ref().is_some_and(|found| found.edited);
    if edited && !journaled && generations.current == 0 {
        let path = change::path(&snapshot.unit.name);
        return Err(Conflict.because(format!("{path} is in no journal, and would be lost; rename or remove it")));
    }
    let makes_new = HostOp::from(intent) == HostOp::Change(GenerationTarget::New);
    let is_valid_target = match change::find(&generations, *to) {
        Some(target) => target.settings == *settings && !makes_new,
        None => *to == change::next_number(&generations) && makes_new,
    };
    // Switching to the current generation makes sense only to overwrite a drop-in that someone has edited.
    let changes_something = from != to || edited;
    if is_valid_target && *from == generations.current && changes_something {
        return Ok(());
    }
    Err(FactsChanged.because(format!("the unit is now at generation {}", generations.current)))
}

fn check_reboot(snapshot: &UnitSnapshot, allowlist: &Allowlist) -> Result<(), Cause> {
    allowlist.check_reboot().map_err(|why| RebootNotAllowed.because(why))?;
    if snapshot.busy {
        return Err(FactsChanged.because("the node is already shutting down"));
    }
    match snapshot.init {
        InitSystem::Systemd => Ok(()),
        InitSystem::OpenRc => Err(Unsupported.because("a reboot needs systemd, and the node runs OpenRC")),
    }
}

/// Refuses to provision unless the registry is allowed, and the node has the table that the operator decided on.
fn check_provision(intent: &Intent, snapshot: &UnitSnapshot, allowlist: &Allowlist) -> Result<(), Cause> {
    let name = &intent.daemon;
    let (Some(site), Some(decided), None) = (&snapshot.site, &intent.provisioning, &intent.change) else {
        return Err(Unsupported.because("the intent names no table"));
    };
    allowlist.check_registry(name).map_err(|why| RegistryNotAllowed.because(why))?;
    if registry_digest(&site.table) != decided.table {
        return Err(FactsChanged.because(format!("the node has another table of {name}")));
    }
    if let Some(why) = provision::overreach(&site.table) {
        return Err(RegistryNotAllowed.because(why));
    }
    site.obstacle.clone().map_or(Ok(()), Err)
}
