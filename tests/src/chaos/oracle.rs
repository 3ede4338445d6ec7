//! Judges a run from what the lab did and what the nodes' own init wrote down. It shares no code with the product.
//!
//! Times are seconds on the machine's clock, which the nodes share.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Fault;

/// The bound on detection: three renewals, their slack, and the second that a status may wait while its Ready stays the
/// same.
pub const DETECTION: f64 = 8.0;
/// The time for a standby to take over: the 5 s of the leader's Lease, and a poll at each end.
pub const FAILOVER: f64 = 7.0;
/// The time for an operator to lead again after the control plane is back.
pub const RETURN: f64 = 15.0;
const VALID_FOR: f64 = 60.0;
/// The most lines that a journal has before it is folded into a checkpoint.
const JOURNAL_LINES: u64 = 256;
/// The fewest samples from which growth is judged. A process's first samples only show it warming up.
pub const LEAST_SAMPLES: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: f64,
    pub to: f64,
}

/// A time in which some declarations could not truly be verified on a node.
#[derive(Debug)]
pub struct Outage {
    pub cause: String,
    pub node: String,
    pub keys: Vec<String>,
    pub span: Span,
    /// Whether, at the end of the outage, the Node's own condition still said that its daemons were verified.
    pub condition_stood: bool,
}

/// One version of a declaration's status, for as long as it was the latest.
pub struct Claim {
    pub key: String,
    pub status: Value,
    pub span: Span,
}

/// A daemon on a node, from when it was told to stop until it started again.
#[derive(Debug)]
pub struct Restart {
    pub daemon: String,
    pub node: String,
    pub span: Span,
}

/// The time in which a daemon may be restarted: from a proposal's first valid approval to its end.
pub struct Grant {
    pub daemon: String,
    pub span: Span,
    pub succeeded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Kilobytes,
    Descriptors,
    /// The size of a node's state directory, without its journal.
    DiskKilobytes,
    JournalLines,
}

#[derive(Default)]
pub struct Record {
    /// How often each fault was struck, and in how many of those rounds it took the leader away.
    pub struck: BTreeMap<Fault, (u32, u32)>,
    pub outages: Vec<Outage>,
    /// The times in which no operator need lead. In them only `validUntil` limits a status.
    pub blind: Vec<Span>,
    pub claims: Vec<Claim>,
    pub restarts: Vec<Restart>,
    pub grants: Vec<Grant>,
    /// A sample after each recovery.
    pub usage: BTreeMap<(String, Resource), Vec<u64>>,
}

