//! Which signed statements the reporter admits, and what it makes of them.

use std::{os::unix::fs::MetadataExt, time::Instant};

use nodevouch_evidence::{Release, State, Statement};
use nodevouch_lab::shell::eventually;
use rustix::process::Signal;

use super::*;
use crate::speaker::DETAIL;

pub const ALL: [(&str, Test<Local>); 7] = tests![
    a_live_daemon_is_healthy_only_while_it_says_so_under_its_key,
    each_wrong_statement_gets_its_own_answer_and_changes_nothing,
    after_a_reporter_is_killed_only_a_new_statement_is_admitted,
    a_starting_reporter_drops_damaged_and_orphaned_records,
    the_projection_key_outlasts_a_killed_reporter,
    unlisting_a_release_voids_its_health_and_its_projection,
    a_hundred_thousand_heartbeats_cause_no_write_and_no_growth,
];

/// The same statement with its signature taken off.
fn unsigned(signed: &[u8]) -> Vec<u8> {
    [&signed[..signed.len() - 66], &[0, 0xc2]].concat()
}

fn a_live_daemon_is_healthy_only_while_it_says_so_under_its_key(lab: &Local, statuses: &Statuses) -> Result<()> {
    let began = Instant::now();
    let _daemon = crate::local::proven(lab, statuses, "quiet")?;
    let mut speaker = Speaker::new("quiet", LOCAL_NODE)?;
    let mut line = Line::open(&lab.health_socket())?;
    let key = binding_key("quiet");
    lab.cluster.apply(speaker.binding(json!({"maxSilence": "3s"})))?;
    let forge_until_silent = |line: &mut Line, forgery: &[u8], refusal: &str| {
        eventually(|| {
            assert_ne!(line.ask(forgery)?, "admitted");
            let silent = |seen: &Seen| seen.ready() == "False/HealthSilent" && message(seen).contains(refusal);
            holds!(statuses.all().iter().rfind(|seen| seen.key == key).is_some_and(silent))
        })
    };
    forge_until_silent(&mut line, &unsigned(&speaker.active()), "as Unsigned")?;
    assert_never_true(statuses, &key, began);
    assert_eq!(projected(lab, "quiet")?, "1 Absent");

    let mut public = String::new();
    for (state, ready, projection) in [
        (State::Warming, "Unknown/HealthWarming", "1 HealthWarming"),
        (State::Degraded, "False/HealthDegraded", "1 HealthDegraded"),
        (State::Failed, "False/HealthFailed", "1 HealthFailed"),
        (State::Active, "True/Verified", "0 HealthActive"),
    ] {
        eventually(|| {
            assert_eq!(line.ask(&speaker.signed(|statement| statement.state = state))?, "admitted");
            public += &get(lab.ports.projection, "/v1/health/quiet/test%2Fv1")?;
            holds!(projected(lab, "quiet")? == projection && readies(statuses, &key, began).pop().unwrap() == ready)
        })?;
        public += &lab.cluster.run("get nodevouch,leases,events --all-namespaces --output yaml")?;
    }
    forge_until_silent(&mut line, &speaker.forged(), "as WrongKey")?;
    assert_eq!(projected(lab, "quiet")?, "1 Absent");
    statuses.until(&identity_key("quiet"), "True")?;

    public += &[get(lab.ports.probes, "/metrics")?, log(lab, "reporter")?, log(lab, "operator")?].concat();
    assert!(public.contains("authenticated_provider_degraded") && public.contains("says that it is degraded"));
    assert!(!public.contains(DETAIL));
    Ok(())
}

/// Moves a statement to the incarnation `next`, with this sequence number.
fn renumber(statement: &mut Statement, sequence: u64) {
    statement.incarnation = "next".into();
    statement.sequence = sequence;
}

