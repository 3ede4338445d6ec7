//! The lab itself, as its user meets it.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::Result;
use nodevouch_lab::{
    build,
    shell::{Run, eventually},
    state::Process,
    tools::releases::Release,
};
use rustix::process::{Pid, Signal};
use sha2::{Digest, Sha256};

use crate::{PROGRAM, support::refusal};

type Test = (&'static str, fn() -> Result<()>);

/// Lists test functions that take no lab, with their names.
macro_rules! without_lab {
    ($($test:ident),+ $(,)?) => {
        [$((concat!(module_path!(), "::", stringify!($test)), $test)),+]
    };
}

pub const ALL: [Test; 8] = without_lab![
    a_kept_demo_shows_each_verdict_and_stays_up_until_down,
    ctrl_c_or_a_crash_leaves_nothing_behind,
    down_with_names_removes_only_those_labs,
    down_with_no_name_removes_every_kept_lab,
    an_unknown_name_is_an_error_that_lists_the_kept_labs,
    on_with_several_kept_labs_asks_for_one_of_their_names,
    on_with_no_kept_lab_says_how_to_start_one,
    a_release_is_installed_only_with_its_published_checksum,
];

/// `cargo lab WORDS` with a temporary directory of its own, so that it neither sees nor removes any other lab.
pub fn lab(scratch: &Path, words: &str) -> Command {
    // A background job inherits SIGINT ignored.
    let mut lab = Command::new("env");
    lab.args(["--default-signal=INT", PROGRAM]).env("TMPDIR", scratch).words(words);
    lab
}

pub fn scratch() -> Result<tempfile::TempDir> {
    Ok(tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o711)).tempdir()?)
}

fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    Ok(fs::read_dir(directory)?.flatten().map(|entry| entry.path()).collect())
}

fn processes(lab: &Path) -> Result<Vec<Process>> {
    let records = entries(lab)?.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "pid"));
    Ok(records.filter_map(|record| Process::load(&record).ok()).filter(|process| process.alive()).collect())
}

fn a_kept_demo_shows_each_verdict_and_stays_up_until_down() -> Result<()> {
    let scratch = scratch()?;
    let said = lab(scratch.path(), "demo --keep --binary").arg(build::debug_binary()).read()?;
    let directory = entries(scratch.path())?.remove(0);
    let running = processes(&directory)?;
    let export = said.lines().find(|line| line.starts_with("export")).unwrap_or_default();
    let used = Command::new("sh")
        .env("HOME", scratch.path())
        .args(["-ec", &format!("{export}; kubectl get daemonidentities")])
        .read();
    lab(scratch.path(), "down").read()?;
    assert!(
        ["False/ProcessExited", "Unknown/ReporterSilent", "True/Verified"].iter().all(|ready| said.contains(ready)),
        "{said}"
    );
    assert!(used?.contains("Verified"));
    assert!(said.ends_with(&format!("cargo lab down {}", directory.file_name().unwrap().display())), "{said}");
    assert!(running.len() == 5 && !running.iter().any(|process| process.alive()), "{running:?}");
    Ok(())
}

