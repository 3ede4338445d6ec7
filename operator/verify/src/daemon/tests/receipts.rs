//! Tests of a StartupReceipt's checks.

use nodevouch_api::ReceiptCheckSpec;

use super::*;

/// Returns the reason of a receipt that declares only its executable, after `change` has edited the facts.
fn receipt_reason(change: impl FnOnce(&mut DaemonFacts, &mut ReceiptFacts)) -> Reason {
    receipt_reason_with(json!({}), change)
}

/// Returns the reason of a receipt with the given spec fields, after `change` has edited the facts.
pub(super) fn receipt_reason_with(receipt: Value, change: impl FnOnce(&mut DaemonFacts, &mut ReceiptFacts)) -> Reason {
    receipt_finding(receipt, change).outcome.reason
}

fn receipt_finding(mut receipt: Value, change: impl FnOnce(&mut DaemonFacts, &mut ReceiptFacts)) -> Finding {
    let file = FileId { device: 1, inode: 1 };
    let step = |path: &str, mode| Ownership { path: path.into(), uid: 0, gid: 0, mode };
    let path_steps = vec![step("/units", 0o040755), step("/units/maild.service", 0o100644)];
    let mut facts = ReceiptFacts {
        running: nodevouch_model::facts::Running { path: "/usr/bin/maild".into(), file, unlinked: false, born: None },
        declared: Some(OnDisk { path: "/usr/bin/maild".into(), file: Some(file), changed: at(1.0) }),
        definition: UnitDefinition {
            files: vec![UnitFile { path: "/units/maild.service".into(), path_steps }],
            digest: Some(Digest::of(b"unit")),
        },
        running_digest: None,
        on_disk_digest: None,
        is_world_readable: true,
        argv: Vec::new(),
        parent: None,
    };
    let mut daemon = running();
    change(&mut daemon, &mut facts);
    receipt["name"] = json!("r");
    receipt["objectUid"] = json!("2");
    receipt["daemon"] = json!("maild");
    receipt["executable"]["path"] = json!("/bin/maild");
    let identity = identity_spec(json!({"user": "mail"}));
    let receipt = ReceiptCheckSpec::deserialize(receipt).unwrap();
    let mut history = History::default();
    let (finding, _) = history.judge(&identity, &daemon);
    let path = receipt.path.as_ref().map(|path| path.to_string());
    let unwritten =
        path.map(|path| Receipts { path, active: None, stopped: None, named: None, boot_id: "boot".into() });
    let input = ReceiptInput {
        spec: &receipt,
        identity: &identity,
        identity_finding: &finding,
        daemon: &daemon,
        receipts: unwritten.as_ref(),
        comparison: &compare_unit(&daemon, 1.0),
    };
    let judged = input.find_subject(&history).map(|subject| input.judge(subject, &facts, &mut history));
    judged.unwrap_or_else(|finding| *finding)
}

#[test]
fn a_receipt_needs_a_verified_identity_and_a_main_process() {
    assert_eq!(receipt_reason(|_, _| {}), Started);
    assert_eq!(receipt_reason(|daemon, _| daemon.processes[0].uids = [0; 4]), WrongUser);
    assert_eq!(receipt_reason(|daemon, _| service(daemon).main_pid = None), NoMainProcess);
}

#[test]
fn a_replaced_executable_is_told_from_a_wrong_one() {
    let other = |path: &str, changed| {
        Some(OnDisk { path: path.into(), file: Some(FileId { device: 1, inode: 2 }), changed: at(changed) })
    };
    assert_eq!(receipt_reason(|_, f| f.declared = other("/usr/bin/maild", 500.0)), ExecutableReplaced);
    assert_eq!(receipt_reason(|_, f| f.declared = other("/opt/v2/maild", 500.0)), ExecutableReplaced);
    assert_eq!(receipt_reason(|_, f| f.declared = other("/opt/v2/maild", 50.0)), WrongExecutable);
    let wrapper = receipt_reason(|daemon, facts| {
        daemon.processes[0].command = "sh".into();
        facts.running.path = "/usr/bin/dash".into();
        facts.declared = other("/opt/v2/maild", 500.0);
    });
    assert_eq!(wrapper, WrongExecutable);
    let renamed_itself = receipt_reason(|daemon, facts| {
        daemon.processes[0].command = "maild: server".into();
        facts.declared = other("/opt/v2/maild", 500.0);
    });
    assert_eq!(renamed_itself, ExecutableReplaced);
}

#[test]
fn the_process_must_have_started_within_its_activation() {
    let started = |seconds, suspended| {
        receipt_reason(|daemon, _| {
            daemon.processes[0].started = at(seconds);
            daemon.suspended = at(suspended).0;
        })
    };
    assert_eq!([started(99.95, 0.0), started(100.05, 0.0), started(160.0, 60.0)], [Started; 3]);
    assert_eq!([started(99.94, 0.0), started(100.06, 0.0), started(161.0, 60.0)], [StartTimeMismatch; 3]);
    let dated_late = |tested| {
        receipt_reason(|daemon, _| {
            daemon.processes[0].started = at(99.5);
            times(daemon).conditions_tested = Some(at(tested));
        })
    };
    assert_eq!([dated_late(99.4), dated_late(99.6)], [Started, StartTimeMismatch]);
}

#[test]
fn a_unit_file_that_anyone_but_root_can_change_is_untrusted() {
    for (step, uid, gid, mode, expected) in [
        (1, 0, 0, 0o100664, Started),
        (1, 0, 0, 0o120777, Started),
        (0, 0, 0, 0o041777, UnitFileUntrusted),
        (1, 500, 0, 0o100444, UnitFileUntrusted),
        (1, 0, 500, 0o100664, UnitFileUntrusted),
        (1, 0, 0, 0o100646, UnitFileUntrusted),
        (0, 0, 0, 0o040777, UnitFileUntrusted),
    ] {
        let found = receipt_reason(|_, f| {
            f.definition.files[0].path_steps[step] = Ownership { path: "/x".into(), uid, gid, mode }
        });
        assert_eq!(found, expected, "{uid}:{gid} {mode:o}");
    }
}

