//! A node whose executor's journal is damaged.

use anyhow::Result;
use nodevouch_lab::{Nodes, Statuses};
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 2] = tests![
    resolve_sets_a_damaged_journal_aside_and_says_what_was_lost,
    after_a_resolve_a_change_builds_on_the_drop_in_that_is_on_disk,
];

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

fn after_a_resolve_a_change_builds_on_the_drop_in_that_is_on_disk(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    let service = Service::start(lab, statuses, "lab-tuned", "")?;
    let propose = |words: &str| people.admin.nodevouch(&format!("propose {words} --node n1 --soak 0s --wait"));
    lab.cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    propose("apply-change lab-tuned --set Nice=3")?;
    n1.run(&format!("echo garbage > {JOURNAL}"))?;
    restart_executor(&n1)?;
    service.shows("n1", |unit| unit.journal_damaged)?;
    propose("resolve lab-tuned")?;
    service.shows("n1", |unit| !unit.journal_damaged)?;

    propose("apply-change lab-tuned --set RestartSec=2s")?;
    let text = drop_in(lab, 1, "lab-tuned")?;
    assert!(["Generation 2", "Nice=3", "RestartSec=2s"].iter().all(|part| text.contains(part)), "{text}");
    n1.run(&format!("rm {}", JOURNAL.replace("jsonl", "damaged"))).map(drop)
}
