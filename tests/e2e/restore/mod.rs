//! Restores a lab after a test, so that the next test finds it as it was when it started.
//!
//! The harness records a baseline when a lab starts. After each test it undoes what tests commonly do, and then
//! compares the lab with the baseline. If a difference remains, the harness discards the lab and says why. So a test
//! needs no clean-up for the sake of other tests. A test that changes something which is not undone here, such as one
//! of the chart's roles, can put it back to save the cost of a new lab.

mod directory;
mod files;
mod host;
pub mod objects;

use std::{fs, time::Duration};

use anyhow::{Result, ensure};
use nodevouch_lab::{
    LEADER_LEASE, LOCAL_NODE, Local, Nodes,
    node::Node,
    shell::{eventually, within},
};
use procfs::process::ProcState;
use rustix::process::Signal;

use self::{directory::Entries, host::HostBaseline, objects::Objects};

/// How long a restored lab of each tier may take to match its baseline. Beyond this, starting a new lab is quicker.
const LOCAL_SETTLE_TIME: Duration = Duration::from_secs(10);
const NODES_SETTLE_TIME: Duration = Duration::from_secs(40);

/// A lab that can be handed from one test to the next.
pub trait Restore {
    type Baseline: Send + 'static;

    fn record_baseline(&self) -> Result<Self::Baseline>;

    /// Undoes what a test has done. Fails if the lab then differs from the baseline.
    fn restore(&self, baseline: &Self::Baseline) -> Result<()>;
}

pub struct LocalBaseline {
    objects: Objects,
    entries: Entries,
    operator_arguments: Vec<String>,
}

/// The command line of the lab's process with this name. Fails if the process has exited or is frozen.
fn arguments(lab: &Local, name: &str) -> Result<Vec<String>> {
    let process = lab.cluster.state.process(name)?;
    ensure!(process.alive(), "{name} has exited");
    let process = procfs::process::Process::new(process.pid)?;
    ensure!(process.stat()?.state()? != ProcState::Stopped, "{name} is frozen");
    Ok(process.cmdline()?)
}

/// Whether the operator is running as in the baseline, and is the leader.
fn operator_is_intact(lab: &Local, baseline: &LocalBaseline) -> bool {
    arguments(lab, "operator").is_ok_and(|arguments| arguments == baseline.operator_arguments)
        && lab.cluster.leader().is_ok_and(|leader| leader == "operator")
}

/// Whether the reporter is running, and the test gave it no TrustBinding, which leaves records and counters.
fn reporter_is_intact(lab: &Local) -> Result<bool> {
    let log = fs::read_to_string(lab.cluster.state.path("reporter.log"))?;
    Ok(arguments(lab, "reporter").is_ok() && !log.contains("TrustBinding/"))
}

/// Tier 1 keeps its operator and its reporter where it can, because each takes seconds to start.
impl Restore for Local {
    type Baseline = LocalBaseline;

    fn record_baseline(&self) -> Result<LocalBaseline> {
        eventually(|| holds!(self.cluster.leader()? == "operator"))?;
        let operator_arguments = arguments(self, "operator")?;
        Ok(LocalBaseline {
            objects: Objects::list(&self.cluster)?,
            entries: Entries::list(&self.cluster)?,
            operator_arguments,
        })
    }

    fn restore(&self, baseline: &LocalBaseline) -> Result<()> {
        let state = &self.cluster.state;
        let cluster = &self.cluster;
        baseline.entries.remove_additions(cluster)?;
        if !operator_is_intact(self, baseline) {
            state.process("operator")?.end(Signal::KILL)?;
            // Otherwise the new operator would wait for the old one's Lease to expire.
            cluster.run(&format!("delete lease {LEADER_LEASE} --ignore-not-found"))?;
            self.start_operator("operator")?;
        }
        objects::delete_nodevouch_objects(cluster, LOCAL_SETTLE_TIME)?;
        if !reporter_is_intact(self)? {
            state.process("reporter")?.end(Signal::KILL)?;
            fs::remove_dir_all(state.path(LOCAL_NODE))?;
            self.start_reporter("reporter", LOCAL_NODE)?;
        }

        within(LOCAL_SETTLE_TIME, || {
            let mut found = Objects::list(cluster)?;
            found.remove_additions(&baseline.objects, cluster)?;
            found.verify(&baseline.objects)
        })?;
        objects::delete_events(cluster)?;
        for log in ["operator.log", "reporter.log", "audit.log"] {
            fs::write(state.path(log), "")?;
        }
        Ok(())
    }
}

pub struct NodesBaseline {
    objects: Objects,
    entries: Entries,
    hosts: Vec<HostBaseline>,
}

/// Does `work` on all nodes at the same time.
fn on_each_host(
    lab: &Nodes,
    baseline: &NodesBaseline,
    work: impl Fn(&HostBaseline, &Node) -> Result<()> + Sync,
) -> Result<()> {
    std::thread::scope(|scope| {
        let work = &work;
        let hosts = baseline.hosts.iter().zip(lab.all());
        let threads: Vec<_> = hosts.map(|(host, node)| scope.spawn(move || work(host, &node))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

/// Tier 2 keeps its pods where it can, because replacing them takes longer than most tests do.
impl Restore for Nodes {
    type Baseline = NodesBaseline;

    fn record_baseline(&self) -> Result<NodesBaseline> {
        let objects = eventually(|| {
            let objects = Objects::list(&self.cluster)?;
            ensure!(objects.are_ready(), "the lab has not settled: {objects:#?}");
            Ok(objects)
        })?;
        let hosts = self.all().map(|node| HostBaseline::record(&node)).collect::<Result<_>>()?;
        Ok(NodesBaseline { objects, entries: Entries::list(&self.cluster)?, hosts })
    }

    fn restore(&self, baseline: &NodesBaseline) -> Result<()> {
        let cluster = &self.cluster;
        baseline.entries.remove_additions(cluster)?;
        // These go before the hosts are restored, so that nodevouch does not repair a daemon or taint a node meanwhile.
        objects::delete_nodevouch_objects(cluster, NODES_SETTLE_TIME)?;
        if self.all().any(|node| host::has_journal(&node)) {
            // An executor whose journal has been removed would carry out its NodeTransition again.
            cluster.run("delete nodetransitions --all")?;
        }
        on_each_host(self, baseline, HostBaseline::restore)?;

        within(NODES_SETTLE_TIME, || {
            let mut found = Objects::list(cluster)?;
            if found.workloads_differ(&baseline.objects) {
                self.install("--force-conflicts")?;
                found = Objects::list(cluster)?;
            }
            found.remove_additions(&baseline.objects, cluster)?;
            found.verify(&baseline.objects)
        })?;
        objects::delete_events(cluster)?;
        fs::write(cluster.state.path("audit.log"), "")?;
        on_each_host(self, baseline, |host, node| {
            within(NODES_SETTLE_TIME, || host.verify(node))?;
            host::empty_pod_logs(node)
        })
    }
}
