//! One DaemonIdentity on one node: whether it applies there, which units it covers, and their findings together.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use nodevouch_api::{CheckResult, IdentityCheckSpec, OnlyIf, Outcome, Reason};
use nodevouch_host::{Host, Reader, Reading, clocks, now};
use nodevouch_model::{
    Moment,
    plan::{identity_digest, receipt_digest},
};
use nodevouch_verify::daemon::{Finding, RECHECK, StatementCutoff, applicability, overrides::LastUp};

use crate::{
    boot_state::{DaemonState, IdentityState},
    daemon::{DaemonSpec, Surroundings},
    journal::JournalView,
    monitor::{MIN_CHECK_GAP, Monitor},
    probe::Prober,
    source::DeclarationFinding,
};

/// A DaemonIdentity with its StartupReceipts.
pub(crate) struct Identity {
    pub(crate) spec: Arc<DaemonSpec>,
    /// The identity's `onlyIf`, once that has held. It is not read again.
    applied: Option<OnlyIf>,
    /// The read of `onlyIf`, and of a template's instances.
    coverage: Reading<Coverage>,
    /// What every declaration reports while there is no unit to judge, as where the daemon is not expected.
    outcome_without_units: Option<Outcome>,
    /// A monitor for each instance of a template, by its unit. Any other identity has one, with an empty name.
    monitors: BTreeMap<String, Monitor>,
    /// The stopped units that the previous reporter had seen running, named as in `monitors`.
    were_up: BTreeSet<String>,
    /// What the next reporter must know of each unit. Until a unit has a monitor, that is what the previous one knew.
    /// Named as in `monitors`.
    states: BTreeMap<String, DaemonState>,
    /// Whether [`Self::take_state`] may give something else than the last time.
    pub(crate) has_unsaved_state: bool,
}

/// What an identity covers on this node.
struct Coverage {
    /// The identity has no `onlyIf`, or that holds.
    applies: bool,
    /// The names for [`Identity::monitors`], or why there are none.
    units: Result<BTreeSet<String>, Outcome>,
}

impl Identity {
    /// `state` is what the previous reporter in this boot has stored.
    pub(crate) fn new(host: &Host, spec: DaemonSpec, state: IdentityState) -> Self {
        Self {
            applied: state.applied.filter(|applied| Some(applied) == spec.identity.only_if.as_ref()),
            states: state.daemons,
            has_unsaved_state: false,
            spec: spec.into(),
            coverage: Reading::new(host, MIN_CHECK_GAP),
            outcome_without_units: None,
            monitors: BTreeMap::new(),
            were_up: BTreeSet::new(),
        }
    }

    pub(crate) fn set_spec(&mut self, spec: DaemonSpec) {
        if *self.spec == spec {
            return;
        }
        if !names_same_process(&self.spec.identity, &spec.identity) {
            self.monitors.clear();
            self.states.clear();
        }
        self.applied.take_if(|applied| Some(&*applied) != spec.identity.only_if.as_ref());
        self.spec = spec.into();
        self.outcome_without_units = None;
        self.coverage.start_over();
        for (unit, monitor) in &mut self.monitors {
            monitor.set_spec(spec_of(&self.spec, unit));
        }
    }

    /// Takes over what the previous reporter has reported, and the host may no longer show: that `onlyIf` has held, and
    /// that a stopped unit has run in this boot.
    ///
    /// A path that has existed is expected after a reboot too, because its driver may fail to load then.
    pub(crate) fn restore(&mut self, earlier: &CheckResult, is_of_this_boot: bool) {
        let carries_over = earlier.applied.as_ref().is_some_and(|held| is_of_this_boot || held.path_exists.is_some());
        if carries_over && earlier.applied.as_deref() == self.spec.identity.only_if.as_ref() {
            self.applied.clone_from(&self.spec.identity.only_if);
        }
        if !is_of_this_boot {
            return;
        }
        let instances = earlier.instances.iter().map(|instance| (&*instance.name, &instance.unit));
        let ended = instances
            .chain([("", &earlier.unit)])
            .filter(|(_, unit)| unit.as_ref().is_some_and(|unit| unit.ending.is_some()));
        self.were_up =
            ended.map(|(name, _)| name.to_owned()).filter(|name| !self.monitors.contains_key(name)).collect();
    }

