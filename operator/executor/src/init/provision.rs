//! Provisions a registry: installs its sysusers.d and tmpfiles.d fragments, and has the host's own tools apply them.

use nodevouch_api::{Cause, Provisioning, TransitionReason::ActionFailed};
use nodevouch_host::{HostRoot, Tree};
use nodevouch_model::registry::{
    layout::Layout,
    provision::{Site, TMPFILES, TOOLS},
    sysusers,
};

use super::systemd_bus::SystemdBus;
use crate::files;

/// The first version of systemd that accepts a tmpfiles.d line which only creates, and leaves what exists as it is.
const CREATE_ONLY_SINCE: u32 = 252;

/// Installs the fragments that the host lacks, and runs systemd-sysusers and systemd-tmpfiles on them.
pub(super) async fn run(
    systemd: &mut SystemdBus,
    host_root: HostRoot,
    site: &Site,
    decided: &Provisioning,
) -> Result<(), Cause> {
    let table = &site.table;
    let name = format!("{}.conf", table.prefix);
    if site.complete {
        return Ok(());
    }
    let create_only = systemd.version().await? >= CREATE_ONLY_SINCE;
    let install = |directory: &str, text: String| {
        files::install(host_root, &format!("{directory}/{name}"), &text).map_err(|why| ActionFailed.because(why))
    };
    if !site.has_sysusers {
        install(sysusers::DIRECTORIES[0], sysusers::render(table, decided.quarantine_days))?;
    }
    if !site.has_tmpfiles {
        install(TMPFILES[0], Layout::tmpfiles(table, create_only))?;
    }
    // Given a bare file name, each tool looks the fragment up as it does at boot, and applies no other.
    for (tool, arguments) in TOOLS.into_iter().zip([&[&*name][..], &["--create", &name]]) {
        let program = Tree::at(host_root.root()).and_then(|mut tree| tree.files().program(tool)).ok().flatten();
        let program = program.ok_or_else(|| ActionFailed.because(format!("the node has no {tool}")))?;
        systemd.run_once(&format!("nodevouch-{tool}.service"), &program, arguments).await?;
    }
    Ok(())
}
