//! Whether a host's accounts agree with a registry. What was found counts always; that nothing was found counts only if
//! every source could be asked.

use nodevouch_api::{Reason, RegistryCheckSpec};
use nodevouch_model::{
    diagnostic::Diagnostic,
    facts::{AccountFacts, Accounts},
    registry::{Row, State, Stream, Table, sysusers},
};
use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    /// Before the fragment is applied.
    Install,
    Installed,
    /// The same as `Installed`, for a unit's `ExecStartPre=`.
    Startup,
}

pub fn check(registry: &RegistryCheckSpec, facts: &AccountFacts, phase: Phase) -> Vec<Diagnostic> {
    let (installed, mut out) = (phase != Phase::Install, Vec::new());
    for row in &registry.rows() {
        let host = Lookup { row, facts };
        match row.state {
            State::Live => {
                let needed = installed && !sysusers::is_purged(registry, row.name);
                let wrong = host.conflict().or_else(|| host.presence(needed));
                let sound = wrong.is_none() && row.stream == Stream::Group && installed;
                out.extend(wrong);
                if sound {
                    out.extend(host.namesake());
                    let members = row.members.iter().filter(|member| !sysusers::is_purged(registry, member));
                    out.extend(members.filter_map(|member| host.membership(member)));
                }
            }
            State::Tombstoned(_) => out.extend(host.tombstone().filter(|_| installed)),
            State::Retired(_) | State::Reclaimed(..) => out.extend(host.retired()),
        }
    }
    match &facts.fragment {
        _ if !installed => {}
        Some((path, text)) => out.extend(sysusers::compare(registry, path, text)),
        None => {
            let message = format!("no sysusers.d directory has {}.conf", registry.prefix);
            out.push(Diagnostic::new(
                Reason::FragmentMissing,
                "spec.prefix",
                message,
                "install what nodevouch sysusers prints",
            ));
        }
    }
    out
}

struct Lookup<'a> {
    row: &'a Row<'a>,
    facts: &'a AccountFacts,
}

/// Why it cannot be told from these databases that `what`.
pub(super) fn unasked(databases: &[&Accounts], field: String, what: &str) -> Option<Diagnostic> {
    let source = databases.iter().find_map(|accounts| accounts.unasked.first())?;
    let message = format!("cannot tell {what}, because nsswitch.conf lists {source}, which cannot be asked from here");
    Some(Diagnostic::new(Reason::AccountUnresolved, field, message, "check it with getent on the host"))
}

impl Lookup<'_> {
    /// A shared group is looked up only as a group.
    fn databases(&self) -> Vec<(&'static str, &Accounts)> {
        self.facts.databases().into_iter().skip(usize::from(self.row.stream == Stream::Group)).collect()
    }

    fn object(&self, reason: Reason, field: &str, message: String, fix: &str) -> Option<Diagnostic> {
        Some(Diagnostic::new(reason, self.row.field(field), message, fix))
    }

    fn unless_unasked(&self, what: String) -> Option<Diagnostic> {
        unasked(&[&self.facts.users, &self.facts.groups], self.row.field(""), &what)
    }

    fn conflict(&self) -> Option<Diagnostic> {
        let Row { name, id, .. } = *self.row;
        const MOVE: &str = "move or remove that account by hand, with its files";
        self.databases().into_iter().find_map(|(noun, accounts)| {
            accounts.entries.iter().find_map(|entry| match (entry.name == name, entry.id == id, entry.gid) {
                (false, true, _) => self.object(
                    Reason::NumberTaken,
                    ".id",
                    format!("{noun} {} holds {id}, which belongs to {name}", entry.name),
                    MOVE,
                ),
                (true, false, _) => self.object(
                    Reason::NameTaken,
                    ".name",
                    format!("{noun} {name} has {}, and the registry says {id}", entry.id),
                    MOVE,
                ),
                (true, true, Some(gid)) if gid != id => {
                    let message = format!("user {name} has the primary group {gid}, and the registry says {id}");
                    self.object(Reason::NameTaken, ".name", message, &format!("run usermod --gid {id} {name}"))
                }
                _ => None,
            })
        })
    }

    /// Given no conflict: all there, or all free unless `needed`.
    fn presence(&self, needed: bool) -> Option<Diagnostic> {
        let Row { name, id, .. } = *self.row;
        let (there, absent): (Vec<_>, Vec<_>) =
            self.databases().into_iter().partition(|(_, accounts)| accounts.entries.iter().any(|entry| entry.id == id));
        let (missing, _) = absent.first()?;
        let databases: Vec<_> = absent.iter().map(|(_, accounts)| *accounts).collect();
        unasked(&databases, self.row.field(""), &format!("who has the name {name} or the number {id}")).or_else(|| {
            match there.first() {
                Some((noun, _)) => {
                    let message = format!("{noun} {name} ({id}) exists, and the {missing} of that name does not");
                    self.object(Reason::AccountIncomplete, "", message, "remove the one, or add the other")
                }
                None if needed => {
                    let message = format!("the host has no {missing} {name} ({id})");
                    self.object(Reason::AccountMissing, "", message, "install the fragment, and run systemd-sysusers")
                }
                None => None,
            }
        })
    }

    fn namesake(&self) -> Option<Diagnostic> {
        let (name, users) = (self.row.name, &self.facts.users);
        match users.entries.iter().find(|user| user.name == name) {
            Some(user) => {
                let message = format!("user {name} ({}) has the name of a shared group", user.id);
                self.object(Reason::UserNamedAfterGroup, ".name", message, "remove or rename that user")
            }
            None => unasked(&[users], self.row.field(""), &format!("that there is no user {name}")),
        }
    }

    fn membership(&self, member: &str) -> Option<Diagnostic> {
        let (group, groups) = (self.row.name, &self.facts.groups);
        if groups.memberships.iter().any(|(user, of)| user == member && of == group) {
            return None;
        }
        unasked(&[groups], self.row.field(".members"), &format!("that {member} is in {group}")).or_else(|| {
            self.object(
                Reason::MembershipMissing,
                ".members",
                format!("{member} is not in group {group}"),
                "run systemd-sysusers",
            )
        })
    }

    fn tombstone(&self) -> Option<Diagnostic> {
        let Row { name, id, .. } = *self.row;
        match self.facts.holder(|entry| entry.id == id || entry.gid == Some(id)) {
            Some(holder) => {
                let message = format!("{holder} uses {id}, the tombstoned number of {name}");
                self.object(Reason::TombstoneInUse, ".id", message, "remove that account, or give it another number")
            }
            None => self.unless_unasked(format!("that the tombstoned number {id} is unused")),
        }
    }

    /// By name alone: the number may rightly be someone else's by now.
    fn retired(&self) -> Option<Diagnostic> {
        let name = self.row.name;
        match self.facts.holder(|entry| entry.name == name) {
            Some(holder) => self.object(
                Reason::RetiredAccountExists,
                ".name",
                format!("{holder} is retired, and exists"),
                "remove it",
            ),
            None => self.unless_unasked(format!("that {name} is gone")),
        }
    }
}
