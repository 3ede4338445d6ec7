//! Whether a daemon has the declared user and group.

use nodevouch_api::{IdentityCheckSpec, Outcome, Reason, Verdict};
use nodevouch_model::facts::{Account, Accounts, Configured, DaemonFacts, Process};

use super::{describe::display_name, timing::SETTLE};

/// The declared user or the declared group, with what the host knows of it.
///
/// The `prefix` that its methods take opens their message, as in "maild.service runs as".
struct AccountCheck<'a> {
    /// "user" or "group", for messages.
    noun: &'static str,
    /// The reason to give for a mismatch.
    wrong_reason: Reason,
    /// The declared name.
    name: Option<&'a str>,
    /// The declared number.
    id: Option<u32>,
    accounts: &'a Accounts,
    /// The unit's `User=` or `Group=`. `None` if the daemon has no unit.
    configured: Option<&'a Configured>,
}

fn user_and_group<'a>(spec: &'a IdentityCheckSpec, facts: &'a DaemonFacts) -> [AccountCheck<'a>; 2] {
    let unit = facts.supervisor.unit();
    [
        AccountCheck {
            noun: "user",
            wrong_reason: Reason::WrongUser,
            name: spec.user.as_deref(),
            id: spec.uid,
            accounts: &facts.users,
            configured: unit.map(|unit| &unit.user),
        },
        AccountCheck {
            noun: "group",
            wrong_reason: Reason::WrongGroup,
            name: spec.group.as_deref(),
            id: spec.gid,
            accounts: &facts.groups,
            configured: unit.map(|unit| &unit.group),
        },
    ]
}

/// Checks the account of each process that has settled. Returns the process with the worst verdict, and its result.
pub(super) fn worst_process<'a>(
    spec: &IdentityCheckSpec,
    facts: &'a DaemonFacts,
) -> Option<(&'a Process, Result<(), Outcome>)> {
    let settled = facts.processes.iter().filter(|process| facts.at >= process.started + SETTLE);
    let judged = settled.map(|process| (process, check_process(spec, facts, process)));
    judged.min_by_key(|(_, result)| result.as_ref().map_or_else(Outcome::verdict, |()| Verdict::Verified))
}

/// Checks one process. All four ids must match: a process that kept root as its saved id can become root again.
fn check_process(spec: &IdentityCheckSpec, facts: &DaemonFacts, process: &Process) -> Result<(), Outcome> {
    let [user, group] = user_and_group(spec, facts);
    let prefix = format!("{} runs as", display_name(facts));
    process.uids.iter().try_for_each(|uid| user.compare(*uid, &prefix))?;
    process.gids.iter().try_for_each(|gid| group.compare(*gid, &prefix))
}

/// Returns the declared user's number. `None` if only a name is declared, and the host cannot resolve it.
pub(super) fn declared_uid(spec: &IdentityCheckSpec, facts: &DaemonFacts) -> Option<u32> {
    let [user, _] = user_and_group(spec, facts);
    user.id.or_else(|| user.resolve(user.name?))
}

/// Checks a unit that has no process, by the account that systemd would give one.
pub(super) fn check_unit(spec: &IdentityCheckSpec, facts: &DaemonFacts) -> Result<(), Outcome> {
    let [user, group] = user_and_group(spec, facts);
    let prefix = format!("{} is set to run as", display_name(facts));
    let (uid, primary_gid) = match user.configured_name() {
        Some(name) => {
            let uid = user.resolve(name);
            let entry = user.by_name(name).or_else(|| user.by_id(uid?));
            (uid, entry.and_then(|entry| entry.gid))
        }
        None => (Some(0), Some(0)),
    };
    let gid = group.configured_name().map_or(primary_gid, |name| group.resolve(name));
    user.compare_configured(uid, &prefix)?;
    group.compare_configured(gid, &prefix)
}

impl AccountCheck<'_> {
    fn by_name(&self, name: &str) -> Option<&Account> {
        self.accounts.entries.iter().find(|entry| entry.name == name)
    }

    fn by_id(&self, id: u32) -> Option<&Account> {
        self.accounts.entries.iter().find(|entry| entry.id == id)
    }

    fn configured_name(&self) -> Option<&str> {
        self.configured?.name.as_deref()
    }

    /// Returns the number for a name: the name itself if it is numeric, or else the host's entry, or else systemd's
    /// answer. systemd has asked every source, so its answer covers a directory service or a dynamic user.
    fn resolve(&self, name: &str) -> Option<u32> {
        let by_systemd = || self.configured.filter(|_| self.configured_name() == Some(name))?.id;
        name.parse().ok().or_else(|| self.by_name(name).map(|entry| entry.id)).or_else(by_systemd)
    }

    /// Formats an id as `NAME (ID)`, or as the bare number if the host has no entry for it.
    fn describe(&self, id: u32) -> String {
        self.by_id(id).map_or_else(|| id.to_string(), |entry| format!("{} ({id})", entry.name))
    }

    fn mismatch(&self, prefix: &str, actual: &str, expected: &str) -> Outcome {
        let noun = self.noun;
        Outcome::new(
            self.wrong_reason,
            format!("{prefix} {noun} {actual}, expected {expected}; correct it or the declaration"),
        )
    }

    /// Compares an actual id with the declared number, and then with the declared name.
    fn compare(&self, actual: u32, prefix: &str) -> Result<(), Outcome> {
        if let Some(id) = self.id.filter(|id| *id != actual) {
            return Err(self.mismatch(prefix, &self.describe(actual), &self.describe(id)));
        }
        let Some(name) = self.name else { return Ok(()) };
        match self.resolve(name) {
            Some(id) if id == actual => Ok(()),
            Some(id) => Err(self.mismatch(prefix, &self.describe(actual), &format!("{name} ({id})"))),
            // The name may be in a source that cannot be asked, but the host knows the actual id by another name.
            None if !self.accounts.unqueried_sources.is_empty() && self.by_id(actual).is_some() => {
                Err(self.mismatch(prefix, &self.describe(actual), name))
            }
            None => Err(self.not_found(name)),
        }
    }

    /// Compares the account that the unit is set to run as with the declaration. `id` is `None` if it is unresolved.
    fn compare_configured(&self, id: Option<u32>, prefix: &str) -> Result<(), Outcome> {
        let dynamic = self.configured.is_some_and(|configured| configured.dynamic);
        match (id, self.configured_name()) {
            (Some(id), _) => self.compare(id, prefix),
            (None, _) if self.name.is_none() && self.id.is_none() => Ok(()),
            (None, Some(name)) if self.name.is_some_and(|declared| declared != name) => {
                Err(self.mismatch(prefix, name, self.name.unwrap_or_default()))
            }
            (None, Some(_)) if dynamic && self.id.is_none() => Ok(()),
            (None, Some(name)) if !dynamic => Err(self.not_found(name)),
            (None, _) => {
                let message = format!("{prefix} a {} whose number is known only while it runs", self.noun);
                Err(Outcome::new(Reason::AccountUnresolved, message))
            }
        }
    }

    /// The outcome for a name that the host does not have: Failed if every source was asked, and otherwise Unknown.
    fn not_found(&self, name: &str) -> Outcome {
        let noun = self.noun;
        if self.accounts.unqueried_sources.is_empty() {
            let message = format!("the host has no {noun} {name}; create it, or correct the declaration");
            return Outcome::new(Reason::AccountMissing, message);
        }
        let sources = self.accounts.unqueried_sources.join(", ");
        let message = format!(
            "{noun} {name} is not in the host's files, and {sources} cannot be asked; declare its number instead"
        );
        Outcome::new(Reason::AccountUnresolved, message)
    }
}
