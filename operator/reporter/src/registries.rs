//! Verifies the registries and the purges of one spec. They read the same few files, so they are checked together.

use std::time::Duration;

use nodevouch_api::{
    DeclarationKey, IdentityCheckSpec, Kind, NodeReportSpec, Outcome, PurgeCheckSpec, Reason, RegistryCheckSpec,
};
use nodevouch_host::{Files, Host, HostRoot, Reader, Reading, Search, now};
use nodevouch_model::{
    Moment,
    diagnostic::{Severity, worst},
    facts::AccountFacts,
    plan::{purge_digest, registry_digest},
    registry::{Table, layout::Layout, provision::Site, usage::Usage},
};
use nodevouch_verify::{
    daemon::RECHECK,
    registry::{preflight, preflight::Phase, provision, purge::Purge},
};

use crate::source::DeclarationFinding;

/// The least time between two checks, however often the files change.
const MIN_CHECK_GAP: Duration = Duration::from_millis(100);

/// The IdentityRegistries and the purges that one node verifies.
pub(crate) struct Registries {
    host_root: HostRoot,
    registries: Vec<RegistryCheckSpec>,
    /// The node's registered daemons, which say which unit is each row's own.
    identities: Vec<IdentityCheckSpec>,
    purges: Vec<(PurgeCheckSpec, Purge)>,
    /// The search for the purges' leftovers that is running on another thread, if any.
    search: Option<Search>,
    pub(crate) reading: Reading<Facts>,
    /// The registry whose site the next read must find.
    site_wanted: Option<String>,
    /// The site that the last read has found, if it was asked for one.
    pub(crate) site: Option<Site>,
}

/// What one read has found. The lists are in the order of the specs.
pub(crate) struct Facts {
    outcomes: Vec<Outcome>,
    purged_accounts: Vec<Result<AccountFacts, Outcome>>,
    site: Option<Site>,
}

impl Registries {
    pub(crate) fn new(host: &Host, host_root: HostRoot) -> Self {
        Self {
            host_root,
            registries: Vec::new(),
            identities: Vec::new(),
            purges: Vec::new(),
            search: None,
            reading: Reading::new(host, MIN_CHECK_GAP),
            site_wanted: None,
            site: None,
        }
    }

    /// Replaces the registries and the purges. A purge that has not changed keeps its state.
    pub(crate) fn set_spec(&mut self, report: &NodeReportSpec) {
        let identities: Vec<_> =
            report.identities.iter().filter(|identity| identity.registration.is_some()).cloned().collect();
        let has_same_purges = self.purges.iter().map(|(spec, _)| spec).eq(&report.purges);
        if self.registries == report.identity_registries && self.identities == identities && has_same_purges {
            return;
        }
        self.identities = identities;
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
        self.reading.start_over();
    }

    /// Whether a registry or a purge has this name.
    pub(crate) fn covers(&self, name: &str) -> bool {
        self.registries.iter().any(|spec| spec.name == name) || self.purges.iter().any(|(spec, _)| spec.name == name)
    }

    /// Has the next read also find how much of a registry is on the host, for the executor.
    pub(crate) fn request_site(&mut self, name: &str) {
        self.site_wanted = Some(name.into());
        self.site = None;
        self.reading.start_over();
    }

    /// Returns when the next check is due. `None` if there is nothing to verify.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        Some(self.reading.deadline()).filter(|_| !self.registries.is_empty() || !self.purges.is_empty())
    }

    /// Checks every registry and purge, if a check is due or a search has finished. Otherwise returns no findings.
    pub(crate) async fn verify(&mut self, host: &mut Host) -> Vec<DeclarationFinding> {
        self.collect_search();
        if self.deadline().is_none() {
            return Vec::new();
        }
        let prepare = || {
            let registries = self.registries.clone();
            let identities = self.identities.clone();
            let purges: Vec<_> = self.purges.iter().map(|(spec, _)| spec.clone()).collect();
            let site_wanted = self.site_wanted.take();
            async move |reader: &mut Reader| read(reader, &registries, &identities, &purges, site_wanted)
        };
        let Some(read) = self.reading.advance(host, RECHECK, prepare).await else { return Vec::new() };
        let Facts { outcomes, purged_accounts, site } = read.unwrap_or_else(|overdue| Facts {
            outcomes: vec![overdue.clone(); self.registries.len()],
            purged_accounts: vec![Err(overdue); self.purges.len()],
            site: None,
        });
        self.site = site;
        let mut findings = Vec::new();
        let mut report = |name: &str, digest, outcome: Outcome| {
            let key = DeclarationKey::new(Kind::IdentityRegistry, name);
            findings.push(DeclarationFinding { key, digest, finding: outcome.into() });
        };
        for (spec, outcome) in self.registries.iter().zip(outcomes) {
            report(&spec.name, registry_digest(spec), outcome);
        }
        for ((spec, purge), facts) in self.purges.iter_mut().zip(purged_accounts) {
            report(&spec.name, purge_digest(spec), purge.judge(spec, facts.as_ref(), now()));
        }
        let checked_at = now();
        if self.search.is_none() {
            self.start_search(checked_at);
        }
        let later_scans = self.purges.iter().filter_map(|(_, purge)| purge.due()).filter(|due| *due > checked_at);
        later_scans.for_each(|due| self.reading.schedule(due));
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
        self.reading.make_due();
    }

    /// Starts one search for all the purges whose scan is due, if there are any.
    fn start_search(&mut self, now: Moment) {
        let due = self.purges.iter().filter(|(_, purge)| purge.due().is_some_and(|due| due <= now));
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

fn read(
    reader: &mut Reader,
    registries: &[RegistryCheckSpec],
    identities: &[IdentityCheckSpec],
    purges: &[PurgeCheckSpec],
    site_wanted: Option<String>,
) -> Facts {
    let table = registries.iter().find(|spec| Some(&spec.name) == site_wanted.as_ref());
    let mut outcome =
        |spec| reader.files().and_then(|mut files| judge(spec, identities, &mut files)).unwrap_or_else(|fault| fault);
    Facts {
        outcomes: registries.iter().map(&mut outcome).collect(),
        purged_accounts: purges.iter().map(|spec| reader.files()?.purged_accounts(spec)).collect(),
        site: table.and_then(|table| Some(provision::survey(table, &reader.files().ok()?.site(table).ok()?))),
    }
}

/// Checks one registry's accounts and directories, and who runs as those accounts. An error is the reporter's own
/// fault.
fn judge(spec: &RegistryCheckSpec, identities: &[IdentityCheckSpec], files: &mut Files) -> Result<Outcome, Outcome> {
    let layout = Layout::of(spec);
    let mut diagnostics = preflight::check(spec, &files.registry_accounts(spec)?, Phase::Installed);
    diagnostics.extend(layout.check(&files.entries(layout.all_paths())?));
    // Reading every process costs the most, so it is left out while the registry fails anyway.
    if diagnostics.iter().all(|diagnostic| diagnostic.severity != Severity::Error) {
        let usage = Usage::new(spec, identities);
        let workloads = files.workloads(&Vec::from_iter(spec.rows().iter().map(|row| row.id)))?;
        diagnostics.extend(workloads.iter().filter_map(|workload| usage.check(workload, "spec".into())));
    }
    Ok(worst(&diagnostics).unwrap_or_else(|| Reason::Installed.into()))
}
