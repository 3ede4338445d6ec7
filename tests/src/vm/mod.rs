//! Tier 3: one node, n1, that is a virtual machine with its own kernel and clock.
//!
//! The operator runs beside the control plane, and not in a pod, so that it outlives a reboot of the node.

mod disk;
mod ssh;

use std::{env, fs, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};

pub(crate) use self::disk::Guest;
pub use self::{
    disk::SecurityModule,
    ssh::{enter, has_vm},
};
use crate::{
    Cluster, Nodes,
    nodes::chart_options,
    package::IMAGE,
    repository,
    shell::{Run, copy_program, step, within, write},
    tools::{Program, Tool, debian},
};

/// If this variable is set, QEMU uses KVM. Otherwise it emulates the processor.
pub const KVM: &str = "NODEVOUCH_LAB_KVM";
/// The timeout of whatever includes a boot, or a start of a pod.
pub const BOOT_PATIENCE: Duration = Duration::from_secs(600);
const WEBHOOK_PORT: u16 = 10250;

pub struct Vm {
    pub cluster: Cluster,
    pub module: SecurityModule,
}

pub(crate) fn qemu() -> Result<Program> {
    debian("qemu-system-x86_64", "qemu-system-x86")
}

impl Vm {
    /// Boots the node and installs the chart. `program` is `nodevouch-lab`, `binary` is `nodevouch`, and `image` is the
    /// archive of its image.
    pub fn start(program: &Path, module: SecurityModule, binary: &Path, image: &Path) -> Result<Self> {
        Nodes::require_root()?;
        ensure!(env::consts::ARCH == "x86_64", "the virtual machine needs an x86-64 machine, whose kubelet it runs");
        let guest = Guest::get(module)?;
        let lab = Self { cluster: Cluster::start(program, &["n1".into()])?, module };
        let state = &lab.cluster.state;
        step("Booting the virtual machine n1", || {
            lab.power_on(&guest, image)?;
            lab.cluster.plane.start(state, Tool::ControllerManager)?;
            lab.cluster.plane.start(state, Tool::Scheduler)?;
            lab.until("test -S /run/containerd/containerd.sock")?;
            lab.run("for disk in /dev/vdb /dev/vdc; do ctr --namespace k8s.io images import $disk; done")?;
            let join = "install -m 600 /dev/stdin /etc/kubernetes/kubeconfig; systemctl start kubelet";
            lab.command(join)?.feed(&fs::read(state.path("n1.kubeconfig"))?)?;
            lab.wait_until_ready()
        })?;
        step("Installing the chart", || {
            let native = format!("--set operator.replicas=0,webhook.url=https://127.0.0.1:{WEBHOOK_PORT}");
            lab.cluster.install(&format!("{} {native}", chart_options()))?;
            copy_program(binary, &state.path("nodevouch"))?;
            lab.start_operator()?;
            lab.wait_for_pods()
        })?;
        Ok(lab)
    }

    /// Starts QEMU, whose log has the console. The images to import are the guest's second and third disks.
    fn power_on(&self, guest: &Guest, image: &Path) -> Result<()> {
        let state = &self.cluster.state;
        write(&state.path(ssh::KEY), 0o600, fs::read(guest.path("key"))?)?;
        self.cluster.network()?.add_tap(1)?;
        let qemu = qemu()?;
        // The guest's timeouts run on real time, so it must not be starved by the other labs.
        let mut nice = self.cluster.network()?.enter();
        nice.words("nice -n -10");
        let mut command = qemu.under(nice);
        for firmware in
            qemu.prefix.iter().flat_map(|prefix| ["qemu", "seabios"].map(|name| prefix.join("usr/share").join(name)))
        {
            command.arg("-L").arg(firmware);
        }
        let has_kvm = env::var_os(KVM).is_some();
        command.words(if has_kvm { "-accel kvm -cpu host" } else { "-accel tcg,tb-size=512 -cpu Westmere" });
        command.words("-machine q35 -smp 1 -m 2G -nodefaults -display none -serial stdio -device virtio-rng-pci");
        command
            .words("-netdev tap,id=lab,ifname=n1,script=no,downscript=no -device virtio-net-pci,netdev=lab,romfile=");
        command.arg("-kernel").arg(guest.path("kernel")).arg("-initrd").arg(guest.path("initrd"));
        let security = self.module.name();
        let options = "console=ttyS0 quiet net.ifnames=0 mitigations=off cryptomgr.notests tsc=reliable";
        command.arg("-append").arg(format!("{options} security={security}"));
        for disk in [&guest.path("disk"), &guest.path("pause.tar"), image] {
            let file = disk.to_string_lossy().replace(',', ",,");
            command.arg("-drive").arg(format!("file={file},format=raw,if=virtio,snapshot=on"));
        }
        // The guest's writes go to a file in this directory.
        state.spawn("n1", command.env("TMPDIR", &state.directory)).map(drop)
    }

