//! Whether a registry's table may be put on a host, and whether all of it is there.

use nodevouch_api::{
    Reason, RegistryCheckSpec,
    TransitionReason::{Conflict, Unsupported},
};
use nodevouch_model::{
    diagnostic::{Code, worst},
    registry::{
        layout::Layout,
        provision::{Site, SiteFacts, missing},
        sysusers,
    },
};

use super::preflight::{self, Phase};

/// How the fragments begin that may be replaced.
const OURS: &str = "# Made by `nodevouch ";

pub fn survey(table: &RegistryCheckSpec, facts: &SiteFacts) -> Site {
    let (fragment, layout) = (facts.accounts.fragment.as_ref(), Layout::of(table).check(&facts.entries));
    let has_sysusers = fragment.is_some_and(|(path, text)| sysusers::compare(table, path, text).is_empty());
    let has_tmpfiles = facts.tmpfiles.as_ref().is_some_and(|(_, text)| {
        let is = |create_only| {
            sysusers::entries(text).keys().eq(sysusers::entries(&Layout::tmpfiles(table, create_only)).keys())
        };
        is(true) || is(false)
    });
    let mut installed = preflight::check(table, &facts.accounts, Phase::Installed);
    let complete =
        installed.is_empty() && layout.is_empty() && has_tmpfiles && missing(table, &facts.entries).is_empty();
    // The install phase lets these pass, and nothing that is installed would cure them.
    installed.retain(|it| matches!(it.code, Code::Reason(Reason::TombstoneInUse | Reason::UserNamedAfterGroup)));
    let conflict = worst(&[preflight::check(table, &facts.accounts, Phase::Install), installed, layout].concat());
    let replaced = [fragment.filter(|_| !has_sysusers), facts.tmpfiles.as_ref().filter(|_| !has_tmpfiles)];
    let foreign = replaced.into_iter().flatten().find(|(_, text)| !text.starts_with(OURS));
    let obstacle = (conflict.map(|found| Conflict.because(format!("{}: {}", found.reason, found.message()))))
        .or(foreign.map(|(path, _)| {
            Conflict.because(format!("{path} is not from nodevouch, and would be lost; move it away"))
        }))
        .or(facts.lacks.as_ref().map(|what| Unsupported.because(what)));
    Site { table: table.clone(), obstacle: obstacle.filter(|_| !complete), has_sysusers, has_tmpfiles, complete }
}
