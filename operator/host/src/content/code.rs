//! Finds the executables and libraries that a daemon's processes run, and which of them have been replaced on disk.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::CStr,
    fs::{self, File, Metadata},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use elf::{ElfStream, abi, endian::AnyEndian};
use nodevouch_api::{FileRole, Outcome, Reason, ReceiptCheckSpec};
use nodevouch_model::{
    Moment,
    facts::{Code, DaemonFacts, FileContent, Launch, ReplacedCode, Unit},
    interpreters, known_files,
};

use super::{
    file::{self, SizeAndMtime},
    image::{Image, inode_at, is_gone},
    launch,
    maps::Mapping,
    processes::{self, LEAST_AGE, Member, STARTUP},
};
use crate::{
    digests::Digests,
    files::{Files, Opened, begin, file_id},
    open_host::OpenHost,
    process::{self, ProcessHandle},
};

/// The maximum number of scripts of one daemon that are followed. Those of the oldest processes come first.
const MAX_SCRIPTS: usize = 256;

/// All that the result of [`read`] depends on, besides the files that it reads.
#[derive(PartialEq)]
pub(super) struct CodeRequest {
    /// The main process comes first.
    members: Vec<Member>,
    launch: Launch,
    /// The `executable.path` of each StartupReceipt.
    declared: Vec<PathBuf>,
    /// The minute since boot, while some code is replaced. A daemon can unload a library and load its next version with
    /// no change to anything else here.
    minute: Option<u64>,
}

/// What a daemon's processes run.
#[derive(Clone, Default)]
pub(super) struct CodeInUse {
    pub(super) code: Arc<Code>,
    /// The path of each script, and when the oldest process that runs it started.
    pub(super) scripts: BTreeMap<String, Moment>,
    /// The main process is an interpreter, and its unit starts another file, which is therefore a script.
    pub(super) interprets_its_program: bool,
    /// Those of `scripts` that the main process runs.
    pub(super) main_scripts: Vec<String>,
    /// The main process's executable, if it is a well-known daemon. Any other may read its configuration again by itself.
    pub(super) well_known: Option<PathBuf>,
    /// The configuration that such a daemon's command line names.
    pub(super) named_configuration: BTreeSet<String>,
    pub(super) libraries: Arc<Libraries>,
}

/// The libraries that a daemon has mapped since its start. The error says why a library's path cannot be looked up.
pub(super) type Libraries = BTreeMap<Mapping, Result<MappedFile, Outcome>>;

/// What is on disk at the path of a mapped file.
pub(super) struct MappedFile {
    pub(super) size_and_mtime: SizeAndMtime,
    /// The error is `Hashing` while a large file is being read.
    pub(super) content: Result<FileContent, Outcome>,
}

/// How the processes that a restart would replace use one mapped file.
struct Usage {
    role: FileRole,
    /// When the oldest of them started.
    since: Moment,
    /// One of those processes, through which to look at the daemon's own mounts.
    pid: u32,
}

impl OpenHost {
    /// `None` if the daemon has no process that has settled. `was_stale` says that the last read found replaced code.
    pub(super) async fn code_request(
        &self,
        receipts: &[ReceiptCheckSpec],
        daemon: &DaemonFacts,
        was_stale: bool,
    ) -> Result<Option<CodeRequest>, Outcome> {
        let Some(main) = daemon.processes.first().filter(|main| daemon.at >= main.started + LEAST_AGE) else {
            return Ok(None);
        };
        let members = processes::members(daemon, main, &self.unit_processes(daemon).await?);
        let declared = receipts.iter().filter_map(|receipt| receipt.executable.as_ref()?.path.as_deref());
        let has_main = members.first().is_some_and(|first| first.pid == main.id.pid);
        Ok(has_main.then(|| CodeRequest {
            members,
            launch: daemon.supervisor.unit().and_then(Unit::launch).cloned().unwrap_or_default(),
            declared: declared.map(PathBuf::from).collect(),
            minute: was_stale.then_some(daemon.at.0.as_secs() / 60),
        }))
    }
}

