//! The executor's own checks, on a fresh snapshot. They hold whatever the operator says.

use std::collections::BTreeSet;

use nodevouch_api::{Cause, GenerationChange, Intent, Sensitivity, TransitionReason::*, UnitName, UnitState, Verdict};
use nodevouch_model::{
    Clocks, Moment,
    action::{GenerationTarget, HostOp, JournalOp},
    change,
    init::InitSystem,
    journal::{ActiveOverride, InFlight, JournalState, NodeOverrides},
    known_units,
    observer::UnitSnapshot,
    plan::registry_digest,
    registry::provision,
};
use wildmatch::WildMatch;

use crate::session::Observed;

/// From the executor's flags. In each name, `*` stands for anything.
#[derive(Clone, Debug, Default)]
pub struct Allowlist {
    pub units: Vec<String>,
    /// Those of the catalog that it may set or take away.
    pub directives: Vec<String>,
    /// The registries that it may provision.
    pub registries: Vec<String>,
    /// It has the privileges to run OpenRC's programs.
    pub openrc: bool,
}

fn lists(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

impl Allowlist {
    fn may_drive(&self, init: InitSystem) -> bool {
        match init {
            InitSystem::Systemd => true,
            InitSystem::OpenRc => self.openrc,
        }
    }

    fn allows(&self, unit: &str) -> bool {
        lists(&self.units, unit) || lists(&self.units.iter().map(|it| UnitName::qualify(it)).collect::<Vec<_>>(), unit)
    }

    /// A target runs nothing, and what goes with it is listed too.
    fn allows_other(&self, unit: &str) -> bool {
        unit.ends_with(".target") || self.allows(unit)
    }
}

/// An intent that has passed every check, with the snapshot that it passed on. Only [`admit`] makes one.
#[derive(Clone, Debug)]
pub struct Authorized {
    intent: Intent,
    look: UnitSnapshot,
    boot_id: String,
    dependents: Vec<String>,
}

impl Authorized {
    pub fn intent(&self) -> &Intent {
        &self.intent
    }

    pub fn look(&self) -> &UnitSnapshot {
        &self.look
    }

    /// The units that run with it, and those that its last stop took down and that may be brought back.
    pub fn dependents(&self) -> &[String] {
        &self.dependents
    }

    /// The same checks on a later snapshot, once the intent is journaled.
    pub fn again(
        &self,
        observed: Option<&Observed>,
        limits: &Allowlist,
        memory: &JournalState,
        clocks: Clocks,
    ) -> Result<Self, Cause> {
        let last = admit(&self.intent, observed, limits, memory, clocks)?;
        if last.look.run != self.look.run {
            return Err(FactsChanged.because("the daemon has just had another start"));
        }
        Ok(last)
    }

    /// The journal's entry for beginning it.
    pub fn begin(&self, id: &str, now: Moment) -> InFlight {
        let reasons = self.look.verdicts.iter().map(|result| result.reason);
        InFlight {
            id: id.into(),
            intent: self.intent.clone(),
            boot_id: self.boot_id.clone(),
            began: now,
            before: self.look.run.clone(),
            restarts_before: self.look.restarts,
            faults_before: reasons.filter(|reason| reason.verdict() != Verdict::Verified).collect(),
            names: self.look.unit.names().cloned().collect(),
            dependents: self.dependents.clone(),
            acted: None,
            first: None,
            undo: None,
        }
    }
}

/// [`ObserverUnavailable`] may pass. Any other cause is a refusal.
pub fn admit(
    intent: &Intent,
    observed: Option<&Observed>,
    limits: &Allowlist,
    memory: &JournalState,
    clocks: Clocks,
) -> Result<Authorized, Cause> {
    if memory.has_carried_out(&intent.manifest) {
        let message = "this node has already carried out a proposal of this name and spec; give it a new name";
        return Err(AlreadyCarriedOut.because(message));
    }
    if clocks.wall as i64 > intent.expires_at.0.as_millisecond() {
        return Err(
            Expired.because("the intent ran out before it could be taken up; check the node's clock and network")
        );
    }
    let unlinked =
        || ObserverUnavailable.because("the executor has no live evidence from the reporter; see the reporter's pod");
    let snapshot = observed.and_then(|observed| observed.at(clocks.now)).ok_or_else(unlinked)?;
    let unseen = || ObserverUnavailable.because(format!("the reporter cannot see {}", intent.daemon));
    let (look, boot_id, standing) = (snapshot.look.as_ref().ok_or_else(unseen)?, &*snapshot.boot_id, &memory.settled);
    let (host_op, held) = (HostOp::from(intent), |unit: &str| standing.held(unit, boot_id, clocks));
    // Once the intent is journaled, the reporter shows its effect in place of what it was decided on.
    let journaled = memory.open.is_some();
    unblocked(intent, standing)?;
    if host_op == HostOp::Provision {
        provisionable(intent, look, limits)?;
    } else {
        within_limits(host_op, look, limits)?;
        possible(host_op, look, limits)?;
        let through = standing.held_through(&look.unit.name, boot_id, clocks).filter(|_| look.unit.state.is_down());
        respects_overrides(intent, look, held, through)?;
        if intent.override_.is_some_and(|terms| terms.has_expired(clocks.wall)) {
            return Err(Expired.because("the time until which the override was to hold has passed"));
        }
        if host_op == HostOp::JournalOnly(JournalOp::LiftOverride) && look.unit.own_override().is_none() && !journaled {
            return Err(FactsChanged.because(format!("{} has no override", look.unit.name)));
        }
        as_decided(intent, look, journaled && !host_op.runs())?;
        changeable(intent, look, limits, standing, journaled)?;
    }
    let stopped_dependents = standing
        .took_down(&intent.unit, boot_id)
        .iter()
        .filter(|unit| limits.allows_other(unit) && held(unit).is_none());
    let dependents: BTreeSet<_> = look.company.keys().chain(stopped_dependents).cloned().collect();
    Ok(Authorized {
        intent: intent.clone(),
        look: look.clone(),
        boot_id: boot_id.into(),
        dependents: dependents.into_iter().collect(),
    })
}

fn unblocked(intent: &Intent, standing: &NodeOverrides) -> Result<(), Cause> {
    let unblocks = HostOp::from(intent) == HostOp::JournalOnly(JournalOp::Unblock);
    match &standing.blocked_by {
        Some(unit) if unblocks && *unit == intent.unit => Ok(()),
        Some(unit) => Err(Blocked.because(format!(
            "the undo of a change to {unit} has failed on this node; look at it, then propose Resolve for its daemon"
        ))),
        None if unblocks => Err(FactsChanged.because("the node is not blocked")),
        None => Ok(()),
    }
}

fn within_limits(host_op: HostOp, UnitSnapshot { unit, .. }: &UnitSnapshot, limits: &Allowlist) -> Result<(), Cause> {
    let others = host_op.affected(unit);
    let refuse = |name: &str, why: &str| Err(UnitNotAllowed.because(format!("{name} {why}")));
    if let Some(core) = unit.names().chain(&others).find(|name| known_units::is(name, Sensitivity::Core)) {
        return refuse(core, "is a Core unit");
    }
    if let Some(lifeline) = host_op.stopped_node_critical(unit) {
        return refuse(lifeline, "would be stopped or changed, and nothing could undo that");
    }
    if unit.truncated && host_op.asks_init() {
        return refuse(&unit.name, "reaches too many units");
    }
    if !unit.names().any(|name| limits.allows(name)) {
        return refuse(&unit.name, "is not in executor.allowedUnits");
    }
    let unlisted = others.iter().find(|other| !limits.allows_other(other));
    unlisted.map_or(Ok(()), |other| refuse(other, "would be disturbed too, and is not in executor.allowedUnits"))
}

fn possible(host_op: HostOp, look: &UnitSnapshot, limits: &Allowlist) -> Result<(), Cause> {
    let name = &look.unit.name;
    let obstacle = match host_op {
        HostOp::JournalOnly(_) => None,
        _ if !limits.may_drive(look.init) => {
            Some(format!("this node runs {}; set executor.openrc", look.init.traits().name))
        }
        HostOp::Reload if !look.can_reload => Some(format!("{name} has no way to reload; restart it")),
        HostOp::Reload if look.unit.state != UnitState::Running => Some(format!("{name} is not running; start it")),
        HostOp::Change(_) => look.unit.unchangeable.map(|why| format!("{name} cannot have a drop-in: {why:?}")),
        HostOp::Start | HostOp::Restart | HostOp::Reload | HostOp::Stop | HostOp::Provision => None,
    };
    obstacle.map_or(Ok(()), |why| Err(Unsupported.because(why)))
}

/// `through` is the override on another unit that keeps this one down.
fn respects_overrides<'a>(
    intent: &Intent,
    look: &UnitSnapshot,
    held: impl Fn(&str) -> Option<&'a ActiveOverride>,
    through: Option<(&str, &ActiveOverride)>,
) -> Result<(), Cause> {
    let refuse = |unit: &str, ActiveOverride { terms, holder, .. }: &ActiveOverride, cure: &str| {
        Err(Overridden.because(format!("{holder} has overridden {unit} as {terms}; {cure}")))
    };
    const LIFT: &str = "they or an administrator must lift that first";
    let (host_op, name) = (HostOp::from(intent), &*look.unit.name);
    if let Some(own) = held(name) {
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
            | HostOp::Provision => return refuse(name, own, LIFT),
        }
    }
    let disturbed = host_op.affected(&look.unit);
    let others = disturbed.iter().chain(look.pulls.iter().filter(|_| host_op.starts()));
    let mut others =
        others.filter_map(|other| Some((&**other, held(other)?))).chain(through.filter(|_| host_op.runs()));
    others.next().map_or(Ok(()), |(other, theirs)| refuse(other, theirs, &format!("{name} goes with it, so {LIFT}")))
}