    /// Has `onlyIf` read again, as if it had never held.
    pub(crate) fn forget_applied(&mut self) {
        self.has_unsaved_state |= self.applied.take().is_some();
        self.coverage.start_over();
    }

    /// Returns what the next reporter must know, and counts it as saved.
    pub(crate) fn take_state(&mut self) -> IdentityState {
        self.has_unsaved_state = false;
        IdentityState { applied: self.applied.clone(), daemons: self.states.clone() }
    }

    /// Has everything read again.
    pub(crate) fn make_due(&mut self) {
        self.coverage.make_due();
        self.monitors.values_mut().for_each(|monitor| monitor.reading.make_due());
    }

    /// Has everything read again, and reported as Unknown if that is slow.
    pub(crate) fn expire(&mut self) {
        self.coverage.expire();
        self.monitors.values_mut().for_each(|monitor| monitor.reading.expire());
    }

    /// Returns the monitor of the daemon, or if that is a template, of its instance `unit`.
    pub(crate) fn monitor(&mut self, unit: &str) -> Option<&mut Monitor> {
        let name = if self.spec.identity.instance_prefix().is_some() { unit } else { "" };
        self.monitors.get_mut(name)
    }

    /// The earliest time at which a health statement counts, for the daemon or for all of its instances.
    pub(crate) fn statement_cutoff(&self) -> Option<StatementCutoff> {
        self.monitors.values().map(|monitor| monitor.daemon.runs.statement_cutoff()).reduce(StatementCutoff::and)
    }

    /// When to call [`Self::advance`] next.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        let coverage = self.has_coverage_to_read().then(|| self.coverage.deadline());
        self.monitors.values().map(|monitor| monitor.reading.deadline()).chain(coverage).min()
    }

    fn has_coverage_to_read(&self) -> bool {
        let identity = &self.spec.identity;
        identity.instance_prefix().is_some() || identity.only_if != self.applied
    }

    /// Does what is due. Returns every finding if any may have changed, and otherwise none. `on_progress` is called
    /// after each read.
    pub(crate) async fn advance(
        &mut self,
        host: &mut Host,
        surroundings: &Surroundings,
        prober: &Prober,
        mut on_progress: impl FnMut(),
    ) -> Vec<DeclarationFinding> {
        let mut has_changed = self.update_coverage(host, surroundings).await;
        on_progress();
        for (unit, monitor) in &mut self.monitors {
            if monitor.advance(host, surroundings, prober).await {
                has_changed = true;
                let state = monitor.daemon.state();
                self.has_unsaved_state |= self.states.get(unit) != Some(&state);
                self.states.insert(unit.clone(), state);
            }
            on_progress();
        }
        if has_changed { self.findings().unwrap_or_default() } else { Vec::new() }
    }

    /// Brings the set of monitors up to date. Returns whether the findings may have changed.
    async fn update_coverage(&mut self, host: &mut Host, surroundings: &Surroundings) -> bool {
        let only_if = self.spec.identity.only_if.clone().filter(|_| self.applied.is_none());
        let coverage = if self.has_coverage_to_read() {
            let prepare = || {
                let spec = self.spec.clone();
                let journal = surroundings.journal.clone();
                async move |reader: &mut Reader| read_coverage(reader, &spec.identity, only_if.as_ref(), &journal).await
            };
            let Some(read) = self.coverage.advance(host, RECHECK, prepare).await else { return false };
            read.unwrap_or_else(|overdue| Coverage { applies: false, units: Err(overdue) })
        } else if self.monitors.is_empty() {
            Coverage { applies: true, units: Ok([String::new()].into()) }
        } else {
            return false;
        };
        if coverage.applies && self.applied != self.spec.identity.only_if {
            self.applied.clone_from(&self.spec.identity.only_if);
            self.has_unsaved_state = true;
        }
        self.outcome_without_units = coverage.units.as_ref().err().cloned();
        // A fault of the reporter's does not end what it knows of the units.
        let is_fault = |outcome: &Outcome| !matches!(outcome.reason, Reason::NotApplicable | Reason::NoInstances);
        if !self.outcome_without_units.as_ref().is_some_and(is_fault) {
            self.monitor_only(host, coverage.units.unwrap_or_default());
        }
        true
    }

    fn monitor_only(&mut self, host: &Host, units: BTreeSet<String>) {
        self.monitors.retain(|unit, _| units.contains(unit));
        self.states.retain(|unit, _| units.contains(unit));
        for unit in units {
            self.monitors.entry(unit).or_insert_with_key(|unit| {
                let mut monitor = Monitor::new(host, spec_of(&self.spec, unit));
                monitor.daemon.last_up = LastUp(self.were_up.take(unit).map(|_| now()));
                monitor.daemon.inherit(self.states.get(unit).cloned().unwrap_or_default());
                monitor
            });
        }
    }

    /// Returns the findings of the identity and its receipts. `None` while a unit has not been read yet.
    fn findings(&self) -> Option<Vec<DeclarationFinding>> {
        let DaemonSpec { identity, receipts, .. } = &*self.spec;
        let digests = [identity_digest(identity)]
            .into_iter()
            .chain(receipts.iter().map(|receipt| receipt_digest(identity, receipt)));
        let mut findings = Vec::new();
        for (index, (key, digest)) in self.spec.keys().zip(digests).enumerate() {
            let mut finding = match (&self.outcome_without_units, identity.instance_prefix()) {
                (Some(outcome), _) => outcome.clone().into(),
                (None, None) => self.monitors.get("")?.findings.get(index)?.clone(),
                (None, Some(_)) => {
                    let instances =
                        self.monitors.iter().map(|(unit, monitor)| Some((unit, monitor.findings.get(index)?)));
                    applicability::combine(instances.collect::<Option<Vec<_>>>()?.into_iter())?
                }
            };
            finding.applied = self.applied.clone().filter(|_| index == 0).map(Box::new);
            findings.push(DeclarationFinding { key, digest, finding });
        }
        Some(findings)
    }

    /// Returns the finding of one of the daemon's TrustBindings as it is reported.
    pub(crate) fn adjust_binding(&self, finding: Finding) -> Finding {
        match &self.outcome_without_units {
            Some(outcome) if outcome.reason == Reason::NotApplicable => outcome.clone().into(),
            _ => self.monitors.values().fold(finding, |finding, monitor| monitor.daemon.under_override(finding)),
        }
    }
}

