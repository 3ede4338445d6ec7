//! Finds the paths through which a daemon was started: its scripts, and the links that led to its executable.

use std::path::{Path, PathBuf};

use nodevouch_api::Outcome;
use nodevouch_model::{
    facts::Launch,
    interpreters::{self, Entry},
    known_files,
};

use crate::{files::Files, process::ProcessHandle};

/// Returns the absolute paths of the scripts in a unit's command line.
pub(super) fn scripts(launch: &Launch) -> Vec<String> {
    let directory = Path::new(launch.working_directory.as_deref().unwrap_or("/"));
    let path = |entry| match entry {
        // A variable may stand for options, for the script or for nothing. The process's command line has the answer.
        Entry::Script(script) if !script.contains('$') => absolute(directory, script),
        Entry::Script(_) | Entry::NodeModule(_) | Entry::PythonModule(_) => None,
    };
    let paths = interpreters::entries(&launch.argv).into_iter().filter_map(path);
    paths.filter(|path| !known_files::is_temporary(Path::new(path))).collect()
}

/// Returns the absolute paths or globs of the scripts that a process runs, given its command line and its executable.
pub(super) fn scripts_of_process(
    files: &mut Files,
    handle: &ProcessHandle,
    argv: &[String],
    executable: &Path,
) -> Result<Vec<String>, Outcome> {
    let mut paths = Vec::new();
    for entry in interpreters::entries(argv) {
        let Some(directory) = handle.read("cwd", |link| link.read_link())? else { break };
        let guesses = match entry {
            // This path is kept even if nothing is there, so that a removal counts. Any other may be one that the
            // process sees and the host does not, or may be relative to a directory that it has left.
            Entry::Script(script) if script.starts_with('/') && !known_files::is_temporary(Path::new(script)) => {
                paths.extend(absolute(&directory, script));
                continue;
            }
            Entry::Script(script) => vec![script.to_owned()],
            Entry::NodeModule(path) => {
                ["", ".js", "/package.json", "/index.js"].map(|end| format!("{path}{end}")).into()
            }
            Entry::PythonModule(name) => python_module(name, argv.first().map_or(executable, Path::new), executable),
        };
        for guess in guesses.iter().filter_map(|guess| absolute(&directory, guess)) {
            let without_glob = guess.split_once("/*").map_or(&*guess, |(directory, _)| directory);
            if files.exists(without_glob)? {
                paths.push(guess);
            }
        }
    }
    Ok(paths)
}

/// Returns the places where Python looks for a module by default, each as a file and as the files of a package. `argv0`
/// leads to the virtual environment, if there is one.
fn python_module(name: &str, argv0: &Path, executable: &Path) -> Vec<String> {
    let version = executable.file_name().unwrap_or_default().display();
    let mut directories = vec![".".to_owned(), "/usr/lib/python3/dist-packages".to_owned()];
    let prefix = argv0.ancestors().nth(2).filter(|_| argv0.is_absolute()).and_then(Path::to_str);
    for prefix in prefix.into_iter().chain(["/usr/local", "/usr"]) {
        directories.extend(["site", "dist"].map(|kind| format!("{prefix}/lib/{version}/{kind}-packages")));
    }
    let path = name.replace('.', "/");
    directories.iter().flat_map(|directory| [".py", "/*.py"].map(|end| format!("{directory}/{path}{end}"))).collect()
}

fn absolute(directory: &Path, path: &str) -> Option<String> {
    directory.join(path).components().collect::<PathBuf>().into_os_string().into_string().ok()
}

/// Returns `executable` with each of its directories in turn replaced by `current`. Snaps, k3s and many deployment
/// tools keep a link of that name beside the directories of their versions.
pub(super) fn through_current(executable: &Path) -> Vec<PathBuf> {
    let replace = |version: &Path| Some(version.parent()?.join("current").join(executable.strip_prefix(version).ok()?));
    executable.ancestors().skip(1).filter_map(replace).collect()
}

/// Whether one of the path's directories may be named after a version or a digest.
pub(super) fn is_versioned(executable: &Path) -> bool {
    let directories = executable.parent().into_iter().flatten().map(|name| name.to_string_lossy());
    let mut own_names = directories.filter(|name| !name.contains("-linux-") && !["lib32", "lib64"].contains(&&**name));
    own_names.any(|name| name.contains(|c: char| c.is_ascii_digit()))
}

/// Whether two paths differ in exactly one component, as those of two versions of a program do.
pub(super) fn is_other_version(one: &Path, other: &Path) -> bool {
    one.iter().count() == other.iter().count() && one.iter().zip(other).filter(|(one, other)| one != other).count() == 1
}
