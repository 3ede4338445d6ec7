//! The decision. Every rule that applies is evaluated, every objection is kept, and the gravest one is the outcome.

use std::sync::LazyLock;

use nodevouch_api::{ApproverClass, Decision, DecisionOutcome, DecisionRule, FiredRule};
use strum::VariantArray;

use super::rules::{Consequence, RuleInput, RuleTraits, explain};

static RULES: LazyLock<Vec<(DecisionRule, RuleTraits)>> =
    LazyLock::new(|| DecisionRule::VARIANTS.iter().map(|rule| (*rule, RuleTraits::of(*rule))).collect());

/// Decides on an action. The decision lists the rules that have fired, the rejections first.
pub fn decide(input: &RuleInput) -> Decision {
    let (outcome, class) = outcome_and_class(input);
    let mut fired: Vec<_> = fired(input).collect();
    fired.sort_by_key(|(_, consequence)| *consequence != Consequence::Reject);
    let mut decision = Decision { outcome, tier: input.tier(), class, rules: Vec::new(), warnings: Vec::new() };
    for (rule, consequence) in fired {
        let list = if consequence == Consequence::Warn { &mut decision.warnings } else { &mut decision.rules };
        list.push(FiredRule { rule, message: explain(rule, input) });
    }
    decision
}

/// Returns the outcome, and the class of approver that it needs.
pub(super) fn outcome_and_class(input: &RuleInput) -> (DecisionOutcome, Option<ApproverClass>) {
    let mut class = None;
    for (_, consequence) in fired(input) {
        match consequence {
            Consequence::Reject => return (DecisionOutcome::Reject, None),
            Consequence::Ask(needed) => class = class.max(Some(needed)),
            Consequence::Warn => {}
        }
    }
    (if class.is_some() { DecisionOutcome::AskFirst } else { DecisionOutcome::Allow }, class)
}

/// The rules that apply to what the action does, and object to it. No rule asks again for what has been approved.
fn fired(input: &RuleInput) -> impl Iterator<Item = (DecisionRule, Consequence)> {
    let fires = |(_, traits): &&(DecisionRule, RuleTraits)| (traits.applies_to)(input.host_op) && (traits.fires)(input);
    let is_already_approved = |consequence| matches!(consequence, Consequence::Ask(_)) && input.is_approved_with_stop();
    let fired = RULES.iter().filter(fires).map(|(rule, traits)| (*rule, traits.consequence));
    fired.filter(move |(_, consequence)| !is_already_approved(*consequence))
}
