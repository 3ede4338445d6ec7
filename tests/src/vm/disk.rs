//! The virtual machine's disk, kernel and initrd, which are built once and cached.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::{
    debian::{PAUSE_IMAGE, bootstrap, node_files, pause_image},
    network::{GATEWAY, node_address},
    shell::{Run, copy_program, write},
    tools::{Tool, cached, debian, kubernetes_version},
};

const SUITE: &str = "trixie";
/// tiny-initramfs is there only because the kernel's package needs some tool to make an initrd with.
const PACKAGES: &str = "linux-image-cloud-amd64,tiny-initramfs,systemd-sysv,udev,dbus,dbus-broker,busybox-static,\
                        dropbear-bin,containerd,runc,containernetworking-plugins,iproute2,procps,openssh-server";
/// The script that finishes the installation, in a chroot. Its argument is the security module.
const SETUP: &str = include_str!("setup.sh");

/// The security module that the guest enforces.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum SecurityModule {
    Apparmor,
    Selinux,
}

impl SecurityModule {
    /// The kernel's name for the module.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Apparmor => "apparmor",
            Self::Selinux => "selinux",
        }
    }

    fn packages(self) -> &'static str {
        match self {
            Self::Apparmor => "apparmor",
            Self::Selinux => "selinux-policy-default,policycoreutils",
        }
    }
}

/// A directory with the files `disk`, `kernel`, `initrd`, `pause.tar`, and `key`, with which root can log in.
pub(crate) struct Guest(PathBuf);

impl Guest {
    pub(crate) fn get(module: SecurityModule) -> Result<Self> {
        let packages = format!("{PACKAGES},{}", module.packages());
        let files = files(module);
        let recipe = format!("{packages} {files:?} {SETUP} {}", kubernetes_version());
        let name = format!("guest-{SUITE}-{}", &hex::encode(Sha256::digest(recipe))[..8]);
        let build = |directory: &Path| {
            let root = bootstrap(directory, SUITE, &packages)?;
            files.iter().try_for_each(|(path, content)| write(&root.join("etc").join(path), 0o644, content))?;
            copy_program(&Tool::Kubelet.path()?, &root.join("usr/local/bin/kubelet"))?;
            let key = directory.join("key");
            debian("ssh-keygen", "openssh-client")?
                .command()
                .args(["-t", "ed25519", "-N", "", "-f"])
                .arg(&key)
                .read()?;
            write(&root.join("root/.ssh/authorized_keys"), 0o600, fs::read(key.with_extension("pub"))?)?;
            Command::new("chroot").arg(&root).args(["sh", "-ec", SETUP, "setup", module.name()]).read()?;

            fs::copy(pause_image(&root)?, directory.join("pause.tar"))?;
            ["kernel", "initrd"].iter().try_for_each(|file| fs::rename(root.join(file), directory.join(file)))?;
            let mut format = debian("mke2fs", "e2fsprogs")?.command();
            format.words("-q -t ext4 -d").arg(&root).arg(directory.join("disk")).arg("6G").read()?;
            Ok(fs::remove_dir_all(root)?)
        };
        cached(&name, &format!("Building a Debian {SUITE} guest with {}", module.name()), build).map(Self)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

/// Returns the guest's own files below `/etc`, each with its path and its content.
fn files(module: SecurityModule) -> Vec<(&'static str, String)> {
    let containerd = format!(
        "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"{PAUSE_IMAGE}\"\nenable_selinux = {}\n\
         cni = {{bin_dir = \"/usr/lib/cni\"}}\n[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runc]\n\
         runtime_type = \"io.containerd.runc.v2\"\noptions = {{SystemdCgroup = true}}\n",
        module == SecurityModule::Selinux
    );
    let network = format!(
        "[Match]\nName=eth0\n[Network]\nAddress={}/24\nGateway={GATEWAY}\nLinkLocalAddressing=no\n",
        node_address(1)
    );
    // The lab logs in through dropbear, so that a test may stop sshd.
    let login = "[Unit]\nCollectMode=inactive-or-failed\n[Service]\nExecStart=-/usr/sbin/dropbear -i -s\n\
                 StandardInput=socket\nStandardError=journal\n";
    let own = [
        ("containerd/config.toml", containerd),
        ("fstab", "/dev/vda / ext4 defaults 0 0\n".into()),
        ("sysctl.d/lab.conf", "net.ipv4.ip_forward=1\n".into()),
        ("systemd/network/lab.network", network),
        ("systemd/system/login.socket", "[Socket]\nListenStream=2222\nAccept=yes\n".into()),
        ("systemd/system/login@.service", login.into()),
        // The lab writes the kubeconfig after the first boot.
        (
            "systemd/system/kubelet.service.d/lab.conf",
            "[Unit]\nConditionPathExists=/etc/kubernetes/kubeconfig\n".into(),
        ),
    ];
    node_files(1, "systemd").into_iter().chain(own).collect()
}
