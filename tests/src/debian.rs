//! What the nodes of tiers 2 and 3 share: how their Debian is built, and how their kubelet and CNI are set up.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use serde_json::json;

use crate::{
    network::{node_name, pod_subnet},
    package,
    shell::Run,
    tools::{cached, debian, is_oldest},
};

pub(crate) const PAUSE_IMAGE: &str = "localhost/pause:1";

const KUBELET_UNIT: &str = "[Unit]
After=containerd.service
[Service]
ExecStart=/usr/local/bin/kubelet --config /etc/kubernetes/kubelet.json --kubeconfig /etc/kubernetes/kubeconfig
Restart=always
RestartSec=1
";

/// Creates `directory`, and installs a minimal Debian with these packages in its subdirectory `root`.
pub(crate) fn bootstrap(directory: &Path, suite: &str, packages: &str) -> Result<PathBuf> {
    // The directory holds set-user-id programs, which the machine's other users must not reach.
    DirBuilder::new().mode(0o700).create(directory)?;
    let root = directory.join("root");
    // Run in namespaces, so that an interruption leaves no mount and no process behind.
    let mut unshare = Command::new("unshare");
    unshare.words("--mount --pid --fork --kill-child --mount-proc");
    let mut bootstrap = debian("mmdebstrap", "mmdebstrap")?.under(unshare);
    // INITRD keeps a kernel's package from building an initrd.
    bootstrap.env("INITRD", "No").words(&format!("--mode=root --variant=apt --include={packages} {suite}")).arg(&root);
    bootstrap.words("--dpkgopt=force-unsafe-io").arg("--aptopt=APT::Sandbox::User \"root\"").read()?;
    Ok(root)
}

/// Returns the archive of an image that only sleeps. It is made of the static busybox in `root`.
pub(crate) fn pause_image(root: &Path) -> Result<PathBuf> {
    let pause = cached("pause-1", "Making the pause image", |pause| {
        let recipe = "FROM scratch\nCOPY busybox /\nENTRYPOINT [\"/busybox\", \"sleep\", \"inf\"]\n";
        fs::create_dir(pause)?;
        package::any_image(recipe, "", &[&root.join("bin/busybox")], PAUSE_IMAGE, &pause.join("image.tar"))
    })?;
    Ok(pause.join("image.tar"))
}

/// Returns the files below `/etc` that make a Debian into the node with this number, each with its path and its content.
pub(crate) fn node_files(number: u8, cgroup_driver: &str) -> [(&'static str, String); 7] {
    // The kubelet needs no authentication, since only the lab's network can reach it. It must not evict pods or images,
    // however full the machine's disk is.
    let mut kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "providerID": format!("lab://{}", node_name(number)),
        "cgroupDriver": cgroup_driver,
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
    });
    if !is_oldest() {
        kubelet["crashLoopBackOff"] = json!({"maxContainerRestartPeriod": "1s"});
        kubelet["featureGates"] = json!({"KubeletCrashLoopBackOffMax": true});
    }
    let addresses = json!({"type": "host-local", "subnet": pod_subnet(number), "dataDir": "/run/cni", "routes": [{"dst": "0.0.0.0/0"}]});
    let cni = json!({"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": addresses}]});
    [
        ("hostname", node_name(number)),
        ("hosts", format!("127.0.0.1 localhost {}\n", node_name(number))),
        ("resolv.conf", String::new()),
        ("machine-id", String::new()),
        ("cni/net.d/lab.conflist", cni.to_string()),
        ("kubernetes/kubelet.json", kubelet.to_string()),
        ("systemd/system/kubelet.service", KUBELET_UNIT.into()),
    ]
}