/// `masked` says that the intent's own override may hide the daemon's reasons.
fn as_decided(intent: &Intent, UnitSnapshot { unit, verdicts, .. }: &UnitSnapshot, masked: bool) -> Result<(), Cause> {
    let new = HostOp::from(intent).affected(unit).into_iter().find(|other| !intent.affected.contains(other));
    let shown = masked || verdicts.iter().any(|judged| intent.only_if_reason.contains(&judged.reason));
    Err(FactsChanged.because(match new {
        _ if unit.name != intent.unit => format!("the daemon's unit is now {}", unit.name),
        Some(other) => format!("it would now disturb {other} too"),
        None if intent.assumes.is_some_and(|state| state != unit.state) => {
            format!("{} is now {}", unit.name, unit.state)
        }
        None if !intent.only_if_reason.is_empty() && !shown && unit.has_explicit_override() => {
            return Err(Overridden.because(format!("an override hides whether {} shows the reason", unit.name)));
        }
        None if !intent.only_if_reason.is_empty() && !shown => "the daemon no longer shows the reason".into(),
        None => return Ok(()),
    }))
}

fn changeable(
    intent: &Intent,
    look: &UnitSnapshot,
    limits: &Allowlist,
    standing: &NodeOverrides,
    journaled: bool,
) -> Result<(), Cause> {
    let GenerationChange { from, to, settings } = match (&intent.change, HostOp::from(intent).writes_drop_in()) {
        (Some(step), true) => step,
        (None, false) => return Ok(()),
        _ => return Err(Unsupported.because("the intent's change does not go with its action")),
    };
    let all = standing.generations(&look.unit.name);
    let before = change::settings(&all, all.current);
    let unlisted = change::difference(&before, settings).find(|(name, _)| !lists(&limits.directives, name));
    let unlisted = unlisted.map(|(name, _)| format!("{name} is not in executor.allowedDirectives"));
    if let Some(why) = change::flaws(settings).map(|(_, flaw)| flaw).chain(unlisted).next() {
        return Err(DirectiveNotAllowed.because(why));
    }
    let edited = journaled || look.unit.generations.as_ref().is_some_and(|found| found.edited);
    if edited && !journaled && all.current == 0 {
        let path = change::path(&look.unit.name);
        return Err(Conflict.because(format!("{path} is in no journal, and would be lost; rename or remove it")));
    }
    let makes_new = HostOp::from(intent) == HostOp::Change(GenerationTarget::New);
    let known = match change::find(&all, *to) {
        Some(target) => target.settings == *settings && !makes_new,
        None => *to == change::next_number(&all) && makes_new,
    };
    let sound = known && *from == all.current && (from != to || edited);
    sound.then_some(()).ok_or_else(|| FactsChanged.because(format!("the unit is now at generation {}", all.current)))
}

fn provisionable(intent: &Intent, look: &UnitSnapshot, limits: &Allowlist) -> Result<(), Cause> {
    let name = &intent.daemon;
    let Some((site, decided)) =
        look.site.as_ref().zip(intent.provisioning.as_ref()).filter(|_| intent.change.is_none())
    else {
        return Err(Unsupported.because("the intent names no table"));
    };
    if !lists(&limits.registries, name) {
        return Err(RegistryNotAllowed.because(format!("{name} is not in executor.allowedRegistries")));
    }
    if registry_digest(&site.table) != decided.table {
        return Err(FactsChanged.because(format!("the node has another table of {name}")));
    }
    provision::overreach(&site.table).map_or(Ok(()), |why| Err(RegistryNotAllowed.because(why)))?;
    site.obstacle.clone().map_or(Ok(()), Err)
}
