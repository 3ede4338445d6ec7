//! Tests of admission on node `n1`, on simulated time. This file has the [`World`] that they drive.

mod chaos;
mod projections;
mod refusals;
mod verdicts;

use std::collections::BTreeMap;

use nodevouch_api::{Kind, Outcome, Reason};
use nodevouch_evidence::{
    Received, Refusal, State, Statement, Subject,
    projection::{Projection, record_key},
};
use nodevouch_model::{
    Clocks,
    plan::{Plan, report_spec},
    testing::{at, binding, declare, key},
};
use serde_json::{Value, json};

use super::*;
use crate::daemon::Finding;

const EPOCH: i64 = 1_800_000_000_000;
/// Every statement carries this, and no finding may repeat it.
const DETAIL: &str = "a private detail";

/// A reporter's admissions, its clocks, and the publisher of daemon `d`.
struct World {
    admissions: Admissions,
    second: f64,
    /// How far the wall clock has been stepped, in milliseconds.
    stepped: i64,
    sequence: u64,
    findings: BTreeMap<String, Finding>,
    projector: Projector,
    projections: Projections,
}

impl World {
    /// A reporter that started at second 100, and was given binding `b` two seconds later.
    fn new(changes: Value) -> Self {
        let admissions = Admissions::new("n1", Clocks { now: at(100.0), wall: EPOCH as u64 + 100_000 });
        let mut world = Self {
            admissions,
            second: 102.0,
            stepped: 0,
            sequence: 0,
            findings: BTreeMap::new(),
            projector: Projector::new(key(9), "p".into()),
            projections: Projections::default(),
        };
        world.bind(&[("b", changes)]);
        world
    }

    /// A world whose binding has just admitted an `active` statement.
    fn healthy() -> Self {
        let mut world = Self::new(json!({}));
        assert_eq!((world.heartbeat(1), world.reason()), (Ok(()), Reason::HealthActive));
        world
    }

    fn clocks(&self) -> Clocks {
        let now = at(self.second);
        Clocks { now, wall: (EPOCH + now.0.as_millis() as i64 + self.stepped) as u64 }
    }