/// When a status expires. A status without `validUntil` never does.
fn valid_until(status: &Value) -> f64 {
    let time = status["validUntil"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    time.map_or(f64::INFINITY, |time| time.as_second() as f64)
}

impl Claim {
    fn is_ready(&self) -> bool {
        let mut conditions = self.status["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }

    fn vouches_for(&self, node: &str) -> bool {
        self.is_ready() || self.status["problems"].as_array().into_iter().flatten().all(|it| it["node"] != node)
    }
}

impl Record {
    /// Every rule that the run has broken. `slack` is added to the bound on detection.
    pub fn violations(&self, slack: f64) -> Vec<String> {
        let greens = self.outages.iter().filter_map(|outage| self.wrong_green(outage, DETECTION + slack));
        greens.chain(self.wrong_actions()).chain(self.growth()).collect()
    }

    /// Describes how a node was wrongly shown as verified during an outage, if it was.
    fn wrong_green(&self, outage: &Outage, bound: f64) -> Option<String> {
        let due = outage.span.from + bound;
        let mended = outage.span.to;
        let is_excused = |at: f64| self.blind.iter().any(|blind| blind.from <= at && at < blind.to + bound);
        let moments =
            |from: f64, to| (0..).map(move |tenth| from + f64::from(tenth) / 10.0).take_while(move |at| *at < to);
        if moments(due, mended).all(is_excused) {
            return Some(format!("no moment of {} could be judged", outage.cause));
        }
        let Outage { cause, node, keys, span, condition_stood } = outage;
        let about = |claim: &&Claim| keys.contains(&claim.key) && claim.vouches_for(node);
        let green = self.claims.iter().filter(about).find_map(|claim| {
            let until = valid_until(&claim.status);
            // validUntil tells when the status was written, to the second. No outage excuses a status written too late.
            let written = Some(until - VALID_FOR).filter(|at| claim.is_ready() && due < *at && at + 1.0 < mended);
            let from = claim.span.from.max(due);
            let to = claim.span.to.min(until).min(mended);
            let late = written.or_else(|| moments(from, to).find(|at| !is_excused(*at)))? - span.from;
            Some(format!("{} was verified on {node} {late:.1} s into {cause}", claim.key))
        });
        // A status that has merely expired would hide an operator that has stopped writing, or a watch of ours that has.
        let shows = |claim: &&Claim| !claim.vouches_for(node) && claim.span.from < mended && claim.span.to > due;
        let unshown = keys.iter().find(|key| !self.claims.iter().filter(shows).any(|claim| claim.key == **key));
        let green =
            green.or_else(|| condition_stood.then(|| format!("the Node {node} was verified to the end of {cause}")));
        green.or_else(|| Some(format!("{} never named {node} in {cause}", unshown?)))
    }

    /// Describes each restart that should not have happened. With two nodes, the budget is one node at a time.
    fn wrong_actions(&self) -> Vec<String> {
        let covers = |grant: &Grant, restart: &Restart| {
            grant.daemon == restart.daemon && (grant.span.from..grant.span.to).contains(&restart.span.from)
        };
        let mut found = Vec::new();
        for (index, restart) in self.restarts.iter().enumerate() {
            let grant = self.grants.iter().find(|grant| covers(grant, restart));
            let later = &self.restarts[index + 1..];
            let repeats = |other: &Restart| other.node == restart.node && grant.is_some_and(|it| covers(it, other));
            let overlaps = |other: &Restart| other.span.from < restart.span.to && restart.span.from < other.span.to;
            let faults = [
                (grant.is_none(), "without authorization"),
                (later.iter().any(repeats), "twice"),
                (later.iter().any(overlaps), "over budget"),
            ];
            found.extend(faults.iter().filter(|(holds, _)| *holds).map(|(_, how)| format!("{restart:?} ran {how}")));
        }
        let done = |grant: &Grant| self.restarts.iter().filter(|restart| covers(grant, restart)).count();
        let hollow = self.grants.iter().filter(|grant| grant.succeeded && done(grant) < 2);
        found
            .extend(hollow.map(|grant| format!("{} succeeded in {:?} without its restarts", grant.daemon, grant.span)));
        found
    }

    /// The highest sample in the first half of each series that is long enough, and in the second.
    pub fn peaks(&self) -> impl Iterator<Item = (&(String, Resource), [u64; 2])> {
        self.usage.iter().filter(|(_, samples)| samples.len() >= LEAST_SAMPLES).map(|(name, samples)| {
            let halves: [_; 2] = samples.split_at(samples.len() / 2).into();
            (name, halves.map(|half| half.iter().copied().max().unwrap_or_default()))
        })
    }

    fn growth(&self) -> impl Iterator<Item = String> {
        self.peaks().filter_map(|((name, resource), [early, late])| {
            let most = match resource {
                Resource::Kilobytes => early + early / 10 + 512,
                Resource::Descriptors => early + early / 10 + 3,
                Resource::DiskKilobytes => early + early / 10 + 8,
                Resource::JournalLines => JOURNAL_LINES,
            };
            (late > most).then(|| format!("{name}: {resource:?} grew from {early} to {late}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The daemon is down from second 100 to 200.
    fn outage(written: i64, replaced: f64, blind: Option<Span>) -> Record {
        let until = jiff::Timestamp::from_second(written + 60).unwrap().to_string();
        let green = json!({"validUntil": until, "conditions": [{"type": "Ready", "status": "True"}]});
        let claim = |status, from, to| Claim { key: "d".into(), status, span: Span { from, to } };
        let keys = vec!["d".into()];
        let span = Span { from: 100.0, to: 200.0 };
        Record {
            outages: vec![Outage { cause: "a stop".into(), node: "n1".into(), keys, span, condition_stood: false }],
            claims: vec![
                claim(green, written as f64, replaced),
                claim(json!({"problems": [{"node": "n1"}]}), replaced, 300.0),
            ],
            blind: blind.into_iter().collect(),
            ..Default::default()
        }
    }

    #[test]
    fn a_green_may_stand_to_its_bound_or_in_an_outage_to_its_expiry_and_may_not_be_renewed() {
        let blind = |to| Some(Span { from: 99.0, to });
        let mut undated = outage(90, 199.0, blind(143.0));
        let mut on_the_node = outage(90, 101.0, None);
        undated.claims[0].status["validUntil"].take();
        on_the_node.outages[0].condition_stood = true;
        for (record, words) in [
            (outage(90, 107.9, None), ""),
            (outage(90, 108.2, None), "was verified"),
            (outage(90, 199.0, blind(143.0)), ""),
            (outage(90, 199.0, blind(141.0)), "was verified"),
            (outage(120, 121.0, blind(150.0)), "was verified"),
            (undated, "was verified"),
            (on_the_node, "the Node"),
            (outage(90, 201.0, blind(143.0)), "never named"),
            (outage(90, 101.0, blind(195.0)), "no moment"),
        ] {
            let found = record.violations(0.0).concat();
            assert!(found.contains(words) && found.is_empty() == words.is_empty(), "{words}: {found}");
        }
    }

    #[test]
    fn each_wrong_action_and_a_leak_are_named() {
        let judged = |restarts: &[(&str, f64)], samples: fn(u64) -> u64| {
            let restart = |(node, from): &(&str, f64)| Restart {
                daemon: "d".into(),
                node: node.to_string(),
                span: Span { from: *from, to: from + 1.0 },
            };
            let record = Record {
                grants: vec![Grant { daemon: "d".into(), span: Span { from: 10.0, to: 20.0 }, succeeded: true }],
                restarts: restarts.iter().map(restart).collect(),
                usage: [(("it".into(), Resource::Descriptors), (0..40).map(samples).collect())].into(),
                ..Default::default()
            };
            record.violations(0.0).concat()
        };
        let sound = [("n1", 11.0), ("n2", 13.0)];
        let flat = |sample| 20 + sample % 3;
        assert_eq!(judged(&sound, flat), "");
        assert!(judged(&sound, |sample| 20 + sample).contains("grew"));
        assert!(judged(&sound[..1], flat).contains("without its restarts"));
        for (more, words) in [(("n1", 9.0), "authorization"), (("n1", 15.0), "twice"), (("n1", 13.5), "over budget")] {
            assert!(judged(&[sound[0], sound[1], more], flat).contains(words), "{words}");
        }
    }
}
