//! Reads declarations from files, as `kubectl apply -f` would, and refuses what the API server would refuse.

mod declaration;
mod document;
mod transitions;

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fmt,
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
};

use nodevouch_api::{DeclarationKey, IdentityRegistrySpec, InvalidSpec, Spec, TransitionPolicySpec, printable};
use nodevouch_evidence::open_input;
use nodevouch_model::{diagnostic::Place, plan::Declarations};
use walkdir::WalkDir;

use self::{declaration::kind_names, document::Yaml};
use crate::exit::{BAD_INPUT, fail};

/// The size limit of one input file.
const MAX_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A YAML or JSON file, a directory of them, or - for standard input. May be repeated
    #[arg(long = "filename", short, value_name = "FILE|DIR|-", required = true)]
    files: Vec<PathBuf>,
    /// Also read the subdirectories of a directory
    #[arg(long, short = 'R')]
    recursive: bool,
}

/// The nodevouch objects in a command's input files.
#[derive(Default)]
pub struct Manifests {
    pub declarations: Declarations,
    /// Where each declaration was read.
    origins: BTreeMap<DeclarationKey, Origin>,
    /// The proposals, approvals and policies.
    pub transitions: Vec<transitions::TransitionObject>,
    policy: Option<(TransitionPolicySpec, Origin)>,
    errors: Vec<Error>,
}

struct Origin {
    file: String,
    object: Yaml,
}

/// A message about input that cannot be used.
pub struct Error(String);

impl Error {
    /// Makes an error that is about no particular line.
    pub fn general(message: &str) -> Self {
        Self(message.to_owned())
    }
}

/// Prints every error, and returns the exit code for bad input.
pub fn refuse(errors: &[Error]) -> ExitCode {
    for error in errors {
        fail(BAD_INPUT, error);
    }
    BAD_INPUT.into()
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(&self.0, 1024).fmt(f)
    }
}

impl Args {
    /// Reads the input, which must have a declaration. Returns every error, and not only the first.
    pub fn read(&self) -> Result<Manifests, Vec<Error>> {
        self.read_non_empty(|manifests| manifests.declarations.is_empty())
    }

    /// Like [`Self::read`], but a proposal, an approval or a policy is also enough.
    pub fn read_any(&self) -> Result<Manifests, Vec<Error>> {
        self.read_non_empty(Manifests::is_empty)
    }

    fn read_non_empty(&self, is_empty: fn(&Manifests) -> bool) -> Result<Manifests, Vec<Error>> {
        let manifests = self.read_files(&self.files)?;
        if is_empty(&manifests) {
            Err(vec![Error(format!("the input has no {}", kind_names()))])
        } else {
            Ok(manifests)
        }
    }

    /// Reads other files than those of `--filename`, in the same way. They may declare nothing.
    pub fn read_from(&self, files: &[PathBuf]) -> Result<Manifests, Vec<Error>> {
        let has_stdin = |paths: &[PathBuf]| paths.iter().any(|path| path == Path::new("-"));
        if has_stdin(files) && has_stdin(&self.files) {
            return Err(vec![Error::general("standard input can be read only once")]);
        }
        self.read_files(files)
    }

    fn read_files(&self, files: &[PathBuf]) -> Result<Manifests, Vec<Error>> {
        let mut manifests = Manifests::default();
        for path in files {
            if path == Path::new("-") {
                manifests.read_file("standard input", Ok(std::io::stdin()));
            } else if path.is_dir() {
                manifests.read_directory(path, self.recursive);
            } else {
                manifests.read_file(&path.to_string_lossy(), open_input(path));
            }
        }
        if manifests.errors.is_empty() { Ok(manifests) } else { Err(manifests.errors) }
    }
}

impl Manifests {
    pub fn is_empty(&self) -> bool {
        self.declarations.is_empty() && self.transitions.is_empty()
    }

    /// Makes an error about a declaration, with its file and line.
    pub fn error(&self, key: &DeclarationKey, message: &str) -> Error {
        let (file, line) = self.locate(key, "");
        Error(format!("{file}:{line}: {key}: {message}"))
    }

    /// Returns the file and the line of a declaration's field, such as `spec.daemons[2].id`.
    pub fn locate(&self, key: &DeclarationKey, field: &str) -> (&str, u64) {
        self.origins.get(key).map_or(("", 0), |origin| (&origin.file, origin.object.line_of(field)))
    }

    pub fn policy(&self) -> Option<&TransitionPolicySpec> {
        self.policy.as_ref().map(|(spec, _)| spec)
    }

    /// Returns the file and the line of a field of the TransitionPolicy. `None` if the input has none.
    pub fn locate_in_policy(&self, field: &str) -> Option<Place> {
        self.policy.as_ref().map(|(_, origin)| Place::Line(origin.file.clone(), origin.object.line_of(field) as usize))
    }

    pub fn annotation(&self, key: &DeclarationKey, name: &str) -> Option<&str> {
        self.origins.get(key)?.object.get("metadata")?.get("annotations")?.text(name)
    }

    pub fn registries(&self) -> impl Iterator<Item = (&DeclarationKey, &IdentityRegistrySpec)> {
        self.declarations.iter().filter_map(|(key, declaration)| match &declaration.spec {
            Ok(Spec::Registry(spec)) => Some((key, spec)),
            _ => None,
        })
    }

