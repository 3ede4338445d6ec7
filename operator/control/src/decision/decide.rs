//! The decision. Every rule that applies is evaluated, every objection is kept, and the gravest one is the outcome.

use std::sync::LazyLock;

use nodevouch_api::{Action, ApproverClass, Decision, DecisionOutcome, DecisionRule, FiredRule, Tier};
use strum::VariantArray;

use super::{
    facts::DecisionFacts,
    rules::{AppliesTo, Authorization, Consequence, RuleInput, RuleTraits, explain},
};

static RULES: LazyLock<Vec<(DecisionRule, RuleTraits)>> =
    LazyLock::new(|| DecisionRule::VARIANTS.iter().map(|rule| (*rule, RuleTraits::of(*rule))).collect());

/// Decides on an action with these facts. The decision lists the rules that have fired, the rejections first.
pub fn decide(action: Action, facts: &DecisionFacts, max_tier: Tier, caller: Authorization) -> Decision {
    let (outcome, class) = outcome_and_class(action, facts, max_tier, caller);
    let input = RuleInput::new(action, facts, max_tier, caller);
    let mut fired: Vec<_> = fired(&input).collect();
    fired.sort_by_key(|(_, consequence)| *consequence != Consequence::Reject);
    let rules = fired.into_iter().map(|(rule, _)| FiredRule { rule, message: explain(rule, input.action) }).collect();
    Decision { outcome, tier: input.action.tier, class, rules }
}

/// Returns the outcome, and the class of approver that it needs.
pub(super) fn outcome_and_class(
    action: Action,
    facts: &DecisionFacts,
    max_tier: Tier,
    caller: Authorization,
) -> (DecisionOutcome, Option<ApproverClass>) {
    let input = RuleInput::new(action, facts, max_tier, caller);
    let mut class = None;
    for (_, consequence) in fired(&input) {
        match consequence {
            Consequence::Reject => return (DecisionOutcome::Reject, None),
            Consequence::Ask(needed) => class = class.max(Some(needed)),
        }
    }
    (if class.is_some() { DecisionOutcome::AskFirst } else { DecisionOutcome::Allow }, class)
}

/// The rules that apply to this action, and object to it.
fn fired(input: &RuleInput) -> impl Iterator<Item = (DecisionRule, Consequence)> {
    let fires = |(rule, traits): &&(DecisionRule, RuleTraits)| {
        let applies = traits.applies_to == AppliesTo::EveryAction || input.action.sensitivity_rules.contains(rule);
        applies && (traits.fires)(input)
    };
    RULES.iter().filter(fires).map(|(rule, traits)| (*rule, traits.consequence))
}
