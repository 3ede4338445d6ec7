//! The ways to install nodevouch, and to deploy declarations with it.

use std::{fs, path::Path, process::Command};

use anyhow::Result;
use nodevouch_lab::{
    Local, Statuses,
    build::{self, is_long},
    package, repository,
    shell::{Run, eventually, write},
    target_directory,
};
use rustix::process::Signal;

use crate::{Test, support::*};

pub fn all() -> Vec<(&'static str, Test<Local>)> {
    let mut all = ALL.to_vec();
    if is_long() {
        all.extend(LONG);
    }
    all
}

const ALL: [(&str, Test<Local>); 5] = tests![
    applying_the_crds_or_the_examples_again_changes_nothing,
    helm_waits_until_a_chart_of_declarations_is_ready,
    the_packaged_chart_renders_the_same_as_its_source,
    the_kustomize_base_is_accepted_by_the_api_server,
    the_deb_provides_the_kubectl_plugin_and_completions,
];

/// This test builds everything twice more, so it runs only with `--long`.
const LONG: [(&str, Test<Local>); 1] =
    tests![the_binary_installed_from_git_or_from_the_packaged_crates_runs_outside_the_checkout];

fn applying_the_crds_or_the_examples_again_changes_nothing(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    for mode in ["", "--server-side"] {
        assert_eq!(cluster.run(&format!("diff {mode} --filename crds"))?, "");
        cluster.run(&format!("apply {mode} --filename examples --filename examples/registry"))?;
        statuses.wait(&identity_key("sshd"), |seen| !seen.ready().is_empty())?;
        assert_eq!(cluster.run(&format!("diff {mode} --filename examples --filename examples/registry"))?, "");
    }
    Ok(())
}

fn helm_waits_until_a_chart_of_declarations_is_ready(lab: &Local, statuses: &Statuses) -> Result<()> {
    let daemon = lab.stand_in("awaited")?;
    let chart = lab.cluster.state.path("declarations");
    write(&chart.join("Chart.yaml"), 0o644, "{apiVersion: v2, name: declarations, version: 1.0.0}")?;
    write(&chart.join("templates/all.yaml"), 0o644, daemon.manifest()?)?;
    let install = |timeout: &str| {
        lab.cluster.helm(&format!("upgrade --install declarations --wait --timeout {timeout}")).arg(&chart).read()
    };
    assert!(refusal(install("3s")).contains("awaited"));
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| install("60s"));
        await_renewals(&lab.cluster, nodevouch_lab::LOCAL_NODE, 1)?;
        assert!(!waiting.is_finished());
        daemon.start()?;
        waiting.join().unwrap()
    })?;
    assert!(statuses.since(&receipt_key("awaited"), statuses.all()[0].at)?.last().unwrap().ready().starts_with("True"));
    lab.cluster.helm("uninstall declarations").read().map(drop)
}

fn the_packaged_chart_renders_the_same_as_its_source(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let scratch = tempfile::tempdir()?;
    cluster.helm("package charts/nodevouch --destination").arg(scratch.path()).read()?;
    let archive = scratch.path().join(concat!("nodevouch-", env!("CARGO_PKG_VERSION"), ".tgz"));
    assert!(
        cluster.helm("template nodevouch").arg(archive).read()?
            == cluster.helm("template nodevouch charts/nodevouch").read()?
    );
    Ok(())
}

fn the_kustomize_base_is_accepted_by_the_api_server(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let built = cluster.run("kustomize config/kustomize")?;
    // This lab's webhooks have a URL, which cannot be merged with a Service.
    let objects: Vec<_> = built.split("\n---\n").filter(|object| !object.contains("WebhookConfiguration\n")).collect();
    let applied = cluster
        .kubectl("apply --server-side --force-conflicts --dry-run=server --filename -")
        .feed(objects.join("\n---\n").as_bytes())?;
    assert!(
        applied.contains("daemonset.apps/nodevouch-reporter") && applied.contains("daemonidentities.nodevouch.dev"),
        "{applied}"
    );
    Ok(())
}

fn the_deb_provides_the_kubectl_plugin_and_completions(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().join("root");
    Command::new("dpkg-deb").arg("--extract").arg(package::deb(&lab.binary, scratch.path())?).arg(&root).read()?;
    let plugin = |words: &str| cluster.kubectl(words).env("PATH", root.join("usr/bin")).read();
    assert!(plugin("nodevouch why --help")?.contains("Usage: kubectl nodevouch why"));
    assert!(refusal(plugin("nodevouch status --context lab")).contains("Nothing is declared"));
    assert!(refusal(plugin("nodevouch status --context other")).contains("other"));
    let complete =
        "source $0; COMP_WORDS=(nodevouch disc); COMP_CWORD=1; _nodevouch nodevouch disc nodevouch; echo $COMPREPLY";
    holds!(
        Command::new("bash")
            .args(["-c", complete])
            .arg(root.join("usr/share/bash-completion/completions/nodevouch"))
            .read()?
            == "discover"
    )
}

fn the_binary_installed_from_git_or_from_the_packaged_crates_runs_outside_the_checkout(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let scratch = tempfile::tempdir()?;
    let built = target_directory().join("installed");
    let cargo = |words: &str| {
        let mut cargo = build::cargo(words);
        cargo.current_dir(scratch.path()).env("CARGO_TARGET_DIR", &built).env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo
    };
    cargo(&format!("install --debug --locked --root git --git file://{} nodevouch", repository().display())).show()?;
    cargo("package --workspace --locked --allow-dirty").current_dir(repository()).show()?;
    let mut install = cargo(concat!("install --debug --root crates --path nodevouch-", env!("CARGO_PKG_VERSION")));
    for archive in fs::read_dir(built.join("package"))?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension() == Some("crate".as_ref()))
    {
        Command::new("tar").current_dir(scratch.path()).arg("-xzf").arg(&archive).read()?;
        let directory = archive.file_stem().unwrap().to_str().unwrap();
        let name = directory.rsplit_once('-').unwrap().0;
        install.arg("--config").arg(format!("patch.crates-io.{name}.path = {:?}", scratch.path().join(directory)));
    }
    install.show()?;

    cluster.state.process("operator")?.end(Signal::TERM)?;
    for source in ["git", "crates"] {
        let binary = scratch.path().join(source).join("bin/nodevouch");
        let daemon = lab.stand_in(source)?;
        daemon.start()?;
        let token = cluster.token(source, "operator", "")?;
        let operator = cluster
            .state
            .spawn(&format!("operator-{source}"), Command::new(&binary).arg("operator").env("KUBECONFIG", token))?;
        cluster.apply(daemon.manifest()?)?;
        both(statuses, source, "True")?;
        eventually(|| {
            Command::new(&binary).current_dir(Path::new("/")).words("check -f -").feed(daemon.manifest()?.as_bytes())
        })?;
        operator.end(Signal::TERM)?;
    }
    Ok(())
}
