//! The table of decision rules. A rule can only object, or warn.
//!
//! Rules look at what an action does to a host, and never at its name. So equal effects get equal decisions.

use std::collections::BTreeSet;

use nodevouch_api::{
    Action, ApproverClass, Circumstance, DecisionRule, Disruption, Hazard, Recovery, Sensitivity, Tier, printable,
};
use nodevouch_model::action::{ActionTraits, Capability, HostOp, JournalOp};

use super::facts::DecisionFacts;

/// What the proposer may do, and how the request came.
#[derive(Clone, Copy, Debug)]
pub struct Authorization {
    pub operate: bool,
    pub administer: bool,
    /// The proposal is from a service account or an agent.
    pub automation: bool,
    /// The operator has made the proposal itself.
    pub unattended: bool,
    /// The proposal expires within a day, so that a restore from Git cannot replay it.
    pub expires: bool,
}

/// Everything that a rule may look at.
#[derive(Clone, Copy)]
pub struct RuleInput<'a> {
    pub action: Action,
    pub host_op: HostOp,
    pub facts: &'a DecisionFacts,
    pub max_tier: Tier,
    pub caller: Authorization,
}

/// What follows if a rule fires.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Consequence {
    /// No approval can let the proposal run.
    Reject,
    /// Someone of this class must approve it.
    Ask(ApproverClass),
    /// The decision says so, and its outcome stays the same.
    Warn,
}

/// One row of the table.
pub(super) struct RuleTraits {
    pub(super) consequence: Consequence,
    pub(super) applies_to: fn(HostOp) -> bool,
    pub(super) fires: fn(&RuleInput) -> bool,
}

