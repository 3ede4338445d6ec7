//! Reads what a daemon's conformance is judged by.

use std::path::Path;

use nodevouch_api::{IdentityCheckSpec, Outcome};
use nodevouch_model::{
    facts::{ConformanceFacts, Unit},
    registry::layout,
    unit_file::search,
};

use crate::{OpenHost, files::Files, wake::WatchSet};

impl OpenHost {
    /// `unit` is absent for a session row.
    pub(crate) async fn conformance(
        &mut self,
        proof: &IdentityCheckSpec,
        unit: Option<&Unit>,
        interest: &mut WatchSet,
    ) -> Result<ConformanceFacts, Outcome> {
        let (mut files, mut facts) = (self.files(interest), ConformanceFacts::default());
        match (unit, &proof.unit) {
            (Some(unit), _) if proof.conformance.is_some() => {
                facts = unit_files(&mut files, &search::SYSTEM, &unit.id, &unit.names)?;
                let loaded = unit.files.iter().filter(|path| Some(*path) != unit.source.as_ref());
                let found = facts.files.iter().map(|(file, _)| &file.path);
                facts.loaded = resolved(&mut files, loaded)? == resolved(&mut files, found)?;
                facts.entries =
                    files.entries(layout::of_identity(proof).map(|layout| layout.own()).unwrap_or_default())?;
            }
            (None, Some(name)) => facts = unit_files(&mut files, &search::USER, &name.qualified(), &[])?,
            _ => {}
        }
        if let Some(main) = interest.processes.first().filter(|_| proof.conformance.is_some()) {
            facts.mounts = main.mounts()?;
        }
        for name in &proof.replaces {
            facts.replaced.push(self.init.systemd.read_unit(&name.qualified(), &mut interest.units).await?.0);
        }
        Ok(facts)
    }
}

/// With merged /usr, one file has two paths.
fn resolved<'a>(
    files: &mut Files,
    paths: impl Iterator<Item = &'a String>,
) -> Result<Vec<std::path::PathBuf>, Outcome> {
    paths.map(|path| Ok(files.on_disk(Path::new(path))?.path)).collect()
}

fn unit_files(files: &mut Files, roots: &[&str], id: &str, aliases: &[String]) -> Result<ConformanceFacts, Outcome> {
    let found =
        search::find(files, roots, (id, aliases), |files, path| files.exists(path), |files, path| files.list(path))?;
    let mut facts = ConformanceFacts::default();
    for path in &found.files {
        // The date is taken after the text, so that it cannot be that of an earlier one.
        let text = files.text(Path::new(path))?;
        facts.files.push((files.unit_file(path, true)?, text));
    }
    facts.directories = found.directories.iter().map(|path| files.unit_file(path, false)).collect::<Result<_, _>>()?;
    Ok(facts)
}
