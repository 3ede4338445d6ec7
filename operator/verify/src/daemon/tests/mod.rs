//! Tests of a DaemonIdentity's checks, and the facts that all the tests of this module start from.

mod children;
mod conformance;
mod files;
mod probes;
mod progress;
mod receipts;
mod systemd_versions;
mod units;

use std::time::Duration;

use nodevouch_api::{FileRole, IdentityCheckSpec, Reason, Reason::*};
use nodevouch_evidence::Digest;
use nodevouch_model::{Moment, facts::*, init::InitSystem, testing::at};
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;

fn process(pid: u32, started: f64) -> Process {
    let id = ProcessId { pid, start_ticks: (started * 100.0) as u64 };
    Process {
        id,
        started: at(started),
        parent: 1,
        command: "maild".into(),
        uids: [500; 4],
        gids: [500; 4],
        confinement: Default::default(),
        state: ThreadState::Normal,
        context_switches: 0,
    }
}

fn began(seconds: f64) -> Timestamps {
    Timestamps { activation_began: at(seconds), ..Default::default() }
}

fn times(facts: &mut DaemonFacts) -> &mut Timestamps {
    service(facts).timestamps.as_mut().unwrap()
}

/// The facts of maild.service at second 1000. It has been running as mail since second 100.
fn running() -> DaemonFacts {
    let service = Service {
        main_pid: Some(7),
        timestamps: Some(Timestamps { main_started: at(100.0), ..began(100.0) }),
        ..Default::default()
    };
    let unit = Unit {
        id: "maild.service".into(),
        invocation: Some(Vec::new()),
        load: LoadState::Loaded,
        active: ActiveState::Active,
        service: Some(service),
        user: Configured { name: Some("mail".into()), ..Default::default() },
        ..Default::default()
    };
    let account = |name: &str, id| Account { name: name.into(), id, gid: Some(id), shell: None };
    let accounts = Accounts { entries: vec![account("root", 0), account("mail", 500)], ..Default::default() };
    DaemonFacts {
        at: at(1000.0),
        suspended: Duration::ZERO,
        boot_began: Moment::default(),
        supervisor: Supervisor::Init(Box::new(unit)),
        processes: vec![process(7, 100.0)],
        users: accounts.clone(),
        groups: accounts,
    }
}

fn unit(facts: &mut DaemonFacts) -> &mut Unit {
    let Supervisor::Init(unit) = &mut facts.supervisor else { panic!("not a unit") };
    unit
}

fn service(facts: &mut DaemonFacts) -> &mut Service {
    unit(facts).service.as_mut().unwrap()
}

fn without_process(facts: &mut DaemonFacts, active: ActiveState, sub: SubState) {
    facts.processes.clear();
    service(facts).main_pid = None;
    unit(facts).active = active;
    unit(facts).sub = sub;
}

/// The spec of maild's identity, with the given account fields.
fn identity_spec(mut account: Value) -> IdentityCheckSpec {
    account["name"] = json!("maild");
    account["objectUid"] = json!("1");
    account["unit"] = json!("maild");
    IdentityCheckSpec::deserialize(account).unwrap()
}

/// Returns the reason of maild, declared with `account`, after `change` has edited its facts.
fn reason_as(account: Value, change: impl FnOnce(&mut DaemonFacts)) -> Reason {
    let mut facts = running();
    change(&mut facts);
    History::default().judge(&identity_spec(account), &facts).0.outcome.reason
}

/// Returns the reason of maild, declared with its real user, after `change` has edited its facts.
fn reason(change: impl FnOnce(&mut DaemonFacts)) -> Reason {
    reason_as(json!({"user": "mail"}), change)
}

/// A world-readable file with this text, which last changed at that second.
fn file_with(text: &str, changed: f64) -> FileContent {
    let digest = Digest::of(text.as_bytes());
    FileContent { resolved: "/f".into(), digest, private_version: None, changed: at(changed), syntax_error_line: None }
}

