//! A node's files: a stock Debian that is cached, and each node's own configuration in a layer above it.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    network::{node_name, pod_subnet},
    package,
    shell::{Run, copy_program, write},
    tools::{Tool, cached, debian},
};

const SUITE: &str = "bookworm";
const PACKAGES: &str = "systemd,dbus,containerd,runc,containernetworking-plugins,iproute2,iptables,procps,\
                        openssh-server,prometheus-node-exporter,busybox-static,openrc,strace,needrestart,python3";
const PAUSE_IMAGE: &str = "localhost/pause:1";

/// Units to mask, because they would use the network or touch the machine's kernel, clock or devices.
const MASKED: &str = "systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service systemd-udevd.service \
    systemd-remount-fs.service systemd-timesyncd.service systemd-random-seed.service systemd-pstore.service \
    systemd-journald-audit.socket proc-sys-fs-binfmt_misc.automount sys-kernel-debug.mount sys-kernel-tracing.mount \
    sys-kernel-config.mount sys-fs-fuse-connections.mount dev-hugepages.mount getty.target fstrim.timer \
    e2scrub_all.timer e2scrub_reap.service apt-daily.timer apt-daily-upgrade.timer";

const KUBELET_UNIT: &str = "[Unit]
After=containerd.service
[Service]
ExecStart=/usr/local/bin/kubelet --config /etc/kubernetes/kubelet.json --kubeconfig /etc/kubernetes/kubeconfig
Restart=always
RestartSec=1
";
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
            // The directory holds set-user-id programs, which the machine's other users must not reach.
            DirBuilder::new().mode(0o700).create(directory)?;
            // Run in namespaces, so that an interruption leaves no mount and no process behind.
            let mut unshare = Command::new("unshare");
            unshare.words("--mount --pid --fork --kill-child --mount-proc");
            let mut bootstrap = debian("mmdebstrap", "mmdebstrap")?.under(unshare);
            bootstrap
                .words(&format!("--mode=root --variant=apt --include={PACKAGES} {SUITE}"))
                .arg(directory.join("root"));
            bootstrap.arg("--aptopt=APT::Sandbox::User \"root\"").read()?;
            // OpenRC's stock services would set the clock and the kernel's settings.
            fs::read_dir(directory.join("root/etc/runlevels"))?.try_for_each(|runlevel| {
                let runlevel = runlevel?.path();
                Ok(fs::remove_dir_all(&runlevel).and_then(|()| fs::create_dir(runlevel))?)
            })
        })?
        .join("root");
        let pause = cached("pause-1", "Making the pause image", |pause| {
            let recipe = "FROM scratch\nCOPY busybox /\nENTRYPOINT [\"/busybox\", \"sleep\", \"inf\"]\n";
            fs::create_dir(pause)?;
            package::any_image(recipe, "", &[&directory.join("bin/busybox")], PAUSE_IMAGE, &pause.join("image.tar"))
        })?;
        Ok(Self { directory, pause_image: pause.join("image.tar") })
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
    // The kubelet needs no authentication, since only the lab's network can reach it. It must not evict pods or images,
    // however full the machine's disk is.
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "providerID": format!("lab://{}", node_name(number)),
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
        "crashLoopBackOff": {"maxContainerRestartPeriod": "1s"},
        "featureGates": {"KubeletCrashLoopBackOffMax": true},
    });
    let addresses = json!({"type": "host-local", "subnet": pod_subnet(number), "dataDir": "/run/cni", "routes": [{"dst": "0.0.0.0/0"}]});
    let cni = json!({"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": addresses}]});
    for (path, content) in [
        ("hostname", node_name(number)),
        ("hosts", format!("127.0.0.1 localhost {}\n", node_name(number))),
        ("resolv.conf", String::new()),
        ("machine-id", String::new()),
        ("rc.conf", "rc_sys=lxc\nrc_cgroup_mode=none\n".into()),
        ("containerd/config.toml", containerd),
        ("cni/net.d/lab.conflist", cni.to_string()),
        ("kubernetes/kubelet.json", kubelet.to_string()),
        ("systemd/system/kubelet.service", KUBELET_UNIT.into()),
        ("systemd/system/containerd.service.d/lab.conf", CONTAINERD_DROP_IN.into()),
    ] {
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
