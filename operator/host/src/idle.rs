//! Reads what a socket-activated service that has no process would run.

use std::{fs::File, io::Read, path::Path};

use nodevouch_api::{Outcome, ReceiptCheckSpec};
use nodevouch_model::{
    facts::{IdleFacts, Unit, UnitDefinition},
    known_programs,
    trust::anyone_can_read,
};

use crate::{
    fault::fault,
    files::{Files, Opened, ownerships},
    hung::Call,
    open_host::OpenHost,
    watch_set::WatchSet,
};

impl OpenHost {
    pub(crate) fn idle_receipt(
        &self,
        spec: &ReceiptCheckSpec,
        unit: &Unit,
        definition: UnitDefinition,
        watches: &mut WatchSet,
    ) -> Result<IdleFacts, Outcome> {
        let mut files = self.files(watches);
        let mut facts = IdleFacts { definition, ..Default::default() };
        let Some(launch) = unit.launch().filter(|launch| !launch.has_own_root) else { return Ok(facts) };
        let Some(started) = launch.program.as_deref().map(Path::new) else { return Ok(facts) };
        let declared = spec.executable.as_ref().and_then(|executable| executable.path.as_deref());
        facts.declared = declared.map(|path| files.on_disk(Path::new(path))).transpose()?;
        facts.program = if starts_another_program(&mut files, started)? {
            let is_passed_on =
                launch.argv.iter().flat_map(|argument| argument.split(' ')).any(|word| Some(word) == declared);
            facts.declared.clone().filter(|_| is_passed_on)
        } else {
            Some(files.on_disk(started)?)
        };
        let is_pinned = spec.executable.as_ref().is_some_and(|executable| !executable.sha256.is_empty());
        let Some(path) = facts.program.as_ref().filter(|_| is_pinned).map(|program| program.path.clone()) else {
            return Ok(facts);
        };
        let walk = files.walk(&path)?;
        if let Opened::File(file) = files.open_found(&path, &walk)? {
            let digest = Call::begin(&path).and_then(|_call| self.digests.of(file));
            facts.digest = digest.map_err(|error| fault(path.display(), error))?;
            facts.is_world_readable = anyone_can_read(&ownerships(walk));
            watches.hashing |= facts.digest.is_none();
        }
        Ok(facts)
    }
}

/// Whether the file is a script or a wrapper, so that the service's process ends up running some other file.
fn starts_another_program(files: &mut Files, path: &Path) -> Result<bool, Outcome> {
    let is_script = |mut file: File| {
        let mut start = [0; 2];
        Call::begin(path).and_then(|_call| file.read_exact(&mut start)).is_ok() && start == *b"#!"
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if known_programs::is_wrapper(&name) {
        return Ok(true);
    }
    Ok(match files.open(path)? {
        Opened::File(file) => is_script(file),
        Opened::Missing | Opened::NotRegular => false,
    })
}
