//! Reads the facts that a daemon's conformance is judged by: its unit files, its directories and its mounts.

use std::path::Path;

use nodevouch_api::{IdentityCheckSpec, Outcome};
use nodevouch_model::{
    facts::{ConformanceFacts, Unit},
    registry::layout,
    unit_file::search,
};

use crate::{cached::Cached, files::Files, open_host::OpenHost, watch_set::WatchSet};

/// The last read of a unit's files, by the unit's name and its aliases.
pub(crate) type ConformanceCache = Cached<(String, Vec<String>), ConformanceFacts>;

impl OpenHost {
    /// Reads what the conformance checks need. `unit` is `None` for a registry's session row, whose files are sought
    /// among the user units.
    pub(crate) async fn conformance(
        &self,
        spec: &IdentityCheckSpec,
        unit: Option<&Unit>,
        cache: &mut ConformanceCache,
        watches: &mut WatchSet,
    ) -> Result<ConformanceFacts, Outcome> {
        let mut files = self.files(watches);
        let mut facts = ConformanceFacts::default();
        match (unit, &spec.unit) {
            (Some(unit), _) if spec.conformance.is_some() => {
                // systemd lists a unit's names in no fixed order.
                let mut names = unit.names.clone();
                names.sort();
                let read = |files: &mut Files, (id, names): &(String, Vec<String>)| {
                    unit_files(files, &search::SYSTEM, id, names)
                };
                facts = cache.get(&mut files, (unit.id.clone(), names), read)?;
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
