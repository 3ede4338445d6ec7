//! The table of decision rules. A rule can only object.

use std::collections::BTreeSet;

use nodevouch_api::{
    Action, ApproverClass, Circumstance, DecisionRule, Disruption, Facts, Hazard, Recovery, Sensitivity, Tier,
};
use nodevouch_model::action::{ActionTraits, Capability};
use strum::VariantArray;

use super::facts::DecisionFacts;

/// What the proposer may do, and how the request came.
#[derive(Clone, Copy, Debug)]
pub struct Authorization {
    pub operate: bool,
    pub administer: bool,
    /// The proposal is from a service account or an agent.
    pub automation: bool,
    /// The proposal expires within a day, so that a restore from Git cannot replay it.
    pub expires: bool,
}

/// Everything that a rule may look at.
pub(super) struct RuleInput<'a> {
    pub(super) action: ActionTraits,
    facts: &'a Facts,
    circumstances: &'a BTreeSet<Circumstance>,
    max_tier: Tier,
    caller: Authorization,
}

/// What follows if a rule fires.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Consequence {
    /// No approval can let the proposal run.
    Reject,
    /// Someone of this class must approve it.
    Ask(ApproverClass),
}

/// Which actions a rule applies to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AppliesTo {
    EveryAction,
    /// The actions that list the rule in [`ActionTraits::sensitivity_rules`].
    ListedActions,
}

/// One row of the table.
pub(super) struct RuleTraits {
    pub(super) consequence: Consequence,
    pub(super) applies_to: AppliesTo,
    pub(super) fires: fn(&RuleInput) -> bool,
}

impl RuleTraits {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) const fn of(rule: DecisionRule) -> Self {
        use AppliesTo::*;
        use DecisionRule as Rule;
        const REJECT: Consequence = Consequence::Reject;
        const ASK: Consequence = Consequence::Ask(ApproverClass::Approver);
        const ASK_ADMINISTRATOR: Consequence = Consequence::Ask(ApproverClass::Administrator);
        const fn row(consequence: Consequence, applies_to: AppliesTo, fires: fn(&RuleInput) -> bool) -> RuleTraits {
            RuleTraits { consequence, applies_to, fires }
        }
        match rule {
            Rule::NoCapability => row(REJECT, EveryAction, |input| !input.caller_is_capable()),
            Rule::Core => row(REJECT, EveryAction, |input| input.is(Sensitivity::Core)),
            Rule::NoUnit => row(REJECT, EveryAction, |input| input.has(Hazard::NoUnit)),
            Rule::TooManyUnits => row(REJECT, EveryAction, |input| input.has(Hazard::TooManyUnits)),
            Rule::StopsLifeline => row(REJECT, EveryAction, |input| input.has(Hazard::StopsLifeline)),
            Rule::NeedsSystemd => row(REJECT, EveryAction, |input| input.has(Hazard::NeedsSystemd)),
            Rule::ReadOnly => row(REJECT, EveryAction, |input| input.has(Hazard::ReadOnly)),
            Rule::GenerationUnknown => row(REJECT, EveryAction, |input| input.has(Hazard::GenerationUnknown)),
            Rule::DirectiveUnknown => row(REJECT, EveryAction, |input| input.has(Hazard::DirectiveUnknown)),
            Rule::DirectiveLocked => row(REJECT, EveryAction, |input| input.has(Hazard::DirectiveLocked)),

            Rule::Security => row(ASK, ListedActions, |input| {
                input.is(Sensitivity::Security) && !input.revives(Circumstance::UnattributedStop)
            }),
            Rule::External => row(ASK, ListedActions, |input| {
                input.is(Sensitivity::External) && !input.revives(Circumstance::UnitFailed)
            }),
            Rule::UserData => row(ASK, ListedActions, |input| input.is(Sensitivity::UserData)),
            Rule::Automation => row(ASK, ListedActions, |input| input.caller.automation),
            Rule::SecurityOverride => row(ASK_ADMINISTRATOR, ListedActions, |input| {
                input.is(Sensitivity::Security) && !input.caller.administer
            }),
            Rule::NotRoutine => {
                row(ASK, ListedActions, |input| !input.is_only_routine() || input.has(Hazard::ChangesNotRoutine))
            }
            Rule::GenerationUnproven => row(ASK, ListedActions, |input| input.has(Hazard::GenerationUnproven)),
            Rule::SensitiveSetting => row(ASK, ListedActions, |input| input.has(Hazard::SensitiveSetting)),

            Rule::NonReversible => row(ASK, EveryAction, |input| {
                input.action.recovery.max(input.facts.recovery) == Recovery::NonReversible
            }),
            Rule::SessionLoss => row(ASK, EveryAction, |input| input.causes(Disruption::SessionLoss)),
            Rule::DataInterruption => row(ASK, EveryAction, |input| input.causes(Disruption::DataInterruption)),
            Rule::ConnectivityLoss => row(ASK, EveryAction, |input| input.causes(Disruption::ConnectivityLoss)),
            Rule::BelowConformance => row(ASK_ADMINISTRATOR, EveryAction, |input| input.has(Hazard::BelowConformance)),

            Rule::AboveMaxTier => row(ASK, EveryAction, |input| input.action.tier > input.max_tier),
            Rule::Replayable => {
                row(ASK, EveryAction, |input| input.action.tier <= input.max_tier && !input.caller.expires)
            }
        }
    }
}

