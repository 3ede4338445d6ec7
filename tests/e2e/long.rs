//! The tests that only `cargo lab test --long` runs, so that CI stays within its time.
//!
//! Each spends most of its time waiting, and a test of the same code still runs in every pass.

const TESTS: [&str; 14] = [
    "nodes::gate::upgrading_and_rolling_back_the_chart_keeps_a_node_held",
    "nodes::liveness::processes::a_daemon_in_state_d_fails_after_two_minutes_and_one_that_makes_progress_does_not",
    "nodes::old_evidence::a_new_operator_never_believes_a_reporter_that_was_killed_before_it_started",
    "nodes::openrc::a_receipt_does_not_outlive_a_reboot_and_is_written_again_under_openrc",
    "nodes::transitions::budgets::many_proposals_keep_to_the_budget_and_share_no_node",
    "nodes::transitions::crashes::killing_the_api_server_during_a_transition_restarts_the_daemon_once",
    "nodes::transitions::crashes::killing_the_reporter_during_a_transition_restarts_the_daemon_once",
    "nodes::transitions::drains::nothing_is_evicted_by_an_operator_that_has_lost_its_leadership",
    "nodes::transitions::overrides::an_override_ends_at_its_time_and_the_daemon_is_then_repaired",
    "nodes::transitions::repair::a_daemon_that_falls_silent_under_its_bound_key_is_repaired",
    "nodes::transitions::repair::a_stop_that_the_policy_accepts_stays_until_it_is_lifted",
    "nodes::transitions::rollouts::a_dead_kubelet_is_started_through_the_api_once_its_node_is_not_ready",
    "nodes::transitions::undo::a_breaking_change_is_undone_though_the_executor_is_killed_while_it_acts",
    "nodes::upgrade::an_upgrade_from_the_release_loses_repeats_and_taints_nothing",
];

pub fn contains(name: &str) -> bool {
    TESTS.contains(&name)
}

/// Fails if the list names a test that is not among `all`.
pub fn check_names(all: &[&str]) -> anyhow::Result<()> {
    TESTS.iter().try_for_each(|name| holds!(all.contains(name), "there is no test named {name}"))
}
