//! A node's files: a stock Debian that is cached, and each node's own configuration in a layer above it.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::{
    debian::{PAUSE_IMAGE, bootstrap, node_files, pause_image},
    shell::{copy_program, write},
    tools::{Tool, cached},
};

const SUITE: &str = "bookworm";
const PACKAGES: &str = "systemd,dbus,containerd,runc,containernetworking-plugins,iproute2,iptables,procps,\
                        openssh-server,prometheus-node-exporter,busybox-static,openrc,strace,needrestart,python3";

/// Units to mask, because they would use the network or touch the machine's kernel, clock or devices.
const MASKED: &str = "systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service systemd-udevd.service \
    systemd-remount-fs.service systemd-timesyncd.service systemd-random-seed.service systemd-pstore.service \
    systemd-journald-audit.socket proc-sys-fs-binfmt_misc.automount sys-kernel-debug.mount sys-kernel-tracing.mount \
    sys-kernel-config.mount sys-fs-fuse-connections.mount dev-hugepages.mount getty.target fstrim.timer \
    e2scrub_all.timer e2scrub_reap.service apt-daily.timer apt-daily-upgrade.timer";

/// The two services of a node that boots OpenRC, with their commands.
const OPENRC_SERVICES: [(&str, &str); 2] = [
    ("containerd", "command=/usr/bin/containerd"),
    (
        "kubelet",
        "command=/usr/local/bin/kubelet\ncommand_args='--config /etc/kubernetes/kubelet.json --kubeconfig /etc/kubernetes/kubeconfig'",
    ),
];
/// Keeps containerd's unit from running modprobe, and from asking for limits above the machine's.
const CONTAINERD_DROP_IN: &str = "[Service]\nExecStartPre=\nOOMScoreAdjust=\nLimitNOFILE=65536\n";

pub(crate) struct Rootfs {
    pub(crate) directory: PathBuf,
    pub(crate) pause_image: PathBuf,
}

impl Rootfs {
    pub(crate) fn get() -> Result<Self> {
        let name = format!("node-{SUITE}-{}", &hex::encode(Sha256::digest(PACKAGES))[..8]);
        let directory = cached(&name, &format!("Building a Debian {SUITE} node"), |directory| {
            let root = bootstrap(directory, SUITE, PACKAGES)?;
            // OpenRC's stock services would set the clock and the kernel's settings.
            fs::read_dir(root.join("etc/runlevels"))?.try_for_each(|runlevel| {
                let runlevel = runlevel?.path();
                Ok(fs::remove_dir_all(&runlevel).and_then(|()| fs::create_dir(runlevel))?)
            })
        })?
        .join("root");
        Ok(Self { pause_image: pause_image(&directory)?, directory })
    }
}

/// Writes a node's own files into the upper layer of its overlay.
pub(super) fn configure(node: &Path, number: u8, kubeconfig: &[u8]) -> Result<()> {
    DirBuilder::new().mode(0o700).create(node)?;
    let upper = node.join("upper");
    let containerd = format!(
        "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"{PAUSE_IMAGE}\"\n\
         restrict_oom_score_adj = true\ndisable_apparmor = true\ndisable_hugetlb_controller = true\n\
         [plugins.\"io.containerd.grpc.v1.cri\".cni]\nbin_dir = \"/usr/lib/cni\"\n"
    );
    for (path, content) in node_files(number, "cgroupfs").into_iter().chain([
        ("rc.conf", "rc_sys=lxc\nrc_cgroup_mode=none\n".into()),
        ("containerd/config.toml", containerd),
        ("systemd/system/containerd.service.d/lab.conf", CONTAINERD_DROP_IN.into()),
    ]) {
        write(&upper.join("etc").join(path), 0o644, content)?;
    }
    write(&upper.join("etc/kubernetes/kubeconfig"), 0o600, kubeconfig)?;
    copy_program(&Tool::Kubelet.path()?, &upper.join("usr/local/bin/kubelet"))?;
    fs::create_dir_all(upper.join("etc/runlevels/default"))?;
    for (name, command) in OPENRC_SERVICES {
        let script = format!(
            "#!/sbin/openrc-run\nsupervisor=supervise-daemon\nrespawn_delay=1\nrespawn_max=0\nerror_log=/var/log/{name}.log\n{command}\n"
        );
        write(&upper.join("etc/init.d").join(name), 0o755, script)?;
        symlink(format!("/etc/init.d/{name}"), upper.join("etc/runlevels/default").join(name))?;
    }
    let units = upper.join("etc/systemd/system");
    MASKED.split_whitespace().try_for_each(|unit| symlink("/dev/null", units.join(unit)))?;
    fs::create_dir(units.join("multi-user.target.wants"))?;
    Ok(symlink("../kubelet.service", units.join("multi-user.target.wants/kubelet.service"))?)
}
