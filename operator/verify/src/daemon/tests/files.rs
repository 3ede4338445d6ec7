//! Tests of the comparison of a daemon's files with those that it has loaded.

use nodevouch_api::{FileChange, FileChange::*, PendingFiles, UnitEvidence};

use super::*;

/// A reporter that follows one daemon's files.
#[derive(Default)]
struct Follower {
    files: LoadedFiles,
    seconds: f64,
}

impl Follower {
    /// Reads the files once, `seconds` after the last read. The first read is after second 1000.
    fn glance(&mut self, seconds: f64, facts: &ContentFacts) -> UnitEvidence {
        self.seconds += seconds;
        let daemon = DaemonFacts { at: at(1000.0 + self.seconds), ..running() };
        let mut unit = UnitEvidence::default();
        self.files.compare(&daemon, facts.clone()).add_to(&mut unit, true);
        unit
    }

    /// Reads the files until they have settled.
    fn pending(&mut self, facts: &ContentFacts) -> PendingFiles {
        self.glance(1.0, facts);
        self.glance(1.0, facts).pending.as_deref().cloned().unwrap_or_default()
    }

    fn changes(&mut self, facts: &ContentFacts) -> Vec<FileChange> {
        self.pending(facts).files.iter().map(|file| file.change).collect()
    }
}

/// A configuration of one file with this text, which was loaded at second `loaded`.
fn config(loaded: f64, text: &str, changed: f64) -> ContentFacts {
    content(FileRole::Config, loaded, &[("/etc/d", file_with(text, changed))])
}

#[test]
fn content_decides_once_the_loaded_content_is_known_and_a_reload_loads_what_is_there() {
    let mut follower = Follower::default();
    let two_files = [("/etc/d", file_with("a", 50.0)), ("/etc/e", file_with("b", 1000.0))];
    for (facts, expected) in [
        (config(100.0, "a", 50.0), &[][..]),
        (config(100.0, "a", 1000.0), &[]),
        (config(100.0, "b", 50.0), &[Changed]),
        (content(FileRole::Config, 100.0, &[]), &[Removed]),
        (content(FileRole::Config, 100.0, &two_files), &[Added]),
        (config(100.0, "a", 1000.0), &[]),
        (config(1001.0, "b", 1000.0), &[]),
        // A later reload has failed, so the init system names only the start again.
        (config(100.0, "a", 1002.0), &[Changed]),
    ] {
        assert_eq!(follower.changes(&facts), expected, "{facts:?}");
    }
}

#[test]
fn a_file_that_is_newer_than_the_daemon_when_first_seen_is_never_taken_for_loaded() {
    let mut late = Follower::default();
    assert_eq!(late.changes(&config(100.0, "a", 101.0)), [MayHaveChanged]);
    assert_eq!(late.changes(&config(100.0, "a", 50.0)), [MayHaveChanged]);
    assert_eq!(late.changes(&config(1001.0, "a", 101.0)), []);

    let mut emptied = content(FileRole::Config, 100.0, &[]);
    emptied.sets[0].content =
        Ok(SetContent { directories: [("/etc".into(), at(101.0))].into(), ..Default::default() }.into());
    assert_eq!(Follower::default().changes(&emptied), [MayHaveChanged]);
}

#[test]
fn a_file_from_the_future_counts_as_loaded_only_by_a_daemon_that_has_just_started() {
    assert_eq!(Follower::default().changes(&config(100.0, "a", 9000.0)), [MayHaveChanged]);
    assert_eq!(Follower::default().changes(&config(1000.0, "a", 9000.0)), []);
}

#[test]
fn a_stored_baseline_serves_the_next_reporter() {
    let mut first = Follower::default();
    first.changes(&config(100.0, "a", 50.0));
    let mut next = Follower::default();
    next.files.baseline = serde_json::from_value(json!(first.files.baseline)).unwrap();
    assert_eq!(next.changes(&config(100.0, "b", 900.0)), [Changed]);
    assert_eq!(next.changes(&config(100.0, "a", 900.0)), []);
}

#[test]
fn a_file_that_is_empty_only_while_it_is_written_again_has_not_changed() {
    let mut follower = Follower::default();
    follower.changes(&config(100.0, "a", 50.0));
    let seen = [(1.0, ""), (0.1, "a"), (1.0, "b"), (0.4, "c"), (0.2, "d")].map(|(seconds, text)| {
        let unit = follower.glance(seconds, &config(100.0, text, 1000.0));
        (unit.files_changing, unit.pending.is_some())
    });
    assert_eq!(seen, [(true, false), (false, false), (true, false), (true, false), (false, true)]);
}