#[test]
fn a_missing_file_is_awaited_only_within_the_budget_and_never_falls_back() {
    let with_budget =
        |budget| receipt_reason_with(json!({"path": "/active.json", "budget": {"startToActive": budget}}), |_, _| {});
    assert_eq!(
        [json!("901s"), json!("900s"), Value::Null].map(with_budget),
        [AwaitingReceipt, ReceiptMissing, ReceiptMissing]
    );
}

#[test]
fn budgets_leave_out_an_earlier_suspension_and_the_boot_budget_applies_only_to_a_first_start() {
    let judged = |budget: Value, suspended: f64, stopped_before: f64| {
        receipt_reason_with(json!({"budget": budget}), |daemon, _| {
            daemon.suspended = at(suspended).0;
            daemon.processes[0].started = at(100.0 + suspended);
            times(daemon).activated = at(103.0);
            times(daemon).deactivation_began = at(stopped_before);
        })
    };
    assert_eq!([0.0, 60.0].map(|suspended| judged(json!({"startToActive": "3s"}), suspended, 0.0)), [Started; 2]);
    let after_a_back_off = receipt_reason_with(json!({"budget": {"startToActive": "3s"}}), |daemon, _| {
        *service(daemon) = Service {
            restarts: 1,
            timestamps: Some(Timestamps { activation_began: at(90.0), activated: at(103.0), ..times(daemon).clone() }),
            ..service(daemon).clone()
        };
    });
    assert_eq!(after_a_back_off, Started);
    assert_eq!(judged(json!({"startToActive": "2999ms"}), 0.0, 50.0), StartBudgetExceeded);
    assert_eq!(judged(json!({"bootToActive": "103s"}), 0.0, 0.0), Started);
    assert_eq!(
        [0.0, 50.0].map(|stopped| judged(json!({"bootToActive": "102s"}), 0.0, stopped)),
        [BootBudgetExceeded, Started]
    );
}

#[test]
fn a_units_digest_counts_only_for_files_that_the_process_was_started_from() {
    let pinned = json!({"unitSha256": Digest::of(b"unit").to_hex()});
    assert_eq!(receipt_reason_with(pinned.clone(), |_, _| {}), Started);
    assert_eq!(
        receipt_reason_with(pinned.clone(), |_, f| f.definition.digest = Some(Digest::of(b"other"))),
        WrongUnitDigest
    );
    assert_eq!(receipt_reason_with(pinned, |daemon, _| unit(daemon).files_loaded = FilesLoaded::No), RestartRequired);
}

#[test]
fn a_digest_that_is_not_known_yet_passes_nothing_and_hides_no_failure() {
    let pinned = json!({"executable": {"sha256": [Digest::of(b"maild").to_hex()]}});
    assert_eq!(receipt_reason_with(pinned.clone(), |_, _| {}), Hashing);
    assert_eq!(
        receipt_reason_with(pinned.clone(), |_, f| f.definition.files[0].path_steps[1].uid = 7),
        UnitFileUntrusted
    );
    assert_eq!(receipt_reason_with(pinned, |_, f| f.running_digest = Some(Digest::of(b"maild"))), Started);
}

#[test]
fn every_check_runs_and_the_gravest_failure_is_the_reason() {
    let reasons = |spec: Value, change: fn(&mut DaemonFacts, &mut ReceiptFacts)| {
        let finding = receipt_finding(spec, |daemon, facts| {
            facts.declared.as_mut().unwrap().file = None;
            change(daemon, facts);
        });
        Vec::from_iter(finding.outcomes().map(|outcome| outcome.reason))
    };
    let pinned = json!({"executable": {"sha256": [Digest::of(b"new").to_hex()]}});
    assert_eq!(
        reasons(pinned.clone(), |_, f| f.running_digest = Some(Digest::of(b"old"))),
        [WrongDigest, ExecutableReplaced]
    );
    assert_eq!(reasons(pinned, |_, _| {}), [Hashing, ExecutableReplaced]);
    assert_eq!(reasons(json!({}), |daemon, _| daemon.processes[0].uids = [0; 4]), [WrongUser, ExecutableReplaced]);
    let with_file = json!({"path": "/active.json", "version": "1", "requireEnabled": true});
    assert_eq!(reasons(with_file, |_, _| {}), [ReceiptMissing, UnitNotEnabled, ExecutableReplaced]);
}

#[test]
fn a_star_in_argv_cannot_test_a_part_of_a_secret() {
    for guess in ["--token=s*", "--token=*3", "*s*", "--token=s=*", "--token*"] {
        let found = vec!["--token=s=3".to_owned()];
        assert_eq!(receipt_reason_with(json!({"argv": [guess]}), |_, facts| facts.argv = found), WrongArguments);
    }
}

#[test]
fn a_star_in_argv_matches_a_whole_item_or_a_whole_value() {
    let reason = |found: &str| {
        let argv = found.split(' ').map(String::from).collect();
        receipt_reason_with(json!({"argv": ["d", "--token=*", "*", "a?"]}), |_, facts| facts.argv = argv)
    };
    assert_eq!(["d --token=s3 x a?", "d --token=  a?"].map(reason), [Started; 2]);
    assert_eq!(
        ["d --other=s3 x a?", "d --token=s3 x ab", "d --token=s3 x y a?", "d --token=s3"].map(reason),
        [WrongArguments; 4]
    );
}
