//! Measures how long a start took, and checks its budget. Every time here counts from boot, so a step of the wall clock
//! cannot change it.

use std::time::Duration;

use nodevouch_api::{DurationString, Outcome, Reason};
use nodevouch_evidence::receipt::Receipt;
use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, Process, Timestamps, Unit},
};

use super::input::{ProcessInput, ReceiptInput, Timing};
use crate::daemon::{describe::display_name, history::History, receipt_file};

/// Checks that the daemon became active within `startToActive` and `bootToActive`.
pub(super) fn budget(input: &mut ProcessInput) -> Result<(), Outcome> {
    let Some(budget) = input.spec.budget.as_ref().filter(|budget| **budget != Default::default()) else {
        return Ok(());
    };
    if input.lacks_receipt_file() {
        return Ok(());
    }
    let name = display_name(input.daemon);
    if input.timing.start_to_active.is_none() {
        let message = format!("without systemd, only a receipt's file says when {name} became active; give spec.path");
        return Err(Outcome::new(Reason::BudgetUnmeasurable, message));
    }
    let within = |took: Option<Duration>, budget: &Option<DurationString>, reason, since| {
        let Some(took) = took else { return Ok(()) };
        let Some(budget) = budget else { return Ok(()) };
        let took = took.as_millis();
        let budget = budget.duration().as_millis();
        let message = format!("{name} became active {took} ms after {since}, and its budget is {budget} ms");
        if took > budget { Err(Outcome::new(reason, message)) } else { Ok(()) }
    };
    within(input.timing.start_to_active, &budget.start_to_active, Reason::StartBudgetExceeded, "it began to start")?;
    within(input.timing.boot_to_active, &budget.boot_to_active, Reason::BootBudgetExceeded, "boot")
}

/// Returns when the daemon began to start: at its unit's activation, or else at the start of its process.
pub(in crate::daemon) fn start_began_at(daemon: &DaemonFacts, main: &Process) -> Moment {
    // From systemd 254 on, the activation of an automatic restart includes RestartSec=, so it is not used.
    let unit = daemon.supervisor.unit().filter(|unit| unit.restarts() == 0);
    let Some(times) = unit.and_then(Unit::timestamps) else { return main.started };
    times.activation_began + suspended_before_start(daemon, main, times)
}

/// Returns how long the host had been suspended before the daemon started. systemd's clock stops during a suspend, and
/// the process's own start time does not, so their difference shows how much of the suspension came first.
fn suspended_before_start(daemon: &DaemonFacts, main: &Process, times: &Timestamps) -> Duration {
    daemon.suspended.min(main.started.since(times.activation_began))
}

/// Measures the start. The daemon became active when its receipt says, or without a receipt when the init system says.
pub(in crate::daemon) fn timing(
    input: ReceiptInput,
    main: &Process,
    startup: Option<&Receipt>,
    history: &History,
) -> Timing {
    let daemon = input.daemon;
    let unit = daemon.supervisor.unit();
    let by_init =
        unit.and_then(Unit::timestamps).map(|times| times.activated + suspended_before_start(daemon, main, times));
    let active = startup.map(|receipt| Moment(Duration::from_millis(receipt.boot_age_ms))).or(by_init);
    let restarted = history.first_process.is_some_and(|first| first != main.id)
        || input.receipts.is_some_and(|receipts| receipt_file::follows_a_stop(receipts, main, daemon.boot_began))
        || unit.is_some_and(|unit| has_run_before(unit, daemon.boot_began));
    Timing {
        start_to_active: active.map(|active| active.since(start_began_at(daemon, main))),
        boot_to_active: active.filter(|_| !restarted).map(|active| active.since(daemon.boot_began)),
    }
}

/// Whether the unit has had an earlier run in this boot.
fn has_run_before(unit: &Unit, boot_began: Moment) -> bool {
    match unit.timestamps() {
        Some(times) => times.deactivation_began > boot_began,
        None => unit.restarts() > 0,
    }
}
