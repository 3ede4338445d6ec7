//! Searches a whole host for what is left of a registry's purged rows: files, units and processes.
//!
//! The search runs on a thread with idle priority, which gets the CPU only when nothing else wants it.

use std::{
    fs::{self, Metadata},
    io::{self, ErrorKind},
    mem::MaybeUninit,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    thread::{self, JoinHandle},
};

use nodevouch_api::{Outcome, PurgeCheckSpec};
use nodevouch_model::{
    facts::{Leftover, Scan},
    registry::purge,
    unit_file::{UnitText, search},
};
use thread_priority::{NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy};

use crate::{
    clock::now,
    fault::fault,
    files::{Files, Tree},
    mountinfo::mount_points,
    process,
    root::HostRoot,
};

/// The types of file system that store no files. They are not searched.
const PSEUDO_FILE_SYSTEMS: &str = "\
    autofs binfmt_misc bpf cgroup cgroup2 configfs debugfs devpts devtmpfs efivarfs fusectl mqueue nfsd nsfs proc \
    pstore rpc_pipefs securityfs selinuxfs sysfs tracefs fuse.lxcfs fuse.gvfsd-fuse fuse.portal";
/// The types of file system that are on another machine. They are not searched, unless one is the root.
const NETWORK_FILE_SYSTEMS: &str = "\
    9p afs beegfs ceph cifs davfs gfs2 glusterfs gpfs lustre nfs nfs4 ocfs2 smb3 virtiofs wekafs fuse.blobfuse2 \
    fuse.ceph-fuse fuse.gcsfuse fuse.glusterfs fuse.juicefs fuse.rclone fuse.s3fs fuse.sshfs";
/// Directories that are not searched, because the user and group ids in them are those of images and pods, not of this
/// host.
const CONTAINER_STORAGE: &str = "\
    /run/containerd /run/containers /run/crio /run/docker /run/k3s /var/lib/containerd /var/lib/containers \
    /var/lib/docker /var/lib/incus /var/lib/k0s/containerd /var/lib/kubelet/plugins /var/lib/kubelet/pods \
    /var/lib/lxc /var/lib/lxd /var/lib/machines /var/lib/rancher/k3s/agent/containerd \
    /var/lib/rancher/rke2/agent/containerd";

/// A purged row to search for, with the file of its own that the last search found.
pub type Sought = (PurgeCheckSpec, Option<PathBuf>);

/// A search in progress. Dropping it ends the search.
pub struct Search {
    thread: JoinHandle<Vec<(PurgeCheckSpec, Scan)>>,
    /// The thread has a weak reference to this, and stops once it is gone.
    _wanted: Arc<()>,
}

