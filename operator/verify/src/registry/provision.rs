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

/// How the files that nodevouch has written begin. No other file may be replaced.
const GENERATED_HEADER: &str = "# Made by `nodevouch ";

/// Works out how much of the table is on the host, and what, if anything, stands in the way of the rest.
pub fn survey(table: &RegistryCheckSpec, facts: &SiteFacts) -> Site {
    let fragment = facts.accounts.fragment.as_ref();
    let has_sysusers = fragment.is_some_and(|(path, text)| sysusers::compare(table, path, text).is_empty());
    let has_tmpfiles = facts.tmpfiles.as_ref().is_some_and(|(_, text)| is_tmpfiles_of(table, text));
    let layout_problems = Layout::of(table).check(&facts.entries);
    let mut account_problems = preflight::check(table, &facts.accounts, Phase::Installed);
    let complete = account_problems.is_empty()
        && layout_problems.is_empty()
        && has_tmpfiles
        && missing(table, &facts.entries).is_empty();

    // The install phase does not check for these, and installing the table would not fix them.
    account_problems.retain(|problem| {
        matches!(
            problem.code,
            Code::Reason(
                Reason::TombstoneInUse | Reason::UserNamedAfterGroup | Reason::UnlistedMember | Reason::LoginShell
            )
        )
    });
    let install_problems = preflight::check(table, &facts.accounts, Phase::Install);
    let conflict = worst(&[install_problems, account_problems, layout_problems].concat());
    let to_replace = [fragment.filter(|_| !has_sysusers), facts.tmpfiles.as_ref().filter(|_| !has_tmpfiles)];
    let foreign_file = to_replace.into_iter().flatten().find(|(_, text)| !text.starts_with(GENERATED_HEADER));
    let obstacle = if complete {
        None
    } else if let Some(conflict) = conflict {
        Some(Conflict.because(format!("{}: {}", conflict.reason, conflict.message())))
    } else if let Some((path, _)) = foreign_file {
        Some(Conflict.because(format!("{path} is not from nodevouch, and would be lost; move it away")))
    } else {
        facts.unsupported.as_ref().map(|what| Unsupported.because(what))
    };
    Site { table: table.clone(), obstacle, has_sysusers, has_tmpfiles, complete }
}

/// Whether `text` has the entries of the table's tmpfiles fragment, in either of its two forms.
fn is_tmpfiles_of(table: &RegistryCheckSpec, text: &str) -> bool {
    let matches_form = |create_only| {
        sysusers::entries(text).keys().eq(sysusers::entries(&Layout::tmpfiles(table, create_only)).keys())
    };
    matches_form(true) || matches_form(false)
}