    /// Starts the operator, which runs outside the guest as the lab's process `operator`.
    pub fn start_operator(&self) -> Result<()> {
        let state = &self.cluster.state;
        let token = self.cluster.run("create token nodevouch-operator --duration 24h")?;
        let mut operator = self.cluster.network()?.enter();
        operator.env("KUBECONFIG", self.cluster.plane.inner_kubeconfig(state, "operator", &token)?);
        operator.arg(state.path("nodevouch")).words(&format!("operator --webhook-port {WEBHOOK_PORT}"));
        state.spawn("operator", operator.arg(format!("--canary-image={}:{}", IMAGE.0, IMAGE.1))).map(drop)
    }

    /// The image of the kernel that the guest runs. It is not on the guest's disk.
    pub fn kernel(&self) -> Result<Vec<u8>> {
        Ok(fs::read(Guest::get(self.module)?.path("kernel"))?)
    }

    /// A command that runs a shell script as root on the node.
    pub fn command(&self, script: &str) -> Result<Command> {
        enter(&self.cluster.state.directory, &["sh", "-ec", script])
    }

    pub fn run(&self, script: &str) -> Result<String> {
        self.command(script)?.read()
    }

    /// Runs a script until it succeeds, for as long as a boot may take. Fails early if QEMU has exited.
    pub fn until(&self, script: &str) -> Result<String> {
        let state = &self.cluster.state;
        let qemu = state.process("n1")?;
        let output = within(BOOT_PATIENCE, || if qemu.alive() { self.run(script).map(Some) } else { Ok(None) });
        output.and_then(|output| output.context("QEMU has exited")).with_context(|| state.log_tail("n1"))
    }

    /// Installs the SELinux modules of these components from `config/selinux`.
    pub fn install_selinux_modules(&self, components: &[&str]) -> Result<()> {
        let mut install = "cd /root; semodule".to_owned();
        for file in components.iter().map(|component| format!("nodevouch-{component}.cil")) {
            let module = fs::read(repository().join("config/selinux").join(&file))?;
            self.command(&format!("cat > /root/{file}"))?.feed(&module)?;
            install += &format!(" --install {file}");
        }
        self.run(&install).map(drop)
    }

    /// Reboots the node. Returns once the Node is Ready in the new boot, and nodevouch's pods run there.
    pub fn reboot(&self) -> Result<()> {
        self.reboot_with(|| Ok(()))
    }

    /// Like [`Self::reboot`], and calls `while_down` once the node has stopped answering.
    pub fn reboot_with(&self, while_down: impl FnOnce() -> Result<()>) -> Result<()> {
        let boot_id = "cat /proc/sys/kernel/random/boot_id";
        let before = self.run(boot_id)?;
        self.shut_down("reboot")?;
        while_down()?;
        let after = self.until(&format!("{boot_id} | grep -v {before}"))?;
        let new_boot = format!("wait node/n1 --for jsonpath={{.status.nodeInfo.bootID}}={after}");
        within(BOOT_PATIENCE, || self.cluster.run(&new_boot))?;
        self.wait_until_ready()?;
        self.wait_for_pods()
    }

    /// Like [`Self::reboot_with`], for a soft reboot.
    pub fn soft_reboot_with(&self, while_down: impl FnOnce() -> Result<()>) -> Result<()> {
        let count = "systemctl show --value --property SoftRebootsCount";
        let before = self.run(count)?;
        self.shut_down("soft-reboot")?;
        while_down()?;
        self.until(&format!("{count} | grep -vx {before}"))?;
        self.wait_for_pods()?;
        self.wait_until_ready()
    }

    /// Returns once the node has stopped answering. The delay lets the lab's connection end first.
    fn shut_down(&self, verb: &str) -> Result<()> {
        self.run(&format!("systemd-run --on-active 1s --timer-property AccuracySec=1ms systemctl {verb}"))?;
        within(BOOT_PATIENCE, || self.run("true").err().context("the node still answers")).map(drop)
    }

    fn wait_until_ready(&self) -> Result<()> {
        within(BOOT_PATIENCE, || self.cluster.run("wait node/n1 --for condition=Ready")).map(drop)
    }

    /// Asks the probes of the reporter and the executor directly, since a pod's status can be left over from the last boot.
    fn wait_for_pods(&self) -> Result<()> {
        let wait = "until busybox wget -q -O /dev/null http://127.0.0.1:$port/livez; do sleep 3; done";
        self.until(&format!("timeout 60 sh -c 'for port in 19470 19472; do {wait}; done'")).map(drop)
    }
}
