//! `cargo lab demo`.

use std::{
    env,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::Result;
use nodevouch_lab::{Cluster, Local, Nodes, Statuses, Vm, build, package, shell::Run, vm::SecurityModule};
use rustix::process::Signal;

#[derive(clap::Args)]
pub struct Args {
    /// Boot this many real nodes, which needs root [default: this machine is the node]
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=9))]
    nodes: Option<u8>,
    /// Boot one node as a virtual machine, which needs root. It enforces this security module
    #[arg(long, value_name = "MODULE", num_args = 0..=1, default_missing_value = "apparmor", conflicts_with = "nodes")]
    vm: Option<SecurityModule>,
    /// Leave the cluster up, and say how to use it
    #[arg(long)]
    keep: bool,
    /// Run this nodevouch, and build none
    #[arg(long, conflicts_with_all = ["nodes", "vm"])]
    binary: Option<PathBuf>,
}

/// What the demo does to one daemon of the examples.
struct Scene<'a> {
    daemons: &'a [&'a str],
    victim: &'a str,
    /// The caption and the action that break the daemon.
    breaking: (String, &'a dyn Fn() -> Result<()>),
    /// The caption and the action that bring it back.
    repairing: (String, &'a dyn Fn() -> Result<()>),
    signal_reporter: &'a dyn Fn(Signal) -> Result<()>,
}

pub fn run(args: &Args) -> Result<()> {
    let program = env::current_exe()?;
    if let Some(module) = args.vm {
        return on_vm(&program, module, args);
    }
    let Some(count) = args.nodes else {
        if args.binary.is_none() {
            build::cargo("build --locked --package nodevouch").show()?;
        }
        let local = Local::start(&program, &args.binary.clone().unwrap_or_else(build::debug_binary))?;
        let maild = local.stand_in("maild")?;
        let process = maild.start()?;
        say(
            "Applying examples/no-init/, pointed at a stand-in daemon on this machine. The other examples need --nodes.",
        );
        println!("{}", local.cluster.apply(maild.manifest()?)?);
        let scene = Scene {
            daemons: &["maild"],
            victim: "maild",
            breaking: (format!("Killing maild, process {}", process.pid), &|| process.signal(Signal::KILL)),
            repairing: ("Starting it again".into(), &|| maild.start().map(drop)),
            signal_reporter: &|signal| local.cluster.state.process("reporter")?.signal(signal),
        };
        return play(&local.cluster, &scene, args);
    };
    Nodes::require_root()?;
    let lab = Nodes::start(&program, count, &package::image()?)?;
    say("kubectl apply -f examples/");
    lab.cluster.kubectl("apply --filename examples").show()?;
    let node = lab.node(count);
    let scene = Scene {
        daemons: &["containerd", "node-exporter", "sshd"],
        victim: "sshd",
        breaking: (format!("Stopping sshd on {}", node.name()), &|| node.run("systemctl stop ssh").map(drop)),
        repairing: ("Starting it again".into(), &|| node.run("systemctl start ssh").map(drop)),
        signal_reporter: &|signal| node.reporter()?.signal(signal),
    };
    play(&lab.cluster, &scene, args)
}

fn on_vm(program: &Path, module: SecurityModule, args: &Args) -> Result<()> {
    Nodes::require_root()?;
    let lab = Vm::start(program, module, &build::release_binary()?, &package::image()?)?;
    if module == SecurityModule::Selinux {
        say("Installing the modules in config/selinux");
        lab.install_selinux_modules(&["reporter", "executor"])?;
    }
    let examples = "--filename examples/containerd.yaml --filename examples/sshd.yaml";
    say(&format!("kubectl apply {examples}"));
    lab.cluster.kubectl("apply").words(examples).show()?;
    let scene = Scene {
        daemons: &["containerd", "sshd"],
        victim: "sshd",
        breaking: ("Stopping sshd on n1".into(), &|| lab.run("systemctl stop ssh").map(drop)),
        repairing: ("Starting it again".into(), &|| lab.run("systemctl start ssh").map(drop)),
        signal_reporter: &|signal| {
            lab.run(&format!("pkill -{} -f '^/usr/local/bin/nodevouch-node reporter'", signal.as_raw())).map(drop)
        },
    };
    play(&lab.cluster, &scene, args)
}

fn say(text: &str) {
    println!("\n# {text}");
}

fn play(cluster: &Cluster, scene: &Scene, args: &Args) -> Result<()> {
    let statuses = Statuses::watch(cluster)?;
    let until = |daemons: &[&str], ready| {
        let keys =
            daemons.iter().flat_map(|name| ["DaemonIdentity", "StartupReceipt"].map(|kind| format!("{kind}/{name}")));
        keys.map(|key| statuses.until(&key, ready)).collect::<Result<Vec<_>>>()
    };
    let table = || cluster.kubectl("get daemonidentities,startupreceipts").show();
    let act = |what: &str, action: &dyn Fn() -> Result<()>, daemons, ready| -> Result<()> {
        say(what);
        let began = Instant::now();
        action()?;
        let seen = until(daemons, ready)?.remove(0);
        let message = seen.object["status"]["conditions"][0]["message"].as_str().unwrap_or_default();
        println!("{} after {} ms: {message}\n", seen.ready(), (seen.at - began).as_millis());
        table()
    };
    until(scene.daemons, "True")?;
    println!();
    table()?;
    let victim = [scene.victim];
    act(&scene.breaking.0, scene.breaking.1, &victim[..], "False")?;
    act(&scene.repairing.0, scene.repairing.1, &victim, "True")?;
    act("Freezing the reporter", &|| (scene.signal_reporter)(Signal::STOP), scene.daemons, "Unknown")?;
    act("Thawing it", &|| (scene.signal_reporter)(Signal::CONT), scene.daemons, "True")?;
    if args.keep { keep(cluster, args.nodes.is_some() || args.vm.is_some()) } else { Ok(()) }
}

fn keep(cluster: &Cluster, has_nodes: bool) -> Result<()> {
    let bin = cluster.state.path("bin");
    std::fs::create_dir(&bin)?;
    symlink(&cluster.kubectl, bin.join("kubectl"))?;
    symlink(&cluster.helm, bin.join("helm"))?;
    cluster.state.keep()?;
    let name = cluster.state.name();
    say(&format!("The lab {name} is still up, with its logs in {}", cluster.state.directory.display()));
    println!("export KUBECONFIG={} PATH={}:$PATH", cluster.admin().display(), bin.display());
    println!("kubectl get nodevouch");
    if has_nodes {
        println!("cargo lab on --lab {name} n1 systemctl stop ssh");
    }
    println!("cargo lab down {name}");
    Ok(())
}