impl RuleTraits {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn of(rule: DecisionRule) -> Self {
        use DecisionRule as Rule;
        const REJECT: Consequence = Consequence::Reject;
        const ASK: Consequence = Consequence::Ask(ApproverClass::Approver);
        const ASK_ADMINISTRATOR: Consequence = Consequence::Ask(ApproverClass::Administrator);
        const ALL: fn(HostOp) -> bool = |_| true;
        const DISTURBING: fn(HostOp) -> bool = HostOp::disturbs_unit;
        const OVERRIDES: fn(HostOp) -> bool = HostOp::replaces_override;
        const DISTURBING_OR_OVERRIDES: fn(HostOp) -> bool = |op| op.disturbs_unit() || op.replaces_override();
        const CHANGES: fn(HostOp) -> bool = HostOp::writes_drop_in;
        const REBOOTS: fn(HostOp) -> bool = |op| op == HostOp::Reboot;
        const fn row(
            consequence: Consequence,
            applies_to: fn(HostOp) -> bool,
            fires: fn(&RuleInput) -> bool,
        ) -> RuleTraits {
            RuleTraits { consequence, applies_to, fires }
        }
        match rule {
            Rule::NoCapability => row(REJECT, ALL, |input| !input.caller_is_capable()),
            Rule::Core => row(REJECT, ALL, |input| input.is(Sensitivity::Core)),
            Rule::NoUnit => row(REJECT, ALL, |input| input.has(Hazard::NoUnit)),
            Rule::TooManyUnits => row(REJECT, ALL, |input| input.has(Hazard::TooManyUnits)),
            Rule::StopsLifeline => row(REJECT, ALL, |input| input.has(Hazard::StopsLifeline)),
            Rule::NeedsSystemd => row(REJECT, ALL, |input| input.has(Hazard::NeedsSystemd)),
            Rule::ReadOnly => row(REJECT, ALL, |input| input.has(Hazard::ReadOnly)),
            Rule::GenerationUnknown => row(REJECT, ALL, |input| input.has(Hazard::GenerationUnknown)),
            Rule::GenerationsDiffer => row(REJECT, ALL, |input| input.has(Hazard::GenerationsDiffer)),
            Rule::DirectiveUnknown => row(REJECT, ALL, |input| input.has(Hazard::DirectiveUnknown)),
            Rule::DirectiveLocked => row(REJECT, ALL, |input| input.has(Hazard::DirectiveLocked)),

            Rule::NoExecutor => row(REJECT, ALL, |input| input.has(Hazard::NoExecutor)),
            Rule::UnitNotAllowed => row(REJECT, ALL, |input| input.has(Hazard::UnitNotAllowed)),
            Rule::DirectiveNotAllowed => row(REJECT, ALL, |input| input.has(Hazard::DirectiveNotAllowed)),
            Rule::RegistryNotAllowed => row(REJECT, ALL, |input| input.has(Hazard::RegistryNotAllowed)),
            Rule::RebootNotAllowed => row(REJECT, ALL, |input| input.has(Hazard::RebootNotAllowed)),
            Rule::Unsupported => row(REJECT, ALL, |input| input.has(Hazard::Unsupported)),

            Rule::Security => row(ASK, DISTURBING, |input| {
                input.is(Sensitivity::Security) && !input.revives(Circumstance::UnattributedStop)
            }),
            Rule::External => row(ASK, DISTURBING_OR_OVERRIDES, |input| {
                input.is(Sensitivity::External) && !input.revives(Circumstance::UnitFailed)
            }),
            Rule::UserData => row(ASK, DISTURBING, |input| input.is(Sensitivity::UserData)),
            Rule::Automation => row(ASK, OVERRIDES, |input| input.caller.automation),
            Rule::SecurityOverride => {
                row(ASK_ADMINISTRATOR, OVERRIDES, |input| input.is(Sensitivity::Security) && !input.caller.administer)
            }
            Rule::NotRoutine => {
                row(ASK, CHANGES, |input| !input.is_only_routine() || input.has(Hazard::ChangesNotRoutine))
            }
            Rule::GenerationUnproven => row(ASK, CHANGES, |input| input.has(Hazard::GenerationUnproven)),
            Rule::SensitiveSetting => row(ASK, CHANGES, |input| input.has(Hazard::SensitiveSetting)),
            Rule::ChangedConfiguration => {
                row(ASK, ALL, |input| input.caller.unattended && input.has(Hazard::ChangedConfiguration))
            }

            Rule::Reboot => row(ASK, REBOOTS, |_| true),
            Rule::NonReversible => row(ASK, ALL, |input| {
                ActionTraits::of(input.action).recovery.max(input.facts.facts.recovery) == Recovery::NonReversible
            }),
            Rule::SessionLoss => row(ASK, ALL, |input| input.causes(Disruption::SessionLoss)),
            Rule::DataInterruption => row(ASK, ALL, |input| input.causes(Disruption::DataInterruption)),
            Rule::ConnectivityLoss => row(ASK, ALL, |input| input.causes(Disruption::ConnectivityLoss)),
            // Undoing a change must not need more than making it did.
            Rule::BelowConformance => row(ASK_ADMINISTRATOR, ALL, |input| {
                input.has(Hazard::BelowConformance) && !input.restores_last_known_good()
            }),

            Rule::SyntaxError => row(ASK, ALL, |input| input.has(Hazard::SyntaxError)),

            Rule::AboveMaxTier => row(ASK, ALL, |input| input.tier() > input.max_tier),
            Rule::Replayable => row(ASK, ALL, |input| input.tier() <= input.max_tier && !input.caller.expires),

            Rule::NoHealthCheck => row(Consequence::Warn, CHANGES, |input| input.has(Hazard::NoHealthCheck)),
            Rule::NotEnabled => row(Consequence::Warn, REBOOTS, |input| !input.facts.facts.not_enabled.is_empty()),
            Rule::EndsOverride => row(Consequence::Warn, REBOOTS, |input| !input.facts.facts.overridden.is_empty()),
            Rule::ApprovedWithStop => row(Consequence::Warn, ALL, |input| input.is_approved_with_stop()),
        }
    }
}

impl RuleInput<'_> {
    /// The action's tier. Any change that does what a Rollback would has the tier of a Rollback.
    pub(super) fn tier(&self) -> Tier {
        ActionTraits::of(if self.restores_last_known_good() { Action::Rollback } else { self.action }).tier
    }

    fn restores_last_known_good(&self) -> bool {
        self.host_op.writes_drop_in() && self.facts.circumstances.contains(&Circumstance::LastKnownGood)
    }

    /// Whether the action only ends a stop whose approval covers that. A syntax error still needs approval, because the
    /// stop's approver never saw it.
    pub(super) fn is_approved_with_stop(&self) -> bool {
        let ends_a_stop = [HostOp::Start, HostOp::JournalOnly(JournalOp::LiftOverride)].contains(&self.host_op);
        ends_a_stop
            && self.facts.circumstances.contains(&Circumstance::ApprovedWithStop)
            && !self.has(Hazard::SyntaxError)
    }

    fn caller_is_capable(&self) -> bool {
        match ActionTraits::of(self.action).capability {
            Capability::Operate => self.caller.operate,
            Capability::Administer => self.caller.administer,
            Capability::Approve => false,
        }
    }

    fn is(&self, sensitivity: Sensitivity) -> bool {
        self.facts.facts.sensitivity.contains(&sensitivity)
    }

    fn is_only_routine(&self) -> bool {
        self.facts.facts.sensitivity.iter().all(|sensitivity| *sensitivity == Sensitivity::Routine)
    }

    fn causes(&self, disruption: Disruption) -> bool {
        self.facts.facts.disruption.contains(&disruption)
    }

    fn has(&self, hazard: Hazard) -> bool {
        self.facts.facts.hazards.contains(&hazard)
    }

    /// Whether the action only brings back a daemon that is down in this circumstance.
    fn revives(&self, circumstance: Circumstance) -> bool {
        self.facts.circumstances.contains(&circumstance) && self.host_op.revives()
    }
}