// A rule for listed actions that no action lists would never fire, so that does not compile.
const _: () = {
    let mut listed = [false; DecisionRule::VARIANTS.len()];
    let mut actions = Action::VARIANTS;
    while let [action, other_actions @ ..] = actions {
        let mut rules = ActionTraits::of(*action).sensitivity_rules;
        while let [rule, other_rules @ ..] = rules {
            listed[*rule as usize] = true;
            rules = other_rules;
        }
        actions = other_actions;
    }
    let mut rules = DecisionRule::VARIANTS;
    while let [rule, other_rules @ ..] = rules {
        let needs_listing = matches!(RuleTraits::of(*rule).applies_to, AppliesTo::ListedActions);
        assert!(
            listed[*rule as usize] == needs_listing,
            "list each rule for ListedActions, and no other, in the sensitivity_rules of some action"
        );
        rules = other_rules;
    }
};

impl<'a> RuleInput<'a> {
    pub(super) fn new(action: Action, facts: &'a DecisionFacts, max_tier: Tier, caller: Authorization) -> Self {
        let DecisionFacts { facts, circumstances } = facts;
        Self { action: ActionTraits::of(action), facts, circumstances, max_tier, caller }
    }

    fn caller_is_capable(&self) -> bool {
        match self.action.capability {
            Capability::Operate => self.caller.operate,
            Capability::Administer => self.caller.administer,
            Capability::Approve => false,
        }
    }

    fn is(&self, sensitivity: Sensitivity) -> bool {
        self.facts.sensitivity.contains(&sensitivity)
    }

    fn is_only_routine(&self) -> bool {
        self.facts.sensitivity.iter().all(|sensitivity| *sensitivity == Sensitivity::Routine)
    }

    fn causes(&self, disruption: Disruption) -> bool {
        self.facts.disruption.contains(&disruption)
    }

    fn has(&self, hazard: Hazard) -> bool {
        self.facts.hazards.contains(&hazard)
    }

    /// Whether the action only brings back a daemon that is down in this circumstance.
    fn revives(&self, circumstance: Circumstance) -> bool {
        self.circumstances.contains(&circumstance) && self.action.host_op(None).revives()
    }
}

/// Why the rule has fired, for the proposal's status.
#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn explain(rule: DecisionRule, action: ActionTraits) -> String {
    use DecisionRule as Rule;
    let ActionTraits { capability, tier, .. } = action;
    match rule {
        Rule::NoCapability => return format!("the proposer lacks the verb {capability} on this declaration"),
        Rule::AboveMaxTier => return format!("the policy's maxTier is below {tier}"),
        Rule::Core => "it would disturb a Core unit, such as init, D-Bus or the journal",
        Rule::NoUnit => "the daemon has no system unit to act on",
        Rule::TooManyUnits => "it reaches too many units or settings to tell what it would disturb",
        Rule::StopsLifeline => {
            "it would stop or change the kubelet or the container runtime, and nothing could undo that"
        }
        Rule::NeedsSystemd => "only a service of systemd has a drop-in, and on some node this is none, as under OpenRC",
        Rule::ReadOnly => "on some node /etc/systemd/system is read-only",
        Rule::GenerationUnknown => "some node does not have that generation",
        Rule::DirectiveUnknown => "a directive or its value is outside the catalog",
        Rule::DirectiveLocked => "a directive would run code or change the account",
        Rule::Security => "it disturbs a Security unit",
        Rule::External => "it disturbs a unit that is External, or whose sensitivity is not declared",
        Rule::UserData => "it disturbs a unit that holds users' data",
        Rule::Automation => "automation may not set or lift an override by itself",
        Rule::SecurityOverride => "an override of a Security unit needs an administrator",
        Rule::NotRoutine => "the daemon, or what has changed since its last good generation, is not purely Routine",
        Rule::GenerationUnproven => "that generation has never been proven on the node",
        Rule::SensitiveSetting => "it takes away or restores a Security or External setting",
        Rule::NonReversible => "it cannot be undone",
        Rule::SessionLoss => "it ends people's sessions",
        Rule::DataInterruption => "it interrupts work or data in flight",
        Rule::ConnectivityLoss => "it may cut the node off",
        Rule::BelowConformance => "it takes the daemon below its conformance, which needs an administrator",
        Rule::Replayable => "without a notAfter at most 24 hours ahead, a restore from Git could replay it",
    }
    .into()
}