/// The facts of a daemon that has loaded one set of files, `/etc/d`, at second `loaded`.
fn content(role: FileRole, loaded: f64, files: &[(&str, FileContent)]) -> ContentFacts {
    let files = files.iter().map(|(path, file)| (path.to_string(), file.clone())).collect();
    let set = FileSet {
        role,
        name: "/etc/d".into(),
        is_declared: role == FileRole::Config,
        load_time: Some(LoadTime { began: at(loaded), recorded: at(loaded), is_reload: false }),
        content: Ok(SetContent { files, ..Default::default() }.into()),
    };
    ContentFacts { sets: vec![set], unit_is_loaded: true, code: Ok(Default::default()) }
}

/// Compares a unit file that last changed at second `changed`, as a reporter does that has just arrived.
fn compare_unit(daemon: &DaemonFacts, changed: f64) -> Comparison {
    let mut facts = content(FileRole::Unit, 100.0, &[("/etc/d", file_with("unit", changed))]);
    facts.unit_is_loaded = daemon.supervisor.unit().is_some_and(|unit| unit.files_loaded == FilesLoaded::Yes);
    LoadedFiles::default().compare(daemon, facts)
}

/// The facts of a process that nothing holds back.
fn unhindered(process: Process) -> ProcessLiveness {
    ProcessLiveness { process, frozen: None, exhausted_descriptors: None }
}

/// Returns the reason of a daemon that is up.
fn liveness_reason(result: &LivenessResult) -> Reason {
    result.failures.iter().min_by_key(|failure| failure.reason.gravity()).map_or(Running, |failure| failure.reason)
}

/// Follows a daemon from second 1000 to second `until`, and looks at it when the reporter would. Returns each second at
/// which its reason changed, counted from 1000, with the new reason.
fn timeline(until: f64, mut look: impl FnMut(f64) -> LivenessResult) -> Vec<(f64, Reason)> {
    let mut changes: Vec<(f64, Reason)> = Vec::new();
    let mut now = at(1000.0);
    while now <= at(until) {
        let result = look(now.0.as_secs_f64());
        changes.push((now.since(at(1000.0)).as_secs_f64(), liveness_reason(&result)));
        let next = result.due.unwrap_or(now + RECHECK).min(now + RECHECK);
        assert!(next > now, "the reporter would look again at once, for ever");
        now = next;
    }
    changes.dedup_by_key(|(_, reason)| *reason);
    changes
}

#[test]
fn each_state_of_a_service_has_its_reason() {
    use ActiveState as A;
    use SubState as S;
    assert_eq!(reason(|_| {}), Running);
    assert_eq!(reason(|f| unit(f).load = LoadState::NotFound), UnitNotFound);
    assert_eq!(reason(|f| unit(f).load = LoadState::Masked), UnitMasked);
    assert_eq!(reason(|f| unit(f).load = LoadState::Invalid), UnitInvalid);
    assert_eq!(reason(|f| unit(f).active = A::Deactivating), UnitInactive);
    assert_eq!(reason(|f| f.processes.clear()), ProcessExited);
    assert_eq!(reason(|f| f.processes = vec![process(7, 999.5)]), Starting);
    assert_eq!(reason(|f| without_process(f, A::Inactive, S::Other)), UnitInactive);
    assert_eq!(reason(|f| without_process(f, A::Failed, S::Other)), UnitFailed);
    assert_eq!(reason(|f| without_process(f, A::Activating, S::Other)), Starting);
    assert_eq!(reason(|f| without_process(f, A::Activating, S::AutoRestart)), ProcessExited);
    assert_eq!(reason(|f| without_process(f, A::Active, S::Exited)), ProcessExited);
}

