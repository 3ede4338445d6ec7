//! A node whose executor's journal is damaged.

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses};
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 1] = tests![resolve_sets_a_damaged_journal_aside_and_says_what_was_lost];

fn resolve_sets_a_damaged_journal_aside_and_says_what_was_lost(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    let service = Service::start(lab, statuses, "lab-held", "")?;
    let propose = |words: &str| people.admin.nodevouch(&format!("propose {words} --node n1 --soak 0s --wait"));
    lab.cluster.apply(policy(json!({"maxTier": "Runtime"})))?;
    propose("stop lab-held")?;
    let damaged = n1.run(&format!("echo garbage >> {JOURNAL}; cat {JOURNAL}"))?;
    restart_executor(&n1)?;
    let said = refusal(propose("lift-override lab-held"));
    assert!(said.contains("cannot use the journal"), "{said}");

    assert!(refusal(people.proposer.nodevouch("propose resolve lab-held")).contains("NoCapability"));
    let said = propose("resolve lab-held")?;
    assert!(
        said.contains("lost: admin's override of lab-held.service") && said.contains("unreadable lines held (1)"),
        "{said}"
    );
    let set_aside = JOURNAL.replace("jsonl", "damaged");
    assert_eq!(n1.run(&format!("cat {set_aside}; rm {set_aside}"))?, damaged);
    propose("start lab-held")?;
    service.verified(statuses)
}