impl Search {
    pub fn start(host_root: HostRoot, sought: Vec<Sought>) -> io::Result<Self> {
        let wanted = Arc::new(());
        let still_wanted = Arc::downgrade(&wanted);
        let thread = thread::Builder::new().name("purge".into()).spawn(move || {
            // The disk's I/O schedulers take their idle class from this policy too.
            let idle = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
            let this_thread = thread_priority::thread_native_id();
            if let Err(error) = thread_priority::set_thread_priority_and_policy(this_thread, ThreadPriority::Min, idle)
            {
                tracing::warn!(%error, "cannot lower the priority of the purge's search");
            }
            let mounts = if matches!(host_root, HostRoot::Host) { "/proc/self/mountinfo" } else { "/proc/1/mountinfo" };
            run(host_root.root(), Path::new(mounts), &sought, &still_wanted)
        })?;
        Ok(Self { thread, _wanted: wanted })
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits for the search to end, and returns its result for each row.
    pub fn results(self) -> Vec<(PurgeCheckSpec, Scan)> {
        self.thread.join().unwrap_or_default()
    }
}

/// Searches for each row: first in the likely places, and then, for the rows with no leftover there, in every file.
fn run(root: &Path, mounts: &Path, sought: &[Sought], wanted: &Weak<()>) -> Vec<(PurgeCheckSpec, Scan)> {
    let began = now();
    let mut found: Vec<_> = sought.iter().map(|(spec, last)| find_quickly(root, spec, last.as_deref())).collect();
    let specs = sought.iter().map(|(spec, _)| spec);
    let mut undecided: Vec<_> = specs.clone().zip(&mut found).filter(|(_, found)| **found == Ok(None)).collect();
    let mut unreadable = None;
    if !undecided.is_empty() {
        unreadable = walk(root, mounts, &mut |path, file| {
            let ids = ids_with_access(root, path, file);
            for (_, found) in undecided.extract_if(.., |(spec, _)| ids.contains(&spec.id)) {
                *found = Ok(Some(Leftover::Owned(path.into())));
            }
            !undecided.is_empty() && wanted.strong_count() > 0
        });
    }
    // A row's leftover may be in the part that could not be read.
    if let Some(fault) = unreadable {
        for (_, found) in undecided {
            *found = Err(fault.clone());
        }
    }
    let ended = now();
    specs.zip(found).map(|(spec, found)| (spec.clone(), Scan { began, ended, found })).collect()
}

/// Looks for a leftover without walking the host: by name, at the file that the last search found, and in processes.
fn find_quickly(root: &Path, spec: &PurgeCheckSpec, last_found: Option<&Path>) -> Result<Option<Leftover>, Outcome> {
    let mut tree = Tree::at(root)?;
    if let Some(leftover) = find_by_name(&mut tree.files(), spec)? {
        return Ok(Some(leftover));
    }
    if let Some(path) = last_found
        && in_root(root, path)
            .symlink_metadata()
            .is_ok_and(|file| ids_with_access(root, path, &file).contains(&spec.id))
    {
        return Ok(Some(Leftover::Owned(path.into())));
    }
    Ok(process::with_id(spec.id)?.map(Leftover::Process))
}

/// Returns a file's user and group, and the users and groups that its ACLs name.
fn ids_with_access(root: &Path, path: &Path, file: &Metadata) -> Vec<u32> {
    let mut ids = vec![file.uid(), file.gid()];
    let default = file.is_dir().then_some("system.posix_acl_default");
    for name in default.into_iter().chain(["system.posix_acl_access"]) {
        // No attribute is larger than 64 KiB.
        let mut value = [MaybeUninit::uninit(); 1 << 16];
        let Ok((acl, _)) = rustix::fs::lgetxattr(in_root(root, path), name, &mut value) else { continue };
        // After a version of four bytes, each entry has a tag, permissions and an id. The id is -1 if it names no one.
        let (entries, _) = acl.get(4..).unwrap_or_default().as_chunks::<8>();
        ids.extend(entries.iter().map(|&[.., a, b, c, d]| u32::from_le_bytes([a, b, c, d])));
    }
    ids
}

/// Returns the path at which this process finds the host's `path`.
fn in_root(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// Looks for the row's directories and its script, and for a unit that uses the row.
fn find_by_name(files: &mut Files, spec: &PurgeCheckSpec) -> Result<Option<Leftover>, Outcome> {
    for (directory, stem) in purge::footprint(spec) {
        if let Some(name) =
            files.list(&directory)?.into_iter().flatten().find(|name| name.split('.').next() == Some(stem))
        {
            return Ok(Some(Leftover::Footprint(Path::new(&directory).join(name))));
        }
    }
    let mut directories: Vec<_> =
        search::SYSTEM.iter().chain(&search::USER).map(|root| (root.to_string(), true)).collect();
    while let Some((directory, is_top_level)) = directories.pop() {
        for name in files.list(&directory)?.into_iter().flatten() {
            let path = format!("{directory}/{name}");
            // A masked unit has no text, and does not use the account.
            let text = files.text(Path::new(&path))?;
            if !text.is_empty() && purge::is_used_by(spec, &name, &UnitText::parse([(&*path, &*text)])) {
                return Ok(Some(Leftover::Unit(path.into())));
            }
            if is_top_level && name.ends_with(".d") {
                directories.push((path, false));
            }
        }
    }
    Ok(None)
}

/// Visits every local file until `visit` returns `false`. Returns the first fault, if there was one.
///
/// The walk goes on past a fault, because finding a leftover says more than the fault does. What is skipped is never
/// touched, since a dead file server would hang even a `stat`.
fn walk(root: &Path, mounts: &Path, visit: &mut dyn FnMut(&Path, &Metadata) -> bool) -> Option<Outcome> {
    let mounts = match fs::read(mounts) {
        Ok(table) => mount_points(&table),
        Err(error) => return Some(fault(mounts.display(), error)),
    };
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    let storage: Vec<_> = CONTAINER_STORAGE.split_whitespace().map(Path::new).collect();
    let network = mounts
        .iter()
        .filter(|(path, type_)| is_in(NETWORK_FILE_SYSTEMS, type_) && *path != "/")
        .map(|(path, _)| &**path);
    let skipped: Vec<_> = network.chain(storage.iter().copied()).collect();
    // Each mount is walked from its own top, so that /dev/shm is reached and /dev is not.
    let local = mounts.iter().filter(|(path, type_)| {
        *path != "/" && !is_in(PSEUDO_FILE_SYSTEMS, type_) && !skipped.iter().any(|top| path.starts_with(top))
    });
    let mut pending: Vec<PathBuf> = local.map(|(path, _)| path.clone()).chain(["/".into()]).collect();
    let mut first_fault = None;
    while let Some(directory) = pending.pop() {
        // Returns whether to go on.
        let mut read = || -> io::Result<bool> {
            // A mount point may be a file. It is visited here, and `read_dir` then fails with `NotADirectory`.
            if !visit(&directory, &in_root(root, &directory).symlink_metadata()?) {
                return Ok(false);
            }
            for entry in fs::read_dir(in_root(root, &directory))? {
                let entry = entry?;
                let path = directory.join(entry.file_name());
                if mounts.contains_key(&path) || storage.contains(&&*path) {
                    continue;
                }
                match entry.metadata() {
                    Ok(file) if file.is_dir() => pending.push(path),
                    Ok(file) if !visit(&path, &file) => return Ok(false),
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
            Ok(true)
        };
        match read() {
            Ok(false) => break,
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                first_fault.get_or_insert_with(|| fault(directory.display(), error));
            }
            _ => {}
        }
    }
    first_fault
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_acl_gives_access_to_the_id_that_it_names() {
        let root = tempfile::tempdir().unwrap();
        let has_access = || {
            let file = root.path().metadata().unwrap();
            ids_with_access(root.path(), Path::new("/"), &file).contains(&600)
        };
        // The owner, the user 600, the group, the mask and the others.
        let entries = [(1u16, u32::MAX), (2, 600), (4, u32::MAX), (16, u32::MAX), (32, u32::MAX)];
        let entries = entries.map(|(tag, id)| [&tag.to_le_bytes()[..], &[7, 0], &id.to_le_bytes()].concat());
        let acl = [vec![2, 0, 0, 0], entries.concat()].concat();
        for name in ["system.posix_acl_access", "system.posix_acl_default"] {
            assert!(!has_access());
            rustix::fs::setxattr(root.path(), name, &acl, rustix::fs::XattrFlags::empty()).unwrap();
            assert!(has_access(), "{name}");
            rustix::fs::removexattr(root.path(), name).unwrap();
        }
    }

    #[test]
    fn the_walk_visits_local_files_and_skips_network_pseudo_and_container_storage() {
        let root = tempfile::tempdir().unwrap();
        let files = "/home/a b/kept /dev/shm/kept /dev/null /proc/1 /mnt/a b/file /mnt/a b/disk/file /var/lib/containerd/layer/file";
        for file in
            files.replace("a b", "a_b").split(' ').map(|file| in_root(root.path(), Path::new(&file.replace('_', " "))))
        {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, "")).unwrap();
        }
        let mounts = [
            ("/", "ext4"),
            ("/dev", "devtmpfs"),
            ("/dev/shm", "tmpfs"),
            ("/proc", "proc"),
            (r"/mnt/a\040b", "nfs4"),
            (r"/mnt/a\040b/disk", "ext4"),
            ("/var/lib/containerd/layer", "overlay"),
        ];
        let table = tempfile::NamedTempFile::new().unwrap();
        fs::write(
            &table,
            mounts.map(|(path, type_)| format!("1 1 0:1 / {path} rw shared:1 - {type_} x rw\n")).concat(),
        )
        .unwrap();
        let mut seen = Vec::new();
        let unreadable = walk(root.path(), table.path(), &mut |path, file| {
            seen.extend(file.is_file().then(|| path.to_owned()));
            true
        });
        seen.sort();
        assert_eq!((unreadable, seen), (None, ["/dev/shm/kept", "/home/a b/kept"].map(PathBuf::from).to_vec()));
    }
}