    fn read_directory(&mut self, directory: &Path, recursive: bool) {
        let is_manifest =
            |path: &Path| matches!(path.extension().and_then(OsStr::to_str), Some("yaml" | "yml" | "json"));
        let entries = WalkDir::new(directory).min_depth(1).max_depth(if recursive { usize::MAX } else { 1 });
        for entry in entries.sort_by_file_name() {
            match entry.map(walkdir::DirEntry::into_path) {
                Ok(path) if is_manifest(&path) && !path.is_dir() => {
                    self.read_file(&path.to_string_lossy(), open_input(&path))
                }
                Ok(_) => {}
                Err(error) => self.errors.push(Error(error.to_string())),
            }
        }
    }

    fn read_file(&mut self, file: &str, reader: std::io::Result<impl Read>) {
        match read_bounded(reader).and_then(|bytes| document::parse(&bytes)) {
            Ok(documents) => documents.iter().for_each(|document| self.read_object(file, document)),
            Err(error) => self.errors.push(Error(format!("{file}: {error}"))),
        }
    }

    /// Adds the object in one document, or each item of a list. A problem is added to the errors.
    fn read_object(&mut self, file: &str, object: &Yaml) {
        if object.text("kind").is_some_and(|kind| kind.ends_with("List"))
            && let Some(items) = object.get("items")
        {
            for item in items.items() {
                self.read_object(file, item);
            }
        } else if let Err(error) = self.add_object(file, object) {
            self.errors.push(error);
        }
    }

    fn add_object(&mut self, file: &str, object: &Yaml) -> Result<(), Error> {
        let at = |field: &str| format!("{file}:{}", object.line_of(field));
        let locate = |InvalidSpec { field, problem }| Error(format!("{}: {field}: {problem}", at(&field)));
        if object.items().iter().any(|item| item.get("apiVersion").is_some()) {
            return Err(Error(format!("{}: a document must be one object; put several in a kind: List", at(""))));
        }
        if let Some(mut transition) = transitions::read(file, object).map_err(locate)? {
            if let Some(policy) = transition.policy.take() {
                if let Some((_, first)) = self.policy.as_ref().filter(|(first, _)| *first != policy) {
                    let first = format!("{}:{}", first.file, first.object.line_of(""));
                    return Err(Error(format!("{}: {} is declared differently at {first}", at(""), transition.name)));
                }
                self.policy = Some((policy, Origin { file: file.into(), object: object.clone() }));
            }
            self.transitions.push(transition);
            return Ok(());
        }
        let Some((key, declaration)) = declaration::read(object).map_err(locate)? else { return Ok(()) };
        match self.origins.get(&key) {
            // An exact repeat is harmless.
            Some(_) if self.declarations.get(&key) == Some(&declaration) => Ok(()),
            Some(Origin { file: first, object: other }) => {
                Err(Error(format!("{}: {key} is declared differently at {first}:{}", at(""), other.line_of(""))))
            }
            None => {
                self.origins.insert(key.clone(), Origin { file: file.into(), object: object.clone() });
                self.declarations.insert(key, declaration);
                Ok(())
            }
        }
    }
}

/// Reads to the end, and fails past [`MAX_BYTES`].
fn read_bounded(reader: std::io::Result<impl Read>) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match reader.and_then(|reader| reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > MAX_BYTES => Err(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)),
        Ok(_) => Ok(bytes),
        Err(error) => Err(error.to_string()),
    }
}

/// Reads a unit file or a sysusers.d fragment, under the same size limit as a manifest.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = read_bounded(open_input(path)).map_err(|error| Error(format!("{}: {error}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::*,
        sample::{Index, select},
        test_runner::RngSeed,
    };

    use super::*;

    const GOOD: [(&str, &str); 5] = [
        ("DaemonIdentity", "unit: d\n  user: root\n  sensitivity: [Routine]\n  maxUnverified: 10%"),
        ("StartupReceipt", "daemon: d\n  executable: {path: /bin/d}"),
        (
            "TrustBinding",
            "daemon: d\n  healthContract: c\n  sourceRuntime: d-{node}\n  keyFrom: {hostPath: /k}\n  maxSilence: 9s",
        ),
        ("TransitionProposal", "daemon: d\n  action: Restart\n  rollout: {maxUnavailable: 10%, soak: 1m}"),
        ("IdentityRegistry", "prefix: acme"),
    ];
    /// Pieces of YAML syntax with which to damage a manifest, separated by `|`.
    const PIECES: &str = "|&a |*a|<<: |!!str |- |? |: |,|[|]|{|}|'|\"|#|>|~|1e999|\n|\n---\n|\t| |\0|\x1b|é";

    fn read(text: &str) -> (Declarations, Vec<String>) {
        let mut manifests = Manifests::default();
        manifests.read_file("file", Ok(text.as_bytes()));
        (manifests.declarations, manifests.errors.iter().map(Error::to_string).collect())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_damaged_manifest_is_read_alike_however_it_was_saved_and_its_errors_are_plain(
            (kind, spec) in select(&GOOD[..]),
            edits in vec((any::<Index>(), select(Vec::from_iter(PIECES.split('|')))), 0..3)
        ) {
            let good = format!("apiVersion: nodevouch.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: d}}\nspec:\n  {spec}\n");
            prop_assert!(!edits.is_empty() || read(&good).1.is_empty(), "{:?}", read(&good).1);
            let mut pieces = Vec::from_iter(good.chars().map(String::from));
            edits.iter().for_each(|(at, piece)| *at.get_mut(&mut pieces) = piece.to_string());
            let (declarations, errors) = read(&pieces.concat());
            let (saved_declarations, saved_errors) = read(&format!("\u{feff}{}", pieces.concat().replace('\n', "\r\n")));
            prop_assert_eq!((declarations, errors.len()), (saved_declarations, saved_errors.len()));
            prop_assert!(errors.iter().all(|error| error.starts_with("file") && !error.contains(char::is_control)));
        }
    }
}
