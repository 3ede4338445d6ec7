//! Checks that a host's accounts agree with a registry.
//!
//! An account that was found always counts. That an account was not found counts only if every source in nsswitch.conf
//! could be asked.

use nodevouch_api::{Reason, RegistryCheckSpec};
use nodevouch_model::{
    diagnostic::Diagnostic,
    facts::{AccountFacts, Accounts},
    registry::{Row, State, Stream, Table, sysusers},
};
use strum::{Display, EnumString};

/// When the check is made, which decides whether the registry's accounts must exist yet.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    /// Before the sysusers fragment is applied. The names and numbers must be free, or already right.
    Install,
    /// After the fragment is applied. The accounts and the fragment must be there.
    Installed,
    /// Checks what `Installed` does. It is meant for a unit's `ExecStartPre=`, so an unlisted member or a login shell
    /// is only a warning: keeping the daemon from starting would not mend those.
    Startup,
}

/// Returns every way in which the host's accounts and sysusers fragment disagree with the registry.
pub fn check(registry: &RegistryCheckSpec, facts: &AccountFacts, phase: Phase) -> Vec<Diagnostic> {
    let installed = match phase {
        Phase::Install => false,
        Phase::Installed | Phase::Startup => true,
    };
    let mut diagnostics = Vec::new();
    for row in &registry.rows() {
        let lookup = Lookup { row, facts };
        match row.state {
            State::Live => {
                let needed = installed && !sysusers::is_purged(registry, row.name);
                if let Some(problem) = lookup.conflict().or_else(|| lookup.presence(needed)) {
                    diagnostics.push(problem);
                } else if row.stream == Stream::Group && installed {
                    diagnostics.extend(lookup.namesake());
                    let members = row.members.iter().filter(|member| !sysusers::is_purged(registry, member));
                    diagnostics.extend(members.filter_map(|member| lookup.membership(member)));
                }
            }
            State::Tombstoned(_) if installed => diagnostics.extend(lookup.tombstone()),
            State::Tombstoned(_) => {}
            State::Retired(_) | State::Reclaimed(..) => diagnostics.extend(lookup.retired()),
        }
    }
    if installed {
        diagnostics.extend(check_fragment(registry, facts));
        for row in registry.rows().iter().filter(|row| row.is_live()) {
            let lookup = Lookup { row, facts };
            let found = lookup.unlisted_members().into_iter().chain(lookup.login_shell());
            diagnostics.extend(found.map(|found| if phase == Phase::Startup { found.warning() } else { found }));
        }
    }
    diagnostics
}

/// Compares the host's sysusers fragment with the registry.
fn check_fragment(registry: &RegistryCheckSpec, facts: &AccountFacts) -> Vec<Diagnostic> {
    let Some((path, text)) = &facts.fragment else {
        let message = format!("no sysusers.d directory has {}.conf", registry.prefix);
        let fix = "install what nodevouch sysusers prints";
        return vec![Diagnostic::new(Reason::FragmentMissing, "spec.prefix", message, fix)];
    };
    sysusers::compare(registry, path, text)
}

/// Looks one row up in the host's accounts. Each check returns `None` if it finds nothing wrong.
struct Lookup<'a> {
    row: &'a Row<'a>,
    facts: &'a AccountFacts,
}

/// Returns an `AccountUnresolved` diagnostic if one of `databases` has a source that cannot be asked. `what` completes
/// "cannot tell …".
pub(super) fn unresolved(databases: &[&Accounts], field: String, what: &str) -> Option<Diagnostic> {
    let source = databases.iter().find_map(|accounts| accounts.unqueried_sources.first())?;
    let message = format!("cannot tell {what}, because nsswitch.conf lists {source}, which cannot be asked from here");
    Some(Diagnostic::new(Reason::AccountUnresolved, field, message, "check it with getent on the host"))
}