/// Returns the spec of one instance of a template. With an empty `unit`, that is the spec itself.
fn spec_of(spec: &Arc<DaemonSpec>, unit: &str) -> Arc<DaemonSpec> {
    let Ok(unit) = unit.to_owned().try_into() else { return spec.clone() };
    DaemonSpec { identity: IdentityCheckSpec { unit: Some(unit), ..spec.identity.clone() }, ..(**spec).clone() }.into()
}

/// Whether two specs agree in the fields that say which process is the daemon.
fn names_same_process(old: &IdentityCheckSpec, new: &IdentityCheckSpec) -> bool {
    old.unit == new.unit && old.pid_file == new.pid_file && old.receipt == new.receipt
}

/// `only_if` is `None` if it need not be read.
async fn read_coverage(
    reader: &mut Reader,
    identity: &IdentityCheckSpec,
    only_if: Option<&OnlyIf>,
    journal: &JournalView,
) -> Coverage {
    if let Some(only_if) = only_if
        && let Err(outcome) = check_only_if(reader, identity, only_if).await
    {
        return Coverage { applies: false, units: Err(outcome) };
    }
    let Some(prefix) = identity.instance_prefix() else {
        return Coverage { applies: true, units: Ok([String::new()].into()) };
    };
    let units = reader.instances(prefix).await.and_then(|mut units| {
        // An instance that nodevouch has stopped stays covered, even if it is not enabled.
        let boot_id = reader.userspace_id().unwrap_or_default();
        let held = journal.units_held(&boot_id, clocks());
        units.extend(held.filter(|unit| unit.starts_with(prefix)).cloned());
        applicability::check_instances(identity, units.len()).map(|()| units)
    });
    Coverage { applies: true, units }
}

async fn check_only_if(reader: &mut Reader, identity: &IdentityCheckSpec, only_if: &OnlyIf) -> Result<(), Outcome> {
    let holds = match (&only_if.path_exists, &identity.unit) {
        (Some(path), _) => reader.files()?.on_disk(Path::new(&**path))?.file.is_some(),
        (None, Some(unit)) => reader.is_installed(&unit.qualified()).await?,
        (None, None) => true,
    };
    if holds { Ok(()) } else { Err(applicability::not_applicable(only_if)) }
}
