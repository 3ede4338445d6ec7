//! The lab's users, with the chart's roles, and what they do with proposals.

use std::{path::PathBuf, process::Command};

use anyhow::Result;
use nodevouch_api::{AGENT_EXTRA, ProposalStatus};
pub use nodevouch_lab::fixtures::binding;
use nodevouch_lab::{
    Cluster, build,
    shell::{Run, eventually},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

pub struct Person<'a> {
    cluster: &'a Cluster,
    kubeconfig: PathBuf,
}

pub struct People<'a> {
    pub admin: Person<'a>,
    /// May also approve, so that a test can show that an author's own approval does not count.
    pub proposer: Person<'a>,
    pub approver: Person<'a>,
    /// A second approver.
    pub second: Person<'a>,
    /// May create proposals and approvals, but has none of the verbs `operate`, `approve` and `administer`.
    pub outsider: Person<'a>,
}

pub const BOT: &str = "system:serviceaccount:nodevouch-system:nodevouch-bot";

impl<'a> People<'a> {
    /// Gives the users their roles.
    pub fn of(cluster: &'a Cluster) -> Result<Self> {
        let rules = json!([{"apiGroups": ["nodevouch.dev"], "resources": ["transitionproposals", "transitionapprovals"], "verbs": ["get", "create", "patch"]}]);
        cluster.apply(list([
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "nodevouch-writer"}, "rules": rules}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "nodevouch-bot"}}),
            binding("proposer", &["proposer", BOT]),
            binding("approver", &["proposer", "approver", "second", BOT]),
            binding("writer", &["proposer", "outsider"]),
        ]))?;
        let [admin, proposer, approver, second, outsider] = ["admin", "proposer", "approver", "second", "outsider"]
            .map(|name| Person { cluster, kubeconfig: cluster.state.path(format!("{name}.kubeconfig")) });
        Ok(Self { admin, proposer, approver, second, outsider })
    }

    /// A service account that may propose and approve.
    pub fn bot(&self) -> Result<Person<'a>> {
        Ok(Person { kubeconfig: self.admin.cluster.token("bot", "bot", "")?, ..self.admin })
    }

    /// The user `only-ROLE`, who has only this one of the chart's roles.
    pub fn with_role(&self, role: &str) -> Result<Person<'a>> {
        let user = format!("only-{role}");
        self.admin.cluster.apply(binding(role, &[&user]))?;
        self.impersonating(&user, json!({"as": user}))
    }

    /// An agent that acts for `user`, by impersonation. It works with kubectl, and not with `nodevouch`.
    pub fn agent_of(&self, user: &str) -> Result<Person<'a>> {
        self.impersonating("agent", json!({"as": user, "as-user-extra": {AGENT_EXTRA: ["helper"]}}))
    }

    /// Someone whom the administrator impersonates, with these fields of a kubeconfig's user.
    pub fn impersonating(&self, name: &str, fields: Value) -> Result<Person<'a>> {
        let mut config: Value = serde_json::from_slice(&std::fs::read(&self.admin.kubeconfig)?)?;
        let user = &mut config["users"][0]["user"];
        *user = merged(user.take(), fields);
        let kubeconfig = self.admin.cluster.state.path(format!("{name}.kubeconfig"));
        std::fs::write(&kubeconfig, config.to_string())?;
        Ok(Person { kubeconfig, ..self.admin })
    }
}

impl Person<'_> {
    pub fn kubectl(&self, words: &str, manifest: impl ToString) -> Result<String> {
        self.cluster.kubectl(words).env("KUBECONFIG", &self.kubeconfig).feed(manifest.to_string().as_bytes())
    }

    pub fn apply(&self, manifest: impl ToString) -> Result<String> {
        self.kubectl("apply --filename -", manifest)
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(build::debug_binary());
        command.env("KUBECONFIG", &self.kubeconfig).words(words);
        command
    }

    pub fn nodevouch(&self, words: &str) -> Result<String> {
        self.command(words).read()
    }
}

/// A proposal to restart a daemon, with a short soak, and with these fields changed.
pub fn proposal(name: &str, daemon: &str, changes: Value) -> Value {
    let spec = json!({"daemon": daemon, "action": "Restart", "rollout": {"soak": "1s", "timeout": "30s"}});
    object("TransitionProposal", name, merged(spec, changes))
}

pub fn approval(name: &str, proposal: &str, digest: &Option<String>) -> Value {
    object("TransitionApproval", name, json!({"proposal": proposal, "digest": digest, "decision": "Approve"}))
}

pub fn policy(spec: Value) -> Value {
    object("TransitionPolicy", "default", spec)
}

/// Waits until a proposal's status passes `holds`. Panics if the proposal ends before that.
pub fn progress(cluster: &Cluster, name: &str, holds: impl Fn(&ProposalStatus) -> bool) -> Result<ProposalStatus> {
    eventually(|| {
        let status = ProposalStatus::deserialize(&cluster.get(&format!("transitionproposal {name}"))?["status"])?;
        assert!(holds(&status) || !status.phase.is_final(), "{name} has ended: {status:#?}");
        anyhow::ensure!(holds(&status), "{name} has {status:#?}");
        Ok(status)
    })
}

/// Waits for a phase, or for `Phase/Reason`.
pub fn phase(cluster: &Cluster, name: &str, wanted: &str) -> Result<ProposalStatus> {
    progress(cluster, name, |status| {
        status.reason.is_some_and(|reason| format!("{}/{reason}", status.phase).starts_with(wanted))
    })
}

/// Waits until rollouts have given back all that they take: their slots, their taints and their finalizers.
pub fn nothing_is_held(cluster: &Cluster) -> Result<()> {
    eventually(|| {
        let slots = cluster.run("get configmap nodevouch-slots --output jsonpath={.data.*}")?;
        let marks = cluster.run("get nodes,transitionproposals --output jsonpath={..taints}{..finalizers}")?;
        holds!(slots.contains(r#""held":{}"#) && !marks.contains("nodevouch.dev"), "{slots} {marks}")
    })
}
