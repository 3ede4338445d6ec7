//! Decides whether anything is left of a purged row.
//!
//! The row's account is watched. Its files, units and processes are found by a scan, which counts only if it began
//! after the account was gone, and only until the next scan is overdue.

use std::{path::PathBuf, time::Duration};

use nodevouch_api::{Outcome, PurgeCheckSpec, Reason};
use nodevouch_model::{
    Moment,
    diagnostic::worst,
    facts::{AccountFacts, Leftover, Scan},
    registry::sysusers,
};

use super::preflight::unresolved;

/// The pause after a scan that found something.
const PAUSE_AFTER_LEFTOVER: Duration = Duration::from_secs(2);
/// The bounds of the pause after any other scan.
const MIN_PAUSE: Duration = Duration::from_secs(30);
const MAX_PAUSE: Duration = Duration::from_secs(600);
/// Within those bounds, the pause is this many times as long as the scan took.
const PAUSE_FACTOR: u32 = 20;

/// One purge on one node.
#[derive(Debug, Default)]
pub struct Purge {
    /// When the account was first seen to be gone. `None` while it exists, or while that cannot be told.
    gone_since: Option<Moment>,
    /// The latest scan, if it counts.
    scan: Option<Scan>,
}

impl Purge {
    /// Takes the result of a scan. A scan that began before the account was gone does not count.
    pub fn record_scan(&mut self, scan: Scan) {
        self.scan = Some(scan).filter(|scan| self.gone_since.is_some_and(|gone_since| gone_since <= scan.began));
    }

    /// Returns when the next scan should start. `None` until the account is gone.
    pub fn due(&self) -> Option<Moment> {
        self.gone_since.map(|gone_since| self.scan.as_ref().map_or(gone_since, |scan| scan.ended + pause_after(scan)))
    }

    /// Returns the file that the last scan found. While that file is there, the next scan need search no further.
    pub fn known_leftover(&self) -> Option<PathBuf> {
        if let Ok(Some(Leftover::Owned(path))) = &self.scan.as_ref()?.found { Some(path.clone()) } else { None }
    }

    /// Returns the purge's outcome. `facts` is an error if the reporter could not read the accounts.
    pub fn judge(&mut self, spec: &PurgeCheckSpec, facts: Result<&AccountFacts, &Outcome>, now: Moment) -> Outcome {
        let account_problem = match facts {
            Ok(facts) => check_account_is_gone(spec, facts).err(),
            Err(fault) => Some(fault.clone()),
        };
        if let Some(outcome) = account_problem {
            *self = Self::default();
            return outcome;
        }
        self.gone_since.get_or_insert(now);
        let PurgeCheckSpec { account, id, .. } = spec;
        let Some(scan) = self.scan.as_ref().filter(|scan| now < scan.ended + valid_for(scan)) else {
            let message = format!("the node is being searched for what is left of {account}");
            return Outcome::new(Reason::PurgeScanning, message);
        };
        let message = match &scan.found {
            Err(fault) => return fault.clone(),
            Ok(None) => return Reason::Purged.into(),
            Ok(Some(Leftover::Owned(path))) => {
                format!("{} belongs to {id}, or its ACL names that id; remove it", path.display())
            }
            Ok(Some(Leftover::Footprint(path))) => format!("{} is left of {account}; remove it", path.display()),
            Ok(Some(Leftover::Unit(path))) => format!("{} uses {account}; remove it", path.display()),
            Ok(Some(Leftover::Process(pid))) => format!("process {pid} runs with the id {id}; stop it"),
        };
        Outcome::new(Reason::PurgeLeftover, message)
    }
}

/// Fails if the account's name or number is in use, if the sysusers fragment would create it again, or if a source of
/// accounts cannot be asked.
fn check_account_is_gone(spec: &PurgeCheckSpec, facts: &AccountFacts) -> Result<(), Outcome> {
    let PurgeCheckSpec { account, id, .. } = spec;
    if let Some(holder) = facts.holder(|entry| entry.name == *account || entry.id == *id || entry.gid == Some(*id)) {
        let message = format!("{holder} still has the name or the number of {account}; remove it");
        return Err(Outcome::new(Reason::PurgeLeftover, message));
    }
    if let Some((path, text)) = &facts.fragment
        && sysusers::entries(text).keys().any(|fields| fields.get(1) == Some(account))
    {
        let message = format!("{path} would make {account} again; install what nodevouch sysusers prints");
        return Err(Outcome::new(Reason::PurgeLeftover, message));
    }
    let diagnostic = unresolved(&[&facts.users, &facts.groups], String::new(), &format!("that {account} is gone"));
    worst(diagnostic.as_slice()).map_or(Ok(()), Err)
}

/// Returns how long to wait after `scan` before starting the next.
fn pause_after(scan: &Scan) -> Duration {
    match scan.found {
        Ok(Some(_)) => PAUSE_AFTER_LEFTOVER,
        _ => (scan.ended.since(scan.began) * PAUSE_FACTOR).clamp(MIN_PAUSE, MAX_PAUSE),
    }
}

/// Returns how long after its end a scan counts. By then the next scan should have ended.
fn valid_for(scan: &Scan) -> Duration {
    pause_after(scan).max(MIN_PAUSE) + (scan.ended.since(scan.began) * 2).max(MIN_PAUSE * 2)
}
