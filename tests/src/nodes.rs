//! Tier 2: real nodes, with the real image installed by Helm.

use std::{fs, path::Path};

use anyhow::{Result, ensure};

use crate::{
    Cluster, is_root,
    network::node_name,
    node::{Node, rootfs::Rootfs},
    package::IMAGE,
    shell::{Run, eventually, step},
    tools::Tool,
};

pub struct Nodes {
    pub cluster: Cluster,
    rootfs: Rootfs,
    count: u8,
}

/// The options for Helm that set the lab's image, and enable the executor.
pub(crate) fn chart_options() -> String {
    let executor = "--set executor.enabled=true,executor.allowReboot=true,executor.allowedUnits={containerd,kubelet,ssh,dbus,prometheus-*,lab-*,acme-*,bench@*}";
    format!("--set image.repository={},image.tag={} {executor}", IMAGE.0, IMAGE.1)
}

impl Nodes {
    pub fn require_root() -> Result<()> {
        ensure!(
            is_root(),
            "nodes need root, for their namespaces and cgroups; without --nodes the lab needs no privileges"
        );
        Ok(())
    }

    /// Boots `count` nodes and installs the chart. `program` is `nodevouch-lab`, and `image` is the product's image
    /// archive.
    pub fn start(program: &Path, count: u8, image: &Path) -> Result<Self> {
        let lab = Self::boot(program, count, &[image])?;
        step("Installing the chart", || lab.install(""))?;
        Ok(lab)
    }

    /// Starts a cluster whose nodes have these image archives imported, and installs no chart.
    pub fn boot(program: &Path, count: u8, images: &[&Path]) -> Result<Self> {
        Self::require_root()?;
        let rootfs = Rootfs::get()?;
        let names = (1..=count).map(node_name).collect::<Vec<_>>();
        Tool::Kubelet.path()?;
        let lab = Self { cluster: Cluster::start(program, &names)?, rootfs, count };
        step(&format!("Booting {}", names.join(", ")), || {
            [Tool::ControllerManager, Tool::Scheduler]
                .into_iter()
                .try_for_each(|tool| lab.cluster.plane.start(&lab.cluster.state, tool))?;
            lab.all().try_for_each(|node| node.install().and_then(|()| node.boot()))?;
            for node in lab.all() {
                eventually(|| node.run("ctr version"))
                    .map_err(|error| error.context(lab.cluster.state.log_tail(&node.name())))?;
                for archive in [&[lab.rootfs.pause_image.as_path()], images].concat() {
                    node.command("ctr --namespace k8s.io images import -")?.feed(&fs::read(archive)?)?;
                }
            }
            lab.all().try_for_each(|node| node.wait_until_ready())
        })?;
        Ok(lab)
    }

    /// Installs or upgrades the chart with the lab's image and an executor, and waits for its pods.
    pub fn install(&self, options: &str) -> Result<()> {
        self.cluster.install(&format!("{} --wait --timeout 3m {options}", chart_options()))
    }

    /// The node with this number, counting from 1.
    pub fn node(&self, number: u8) -> Node<'_> {
        Node { cluster: &self.cluster, rootfs: &self.rootfs, number }
    }

    pub fn all(&self) -> impl Iterator<Item = Node<'_>> {
        (1..=self.count).map(|number| self.node(number))
    }
}
