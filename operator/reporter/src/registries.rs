//! Verifies the registries and the purges of one spec. They read the same few files, so they are looked at together.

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

use crate::Verified;

/// What their files are watched under. No daemon can have this name.
pub(crate) const FILES: &str = "(registries)";
/// Between two looks, however busy the files are.
const REST: Duration = Duration::from_millis(100);

pub(crate) struct Registries {
    host_root: HostRoot,
    registries: Vec<RegistryCheckSpec>,
    purges: Vec<(PurgeCheckSpec, Purge)>,
    search: Option<Search>,
    looked: Moment,
    due: Moment,
}

impl Registries {
    pub(crate) fn new(host_root: HostRoot) -> Self {
        let (looked, due) = Default::default();
        Self { host_root, registries: Vec::new(), purges: Vec::new(), search: None, looked, due }
    }

    pub(crate) fn set_spec(&mut self, spec: &NodeReportSpec) {
        if self.registries == spec.identity_registries && self.purges.iter().map(|(proof, _)| proof).eq(&spec.purges) {
            return;
        }
        self.purges.retain(|(proof, _)| spec.purges.contains(proof));
        self.search.take_if(|_| self.purges.is_empty());
        let mut known = |proof: &PurgeCheckSpec| self.purges.extract_if(.., |(known, _)| known == proof).next();
        self.purges =
            spec.purges.iter().map(|proof| known(proof).unwrap_or_else(|| (proof.clone(), Purge::default()))).collect();
        (self.registries, self.due) = (spec.identity_registries.clone(), Moment::default());
    }

    pub(crate) fn covers(&self, name: &str) -> bool {
        self.registries.iter().any(|proof| proof.name == name)
            || self.purges.iter().any(|(proof, _)| proof.name == name)
    }

    pub(crate) fn touched(&mut self) {
        self.due = self.due.min(self.looked + REST);
    }

    pub(crate) fn look_now(&mut self) {
        self.due = Moment::default();
    }

    pub(crate) fn site(&self, name: &str, host: &mut Host) -> Option<Site> {
        let table = self.registries.iter().find(|proof| proof.name == name)?;
        Some(nodevouch_verify::registry::provision::survey(table, &host.more_files(FILES).ok()?.site(table).ok()?))
    }

    /// Nothing, if there is nothing to verify.
    pub(crate) fn deadline(&self) -> Option<Moment> {
        Some(self.due).filter(|_| !self.registries.is_empty() || !self.purges.is_empty())
    }

    pub(crate) fn verify(&mut self, host: &mut Host) -> Vec<Verified> {
        if let Some(search) = self.search.take_if(|search| search.is_finished()) {
            for (proof, scan) in search.results() {
                self.purges
                    .iter_mut()
                    .filter(|(known, _)| *known == proof)
                    .for_each(|(_, purge)| purge.scanned(scan.clone()));
            }
            self.due = Moment::default();
        }
        if self.deadline().is_none_or(|due| due > now()) {
            return Vec::new();
        }
        let (mut files, mut verified) = (host.files(FILES), Vec::new());
        let mut report = |name: &str, digest, outcome: Outcome| {
            verified.push(Verified {
                key: DeclarationKey::new(Kind::IdentityRegistry, name),
                digest,
                finding: outcome.into(),
            });
        };
        for proof in &self.registries {
            let outcome = files.as_mut().map_err(|fault| fault.clone()).and_then(|files| judge(proof, files));
            report(&proof.name, registry_digest(proof), outcome.unwrap_or_else(|fault| fault));
        }
        for (proof, purge) in &mut self.purges {
            let facts = files.as_mut().map_err(|fault| fault.clone()).and_then(|files| files.purged_accounts(proof));
            report(&proof.name, purge_digest(proof), purge.judge(proof, facts.as_ref(), now()));
        }
        self.looked = now();
        if self.search.is_none() {
            let due = self.purges.iter().filter(|(_, purge)| purge.due().is_some_and(|due| due <= self.looked));
            let sought: Vec<_> = due.map(|(proof, purge)| (proof.clone(), purge.suspect())).collect();
            let search = (!sought.is_empty()).then(|| Search::start(self.host_root, sought));
            self.search = search.and_then(|search| {
                search.inspect_err(|error| tracing::warn!(%error, "cannot start a purge's search")).ok()
            });
        }
        let scans = self.purges.iter().filter_map(|(_, purge)| purge.due()).filter(|due| *due > self.looked);
        self.due = scans.fold(self.looked + RECHECK, Moment::min);
        verified
    }
}

fn judge(proof: &RegistryCheckSpec, files: &mut Files) -> Result<Outcome, Outcome> {
    let layout = Layout::of(proof);
    let mut diagnostics = preflight::check(proof, &files.registry_accounts(proof)?, Phase::Startup);
    diagnostics.extend(layout.check(&files.entries(layout.everything())?));
    Ok(worst(&diagnostics).unwrap_or_else(|| Reason::Installed.into()))
}
