//! One node's part of a baseline: its files, its units, and the executor's journal.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Result, ensure};
use nodevouch_lab::{
    node::{Init, Node},
    shell::{Run, eventually},
};
use rustix::process::Signal;

use super::files::FilesBaseline;

const JOURNAL: &str = "/var/lib/nodevouch/executor/private/journal.jsonl";

/// Lists the units that are up or on their way, except the mounts and scopes that come and go with pods.
const LIST_UNITS: &str = "systemctl list-units --plain --no-legend --full --type service,socket,target,timer,path \
    --state active,activating,deactivating,reloading | cut -d ' ' -f 1";

/// Lists what tests put in /run, which is not part of the overlay. The CNI makes its entries when it first needs them.
const LIST_RUN: &str = "find /run /run/systemd/system -mindepth 1 -maxdepth 1 ! -name cni ! -name netns";

/// Lists what is compared and not restored: our sockets, the routes, mounts other than the pods', and processes that
/// are frozen or run a deleted executable.
const LIST_OTHERS: &str = "find /run/nodevouch /run/nodevouch-observer -type s
    ip route | grep -v veth
    findmnt --raw --noheadings --output TARGET | grep -Ev '^/(run|var/lib/kubelet)/'
    ps -e -o stat=,comm= | grep ^T || true
    find /proc/[0-9]*/exe -lname '*(deleted)' -printf '%l\\n' 2> /dev/null || true";

/// Succeeds if some process has mapped one of the system's libraries that has since been replaced.
const FIND_REPLACED_LIBRARY: &str = r"grep -qs ' /usr/lib/.*\.so.* (deleted)$' /proc/[0-9]*/maps";

/// Lists the stock services whose files are newer than they are, even if a test has put the content back.
const LIST_TOUCHED: &str = r#"for name in ssh containerd prometheus-node-exporter; do
    since=$(systemctl show --timestamp us --value --property ActiveEnterTimestamp $name)
    find /etc/$name /etc/default/$name /etc/systemd/system/$name.service* /lib/systemd/system/$name.service \
        -newerct "$since" -printf "$name.service\n" -quit 2> /dev/null || true
done"#;

pub struct HostBaseline {
    files: FilesBaseline,
    units: BTreeSet<String>,
    run_entries: BTreeSet<String>,
    others: BTreeSet<String>,
}

fn lines(node: &Node, script: &str) -> Result<BTreeSet<String>> {
    Ok(node.run(script)?.lines().map(str::to_owned).collect())
}

/// Runs `script` with these arguments, unless there are none.
fn run_on_all<'a>(node: &Node, script: &str, arguments: impl Iterator<Item = &'a String>) -> Result<()> {
    let arguments: Vec<_> = arguments.collect();
    if !arguments.is_empty() {
        node.command(script)?.arg("sh").args(arguments).read()?;
    }
    Ok(())
}

/// Whether `path` looks like the executable, the unit file or the configuration of a service.
fn belongs_to(path: &Path, unit: &str) -> bool {
    let Some(name) = unit.strip_suffix(".service") else { return false };
    path.iter().filter_map(|part| part.to_str()?.strip_prefix(name)).any(|rest| !rest.starts_with('-'))
}

impl HostBaseline {
    pub fn record(node: &Node) -> Result<Self> {
        wait_for_boot(node)?;
        Ok(Self {
            files: FilesBaseline::record(node)?,
            units: lines(node, LIST_UNITS)?,
            run_entries: lines(node, LIST_RUN)?,
            others: lines(node, LIST_OTHERS)?,
        })
    }

    pub fn restore(&self, node: &Node) -> Result<()> {
        if !node.runs(Init::Systemd) {
            reboot(node)?;
        }
        let stop = r#"systemctl kill --signal KILL -- "$@" || true; systemctl stop -- "$@" || true"#;
        let units = lines(node, LIST_UNITS)?;
        run_on_all(node, stop, units.difference(&self.units))?;

        let restored = self.files.restore(node)?;
        let run_entries = lines(node, LIST_RUN)?;
        run_on_all(node, r#"rm -rf --one-file-system -- "$@""#, run_entries.difference(&self.run_entries))?;
        if !restored.is_empty() || run_entries != self.run_entries {
            node.run("systemctl daemon-reload")?;
        }

        // Nearly every process may have mapped the library, and some cannot be restarted.
        if node.run(FIND_REPLACED_LIBRARY).is_ok() {
            reboot(node)?;
            return forget_transitions(node);
        }
        let touched = lines(node, LIST_TOUCHED)?;
        let is_outdated =
            |unit: &&String| touched.contains(*unit) || restored.iter().any(|path| belongs_to(path, unit));
        let outdated = self.units.iter().filter(is_outdated);
        run_on_all(node, r#"systemctl reset-failed; systemctl restart -- "$@""#, outdated)?;
        run_on_all(node, r#"systemctl start -- "$@""#, self.units.difference(&units))?;
        // This also resets each unit's start limit.
        node.run("systemctl reset-failed")?;
        forget_transitions(node)
    }

    /// Fails, saying what differs, unless the node is as in the baseline.
    pub fn verify(&self, node: &Node) -> Result<()> {
        let name = node.name();
        let changed = self.files.changed(node)?;
        ensure!(changed.is_empty(), "these files of {name} have changed: {changed:?}");
        for (script, before) in [(LIST_UNITS, &self.units), (LIST_OTHERS, &self.others)] {
            let after = lines(node, script)?;
            let missing: Vec<_> = before.difference(&after).collect();
            let new: Vec<_> = after.difference(before).collect();
            ensure!(*before == after, "{name} has lost {missing:?} and gained {new:?}");
        }
        executor_is_ready(node)
    }
}

/// Asks the executor's probe directly, since a pod's status lags behind its process.
fn executor_is_ready(node: &Node) -> Result<()> {
    let answer = node.run("busybox wget -q -O /dev/null http://127.0.0.1:19472/readyz");
    holds!(answer.is_ok(), "the executor of {} is not ready", node.name())
}

fn reboot(node: &Node) -> Result<()> {
    node.power_off()?;
    node.boot()?;
    wait_for_boot(node)?;
    eventually(|| executor_is_ready(node))
}

fn wait_for_boot(node: &Node) -> Result<()> {
    eventually(|| {
        let state = node.run("systemctl is-system-running --wait || true")?;
        ensure!(["running", "degraded"].contains(&&*state), "{} is {state}", node.name());
        Ok(())
    })
}

/// Whether the node's executor has carried anything out.
pub fn has_journal(node: &Node) -> bool {
    node.path(JOURNAL).is_ok_and(|journal| journal.exists())
}

/// Removes the executor's journal, with its overrides and generations, and has the kubelet start a new executor.
fn forget_transitions(node: &Node) -> Result<()> {
    if has_journal(node) {
        let executors = node.nodevouch("executor")?;
        // Frozen first, so that neither this executor nor the next one can use the journal while it is removed.
        executors.iter().try_for_each(|executor| executor.signal(Signal::STOP))?;
        node.run(&format!("rm {JOURNAL}"))?;
        executors.iter().try_for_each(|executor| executor.end(Signal::KILL))?;
    }
    Ok(())
}

/// Empties the pods' logs, so that a test reads only the log and audit lines that it has caused.
pub fn empty_pod_logs(node: &Node) -> Result<()> {
    node.run("find /var/log/pods -name '*.log' -exec truncate --no-create --size 0 {} + || true").map(drop)
}