fn each_wrong_statement_gets_its_own_answer_and_changes_nothing(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (other, ..) = healthy(lab, statuses, "other", json!({}))?;
    let (mut speaker, mut line, key) = healthy(lab, statuses, "own", json!({}))?;
    let earlier = speaker.active();
    let last = speaker.signed(|statement| renumber(statement, 9));
    assert_eq!(line.ask(&last)?, "admitted");
    let began = Instant::now();
    let report = || lab.cluster.get(&format!("nodereport {LOCAL_NODE}"));
    let before = report()?;
    let good = speaker.signed(|statement| statement.state = State::Failed);
    let mut tampered = good.clone();
    tampered[good.len() - 2] ^= 1;
    let mut cases = vec![
        ("Unsigned", unsigned(&good)),
        ("NonCanonical", [&[0xdd, 0, 0], &good[1..]].concat()),
        ("BadSignature", tampered),
        ("WrongKey", speaker.forged()),
        ("OtherDaemonsKey", speaker.statement().sign(&other.key)?),
        ("IncarnationRetired", earlier),
        ("Replayed", last),
    ];
    type Edit = fn(&mut Statement);
    let edits: [(&str, Edit); 10] = [
        ("UnknownDaemon", |s| s.subject.daemon = "nobody".into()),
        ("WrongContract", |s| s.subject.contract = "test/v2".into()),
        ("WrongRuntime", |s| s.subject.runtime = "elsewhere".into()),
        ("WrongNode", |s| s.subject.runtime = "own-n2".into()),
        ("WrongRelease", |s| s.release = Some(release("1"))),
        ("WrongDeployment", |s| s.deployment = Some("blue".into())),
        ("FromTheFuture", |s| s.observed += 600_000),
        ("Stale", |s| s.observed -= 60_000),
        ("SequenceWentBack", |s| renumber(s, 8)),
        ("TimeWentBack", |s| renumber(s, 10)),
    ];
    let last_time = nodevouch_evidence::Received::decode(&cases[6].1)?.claims().observed;
    for (answer, edit) in edits {
        let mut statement = Statement { state: State::Failed, observed: last_time - 1, ..speaker.statement() };
        edit(&mut statement);
        cases.push((answer, statement.sign(&speaker.key)?));
    }
    for (answer, statement) in cases {
        let count = counted(lab, "socket", answer)?;
        assert_eq!((&*line.ask(&statement)?, counted(lab, "socket", answer)?), (answer, count + 1));
    }
    await_renewals(&lab.cluster, LOCAL_NODE, 1)?;
    assert_stayed_true(statuses, &key, began);
    assert_eq!(report()?, before);
    Ok(())
}

fn after_a_reporter_is_killed_only_a_new_statement_is_admitted(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (mut speaker, mut line, key) = healthy(lab, statuses, "kept", json!({}))?;
    let record = |name: &str| records(lab).join(name);
    let first = eventually(|| Ok(fs::read(record("kept"))?))?;
    let next = |statement: &mut Statement| statement.incarnation = "next".into();
    assert_eq!(line.ask(&speaker.signed(next))?, "admitted");
    eventually(|| holds!(fs::read(record("kept"))? != first))?;
    // This statement is in no record, and is dated as far in the future as is allowed.
    let unsaved = speaker.signed(|statement| {
        next(statement);
        statement.observed += 990;
    });
    assert_eq!(line.ask(&unsaved)?, "admitted");

    restart_reporter(lab, Signal::KILL, || Ok(()))?;
    statuses.until(&key, "Unknown/AwaitingHealth")?;
    let mut line = Line::open(&lab.health_socket())?;
    assert_eq!([line.ask(&unsaved)?, projected(lab, "kept")?], ["BeforeReporterStarted", "1 Absent"]);
    assert_eq!([line.ask(&speaker.active())?, line.ask(&speaker.signed(next))?], ["IncarnationRetired", "admitted"]);
    statuses.until(&key, "True")?;
    Ok(())
}

fn a_starting_reporter_drops_damaged_and_orphaned_records(lab: &Local, statuses: &Statuses) -> Result<()> {
    healthy(lab, statuses, "damaged", json!({}))?;
    let (mut speaker, _, key) = healthy(lab, statuses, "kept", json!({}))?;
    let record = |name: &str| records(lab).join(name);
    let first = eventually(|| Ok(fs::read(record("kept"))?))?;
    eventually(|| holds!(record("damaged").exists()))?;
    restart_reporter(lab, Signal::KILL, || {
        fs::write(record("damaged"), &first[..first.len() / 2])?;
        fs::write(record("orphan"), &first)?;
        Ok(fs::write(record(".stage"), "{")?)
    })?;
    statuses.until(&key, "Unknown/AwaitingHealth")?;
    eventually(|| holds!(Line::open(&lab.health_socket())?.ask(&speaker.active())? == "admitted"))?;
    statuses.until(&key, "True")?;
    let notices = lab.cluster.run("get nodereports --output jsonpath={..notices}")?;
    assert!(notices.contains("dropped the damaged health record") && notices.contains("health/damaged"), "{notices}");
    eventually(|| holds!(fs::read_dir(records(lab))?.flatten().map(|file| file.file_name()).eq(["kept"])))?;
    Ok(())
}

