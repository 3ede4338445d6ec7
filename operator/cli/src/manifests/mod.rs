//! Reads declarations from files, as `kubectl apply -f` would, and refuses what the API server would refuse.

mod document;
mod transitions;

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
};

use nodevouch_api::{
    API_VERSION, DeclarationKey, GROUP, IdentityRegistrySpec, InvalidSpec, Kind, ObjectName, Spec, printable,
};
use nodevouch_model::plan::{Declaration, Declarations};
use walkdir::WalkDir;

use self::document::Node;
use crate::{BAD_INPUT, fail};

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

#[derive(Default)]
pub struct Manifests {
    pub declarations: Declarations,
    /// Each one's file and document.
    origins: BTreeMap<DeclarationKey, (String, Node)>,
    /// The objects of transitions, which only the lint has a use for.
    pub transitions: Vec<transitions::Found>,
    errors: Vec<Error>,
}

pub struct Error(String);

impl Error {
    pub fn general(message: &str) -> Self {
        Self(message.to_owned())
    }
}

pub fn refuse(errors: &[Error]) -> ExitCode {
    errors.iter().fold(BAD_INPUT.into(), |_, error| fail(BAD_INPUT, error))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(&self.0, 1024).fmt(f)
    }
}

impl Args {
    /// Gives every error, and not only the first.
    pub fn read(&self) -> Result<Manifests, Vec<Error>> {
        self.read_unless(|manifests| manifests.declarations.is_empty())
    }

    /// The same, where a proposal or a policy by itself is enough.
    pub fn read_any(&self) -> Result<Manifests, Vec<Error>> {
        self.read_unless(Manifests::is_empty)
    }

    fn read_unless(&self, is_empty: fn(&Manifests) -> bool) -> Result<Manifests, Vec<Error>> {
        let manifests = self.read_from(&self.files)?;
        if is_empty(&manifests) { Err(vec![Error(format!("the input has no {}", kinds()))]) } else { Ok(manifests) }
    }

    /// Other files, read in the same way. They may declare nothing.
    pub fn read_from(&self, files: &[PathBuf]) -> Result<Manifests, Vec<Error>> {
        if !std::ptr::eq(files, &*self.files)
            && [files, &self.files].iter().all(|paths| paths.iter().any(|path| path == Path::new("-")))
        {
            return Err(vec![Error::general("standard input can be read only once")]);
        }
        let mut manifests = Manifests::default();
        for path in files {
            if path == Path::new("-") {
                manifests.read_file("standard input", Ok(std::io::stdin()));
            } else if path.is_dir() {
                manifests.read_directory(path, self.recursive);
            } else {
                manifests.read_file(&path.to_string_lossy(), File::open(path));
            }
        }
        if manifests.errors.is_empty() { Ok(manifests) } else { Err(manifests.errors) }
    }
}

impl Manifests {
    pub fn is_empty(&self) -> bool {
        self.declarations.is_empty() && self.transitions.is_empty()
    }

    /// An error about a declaration that was read.
    pub fn error(&self, key: &DeclarationKey, message: &str) -> Error {
        let (file, line) = self.locate(key, "");
        Error(format!("{file}:{line}: {key}: {message}"))
    }

    /// The file and the line of a field, such as `spec.daemons[2].id`.
    pub fn locate(&self, key: &DeclarationKey, field: &str) -> (&str, u64) {
        self.origins.get(key).map_or(("", 0), |(file, object)| (file, object.line_of(field)))
    }