pub(super) fn read(files: &mut Files, digests: &Digests, request: &CodeRequest) -> Result<CodeInUse, Outcome> {
    let mut reader = CodeReader { files, digests, request, code: Code::default(), is_gone: BTreeMap::new() };
    let mut running = CodeInUse::default();
    let mut usages = BTreeMap::<Mapping, Usage>::new();
    for (index, member) in request.members.iter().enumerate() {
        let is_main = index == 0;
        let Some(handle) = ProcessHandle::open(member.pid)? else { continue };
        let image = match Image::read(&handle) {
            Ok(Some(image)) => image,
            Err(fault) if !member.survives_restart => return Err(fault),
            Ok(None) | Err(_) => continue,
        };
        let mut is_stale = false;
        for mapping in &image.mappings {
            let role = image.role_of(mapping);
            is_stale |= reader.is_gone(mapping, role);
            if !member.survives_restart {
                let usage =
                    usages.entry(mapping.clone()).or_insert(Usage { role, since: member.started, pid: member.pid });
                usage.since = usage.since.min(member.started);
            }
        }
        reader.code.stale_processes += u32::from(is_stale && !is_main);
        if member.survives_restart {
            continue;
        }
        let argv = handle.arguments()?.unwrap_or_default();
        if is_main {
            reader.read_main(&image, Path::new(argv.first().map_or("", String::as_str)))?;
            let name = image.executable.path.file_name().unwrap_or_default().to_string_lossy();
            let program = request.launch.program.as_deref().and_then(|path| path.rsplit('/').next());
            running.interprets_its_program = interpreters::is_interpreter(&name)
                && !reader.code.is_started_directly
                && program.is_some_and(|program| !interpreters::is_interpreter(program));
            if !request.launch.has_own_root && known_files::is_well_known(&image.executable.path) {
                let exists = |path: &str| reader.files.exists(path) == Ok(true);
                let named = known_files::named_configuration([&argv, &request.launch.argv], exists);
                running.named_configuration = named.into_iter().map(Into::into).collect();
                running.well_known = Some(image.executable.path.clone());
            }
        }
        if !member.is_long_lived {
            continue;
        }
        for script in launch::scripts_of_process(reader.files, &handle, &argv, &image.executable.path)? {
            if running.scripts.len() < MAX_SCRIPTS {
                running.main_scripts.extend(is_main.then(|| script.clone()));
                running.scripts.entry(script).or_insert(member.started);
            }
        }
    }
    running.libraries = reader.read_mapped_files(&usages).into();
    running.code = reader.code.into();
    Ok(running)
}

/// The state of one call of [`read`].
struct CodeReader<'a, 'b> {
    files: &'a mut Files<'b>,
    digests: &'a Digests,
    request: &'a CodeRequest,
    code: Code,
    /// The answers of [`Self::is_gone`] so far.
    is_gone: BTreeMap<Mapping, bool>,
}

impl CodeReader<'_, '_> {
    /// Like [`is_gone`], and remembers the answer.
    fn is_gone(&mut self, mapping: &Mapping, role: FileRole) -> bool {
        *self.is_gone.entry(mapping.clone()).or_insert_with(|| is_gone(self.files, mapping, role))
    }

    /// Follows the paths through which the main process may have been started, to see where they lead now.
    fn read_main(&mut self, main: &Image, argv0: &Path) -> Result<(), Outcome> {
        let CodeRequest { launch, declared, .. } = self.request;
        let running = &main.executable.path;
        if launch.has_own_root {
            return Ok(());
        }
        let program = launch.program.as_deref().map(Path::new);
        if let Some(program) = program {
            let on_disk = self.files.on_disk(program)?;
            self.code.is_started_directly = on_disk.file == Some(main.executable_id);
            // The link may have been repointed already. Comparing names alone would take k3s's launcher for such a
            // link.
            let is_link_to_next_version = on_disk.path != program
                && on_disk.has_replaced(program, &main.process, running, argv0)
                && launch::is_other_version(&on_disk.path, running);
            if self.code.is_started_directly || is_link_to_next_version {
                self.code.stable_path = Some(program.into());
            }
        }
        let mut others = if self.code.is_started_directly { Vec::new() } else { launch::through_current(running) };
        // The file that the unit starts may be a launcher, so it is compared by its content and not here.
        others.extend(Some(argv0.to_owned()).filter(|path| path.is_absolute() && Some(&**path) != program));
        for path in others.iter().chain(declared) {
            let on_disk = self.files.on_disk(path)?;
            let is_running = on_disk.file == Some(main.executable_id);
            let is_replaced =
                !is_running && on_disk.file.is_some() && on_disk.has_replaced(path, &main.process, running, argv0);
            if is_replaced {
                self.add_replaced(FileRole::Executable, &on_disk.path, Some(path));
            }
            if (is_running || is_replaced) && path != running {
                self.code.stable_path.get_or_insert_with(|| path.clone());
            }
        }
        if program.is_none() || !launch::is_versioned(running) {
            self.code.stable_path.get_or_insert_with(|| running.clone());
        }
        Ok(())
    }

