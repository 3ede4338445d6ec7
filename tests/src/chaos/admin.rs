//! An administrator who proposes repairs, and a second user who approves them. Both use only nodevouch's own commands.

use std::{cell::Cell, path::Path, time::Duration};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    Nodes,
    fixtures::binding,
    shell::{eventually, within},
};

/// How long a proposal may take. One that a fault has left behind may keep the slot for minutes.
const PROPOSAL_TIMEOUT: Duration = Duration::from_secs(400);

pub(super) struct Admin<'a> {
    lab: &'a Nodes,
    binary: &'a Path,
    proposals: Cell<u32>,
}

impl<'a> Admin<'a> {
    pub(super) fn new(lab: &'a Nodes, binary: &'a Path) -> Result<Self> {
        lab.cluster.apply(binding("admin", &["second"]))?;
        Ok(Self { lab, binary, proposals: Cell::new(0) })
    }

    pub(super) fn run(&self, words: &str) -> Result<String> {
        self.lab.cluster.run_as("admin", self.binary, words)
    }

    /// Runs `nodevouch propose WORDS`, and has the proposal approved. Gives its name.
    pub(super) fn propose(&self, words: &str) -> Result<String> {
        let name = self.submit(words)?;
        self.approve(&name)?;
        Ok(name)
    }

    /// Runs `nodevouch propose WORDS`. Gives the proposal's name.
    pub(super) fn submit(&self, words: &str) -> Result<String> {
        eventually(|| {
            self.proposals.set(self.proposals.get() + 1);
            let name = format!("admin-{}", self.proposals.get());
            self.run(&format!("propose {words} --name {name}")).map(|_| name)
        })
    }

    /// Has the second user approve the proposal, if it waits for that.
    pub(super) fn approve(&self, name: &str) -> Result<()> {
        eventually(|| self.status(name).and_then(|status| self.approve_if_asked(name, &status)))
    }

    fn approve_if_asked(&self, name: &str, status: &Value) -> Result<()> {
        if status["phase"] == "AwaitingApproval" {
            self.lab.cluster.run_as("second", self.binary, &format!("approve {name} --yes"))?;
        }
        Ok(())
    }

    fn status(&self, name: &str) -> Result<Value> {
        Ok(self.lab.cluster.get(&format!("transitionproposal {name}"))?["status"].take())
    }

    /// Waits for the proposal's end, and approves it again if it is decided again. Gives its last status, and deletes it.
    pub(super) fn finish(&self, name: &str) -> Result<Value> {
        let status = within(PROPOSAL_TIMEOUT, || {
            let status = self.status(name)?;
            self.approve_if_asked(name, &status)?;
            ensure!(status["finishedAt"].is_string(), "{name} has not ended: {status:#}");
            Ok(status)
        })?;
        eventually(|| {
            self.lab.cluster.run(&format!("delete transitionproposal {name} --ignore-not-found --wait=false"))
        })?;
        Ok(status)
    }

    /// Takes `nodevouch propose WORDS` to its end, which must be a success. Tries twice, because the after-effects of a fault
    /// may fail the first attempt.
    pub(super) fn carry_out(&self, words: &str) -> Result<()> {
        let mut status = self.finish(&self.propose(words)?)?;
        if status["phase"] != "Succeeded" {
            eprintln!("  trying {words} again, after {}: {}", status["reason"], status["message"]);
            status = self.finish(&self.propose(words)?)?;
        }
        ensure!(status["phase"] == "Succeeded", "{words} has ended as {status:#}");
        Ok(())
    }
}
