//! Whether anything is left of a row. Its account is watched; its files, units and processes are found by a scan, which
//! counts only if it began after the account was gone, and only until the next is overdue.

use std::{path::PathBuf, time::Duration};

use nodevouch_api::{Outcome, PurgeCheckSpec, Reason};
use nodevouch_model::{
    Moment,
    diagnostic::worst,
    facts::{AccountFacts, Leftover, Scan},
    registry::sysusers,
};

use super::preflight::unasked;

const AFTER_A_LEFTOVER: Duration = Duration::from_secs(2);
const LEAST_REST: Duration = Duration::from_secs(30);
const LONGEST_REST: Duration = Duration::from_secs(600);
/// Within those bounds, scans take at most this share of the time.
const RESTS_A_SCAN: u32 = 20;

/// One purge on one node.
#[derive(Debug, Default)]
pub struct Purge {
    /// Since when the account has been seen to be gone.
    gone: Option<Moment>,
    scan: Option<Scan>,
}

impl Purge {
    pub fn scanned(&mut self, scan: Scan) {
        self.scan = Some(scan).filter(|scan| self.gone.is_some_and(|gone| gone <= scan.began));
    }

    /// When a scan is next wanted.
    pub fn due(&self) -> Option<Moment> {
        self.gone.map(|gone| self.scan.as_ref().map_or(gone, |scan| scan.ended + rest(scan)))
    }

    /// The file that the last scan found. While that is there, the next need look no further.
    pub fn suspect(&self) -> Option<PathBuf> {
        if let Ok(Some(Leftover::Owned(path))) = &self.scan.as_ref()?.found { Some(path.clone()) } else { None }
    }

    pub fn judge(&mut self, proof: &PurgeCheckSpec, facts: Result<&AccountFacts, &Outcome>, now: Moment) -> Outcome {
        let PurgeCheckSpec { account, id, .. } = proof;
        let left = |message: String| Outcome::new(Reason::PurgeLeftover, message);
        let diagnostic = facts.map_or_else(
            |fault| Some(fault.clone()),
            |facts| {
                let holder = facts.holder(|entry| entry.name == *account || entry.id == *id || entry.gid == Some(*id));
                let listed = facts
                    .fragment
                    .iter()
                    .find(|(_, text)| sysusers::entries(text).keys().any(|fields| fields.get(1) == Some(account)));
                let unasked =
                    unasked(&[&facts.users, &facts.groups], String::new(), &format!("that {account} is gone"));
                (holder
                    .map(|holder| left(format!("{holder} still has the name or the number of {account}; remove it"))))
                .or(listed.map(|(path, _)| {
                    left(format!("{path} would make {account} again; install what nodevouch sysusers prints"))
                }))
                .or(worst(unasked.as_slice()))
            },
        );
        if let Some(outcome) = diagnostic {
            *self = Self::default();
            return outcome;
        }
        self.gone.get_or_insert(now);
        match self.scan.as_ref().filter(|scan| now < scan.ended + overdue(scan)).map(|scan| &scan.found) {
            None => {
                Outcome::new(Reason::PurgeScanning, format!("the node is being searched for what is left of {account}"))
            }
            Some(Err(fault)) => fault.clone(),
            Some(Ok(None)) => Reason::Purged.into(),
            Some(Ok(Some(Leftover::Owned(path)))) => left(format!("{} belongs to {id}; remove it", path.display())),
            Some(Ok(Some(Leftover::Footprint(path)))) => {
                left(format!("{} is left of {account}; remove it", path.display()))
            }
            Some(Ok(Some(Leftover::Unit(path)))) => left(format!("{} uses {account}; remove it", path.display())),
            Some(Ok(Some(Leftover::Process(pid)))) => left(format!("process {pid} runs with the id {id}; stop it")),
        }
    }
}

fn rest(scan: &Scan) -> Duration {
    match scan.found {
        Ok(Some(_)) => AFTER_A_LEFTOVER,
        _ => (scan.ended.since(scan.began) * RESTS_A_SCAN).clamp(LEAST_REST, LONGEST_REST),
    }
}

/// By then the next scan should have ended.
fn overdue(scan: &Scan) -> Duration {
    rest(scan).max(LEAST_REST) + (scan.ended.since(scan.began) * 2).max(LEAST_REST * 2)
}