    /// Sorts the files that the daemon's own processes have mapped into the current and the replaced ones. Returns the
    /// current libraries.
    fn read_mapped_files(&mut self, usages: &BTreeMap<Mapping, Usage>) -> Libraries {
        let mut libraries = BTreeMap::new();
        let started = self.request.members.first().map(|main| main.started).unwrap_or_default();
        let mut current = Some(Vec::new());
        for (mapping, usage) in usages {
            let path = &mapping.path;
            if self.is_gone(mapping, usage.role) {
                let successor = self.successor(path);
                self.add_replaced(usage.role, path, successor.as_deref());
            } else if mapping.is_deleted || known_files::is_temporary(path) || self.request.launch.has_own_root {
                continue;
            } else if let Ok(Some(link)) = self.repointed_soname(path, usage) {
                self.add_replaced(usage.role, &link, Some(&link));
            } else if usage.since <= started + STARTUP {
                let Some(file) = self.mapped_file(mapping, usage).transpose() else { continue };
                match file.as_ref().and_then(|file| file.content.as_ref()) {
                    Ok(content) => current.iter_mut().for_each(|current| current.extend(content.public_digest())),
                    Err(outcome) if outcome.reason == Reason::Hashing => current = None,
                    // The next check tries to read it again.
                    Err(_) => self.files.forbid_caching(),
                }
                if usage.role == FileRole::Library {
                    libraries.insert(mapping.clone(), file);
                }
            }
        }
        self.code.current = current;
        libraries
    }

    /// `None` if the host has no regular file at the mapping's path, or another one than the daemon sees there.
    fn mapped_file(&mut self, mapping: &Mapping, usage: &Usage) -> Result<Option<MappedFile>, Outcome> {
        let path = &mapping.path;
        let walk = self.files.walk(path)?;
        let Some((_, metadata)) = &walk.found else { return Ok(None) };
        if metadata.ino() != mapping.inode && sees_another_file(usage.pid, path, metadata) {
            return Ok(None);
        }
        let size_and_mtime = SizeAndMtime::of(metadata);
        let content = file::read(self.files, self.digests, usage.role, path, walk).transpose();
        Ok(content.map(|content| MappedFile { size_and_mtime, content }))
    }

    fn content(&mut self, role: FileRole, path: &Path) -> Result<Option<FileContent>, Outcome> {
        let walk = self.files.walk(path)?;
        file::read(self.files, self.digests, role, path, walk)
    }

    fn add_replaced(&mut self, role: FileRole, path: &Path, successor: Option<&Path>) {
        if self.code.replaced.iter().all(|known| known.path != path) {
            let successor = successor.filter(|_| !self.request.launch.has_own_root);
            let replacement = successor.map_or(Ok(None), |successor| self.content(role, successor));
            self.code.replaced.push(ReplacedCode { role, path: path.into(), replacement });
        }
    }

    /// Returns the path that a new process would load in place of a deleted file: the same one or, for `libx.so.1.2`,
    /// `libx.so.1`.
    fn successor(&mut self, deleted: &Path) -> Option<PathBuf> {
        let mut path = deleted.to_owned();
        while inode_at(self.files, &path).is_none() {
            if !path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so.")) {
                return None;
            }
            path.set_extension("");
        }
        Some(path)
    }

    /// Returns the path under which the loader finds a library, if that has come to lead to another file since the
    /// library was loaded. An upgrade may keep the old file, or move it aside.
    fn repointed_soname(&mut self, library: &Path, usage: &Usage) -> Result<Option<PathBuf>, Outcome> {
        if usage.role != FileRole::Library {
            return Ok(None);
        }
        let _call = begin(library)?;
        let Opened::File(file) = self.files.open(library)? else { return Ok(None) };
        let mapped = file.metadata().ok().map(|metadata| file_id(&metadata));
        let Some(link) = soname(file).map(|name| library.with_file_name(name)) else { return Ok(None) };
        let on_disk = self.files.on_disk(&link)?;
        let is_repointed = on_disk.file.is_some() && on_disk.file != mapped && on_disk.changed > usage.since;
        Ok(is_repointed.then_some(link))
    }
}

/// Whether a process has another file at `path` than the host has, as a snap does with its own mounts.
fn sees_another_file(pid: u32, path: &Path, on_host: &Metadata) -> bool {
    let in_its_root = process::directory(pid).join("root").join(path.strip_prefix("/").unwrap_or(path));
    let own = begin(&in_its_root).ok().and_then(|_call| fs::symlink_metadata(&in_its_root).ok());
    own.is_some_and(|own| file_id(&own) != file_id(on_host))
}

/// Reads the name under which programs ask for a library. `None` if it has none, or is no ELF file.
fn soname(file: File) -> Option<String> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(&file).ok()?;
    let offset = elf.dynamic().ok()??.iter().find(|entry| entry.d_tag == abi::DT_SONAME)?.d_val();
    let sections = elf.section_headers();
    let dynamic = sections.iter().find(|section| section.sh_type == abi::SHT_DYNAMIC)?;
    // The table of strings can have many megabytes, so only this one is read.
    let mut name = [0; 256];
    file.read_at(&mut name, sections.get(dynamic.sh_link as usize)?.sh_offset.checked_add(offset)?).ok()?;
    let name = CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?;
    (!name.contains('/')).then(|| name.to_owned())
}
