//! Installs a registry's two fragments, and has the host's own tools apply them.

use nodevouch_api::{Cause, Provisioning, TransitionReason::ActionFailed};
use nodevouch_host::{HostRoot, Tree};
use nodevouch_model::registry::{
    layout::Layout,
    provision::{Site, TMPFILES, TOOLS},
    sysusers,
};

use super::systemd_bus::SystemdBus;
use crate::files;

/// The first that takes a line which only creates.
const CREATE_ONLY_SINCE: u32 = 252;

pub(super) async fn run(
    systemd: &mut SystemdBus,
    host_root: HostRoot,
    site: &Site,
    decided: &Provisioning,
) -> Result<(), Cause> {
    let (table, name) = (&site.table, format!("{}.conf", site.table.prefix));
    if site.complete {
        return Ok(());
    }
    let create_only = systemd.version().await? >= CREATE_ONLY_SINCE;
    for (installed, directory, text) in [
        (site.has_sysusers, sysusers::DIRECTORIES[0], sysusers::render(table, decided.quarantine_days)),
        (site.has_tmpfiles, TMPFILES[0], Layout::tmpfiles(table, create_only)),
    ] {
        if !installed {
            files::install(host_root, &format!("{directory}/{name}"), &text)
                .map_err(|why| ActionFailed.because(why))?;
        }
    }
    // A bare name is looked up as at boot, and nothing else is applied.
    for (tool, arguments) in TOOLS.into_iter().zip([&[&*name][..], &["--create", &name]]) {
        let program = Tree::at(host_root.root()).and_then(|mut tree| tree.files().program(tool)).ok().flatten();
        let program = program.ok_or_else(|| ActionFailed.because(format!("the node has no {tool}")))?;
        systemd.run_once(&format!("nodevouch-{tool}.service"), &program, arguments).await?;
    }
    Ok(())
}
