//! Runs commands on the virtual machine.

use std::{path::Path, process::Command};

use anyhow::Result;

use crate::{
    network::{inside, node_address},
    shell::Run,
    state::Process,
    tools::debian,
};

/// Where a lab keeps the key with which root logs in to its virtual machine.
pub(super) const KEY: &str = "n1.key";

/// Whether the lab in this directory has a virtual machine.
pub fn has_vm(lab: &Path) -> bool {
    lab.join(KEY).exists()
}

/// A command that runs `words` as root on the virtual machine of the lab in this directory.
pub fn enter(lab: &Path, words: &[impl AsRef<str>]) -> Result<Command> {
    let mut ssh = debian("ssh", "openssh-client")?.under(inside(Process::load(&lab.join("network.pid"))?));
    // Only the lab's own network leads to the guest, so its host key needs no check. Curve25519 is quick to emulate.
    let options = "BatchMode=yes ConnectTimeout=20 ServerAliveInterval=10 LogLevel=error StrictHostKeyChecking=no \
                   UserKnownHostsFile=/dev/null KexAlgorithms=curve25519-sha256";
    ssh.words("-F none -p 2222 -i")
        .arg(lab.join(KEY))
        .args(options.split_whitespace().map(|option| format!("-o{option}")));
    let quoted = words.iter().map(|word| format!("'{}'", word.as_ref().replace('\'', r"'\''")));
    ssh.arg(format!("root@{}", node_address(1))).args(quoted);
    Ok(ssh)
}