impl Lookup<'_> {
    /// Returns the databases that the row belongs in, each with its noun. A shared group has no user.
    fn databases(&self) -> Vec<(&'static str, &Accounts)> {
        let [users, groups] = self.facts.databases();
        if self.row.stream == Stream::Group { vec![groups] } else { vec![users, groups] }
    }

    /// Returns a diagnostic for one field of the row.
    fn problem_at(&self, reason: Reason, field: &str, message: String, fix: &str) -> Option<Diagnostic> {
        Some(Diagnostic::new(reason, self.row.field(field), message, fix))
    }

    /// Returns an `AccountUnresolved` diagnostic if a source of users or of groups cannot be asked.
    fn unresolved_in_either(&self, what: String) -> Option<Diagnostic> {
        unresolved(&[&self.facts.users, &self.facts.groups], self.row.field(""), &what)
    }

    /// Checks that no account has the row's name with other numbers, or its number under another name.
    fn conflict(&self) -> Option<Diagnostic> {
        let Row { name, id, .. } = *self.row;
        const FIX: &str = "move or remove that account by hand, with its files";
        self.databases().into_iter().find_map(|(noun, accounts)| {
            accounts.entries.iter().find_map(|entry| match (entry.name == name, entry.id == id, entry.gid) {
                (false, true, _) => self.problem_at(
                    Reason::NumberTaken,
                    ".id",
                    format!("{noun} {} holds {id}, which belongs to {name}", entry.name),
                    FIX,
                ),
                (true, false, _) => self.problem_at(
                    Reason::NameTaken,
                    ".name",
                    format!("{noun} {name} has {}, and the registry says {id}", entry.id),
                    FIX,
                ),
                (true, true, Some(gid)) if gid != id => {
                    let message = format!("user {name} has the primary group {gid}, and the registry says {id}");
                    self.problem_at(Reason::NameTaken, ".name", message, &format!("run usermod --gid {id} {name}"))
                }
                _ => None,
            })
        })
    }

    /// Checks a row that has no conflict. Its user and group must both exist, or, unless `needed`, both be absent.
    fn presence(&self, needed: bool) -> Option<Diagnostic> {
        let Row { name, id, .. } = *self.row;
        let (present, absent): (Vec<_>, Vec<_>) =
            self.databases().into_iter().partition(|(_, accounts)| accounts.entries.iter().any(|entry| entry.id == id));
        let (missing, _) = absent.first()?;
        let databases: Vec<_> = absent.iter().map(|(_, accounts)| *accounts).collect();
        let what = format!("who has the name {name} or the number {id}");
        if let Some(diagnostic) = unresolved(&databases, self.row.field(""), &what) {
            return Some(diagnostic);
        }
        match present.first() {
            Some((noun, _)) => {
                let message = format!("{noun} {name} ({id}) exists, and the {missing} of that name does not");
                self.problem_at(Reason::AccountIncomplete, "", message, "remove the one, or add the other")
            }
            None if needed => {
                let message = format!("the host has no {missing} {name} ({id})");
                self.problem_at(Reason::AccountMissing, "", message, "install the fragment, and run systemd-sysusers")
            }
            None => None,
        }
    }

    /// Checks that no user has the name of this shared group.
    fn namesake(&self) -> Option<Diagnostic> {
        let name = self.row.name;
        let users = &self.facts.users;
        match users.entries.iter().find(|user| user.name == name) {
            Some(user) => {
                let message = format!("user {name} ({}) has the name of a shared group", user.id);
                self.problem_at(Reason::UserNamedAfterGroup, ".name", message, "remove or rename that user")
            }
            None => unresolved(&[users], self.row.field(""), &format!("that there is no user {name}")),
        }
    }

    /// Checks that `member` is in this shared group.
    fn membership(&self, member: &str) -> Option<Diagnostic> {
        let group = self.row.name;
        let groups = &self.facts.groups;
        if groups.memberships.iter().any(|(user, of)| user == member && of == group) {
            return None;
        }
        unresolved(&[groups], self.row.field(".members"), &format!("that {member} is in {group}")).or_else(|| {
            self.problem_at(
                Reason::MembershipMissing,
                ".members",
                format!("{member} is not in group {group}"),
                "run systemd-sysusers",
            )
        })
    }

    /// Objects to each user who is in the row's group, and is neither the row itself nor one of its `members`. Root can
    /// read the group's files anyway.
    fn unlisted_members(&self) -> Vec<Diagnostic> {
        let Row { name, id, members, .. } = *self.row;
        // A group of that name with another number is a conflict.
        if !self.facts.groups.entries.iter().any(|group| group.name == name && group.id == id) {
            return Vec::new();
        }
        let listed = self.facts.groups.memberships.iter().filter(|(_, group)| group == name);
        let listed = listed.map(|(user, _)| (user, format!("run gpasswd --delete {user} {name}")));
        let by_primary_group = self.facts.users.entries.iter().filter(|user| user.gid == Some(id) && user.id != id);
        let all = listed.chain(by_primary_group.map(|user| (&user.name, "give it another primary group".into())));
        all.filter(|(user, _)| ![name, "root"].contains(&user.as_str()) && !members.contains(user))
            .filter_map(|(user, fix)| {
                let message = format!("{user} is in group {name}, and the registry does not list it there");
                self.problem_at(Reason::UnlistedMember, "", message, &fix)
            })
            .collect()
    }

    /// Checks that no one can log in as the row's user. An empty shell means `/bin/sh`.
    fn login_shell(&self) -> Option<Diagnostic> {
        let Row { name, id, .. } = *self.row;
        let shell = self.facts.users.entries.iter().find(|user| user.name == name && user.id == id)?.shell.as_ref()?;
        if matches!(shell.rsplit('/').next(), Some("nologin" | "false")) {
            return None;
        }
        let fix = format!("run usermod --shell /usr/sbin/nologin {name}");
        self.problem_at(Reason::LoginShell, "", format!("user {name} has the login shell {shell:?}"), &fix)
    }

    /// Checks that no account uses a tombstoned number.
    fn tombstone(&self) -> Option<Diagnostic> {
        let Row { name, id, .. } = *self.row;
        match self.facts.holder(|entry| entry.id == id || entry.gid == Some(id)) {
            Some(holder) => {
                let message = format!("{holder} uses {id}, the tombstoned number of {name}");
                self.problem_at(
                    Reason::TombstoneInUse,
                    ".id",
                    message,
                    "remove that account, or give it another number",
                )
            }
            None => self.unresolved_in_either(format!("that the tombstoned number {id} is unused")),
        }
    }

    /// Checks that a retired account is gone. Only the name is compared, since the number may have been reused.
    fn retired(&self) -> Option<Diagnostic> {
        let name = self.row.name;
        match self.facts.holder(|entry| entry.name == name) {
            Some(holder) => self.problem_at(
                Reason::RetiredAccountExists,
                ".name",
                format!("{holder} is retired, and exists"),
                "remove it",
            ),
            None => self.unresolved_in_either(format!("that {name} is gone")),
        }
    }
}