#[test]
fn a_restart_without_a_daemon_reload_loads_the_unit_that_systemd_had() {
    let unit = |loaded, text, changed, unit_is_loaded| ContentFacts {
        unit_is_loaded,
        ..content(FileRole::Unit, loaded, &[("/etc/d", file_with(text, changed))])
    };
    for (text, expected) in [("a", &[][..]), ("b", &[Changed])] {
        let mut follower = Follower::default();
        follower.changes(&unit(100.0, "a", 50.0, true));
        assert_eq!(follower.changes(&unit(1001.0, text, 1000.0, false)), expected);
        assert_eq!(follower.changes(&unit(1001.0, text, 1000.0, true)), expected);
        assert_eq!(follower.changes(&unit(1005.0, text, 1000.0, true)), []);
    }
    assert_eq!(Follower::default().changes(&unit(100.0, "a", 50.0, false)), [MayHaveChanged]);
}

#[test]
fn nothing_in_the_evidence_depends_on_the_content_of_a_private_file() {
    let evidence = |secret: &str, version: &str| {
        let private = |text, changed| FileContent {
            private_version: Some(Digest::of(version.as_bytes())),
            ..file_with(text, changed)
        };
        let mut follower = Follower::default();
        let unchanged = follower.glance(0.0, &content(FileRole::Config, 100.0, &[("/etc/d", private(secret, 50.0))]));
        (
            unchanged,
            follower.pending(&content(FileRole::Config, 100.0, &[("/etc/d", private(&secret.repeat(2), 1000.0))])),
        )
    };
    assert_eq!(evidence("1234", "v1"), evidence("9999", "v1"));
    assert_ne!(evidence("1234", "v1").1.id, evidence("1234", "v2").1.id);
}

#[test]
fn a_node_that_has_loaded_the_pending_content_has_its_fingerprints() {
    let mut follower = Follower::default();
    follower.changes(&config(100.0, "a", 50.0));
    let wanted = follower.pending(&config(100.0, "b", 1000.0)).fingerprints.unwrap();
    let has_it = |text, changed| {
        let code = Code { current: Some(Vec::new()), ..Default::default() };
        let facts = ContentFacts { code: Ok(code.into()), ..config(100.0, text, changed) };
        Follower::default().glance(0.0, &facts).loaded.unwrap().includes(&wanted)
    };
    assert_eq!([has_it("b", 50.0), has_it("a", 50.0), has_it("b", 900.0)], [true, false, false]);
}

#[test]
fn a_syntax_error_is_reported_unless_the_daemon_already_runs_on_a_file_that_does_not_parse() {
    let with_error = |text, line| {
        content(
            FileRole::Config,
            100.0,
            &[("/etc/d", FileContent { syntax_error_line: line, ..file_with(text, 50.0) })],
        )
    };
    for (before, expected) in [(None, Some(2)), (Some(1), None)] {
        let mut follower = Follower::default();
        follower.changes(&with_error("a", before));
        assert_eq!(follower.pending(&with_error("b", Some(2))).files[0].syntax_error_line, expected);
    }
}

#[test]
fn a_file_that_has_stopped_parsing_is_loaded_only_by_a_daemon_that_starts_and_stays_up_with_it() {
    let broken = [("/etc/d", FileContent { syntax_error_line: Some(2), ..file_with("b", 900.0) })];
    for (is_reload, is_up, expected) in [(true, true, Some(2)), (false, false, Some(2)), (false, true, None)] {
        let mut follower = Follower::default();
        follower.changes(&config(100.0, "a", 50.0));
        let mut facts = content(FileRole::Config, 950.0, &broken);
        facts.sets[0].load_time.as_mut().unwrap().is_reload = is_reload;
        let mut daemon = running();
        if !is_up {
            without_process(&mut daemon, ActiveState::Failed, SubState::Other);
        }
        let mut unit = UnitEvidence::default();
        follower.files.compare(&daemon, facts).add_to(&mut unit, is_up);
        assert_eq!(
            unit.pending.and_then(|pending| pending.files[0].syntax_error_line),
            expected,
            "{is_reload} {is_up}"
        );
    }
}

#[test]
fn touching_a_changed_private_file_keeps_its_id_and_editing_it_does_not() {
    let private = |text, version: &str| {
        let file = FileContent { private_version: Some(Digest::of(version.as_bytes())), ..file_with(text, 900.0) };
        content(FileRole::Config, 100.0, &[("/etc/d", file)])
    };
    let mut follower = Follower::default();
    let [first, touched, edited] =
        [("a", "1"), ("a", "2"), ("b", "3")].map(|(text, version)| follower.pending(&private(text, version)).id);
    assert!(first == touched && touched != edited);
}

#[test]
fn code_that_cannot_be_read_is_shown_to_the_approver() {
    let facts = ContentFacts { code: Err(AccessDenied.into()), ..config(100.0, "a", 50.0) };
    assert_eq!(Follower::default().changes(&facts), [Unreadable]);
}