#[test]
fn a_oneshot_is_healthy_only_once_it_has_finished_and_was_not_stopped() {
    for (active, sub, remain_after_exit, succeeded, expected) in [
        (ActiveState::Active, SubState::Exited, true, true, Completed),
        (ActiveState::Inactive, SubState::Other, false, true, Completed),
        (ActiveState::Inactive, SubState::Other, false, false, UnitInactive),
        (ActiveState::Inactive, SubState::Other, true, true, UnitInactive),
        (ActiveState::Failed, SubState::Other, false, true, UnitFailed),
    ] {
        let found = reason(|facts| {
            without_process(facts, active, sub);
            *service(facts) = Service { oneshot: true, remain_after_exit, succeeded, ..Default::default() };
        });
        assert_eq!(found, expected, "{active:?} {remain_after_exit} {succeeded}");
    }
}

#[test]
fn a_socket_activated_service_is_healthy_idle_and_while_it_wakes_but_not_failed_or_stuck() {
    for (active, began, expected) in [
        (ActiveState::Inactive, 100.0, Listening),
        (ActiveState::Activating, 995.1, Listening),
        (ActiveState::Activating, 995.0, Starting),
        (ActiveState::Deactivating, 995.1, Listening),
        (ActiveState::Deactivating, 995.0, UnitInactive),
        (ActiveState::Failed, 999.0, UnitFailed),
    ] {
        let found = reason(|facts| {
            without_process(facts, active, SubState::Other);
            unit(facts).listening = true;
            times(facts).activation_began = at(began);
            times(facts).deactivation_began = at(began);
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn every_id_of_every_root_process_must_match() {
    assert_eq!(reason(|f| f.processes[0].uids = [500, 500, 0, 500]), WrongUser);
    assert_eq!(reason(|f| f.processes.push(Process { uids: [0; 4], ..process(8, 200.0) })), WrongUser);
    assert_eq!(reason_as(json!({"user": "mail", "uid": 501}), |_| {}), WrongUser);
    assert_eq!(reason_as(json!({"uid": 500, "gid": 500, "group": "mail"}), |_| {}), Running);
    assert_eq!(reason_as(json!({"uid": 500, "group": "root"}), |_| {}), WrongGroup);
}

#[test]
fn an_account_that_is_in_no_file_is_missing_only_when_every_source_was_asked() {
    let ldap = |facts: &mut DaemonFacts| {
        facts.users = Accounts { entries: vec![], unqueried_sources: vec!["sss".into()], ..Default::default() }
    };
    assert_eq!(reason(|f| f.users.entries.clear()), AccountMissing);
    assert_eq!(reason(ldap), AccountUnresolved);
    assert_eq!(reason_as(json!({"user": "typo"}), |f| f.users.unqueried_sources.push("sss".into())), WrongUser);
    let resolved_by_systemd = reason(|facts| {
        ldap(facts);
        unit(facts).user.id = Some(500);
    });
    assert_eq!(resolved_by_systemd, Running);
}

#[test]
fn a_unit_with_no_process_is_judged_by_the_account_that_it_would_get() {
    for (configured, dynamic, declared, expected) in [
        (Some("mail"), false, json!({"user": "mail", "gid": 500}), Active),
        (Some("500"), false, json!({"user": "mail", "group": "mail"}), Active),
        (Some("mail"), false, json!({"user": "mail", "gid": 0}), WrongGroup),
        (None, false, json!({"user": "root"}), Active),
        (None, false, json!({"user": "mail"}), WrongUser),
        (Some("gone"), false, json!({"user": "gone"}), AccountMissing),
        (Some("gone"), false, json!({"user": "mail"}), WrongUser),
        (Some("maild"), true, json!({"user": "maild"}), Active),
        (Some("maild"), true, json!({"uid": 61184}), AccountUnresolved),
    ] {
        let found = reason_as(declared.clone(), |facts| {
            facts.processes.clear();
            unit(facts).service = None;
            unit(facts).user = Configured { name: configured.map(Into::into), id: None, dynamic };
        });
        assert_eq!(found, expected, "{configured:?} {declared}");
    }
}

fn pid_file(facts: &mut DaemonFacts, owner: u32, written: f64) {
    let file = PidFile::Names { pid: 7, owner, world_writable: false, written: at(written) };
    facts.supervisor = Supervisor::PidFile { path: "/run/maild.pid".into(), file };
}

#[test]
fn a_pid_file_must_be_newer_than_its_process_and_belong_to_it_or_root() {
    assert_eq!(reason(|f| pid_file(f, 0, 100.0)), Running);
    assert_eq!(reason(|f| pid_file(f, 500, 101.0)), Running);
    assert_eq!(reason(|f| pid_file(f, 0, 99.0)), PidFileStale);
    assert_eq!(reason(|f| pid_file(f, 0, 1600.0)), ClockStepped);
    assert_eq!(reason(|f| pid_file(f, 1000, 101.0)), PidFileInvalid);
}

#[test]
fn a_clock_step_does_not_make_an_accepted_pid_file_stale() {
    let mut history = History::default();
    let mut facts = running();
    for written in [100.0, 0.0] {
        pid_file(&mut facts, 0, written);
        assert_eq!(history.judge(&identity_spec(json!({"uid": 500})), &facts).0.outcome.reason, Running);
    }
}

/// Judges maild at second `now`. Its activation number `run` began at `started`, after `restarts` automatic restarts.
/// Returns the reason, and when to check again.
fn judge_run(history: &mut History, run: u8, restarts: u32, started: f64, now: f64) -> (Reason, Moment) {
    let mut facts = DaemonFacts { at: at(now), processes: vec![process(run.into(), started)], ..running() };
    unit(&mut facts).invocation = Some(vec![run]);
    service(&mut facts).restarts = restarts;
    let (finding, next_check) = history.judge(&identity_spec(json!({"user": "mail"})), &facts);
    (finding.outcome.reason, next_check)
}

#[test]
fn a_loop_that_has_ended_begins_again_with_a_death_and_not_with_a_restart() {
    for (checked_at, restarts, expected) in [(13.0, 0, Running), (13.0, 4, CrashLooping), (12.9, 0, CrashLooping)] {
        let mut history = History::default();
        for run in 0..4u8 {
            judge_run(&mut history, run, run.into(), run.into(), f64::from(run) + 0.5);
        }
        judge_run(&mut history, 3, 3, 3.0, checked_at);
        assert_eq!(judge_run(&mut history, 4, restarts, 20.0, 22.0).0, expected, "{checked_at} {restarts}");
    }
}

#[test]
fn a_daemon_that_dies_every_half_minute_stays_failed_until_it_has_run_twice_as_long() {
    let mut history = History::default();
    let reasons = [0, 1, 2, 3, 4].map(|run: u8| {
        let started = f64::from(run) * 30.0;
        [0.1, 29.0].map(|age| judge_run(&mut history, run, run.into(), started, started + age).0)
    });
    let died = [ProcessExited, Running];
    let looping = [CrashLooping; 2];
    assert_eq!(reasons, [[Starting, Running], died, died, looping, looping]);
    assert_eq!(judge_run(&mut history, 4, 4, 120.0, 179.0), (CrashLooping, at(180.2)));
    assert_eq!(judge_run(&mut history, 4, 4, 120.0, 180.2).0, Running);
}

#[test]
fn restarts_that_someone_asked_for_are_no_loop() {
    let mut history = History::default();
    for run in 0..10 {
        assert_eq!(judge_run(&mut history, run, 0, f64::from(run) * 3.0, f64::from(run) * 3.0 + 2.0).0, Running);
    }
}

#[test]
fn deaths_between_long_runs_are_no_loop() {
    let mut history = History::default();
    for run in 0..10 {
        let started = f64::from(run) * 600.0;
        assert_eq!(judge_run(&mut history, run, run.into(), started, started + 2.0).0, Running);
    }
}

#[test]
fn a_loop_that_began_before_the_reporter_started_is_found_from_systemds_count() {
    assert_eq!(judge_run(&mut History::default(), 9, 9, 100.0, 102.0).0, CrashLooping);
    assert_eq!(judge_run(&mut History::default(), 9, 9, 100.0, 130.0).0, Running);
}

#[test]
fn old_deaths_of_a_unit_that_now_has_no_process_are_no_loop_to_a_new_reporter() {
    for (oneshot, began, expected) in [(true, 100.0, Completed), (false, 100.0, Listening), (true, 990.0, CrashLooping)]
    {
        let found = reason(|facts| {
            without_process(facts, if oneshot { ActiveState::Active } else { ActiveState::Inactive }, SubState::Exited);
            unit(facts).listening = !oneshot;
            *service(facts) =
                Service { oneshot, restarts: 3, timestamps: Some(self::began(began)), ..Default::default() };
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn a_suspension_does_not_prolong_the_crash_loop_of_a_finished_oneshot() {
    let mut history = History::default();
    let mut facts = DaemonFacts { suspended: at(900.0).0, ..running() };
    without_process(&mut facts, ActiveState::Active, SubState::Exited);
    *service(&mut facts) = Service { oneshot: true, restarts: 3, timestamps: Some(began(990.0)), ..Default::default() };
    let reasons = [1000.0, 1030.0].map(|now| {
        facts.at = at(now);
        history.judge(&identity_spec(json!({"user": "mail"})), &facts).0.outcome.reason
    });
    assert_eq!(reasons, [CrashLooping, Completed]);
}

#[test]
fn a_death_that_was_seen_and_then_counted_by_systemd_counts_once() {
    let mut history = History::default();
    for run in 0..2u8 {
        let started = f64::from(run) * 5.0;
        judge_run(&mut history, run, run.into(), started, started + 2.0);
        let mut facts = DaemonFacts { at: at(started + 4.0), ..running() };
        without_process(&mut facts, ActiveState::Activating, SubState::AutoRestart);
        unit(&mut facts).invocation = Some(vec![run]);
        service(&mut facts).restarts = run.into();
        history.judge(&identity_spec(json!({"user": "mail"})), &facts);
    }
    assert_eq!(judge_run(&mut history, 2, 2, 10.0, 12.0).0, Running);
}

#[test]
fn each_state_of_an_openrc_service_has_its_reason_and_started_alone_is_not_enough() {
    let names = |written| PidFile::Names { pid: 7, owner: 0, world_writable: false, written: at(written) };
    for (state, file, supervised, expected) in [
        (Some(ActiveState::Active), Some(names(100.0)), false, Running),
        (Some(ActiveState::Active), Some(names(50.0)), false, PidFileStale),
        (Some(ActiveState::Active), Some(names(50.0)), true, Running),
        (Some(ActiveState::Active), Some(PidFile::Missing), false, ProcessExited),
        (Some(ActiveState::Active), None, false, ProcessUnknown),
        (Some(ActiveState::Activating), None, false, Starting),
        (Some(ActiveState::Deactivating), None, false, UnitInactive),
        (Some(ActiveState::Failed), None, false, UnitFailed),
        (None, None, false, UnitNotFound),
    ] {
        let tracking =
            file.map_or(Tracking::Untracked, |file| Tracking::PidFile { path: "/pid".into(), file, supervised });
        let unit = Unit {
            init: InitSystem::OpenRc,
            load: if state.is_some() { LoadState::Loaded } else { LoadState::NotFound },
            active: state.unwrap_or_default(),
            service: Some(Service { tracking, ..Default::default() }),
            ..Default::default()
        };
        assert_eq!(reason(|facts| facts.supervisor = Supervisor::Init(unit.into())), expected);
    }
}
