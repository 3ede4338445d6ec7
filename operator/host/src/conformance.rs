//! Reads the facts that a daemon's conformance is judged by: its unit files, its directories and its mounts.

use std::path::Path;

use nodevouch_api::{IdentityCheckSpec, Outcome};
use nodevouch_model::{
    facts::{ConformanceFacts, Unit},
    registry::layout,
    unit_file::search,
};

use crate::{files::Files, open_host::OpenHost, watch_set::WatchSet};

impl OpenHost {
    /// Reads what the conformance checks need. `unit` is `None` for a registry's session row, whose files are sought
    /// among the user units.
    pub(crate) async fn conformance(
        &self,
        spec: &IdentityCheckSpec,
        unit: Option<&Unit>,
        watches: &mut WatchSet,
    ) -> Result<ConformanceFacts, Outcome> {
        let mut files = self.files(watches);
        let mut facts = ConformanceFacts::default();
        match (unit, &spec.unit) {
            (Some(unit), _) if spec.conformance.is_some() => {
                facts = unit_files(&mut files, &search::SYSTEM, &unit.id, &unit.names)?;
                facts.entries =
                    files.entries(layout::of_identity(spec).map(|layout| layout.owner_paths()).unwrap_or_default())?;
            }
            (None, Some(name)) => facts = unit_files(&mut files, &search::USER, &name.qualified(), &[])?,
            _ => {}
        }
        if let Some(main) = watches.processes.first().filter(|_| spec.conformance.is_some()) {
            facts.mounts = main.mounts()?;
        }
        for name in &spec.replaces {
            let (replaced, _) = self.init.systemd.read_unit(&name.qualified(), &mut watches.units).await?;
            facts.replaced.push(replaced);
        }
        Ok(facts)
    }
}

/// Reads the unit file and the drop-ins that systemd would load now from the directories `roots`.
fn unit_files(files: &mut Files, roots: &[&str], id: &str, aliases: &[String]) -> Result<ConformanceFacts, Outcome> {
    let found =
        search::find(files, roots, id, aliases, |files, path| files.exists(path), |files, path| files.list(path))?;
    let mut facts = ConformanceFacts::default();
    for path in &found.files {
        facts.files.push((files.unit_file(path)?, files.text(Path::new(path))?));
    }
    facts.directories = found.directories.iter().map(|path| files.unit_file(path)).collect::<Result<_, _>>()?;
    Ok(facts)
}
