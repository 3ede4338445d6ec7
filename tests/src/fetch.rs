//! `cargo lab fetch`.

use anyhow::Result;

use crate::{
    node::rootfs::Rootfs,
    tools::{Tool, lua, prometheus},
    vm::{Guest, SecurityModule, qemu},
};

/// Fetches now what the tests would otherwise fetch when they first need it.
pub fn fetch() -> Result<()> {
    for tool in [Tool::Etcd, Tool::ApiServer, Tool::Kubectl, Tool::Helm, Tool::Kubelet] {
        tool.path()?;
    }
    lua()?;
    prometheus("prometheus")?;
    if crate::is_root() {
        Rootfs::get()?;
        qemu()?;
        Guest::get(SecurityModule::Apparmor)?;
    }
    Ok(())
}