    /// Replaces the bindings. Each is a name, and its changes to the default spec.
    fn bind(&mut self, bindings: &[(&str, Value)]) {
        let bindings =
            bindings.iter().map(|(name, changes)| declare(Kind::TrustBinding, name, binding(changes.clone())));
        let identity = declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "uid": 0}));
        let spec =
            report_spec(&Plan::compile(&bindings.chain([identity]).collect()).selecting_ignoring_labels("n1"), 2);
        self.admissions.set_bindings(&spec.trust_bindings, self.clocks());
    }

    /// Returns the next statement of incarnation `one`, made now.
    fn statement(&mut self) -> Statement {
        self.sequence += 1;
        Statement {
            subject: Subject::new("d", "c", "d-n1").unwrap(),
            state: State::Active,
            detail: DETAIL.into(),
            incarnation: "one".into(),
            sequence: self.sequence,
            observed: self.clocks().wall,
            release: None,
            deployment: None,
        }
    }

    /// Returns the next statement, edited, and signed with the key of that number.
    fn signed(&mut self, number: u8, edit: impl FnOnce(&mut Statement)) -> Vec<u8> {
        let mut statement = self.statement();
        edit(&mut statement);
        statement.sign(&key(number)).unwrap()
    }

    fn send(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        self.admissions.admit(&Received::decode(bytes)?, self.clocks())
    }

    /// Sends the next statement, edited, and signed with the key of that number.
    fn send_edited(&mut self, number: u8, edit: impl FnOnce(&mut Statement)) -> Result<(), Refusal> {
        let bytes = self.signed(number, edit);
        self.send(&bytes)
    }

    /// Sends the next statement unedited.
    fn heartbeat(&mut self, number: u8) -> Result<(), Refusal> {
        self.send_edited(number, |_| {})
    }

    /// Takes the findings that have changed, and returns how many there were.
    fn take_findings(&mut self) -> usize {
        let findings = self.admissions.take_findings(self.clocks());
        assert!(!format!("{findings:?}").contains(DETAIL));
        let count = findings.len();
        self.findings.extend(findings.into_iter().map(|taken| (taken.name, taken.finding)));
        count
    }

    /// Returns the outcome of binding `b`.
    fn outcome(&mut self) -> Outcome {
        self.take_findings();
        self.findings["b"].outcome.clone()
    }

    fn reason(&mut self) -> Reason {
        self.outcome().reason
    }

    /// Lets time pass, taking findings each second as a running reporter does. Returns the reason of binding `b`.
    fn advance(&mut self, seconds: f64) -> Reason {
        let end = self.second + seconds;
        while self.second < end {
            self.second = end.min(self.second + 1.0);
            self.take_findings();
        }
        self.reason()
    }

    /// Returns the projection that is served for a contract of `d`.
    fn projection(&mut self, contract: &str) -> Option<Projection> {
        self.take_findings();
        let clocks = self.clocks();
        self.projector.update(&self.admissions, &mut self.projections, clocks);
        let record = self.projections.get(&record_key("d", contract), clocks.now)?;
        let projection = Projection::verify(&record.bytes, &key(9).public(), "d", contract, clocks.wall).unwrap();
        assert!(projection.evaluated <= clocks.wall, "Idunn's consumers allow no skew");
        Some(projection)
    }

    fn projected(&mut self) -> Option<State> {
        self.projection("c").map(|projection| projection.state())
    }

    /// Starts a new reporter, with the records that the old one had saved.
    fn restart(&mut self, records: &[(String, Record)]) {
        self.admissions = Admissions::new("n1", self.clocks());
        records.iter().for_each(|(_, record)| self.admissions.restore(record).unwrap());
        self.bind(&[("b", json!({}))]);
    }
}

fn public(number: u8) -> String {
    key(number).public().to_string()
}

/// Returns an entry for a binding's `releases`.
fn listed(id: &str, deployment: Option<&str>) -> Value {
    json!({"id": id, "witness": format!("sha256-{}", id.repeat(64)), "commit": id.repeat(40), "deployment": deployment})
}

/// Returns an edit that makes a statement name the release that [`listed`] returns.
fn from_release(id: &str, deployment: Option<&str>) -> impl FnOnce(&mut Statement) {
    let release = nodevouch_evidence::Release::new(id, &format!("sha256-{}", id.repeat(64)), &id.repeat(40));
    move |statement| {
        statement.release = release.ok();
        statement.deployment = deployment.map(Into::into);
    }
}

#[test]
fn an_active_statement_counts_only_if_it_was_observed_in_the_daemons_present_run() {
    use crate::daemon::StatementCutoff::{NotYet, Since};
    let mut world = World::healthy();
    world.admissions.set_statement_cutoff("other", NotYet);
    assert_eq!(world.reason(), Reason::HealthActive);
    world.admissions.set_statement_cutoff("d", NotYet);
    assert_eq!((world.reason(), world.projected()), (Reason::HealthVoided, None));
    // A publisher beside the daemon goes on.
    assert_eq!((world.heartbeat(1), world.reason()), (Ok(()), Reason::HealthVoided));
    world.advance(0.5);
    let started = at(world.second);
    // The new process speaks before the reporter has seen it.
    assert_eq!((world.heartbeat(1), world.reason()), (Ok(()), Reason::HealthVoided));
    world.admissions.set_statement_cutoff("d", Since(started));
    assert_eq!(world.reason(), Reason::HealthActive);
    world.advance(0.5);
    world.admissions.set_statement_cutoff("d", Since(at(world.second)));
    assert_eq!(world.reason(), Reason::HealthVoided);
    assert_eq!((world.heartbeat(1), world.reason()), (Ok(()), Reason::HealthActive));
}