/// Why the rule has fired, for the proposal's status.
#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn explain(rule: DecisionRule, input: &RuleInput) -> String {
    use DecisionRule as Rule;
    let capability = ActionTraits::of(input.action).capability;
    let tier = input.tier();
    let names = |daemons: &BTreeSet<String>| printable(&daemons.iter().cloned().collect::<Vec<_>>().join(", "), 300);
    match rule {
        Rule::NoCapability => return format!("the proposer lacks the verb {capability} on this declaration"),
        Rule::AboveMaxTier => return format!("the policy's maxTier is below {tier}"),
        Rule::NotEnabled => {
            return format!("these daemons run but are not enabled on some node, so they may not come back: {}", names(&input.facts.facts.not_enabled));
        }
        Rule::EndsOverride => {
            return format!("on some node the boot would end the override of these daemons, or start them in spite of it: {}", names(&input.facts.facts.overridden));
        }
        Rule::RebootNotAllowed => "some node's executor may not reboot it",
        Rule::ChangedConfiguration => "it would load a changed configuration file, and no person has asked for that",
        Rule::Reboot => "a reboot always needs approval",
        Rule::ApprovedWithStop => "it ends a stop, and the approval of that stop covers it",
        Rule::Core => "it would disturb a Core unit, such as init, D-Bus or the journal",
        Rule::NoUnit => "the daemon has no system unit to act on",
        Rule::TooManyUnits => "it reaches too many units or settings to tell what it would disturb",
        Rule::StopsLifeline => {
            "it would stop or change the kubelet or the container runtime, and nothing could undo that"
        }
        Rule::NeedsSystemd => "only a service of systemd has a drop-in, and on some node this is none, as under OpenRC",
        Rule::ReadOnly => "on some node /etc/systemd/system is read-only",
        Rule::GenerationUnknown => "some node does not have that generation",
        Rule::GenerationsDiffer => "the nodes would go back to different settings, so some may lose an earlier change; name the nodes to roll back",
        Rule::DirectiveUnknown => "a directive or its value is outside the catalog",
        Rule::DirectiveLocked => "a directive would run code or change the account",
        Rule::NoExecutor => "some node has no executor",
        Rule::UnitNotAllowed => "some node's executor may not act on a unit that it would disturb",
        Rule::DirectiveNotAllowed => "some node's executor may not set or remove one of the directives",
        Rule::RegistryNotAllowed => "some node's executor may not provision the registry",
        Rule::Unsupported => "some node cannot carry it out",
        Rule::NoHealthCheck => "nothing checks that the daemon works, so the change is proven even if it breaks the daemon without ending its process; add a probe or a TrustBinding, or set rollout.pauseAfter and check by hand",
        Rule::Security => "it disturbs a Security unit",
        Rule::External => "it disturbs a unit that is External, or whose sensitivity is not declared",
        Rule::UserData => "it disturbs a unit that holds users' data",
        Rule::Automation => "automation may not set or lift an override by itself",
        Rule::SecurityOverride => "an override of a Security unit needs an administrator",
        Rule::NotRoutine if input.is_only_routine() => {
            "the daemon is Routine, but a setting that has changed since its last good generation is a Security or External one"
        }
        Rule::NotRoutine => "it changes the settings of a daemon that is not purely Routine",
        Rule::GenerationUnproven => "these settings have been tried on some node, and were not proven there",
        Rule::SensitiveSetting => "it takes away or restores a Security or External setting",
        Rule::NonReversible => "it cannot be undone",
        Rule::SessionLoss => "it ends people's sessions",
        Rule::DataInterruption => "it interrupts work or data in flight",
        Rule::ConnectivityLoss => "it may cut the node off",
        Rule::BelowConformance => "it takes the daemon below its conformance, which needs an administrator",
        Rule::SyntaxError => "it would load a file that has a syntax error",
        Rule::Replayable => "without a notAfter at most 24 hours ahead, a restore from Git could replay it",
    }
    .into()
}