fn ctrl_c_or_a_crash_leaves_nothing_behind() -> Result<()> {
    for signal in [Signal::INT, Signal::KILL] {
        let scratch = scratch()?;
        let mut demo = lab(scratch.path(), "demo --binary");
        let mut demo =
            demo.arg(build::debug_binary()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0).spawn()?;
        let mut progress = BufReader::new(demo.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(progress.any(|line| line.contains("Installing the chart")));
        let running = processes(&entries(scratch.path())?[0])?;
        assert!(running.len() >= 2);
        rustix::process::kill_process_group(Pid::from_child(&demo), signal)?;
        assert!(!demo.wait()?.success());
        eventually(|| holds!(entries(scratch.path())?.is_empty(), "the lab's directory is still there"))?;
        assert!(!running.iter().any(|process| process.alive()));
    }
    Ok(())
}

/// Makes the directory of a kept lab that has no process. Its name is `nodevouch-lab-SUFFIX`.
pub fn empty_kept_lab(scratch: &Path, suffix: &str) -> Result<PathBuf> {
    let directory = scratch.join(format!("nodevouch-lab-{suffix}"));
    fs::create_dir(&directory)?;
    fs::write(directory.join("owner"), "")?;
    fs::write(directory.join("keep"), "")?;
    Ok(directory)
}

/// A temporary directory with the kept labs `nodevouch-lab-a`, `nodevouch-lab-b` and `nodevouch-lab-c`.
fn three_kept_labs() -> Result<tempfile::TempDir> {
    let scratch = scratch()?;
    for suffix in ["a", "b", "c"] {
        empty_kept_lab(scratch.path(), suffix)?;
    }
    Ok(scratch)
}

fn down_with_names_removes_only_those_labs() -> Result<()> {
    let scratch = three_kept_labs()?;
    lab(scratch.path(), "down nodevouch-lab-a nodevouch-lab-c nodevouch-lab-a").read()?;
    assert_eq!(entries(scratch.path())?, [scratch.path().join("nodevouch-lab-b")]);
    Ok(())
}

fn down_with_no_name_removes_every_kept_lab() -> Result<()> {
    let scratch = three_kept_labs()?;
    let in_use = scratch.path().join("nodevouch-lab-b");
    fs::remove_file(in_use.join("keep"))?;
    lab(scratch.path(), "down").read()?;
    assert_eq!(entries(scratch.path())?, [in_use]);
    Ok(())
}

fn an_unknown_name_is_an_error_that_lists_the_kept_labs() -> Result<()> {
    let scratch = three_kept_labs()?;
    let expected = "no kept lab named typo; the kept labs are: nodevouch-lab-a, nodevouch-lab-b, nodevouch-lab-c";
    for words in ["down nodevouch-lab-a typo", "on --lab typo n1 true"] {
        let said = refusal(lab(scratch.path(), words).read());
        assert!(said.contains(expected), "{words}: {said}");
    }
    assert_eq!(entries(scratch.path())?.len(), 3);
    Ok(())
}

fn on_with_several_kept_labs_asks_for_one_of_their_names() -> Result<()> {
    let scratch = three_kept_labs()?;
    let said = refusal(lab(scratch.path(), "on n1 true").read());
    assert!(said.contains("choose one with --lab: nodevouch-lab-a, nodevouch-lab-b, nodevouch-lab-c"), "{said}");
    Ok(())
}

fn on_with_no_kept_lab_says_how_to_start_one() -> Result<()> {
    let said = refusal(lab(scratch()?.path(), "on n1 true").read());
    assert!(said.contains("no lab is being kept; start one with"), "{said}");
    Ok(())
}

fn a_release_is_installed_only_with_its_published_checksum() -> Result<()> {
    let scratch = scratch()?;
    let at = |name: &str| scratch.path().join(name);
    fs::write(at("tool"), "#!/bin/sh\necho hello\n")?;
    Command::new("tar").current_dir(scratch.path()).words("-czf tool.tar.gz tool").read()?;
    let sum = |name| fs::read(at(name)).map(|bytes| hex::encode(Sha256::digest(bytes)));
    for (file, member, checksums, problem) in [
        ("tool", None, sum("tool")?, None),
        (
            "tool.tar.gz",
            Some("tool"),
            format!("{}  tool.tar.gz\n{}  other.zip\n", sum("tool.tar.gz")?, sum("tool")?),
            None,
        ),
        ("tool", None, sum("tool.tar.gz")?, Some("has the checksum")),
        ("tool", None, format!("{}  other\n", sum("tool")?), Some("has no checksum")),
    ] {
        fs::write(at("sums"), checksums)?;
        let [url, checksums] = [file, "sums"].map(|name| format!("file://{}", at(name).display()));
        let _ = fs::remove_dir_all(at("cache"));
        let installed = Release { url, checksums, member: member.map(Into::into) }.install(&at("cache/tool"));
        match problem {
            None => assert_eq!(installed.and_then(|()| Command::new(at("cache/tool")).read())?, "hello"),
            Some(problem) => {
                assert!(installed.unwrap_err().to_string().contains(problem) && !at("cache/tool").exists())
            }
        }
    }
    Ok(())
}
