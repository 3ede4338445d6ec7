//! What differs in systemd 255 and later.

use super::{receipts::receipt_reason_with, *};

#[test]
fn a_process_that_systemd_is_still_setting_up_is_starting_whatever_its_age_and_account() {
    let as_root = |is_being_set_up, executed: Option<f64>| {
        reason(|facts| {
            facts.processes[0].uids = [0; 4];
            service(facts).is_being_set_up = is_being_set_up;
            times(facts).main_executed = executed.map(at);
        })
    };
    assert_eq!([as_root(true, None), as_root(false, Some(999.5))], [Starting, Starting]);
    assert_eq!([as_root(false, None), as_root(false, Some(998.0))], [WrongUser, WrongUser]);
}

#[test]
fn a_process_may_be_forked_at_any_time_before_it_executes_its_command() {
    let forked_late = |executed| {
        receipt_reason_with(json!({}), |daemon, _| {
            daemon.processes = vec![process(7, 103.0)];
            times(daemon).main_executed = Some(at(executed));
        })
    };
    assert_eq!([forked_late(103.5), forked_late(102.0)], [Started, StartTimeMismatch]);
}

#[test]
fn the_boot_budget_counts_from_a_soft_reboot_and_a_stop_before_that_is_no_restart() {
    let active_at = |seconds| {
        receipt_reason_with(json!({"budget": {"bootToActive": "15s"}}), |daemon, _| {
            daemon.boot_began = at(90.0);
            times(daemon).deactivation_began = at(89.0);
            times(daemon).activated = at(seconds);
        })
    };
    assert_eq!([active_at(101.0), active_at(106.0)], [Started, BootBudgetExceeded]);
}

#[test]
fn a_process_gets_its_second_to_drop_root_after_a_slow_set_up_that_systemd_does_not_time() {
    let mut history = History::default();
    let reasons = [(1000.0, true), (1002.0, false), (1002.9, false), (1003.0, false)].map(|(now, is_being_set_up)| {
        let mut facts = DaemonFacts { at: at(now), ..running() };
        facts.processes[0].uids = [0; 4];
        service(&mut facts).is_being_set_up = is_being_set_up;
        history.judge(&identity_spec(json!({"user": "mail"})), &facts).0.outcome.reason
    });
    assert_eq!(reasons, [Starting, Starting, Starting, WrongUser]);
}