    pub fn annotation(&self, key: &DeclarationKey, name: &str) -> Option<&str> {
        self.origins.get(key)?.1.get("metadata")?.get("annotations")?.text(name)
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
                    self.read_file(&path.to_string_lossy(), File::open(&path))
                }
                Ok(_) => {}
                Err(error) => self.errors.push(Error(error.to_string())),
            }
        }
    }

    fn read_file(&mut self, file: &str, reader: std::io::Result<impl Read>) {
        match bounded(reader).and_then(|bytes| document::parse(&bytes)) {
            Ok(documents) => documents.iter().for_each(|document| self.read_object(file, document)),
            Err(error) => self.errors.push(Error(format!("{file}: {error}"))),
        }
    }

    fn read_object(&mut self, file: &str, object: &Node) {
        if object.text("kind").is_some_and(|kind| kind.ends_with("List"))
            && let Some(items) = object.get("items")
        {
            return items.items().iter().for_each(|item| self.read_object(file, item));
        }
        let at = |field: &str| format!("{file}:{}", object.line_of(field));
        if object.items().iter().any(|item| item.get("apiVersion").is_some()) {
            return self
                .errors
                .push(Error(format!("{}: a document must be one object; put several in a kind: List", at(""))));
        }
        if let Some(read) = transitions::read(file, object) {
            return match read {
                Ok(found) => self.transitions.push(found),
                Err(InvalidSpec { field, problem }) => {
                    self.errors.push(Error(format!("{}: {field}: {problem}", at(&field))))
                }
            };
        }
        match declaration(object) {
            Ok(None) => {}
            Ok(Some((key, declaration))) => match self.origins.get(&key) {
                Some(_) if self.declarations.get(&key) == Some(&declaration) => {}
                Some((first, other)) => self.errors.push(Error(format!(
                    "{}: {key} is declared differently at {first}:{}",
                    at(""),
                    other.line_of("")
                ))),
                None => {
                    self.origins.insert(key.clone(), (file.into(), object.clone()));
                    self.declarations.insert(key, declaration);
                }
            },
            Err((field, problem)) => self.errors.push(Error(format!("{}: {field}: {problem}", at(&field)))),
        }
    }
}

fn bounded(reader: std::io::Result<impl Read>) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match reader.and_then(|reader| reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > MAX_BYTES => Err(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)),
        Ok(_) => Ok(bytes),
        Err(error) => Err(error.to_string()),
    }
}

/// A unit file or a fragment, under the same limit as a manifest.
pub fn text(path: &Path) -> Result<String, Error> {
    let bytes = bounded(File::open(path)).map_err(|error| Error(format!("{}: {error}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn kinds() -> String {
    <Kind as strum::VariantArray>::VARIANTS.iter().map(Kind::to_string).collect::<Vec<_>>().join(" or ")
}

/// Nothing, for an object that is someone else's. An error is a field and its problem.
///
/// Whatever looks meant for us must be read or refused: to skip a misspelt declaration would be to pass without it.
fn declaration(object: &Node) -> Result<Option<(DeclarationKey, Declaration)>, (String, String)> {
    let refuse = |field: &str, problem: String| Err((field.to_owned(), problem));
    let (version, kind) = (object.text("apiVersion"), object.text("kind"));
    let ours = version.is_some_and(|version| version.split('/').next() == Some(GROUP));
    let kind = match (kind, kind.and_then(|kind| kind.parse::<Kind>().ok())) {
        (_, Some(kind)) if version == Some(API_VERSION) => kind,
        (_, Some(kind)) => return refuse("apiVersion", format!("must be {API_VERSION} for a {kind}")),
        (Some("NodeReport" | "NodeTransition"), _) => return Ok(None),
        (found, _) if ours => {
            return refuse("kind", format!("must be {}, but is {:?}", kinds(), found.unwrap_or_default()));
        }
        (None, _) if object.get("spec").is_some() => {
            return refuse("kind", "is missing, so this is no Kubernetes object".into());
        }
        _ => return Ok(None),
    };
    if let Some(field) = stray_field(object) {
        return refuse(field, format!("is not a field of a {kind}; does it belong under spec?"));
    }
    let name = object.get("metadata").and_then(|metadata| metadata.text("name"));
    let name = match name.map(|name| ObjectName::try_from(name.to_owned())) {
        Some(Ok(name)) => name,
        Some(Err(problem)) => return refuse("metadata.name", problem),
        None => return refuse("metadata.name", "must be given, as a string".into()),
    };
    match Spec::parse(kind, &object.get("spec").map(Node::to_json).unwrap_or_default()) {
        Ok(spec) => Ok(Some((DeclarationKey::new(kind, &name), Declaration::offline(spec)))),
        Err(invalid) => Err((invalid.field, invalid.problem)),
    }
}

fn stray_field(object: &Node) -> Option<&str> {
    object.keys().find(|key| !["apiVersion", "kind", "metadata", "spec", "status"].contains(key))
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
            let saved = read(&format!("\u{feff}{}", pieces.concat().replace('\n', "\r\n")));
            prop_assert_eq!((declarations, errors.len()), (saved.0, saved.1.len()));
            prop_assert!(errors.iter().all(|error| error.starts_with("file") && !error.contains(char::is_control)));
        }
    }
}
