//! The tests that only `cargo lab test --long` runs, so that CI stays within its time.
//!
//! Each is slow, and a quicker test of the same code still runs in every pass.

const TESTS: &[&str] = &[
    "local::health::admission::a_hundred_thousand_heartbeats_cause_no_write_and_no_growth",
    "local::limits::an_identity_that_would_make_the_report_too_large_is_refused",
    "local::limits::one_identity_too_many_is_refused_though_its_name_sorts_first",
    "local::watchdog::a_failover_and_an_outage_of_the_api_server_expire_nothing",
    "local::watchdog::a_leader_that_cannot_watch_the_nodes_counts_as_none",
    "local::watchdog::a_node_that_the_operator_may_not_write_does_not_stay_true",
    "local::watchdog::the_remediation_recipe_matches_a_failed_daemon_and_no_fault_of_ours",
    "nodes::chaos::under_faults_the_oracle_objects_only_to_the_rules_that_are_broken_on_purpose",
    "nodes::conformance::check_finds_a_weakened_process_whose_drop_in_is_gone",
    "nodes::faults::a_lost_or_hung_bus_changes_no_verdict_and_signals_still_arrive",
    "nodes::gate::a_node_that_is_lost_is_tainted_before_it_is_back",
    "nodes::gate::deleting_the_namespace_leaves_statuses_unknown_and_doctor_names_the_taints",
    "nodes::gate::upgrading_and_rolling_back_the_chart_keeps_a_node_held",
    "nodes::liveness::probes::a_kubelet_is_probed_on_the_port_that_it_has_been_given",
    "nodes::liveness::probes::discovered_containerd_fails_without_its_cri_plugin",
    "nodes::liveness::processes::a_daemon_in_state_d_fails_after_two_minutes_and_one_that_makes_progress_does_not",
    "nodes::mute::the_kubelet_tells_of_a_reporter_that_cannot_deliver_a_failure",
    "nodes::mute::the_kubelet_tells_of_a_reporter_that_is_frozen",
    "nodes::old_evidence::a_new_operator_never_believes_a_reporter_that_froze_before_it_started",
    "nodes::old_evidence::a_new_operator_never_believes_a_reporter_that_was_killed_before_it_started",
    "nodes::openrc::a_receipt_does_not_outlive_a_reboot_and_is_written_again_under_openrc",
    "nodes::openrc::with_openrc_enabled_each_action_runs_outside_the_executors_pod",
    "nodes::platforms::clusters::a_change_of_the_taints_key_moves_the_taint_and_leaves_others_alone",
    "nodes::platforms::clusters::kubernetes_1_30_with_helm_3_installs_gates_admits_and_rolls_out",
    "nodes::receipts::a_thousand_starts_leave_one_file",
    "nodes::registry::a_citizens_number_is_reclaimed_only_after_its_quarantine_and_purge",
    "nodes::transitions::approvals::a_started_rollout_asks_again_once_it_has_stalled_for_an_approvals_lifetime",
    "nodes::transitions::budgets::a_daemon_that_is_down_is_revived_before_the_last_working_one_is_restarted",
    "nodes::transitions::budgets::a_dead_node_uses_up_the_budget_and_the_status_says_how_to_go_on",
    "nodes::transitions::budgets::a_joining_node_does_not_use_up_the_budget",
    "nodes::transitions::budgets::a_restart_waits_while_it_would_take_down_the_last_copy_of_a_dependent",
    "nodes::transitions::budgets::a_slot_is_held_until_init_has_ended_a_job_that_timed_out",
    "nodes::transitions::budgets::many_proposals_keep_to_the_budget_and_share_no_node",
    "nodes::transitions::changes::a_change_is_rejected_while_the_unit_directory_is_read_only",
    "nodes::transitions::changes::a_rollback_loses_neither_an_earlier_change_nor_an_edit_by_hand",
    "nodes::transitions::changes::rolling_back_a_hardening_needs_no_higher_approver_than_making_it_did",
    "nodes::transitions::crashes::killing_the_api_server_during_a_transition_restarts_the_daemon_once",
    "nodes::transitions::crashes::killing_the_reporter_during_a_transition_restarts_the_daemon_once",
    "nodes::transitions::drains::a_drain_cordons_for_real_so_that_another_operator_can_lift_its_budget",
    "nodes::transitions::drains::a_drain_that_times_out_names_the_disruption_budget_and_evicts_no_more",
    "nodes::transitions::drains::a_drain_waits_for_chosen_pods_and_shows_whose_data_it_would_lose",
    "nodes::transitions::drains::nothing_is_evicted_by_an_operator_that_has_lost_its_leadership",
    "nodes::transitions::liveness::a_change_that_breaks_a_probe_is_undone_on_the_first_node",
    "nodes::transitions::liveness::a_daemon_that_stops_answering_is_repaired_and_one_that_never_answered_is_not",
    "nodes::transitions::liveness::an_instance_that_fails_leaves_the_others_untouched",
    "nodes::transitions::overrides::an_override_ends_at_its_time_and_the_daemon_is_then_repaired",
    "nodes::transitions::proofs::a_change_that_breaks_pod_networking_fails_and_its_generation_stays_unproven",
    "nodes::transitions::proofs::a_pod_that_is_left_with_a_stale_socket_halts_the_rollout_and_is_named",
    "nodes::transitions::repair::a_daemon_that_falls_silent_under_its_bound_key_is_repaired",
    "nodes::transitions::repair::a_daemon_that_is_silent_because_the_wrong_key_is_bound_is_not_repaired",
    "nodes::transitions::repair::a_stop_that_the_policy_accepts_stays_until_it_is_lifted",
    "nodes::transitions::repair::a_stopped_security_unit_is_a_fault_and_is_repaired_even_if_the_policy_accepts_stops",
    "nodes::transitions::rollouts::a_daemon_with_no_health_after_its_restart_halts_the_rollout_until_a_retry",
    "nodes::transitions::rollouts::a_dead_kubelet_is_started_through_the_api_once_its_node_is_not_ready",
    "nodes::transitions::rollouts::the_kubelet_is_restarted_node_by_node_while_pods_run_on",
    "nodes::transitions::undo::a_breaking_change_is_undone_though_the_executor_is_killed_during_the_undo",
    "nodes::transitions::undo::a_breaking_change_is_undone_though_the_executor_is_killed_while_it_acts",
    "nodes::transitions::undo::a_breaking_change_is_undone_while_the_api_server_is_down",
    "nodes::transitions::undo::an_undo_runs_once_though_the_executors_disk_fills_up",
    "nodes::upgrade::an_upgrade_from_the_release_loses_repeats_and_taints_nothing",
];

pub fn contains(name: &str) -> bool {
    TESTS.contains(&name)
}

/// Fails if the list names a test that is not among `all`.
pub fn check_names(all: &[&str]) -> anyhow::Result<()> {
    TESTS.iter().try_for_each(|name| holds!(all.contains(name), "there is no test named {name}"))
}
