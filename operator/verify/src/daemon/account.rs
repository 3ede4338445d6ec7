//! Whether a daemon has the declared user and group.

use nodevouch_api::{IdentityCheckSpec, Outcome, Reason, Verdict};
use nodevouch_model::facts::{Account, Accounts, Configured, DaemonFacts, Process};

use super::{describe::subject, timing::SETTLE};

/// The user or the group of a declaration, with what the host knows of it.
struct Side<'a> {
    noun: &'static str,
    wrong: Reason,
    name: Option<&'a str>,
    id: Option<u32>,
    accounts: &'a Accounts,
    configured: Option<&'a Configured>,
}

fn sides<'a>(proof: &'a IdentityCheckSpec, facts: &'a DaemonFacts) -> [Side<'a>; 2] {
    let unit = facts.supervisor.unit();
    [
        Side {
            noun: "user",
            wrong: Reason::WrongUser,
            name: proof.user.as_deref(),
            id: proof.uid,
            accounts: &facts.users,
            configured: unit.map(|unit| &unit.user),
        },
        Side {
            noun: "group",
            wrong: Reason::WrongGroup,
            name: proof.group.as_deref(),
            id: proof.gid,
            accounts: &facts.groups,
            configured: unit.map(|unit| &unit.group),
        },
    ]
}

/// Of the processes that have settled, the one whose account is the most wrong, with its result.
pub(super) fn worst_process<'a>(
    spec: &IdentityCheckSpec,
    facts: &'a DaemonFacts,
) -> Option<(&'a Process, Result<(), Outcome>)> {
    let settled = facts.processes.iter().filter(|process| facts.at >= process.started + SETTLE);
    let judged = settled.map(|process| (process, of_process(spec, facts, process)));
    judged.min_by_key(|(_, result)| result.as_ref().map_or_else(Outcome::verdict, |()| Verdict::Verified))
}

/// All four ids must match: a process that kept root as its saved id can have it back at will.
fn of_process(proof: &IdentityCheckSpec, facts: &DaemonFacts, process: &Process) -> Result<(), Outcome> {
    let [user, group] = sides(proof, facts);
    let found = format!("{} runs as", subject(facts));
    process.uids.iter().try_for_each(|uid| user.compare(*uid, &found))?;
    process.gids.iter().try_for_each(|gid| group.compare(*gid, &found))
}

/// The declared user's number, if the host can tell it.
pub(super) fn declared_uid(proof: &IdentityCheckSpec, facts: &DaemonFacts) -> Option<u32> {
    let [user, _] = sides(proof, facts);
    user.id.or_else(|| user.resolve(user.name?))
}

/// With no process to look at, the account is the one that systemd would give it.
pub(super) fn of_unit(proof: &IdentityCheckSpec, facts: &DaemonFacts) -> Result<(), Outcome> {
    let [user, group] = sides(proof, facts);
    let found = format!("{} is set to run as", subject(facts));
    let (uid, primary_gid) = match user.configured_name() {
        Some(name) => {
            let uid = user.resolve(name);
            let entry = user.by_name(name).or_else(|| user.by_id(uid?));
            (uid, entry.and_then(|entry| entry.gid))
        }
        None => (Some(0), Some(0)),
    };
    let gid = group.configured_name().map_or(primary_gid, |name| group.resolve(name));
    user.compare_configured(uid, &found)?;
    group.compare_configured(gid, &found)
}

impl Side<'_> {
    fn by_name(&self, name: &str) -> Option<&Account> {
        self.accounts.entries.iter().find(|entry| entry.name == name)
    }

    fn by_id(&self, id: u32) -> Option<&Account> {
        self.accounts.entries.iter().find(|entry| entry.id == id)
    }

    fn configured_name(&self) -> Option<&str> {
        self.configured?.name.as_deref()
    }

    /// systemd has asked every source, so its answer covers a directory service or a dynamic user.
    fn resolve(&self, name: &str) -> Option<u32> {
        let by_systemd = || self.configured.filter(|_| self.configured_name() == Some(name))?.id;
        name.parse().ok().or_else(|| self.by_name(name).map(|entry| entry.id)).or_else(by_systemd)
    }

    fn describe(&self, id: u32) -> String {
        self.by_id(id).map_or_else(|| id.to_string(), |entry| format!("{} ({id})", entry.name))
    }

    fn mismatch(&self, found: &str, actual: &str, expected: &str) -> Outcome {
        let noun = self.noun;
        Outcome::new(self.wrong, format!("{found} {noun} {actual}, expected {expected}; correct it or the declaration"))
    }

    fn compare(&self, actual: u32, found: &str) -> Result<(), Outcome> {
        if let Some(id) = self.id.filter(|id| *id != actual) {
            return Err(self.mismatch(found, &self.describe(actual), &self.describe(id)));
        }
        let Some(name) = self.name else { return Ok(()) };
        match self.resolve(name) {
            Some(id) if id == actual => Ok(()),
            Some(id) => Err(self.mismatch(found, &self.describe(actual), &format!("{name} ({id})"))),
            None if !self.accounts.unasked.is_empty() && self.by_id(actual).is_some() => {
                Err(self.mismatch(found, &self.describe(actual), name))
            }
            None => Err(self.missing(name)),
        }
    }

    fn compare_configured(&self, id: Option<u32>, found: &str) -> Result<(), Outcome> {
        let dynamic = self.configured.is_some_and(|configured| configured.dynamic);
        match (id, self.configured_name()) {
            (Some(id), _) => self.compare(id, found),
            (None, _) if self.name.is_none() && self.id.is_none() => Ok(()),
            (None, Some(name)) if self.name.is_some_and(|declared| declared != name) => {
                Err(self.mismatch(found, name, self.name.unwrap_or_default()))
            }
            (None, Some(_)) if dynamic && self.id.is_none() => Ok(()),
            (None, Some(name)) if !dynamic => Err(self.missing(name)),
            (None, _) => {
                let message = format!("{found} a {} whose number is known only while it runs", self.noun);
                Err(Outcome::new(Reason::AccountUnresolved, message))
            }
        }
    }

    fn missing(&self, name: &str) -> Outcome {
        let noun = self.noun;
        if self.accounts.unasked.is_empty() {
            let message = format!("the host has no {noun} {name}; create it, or correct the declaration");
            return Outcome::new(Reason::AccountMissing, message);
        }
        let sources = self.accounts.unasked.join(", ");
        let message = format!(
            "{noun} {name} is not in the host's files, and {sources} cannot be asked; declare its number instead"
        );
        Outcome::new(Reason::AccountUnresolved, message)
    }
}
