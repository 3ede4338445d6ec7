//! What a report says of a daemon's files. No digest of a file that is not world-readable gets past this module.

use std::collections::BTreeMap;

use nodevouch_api::{
    FileChange, FileRole, Fingerprints, Outcome, PendingFile, PendingFiles, Reason, ReceiptCheckSpec, UnitEvidence,
    printable,
};
use nodevouch_evidence::Digest;
use nodevouch_model::facts::{FileContent, FileSet};

use super::comparison::{ComparedSet, Comparison};

/// One file that a restart would newly load.
struct Pending {
    file: PendingFile,
    /// What the approval is bound to: the file's digest, or what stands in for that. `None` if there is no content.
    version: Option<Digest>,
    /// What a node that has loaded the file has among its fingerprints. `None` if there is no telling.
    fingerprint: Option<Digest>,
}

impl Pending {
    fn new(role: FileRole, path: &str, change: FileChange, on_disk: Option<&FileContent>) -> Self {
        let public = on_disk.and_then(FileContent::public_digest);
        let file = PendingFile {
            role,
            path: printable(path, PendingFile::MAX_PATH),
            change,
            sha256: public.map(Digest::to_hex),
            syntax_error_line: on_disk.and_then(|file| file.syntax_error_line),
        };
        Self { file, version: on_disk.map(|file| file.private_version.unwrap_or(file.digest)), fingerprint: public }
    }
}

impl Comparison {
    /// Adds to a unit's evidence what a restart would newly load. If `is_running`, also adds what the daemon has
    /// loaded.
    pub fn add_to(&self, unit: &mut UnitEvidence, is_running: bool) {
        let is_hashing = |outcome: &Outcome| outcome.reason == Reason::Hashing;
        unit.files_changing = self.settles_at.is_some()
            || self.sets.iter().any(|compared| compared.set.content.as_ref().is_err_and(is_hashing))
            || self.replaced_code().iter().any(|code| code.replacement.as_ref().is_err_and(is_hashing))
            || self.code.iter().flat_map(|code| &code.uncompared_library).any(|(_, outcome)| is_hashing(outcome));
        unit.pending = self.pending_files().map(Into::into);
        unit.loaded = if is_running { self.loaded() } else { None };
    }

    fn loaded(&self) -> Option<Fingerprints> {
        let code = self.code.as_ref().ok()?.current.as_ref()?;
        let unchanged = self.sets.iter().filter(|compared| compared.differences.is_empty());
        let of_sets = unchanged.filter_map(|compared| fingerprint(&compared.set));
        Some(Fingerprints::of(of_sets.chain(code.iter().copied()).map(Digest::to_hex)))
    }

    fn pending_files(&self) -> Option<PendingFiles> {
        let mut pending = self.pending();
        if pending.is_empty() {
            return None;
        }
        pending.sort_by_key(|pending| (pending.file.syntax_error_line.is_none(), pending.file.clone()));
        // A change and a suspected change of the same content are the same to an approver.
        let line = |Pending { file, version, .. }: &Pending| {
            format!("{} {}\n", version.map(Digest::to_hex).unwrap_or_default(), file.path)
        };
        let id =
            Digest::in_domain("nodevouch.pending-files.v1", pending.iter().map(line).collect::<String>().as_bytes());
        let fingerprints: Option<Vec<_>> = pending.iter().map(|pending| Some(pending.fingerprint?.to_hex())).collect();
        Some(PendingFiles {
            id: format!("{:.24}", id.to_hex()),
            unlisted: pending.len().saturating_sub(PendingFiles::MAX_LISTED) as u32,
            files: pending.into_iter().take(PendingFiles::MAX_LISTED).map(|pending| pending.file).collect(),
            fingerprints: fingerprints.filter(|all| all.len() <= Fingerprints::MAX).map(Fingerprints::of),
        })
    }

    /// Each file that a restart would newly load, once.
    fn pending(&self) -> Vec<Pending> {
        let mut all = Vec::new();
        for ComparedSet { set, differences } in &self.sets {
            if set.content.as_ref().is_err_and(|outcome| outcome.reason != Reason::Hashing) {
                all.push(Pending::new(set.role, &set.name, FileChange::Unreadable, None));
            }
            let fingerprint = if differences.is_empty() { None } else { fingerprint(set) };
            for difference in differences {
                let on_disk = difference.on_disk.as_ref();
                // The mapped code may list an executable too, by its resolved path.
                let resolved =
                    on_disk.filter(|_| set.role == FileRole::Executable).map(|file| file.resolved.to_string_lossy());
                let path = resolved.as_deref().unwrap_or(&difference.path);
                all.push(Pending { fingerprint, ..Pending::new(set.role, path, difference.change, on_disk) });
            }
        }
        let unreadable = match &self.code {
            Ok(code) => {
                let library = code.uncompared_library.as_ref().filter(|(_, outcome)| outcome.reason != Reason::Hashing);
                library.map(|(path, _)| path.to_string_lossy())
            }
            Err(_) => Some("/proc/PID/maps".into()),
        };
        all.extend(unreadable.map(|path| Pending::new(FileRole::Library, &path, FileChange::Unreadable, None)));
        for code in self.replaced_code() {
            let change = match &code.replacement {
                Ok(None) => FileChange::Removed,
                Err(outcome) if outcome.reason != Reason::Hashing => FileChange::Unreadable,
                Ok(Some(_)) | Err(_) => FileChange::Changed,
            };
            let on_disk = code.replacement.as_ref().ok().and_then(Option::as_ref);
            all.push(Pending::new(code.role, &code.path.to_string_lossy(), change, on_disk));
        }
        let by_path: BTreeMap<_, _> = all.into_iter().map(|pending| (pending.file.path.clone(), pending)).collect();
        by_path.into_values().collect()
    }

    /// Returns a short hash of the files on disk that count for a receipt and have one of these roles. `None` if there
    /// are none.
    pub(in crate::daemon) fn short_hash(&self, spec: &ReceiptCheckSpec, roles: &[FileRole]) -> Option<String> {
        let sets = self.of_receipt(Some(spec)).map(|compared| &compared.set).filter(|set| roles.contains(&set.role));
        let files = sets.filter_map(|set| set.content.as_ref().ok()).flat_map(|content| &content.files);
        let listing: String = files.collect::<BTreeMap<_, _>>().into_iter().map(public_line).collect();
        (!listing.is_empty()).then(|| format!("{:.12}", Digest::of(listing.as_bytes()).to_hex()))
    }
}

/// Returns a file's path, with its digest if that may be shown.
fn public_line((path, file): (&String, &FileContent)) -> String {
    format!("{} {path}\n", file.public_digest().map(Digest::to_hex).unwrap_or_default())
}

/// Returns what two nodes have in common if the set has the same content on both. `None` unless all of it is
/// world-readable.
fn fingerprint(set: &FileSet) -> Option<Digest> {
    let files = &set.content.as_ref().ok()?.files;
    if files.values().any(|file| file.public_digest().is_none()) {
        return None;
    }
    // An executable has the same fingerprint here as among the mapped code.
    if set.role == FileRole::Executable {
        return files.values().next()?.public_digest();
    }
    let listing: String = files.iter().map(public_line).collect();
    Some(Digest::in_domain(&set.name, listing.as_bytes()))
}