fn the_projection_key_outlasts_a_killed_reporter(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (_, _, key) = healthy(lab, statuses, "kept", json!({}))?;
    let pinned = || lab.cluster.run("get nodereports --output jsonpath={..projectionKey}");
    let key_before = pinned()?;
    restart_reporter(lab, Signal::KILL, || Ok(()))?;
    statuses.until(&key, "Unknown/AwaitingHealth")?;
    assert_eq!((pinned()?, key_before.len()), (key_before, 44));
    Ok(())
}

fn release(id: &str) -> Release {
    Release::new(id, &format!("sha256-{}", id.repeat(64)), &id.repeat(40)).unwrap()
}

fn unlisting_a_release_voids_its_health_and_its_projection(lab: &Local, statuses: &Statuses) -> Result<()> {
    let listed = |id| json!({"id": id, "witness": release(id).witness, "commit": release(id).commit});
    let mut speaker = Speaker::new("drift", LOCAL_NODE)?;
    let mut line = Line::open(&lab.health_socket())?;
    let key = bind(lab, statuses, speaker.binding(json!({"releases": [listed("1")]})))?;
    let mut say = |id| line.ask(&speaker.signed(|statement| statement.release = Some(release(id))));
    assert_eq!([say("2")?, say("1")?], ["WrongRelease", "admitted"]);
    let ready = statuses.until(&key, "True")?.at;
    edit(lab, &key, json!({"releases": [listed("2"), listed("1")]}))?;
    eventually(|| holds!(say("2")? == "admitted"))?;
    statuses.until(&key, "True")?;
    assert_stayed_true(statuses, &key, ready);
    assert_eq!(projected(lab, "drift")?, "0 HealthActive");
    edit(lab, &key, json!({"releases": [listed("3")]}))?;
    statuses.until(&key, "Unknown/HealthVoided")?;
    assert_eq!([projected(lab, "drift")?, say("2")?], ["1 Absent", "WrongRelease"]);
    Ok(())
}

/// What the reporter holds, and what has been written to the cluster apart from Leases.
struct Usage {
    kibibytes: u64,
    record_blocks: Vec<u64>,
    status_writes: usize,
    other_writes: usize,
}

fn a_hundred_thousand_heartbeats_cause_no_write_and_no_growth(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (mut speaker, mut line, key) = healthy(lab, statuses, "busy", json!({}))?;
    let reporter = procfs::process::Process::new(lab.cluster.state.process("reporter")?.pid)?;
    let mut beat = |count| (0..count).try_for_each(|_| holds!(line.ask(&speaker.active())? == "admitted"));
    beat(2000)?;
    await_renewals(&lab.cluster, LOCAL_NODE, 1)?;
    let measure = || -> Result<_> {
        let files =
            fs::read_dir(records(lab))?.map(|file| Ok(file?.metadata()?.blocks())).collect::<Result<Vec<_>>>()?;
        let audit = log(lab, "audit")?;
        let others = audit.lines().filter(|write| !write.contains(r#""resource":"leases""#));
        let (statuses, others): (Vec<_>, Vec<_>) = others.partition(|write| write.contains("/busy/status"));
        Ok(Usage {
            kibibytes: reporter.status()?.rssanon.unwrap(),
            status_writes: statuses.len(),
            other_writes: others.len(),
            record_blocks: files,
        })
    };
    let began = Instant::now();
    let before = measure()?;
    beat(100_000)?;
    let after = measure()?;
    assert_eq!(after.record_blocks, before.record_blocks);
    assert_eq!(after.other_writes, before.other_writes);
    // Both the identity and the binding have their validUntil moved on, every 30 s.
    assert!(after.status_writes - before.status_writes <= 2 * (began.elapsed().as_secs() as usize / 29 + 1));
    assert!(
        after.kibibytes <= before.kibibytes + 256,
        "{} KiB grew to {} KiB; three bytes a heartbeat would do that",
        before.kibibytes,
        after.kibibytes
    );
    assert_stayed_true(statuses, &key, began);
    Ok(())
}
