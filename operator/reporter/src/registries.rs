//! Verifies the registries and the purges of one spec. They read the same few files, so they are checked together.

use std::time::Duration;

use nodevouch_api::{DeclarationKey, Kind, NodeReportSpec, Outcome, PurgeCheckSpec, Reason, RegistryCheckSpec};
use nodevouch_host::{Files, Host, HostRoot, Search, now};
use nodevouch_model::{
    Moment,
    diagnostic::worst,
    plan::{purge_digest, registry_digest},
    registry::{layout::Layout, provision::Site},
};
use nodevouch_verify::{
    daemon::RECHECK,
    registry::{preflight, preflight::Phase, purge::Purge},
};

use crate::source::DeclarationFinding;

/// The name under which the host watches these files. No daemon can have this name.
pub(crate) const WATCH_NAME: &str = "(registries)";
/// The least time between two checks, however often the files change.
const MIN_CHECK_GAP: Duration = Duration::from_millis(100);

/// The IdentityRegistries and the purges that one node verifies.
pub(crate) struct Registries {
    host_root: HostRoot,
    registries: Vec<RegistryCheckSpec>,
    purges: Vec<(PurgeCheckSpec, Purge)>,
    /// The search for the purges' leftovers that is running on another thread, if any.
    search: Option<Search>,
    checked_at: Moment,
    due: Moment,
}

impl Registries {
    pub(crate) fn new(host_root: HostRoot) -> Self {
        Self {
            host_root,
            registries: Vec::new(),
            purges: Vec::new(),
            search: None,
            checked_at: Moment::default(),
            due: Moment::default(),
        }
    }

    /// Replaces the registries and the purges. A purge that has not changed keeps its state.
    pub(crate) fn set_spec(&mut self, report: &NodeReportSpec) {
        if self.registries == report.identity_registries && self.purges.iter().map(|(spec, _)| spec).eq(&report.purges)
        {
            return;
        }
        self.purges.retain(|(spec, _)| report.purges.contains(spec));
        if self.purges.is_empty() {
            // Dropping the search cancels it.
            self.search = None;
        }
        let mut before = std::mem::take(&mut self.purges);
        for spec in &report.purges {
            let known = before.extract_if(.., |(known, _)| known == spec).next();
            self.purges.push(known.unwrap_or_else(|| (spec.clone(), Purge::default())));
        }
        self.registries = report.identity_registries.clone();
        self.make_due();
    }

    /// Whether a registry or a purge has this name.
    pub(crate) fn covers(&self, name: &str) -> bool {
        self.registries.iter().any(|spec| spec.name == name) || self.purges.iter().any(|(spec, _)| spec.name == name)
    }

    /// Schedules a check as soon as [`MIN_CHECK_GAP`] allows.
    pub(crate) fn files_changed(&mut self) {
        self.due = self.due.min(self.checked_at + MIN_CHECK_GAP);
    }

    /// Schedules a check at once.
    pub(crate) fn make_due(&mut self) {
        self.due = Moment::default();
    }

    /// Returns how much of a registry is on the host, for the executor. `None` if there is no such registry, or the
    /// host cannot be read.
    pub(crate) fn site(&self, name: &str, host: &mut Host) -> Option<Site> {
        let table = self.registries.iter().find(|spec| spec.name == name)?;
        Some(nodevouch_verify::registry::provision::survey(table, &host.more_files(WATCH_NAME).ok()?.site(table).ok()?))
    }

    /// Returns when the next check is due. `None` if there is nothing to verify.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        Some(self.due).filter(|_| !self.registries.is_empty() || !self.purges.is_empty())
    }

    /// Checks every registry and purge, if a check is due or a search has finished. Otherwise returns no findings.
    pub(crate) fn verify(&mut self, host: &mut Host) -> Vec<DeclarationFinding> {
        self.collect_search();
        if self.deadline().is_none_or(|due| due > now()) {
            return Vec::new();
        }
        let mut files = host.files(WATCH_NAME);
        let mut findings = Vec::new();
        let mut report = |name: &str, digest, outcome: Outcome| {
            let key = DeclarationKey::new(Kind::IdentityRegistry, name);
            findings.push(DeclarationFinding { key, digest, finding: outcome.into() });
        };
        for spec in &self.registries {
            let outcome = files.as_mut().map_err(|fault| fault.clone()).and_then(|files| judge(spec, files));
            report(&spec.name, registry_digest(spec), outcome.unwrap_or_else(|fault| fault));
        }
        for (spec, purge) in &mut self.purges {
            let facts = files.as_mut().map_err(|fault| fault.clone()).and_then(|files| files.purged_accounts(spec));
            report(&spec.name, purge_digest(spec), purge.judge(spec, facts.as_ref(), now()));
        }
        self.checked_at = now();
        if self.search.is_none() {
            self.start_search();
        }
        let later_scans = self.purges.iter().filter_map(|(_, purge)| purge.due()).filter(|due| *due > self.checked_at);
        self.due = later_scans.fold(self.checked_at + RECHECK, Moment::min);
        findings
    }

    /// If the search has finished, gives each purge its scan, and schedules a check at once.
    fn collect_search(&mut self) {
        let Some(search) = self.search.take_if(|search| search.is_finished()) else { return };
        for (spec, scan) in search.results() {
            for (_, purge) in self.purges.iter_mut().filter(|(known, _)| *known == spec) {
                purge.record_scan(scan.clone());
            }
        }
        self.make_due();
    }

    /// Starts one search for all the purges whose scan is due, if there are any.
    fn start_search(&mut self) {
        let due = self.purges.iter().filter(|(_, purge)| purge.due().is_some_and(|due| due <= self.checked_at));
        let sought: Vec<_> = due.map(|(spec, purge)| (spec.clone(), purge.known_leftover())).collect();
        if sought.is_empty() {
            return;
        }
        match Search::start(self.host_root, sought) {
            Ok(search) => self.search = Some(search),
            Err(error) => tracing::warn!(%error, "cannot start a purge's search"),
        }
    }
}

/// Checks one registry's accounts and directories. An error is the reporter's own fault.
fn judge(spec: &RegistryCheckSpec, files: &mut Files) -> Result<Outcome, Outcome> {
    let layout = Layout::of(spec);
    let mut diagnostics = preflight::check(spec, &files.registry_accounts(spec)?, Phase::Startup);
    diagnostics.extend(layout.check(&files.entries(layout.all_paths())?));
    Ok(worst(&diagnostics).unwrap_or_else(|| Reason::Installed.into()))
}
