//! Searches a whole host for what is left of some rows, on a thread that runs only when nothing else wants the CPU.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, Metadata},
    io::{self, ErrorKind},
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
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

use crate::{HostRoot, Tree, fault, files::Files, now, process};

const PSEUDO: &str = "autofs binfmt_misc bpf cgroup cgroup2 configfs debugfs devpts devtmpfs efivarfs fusectl mqueue nfsd nsfs \
    proc pstore rpc_pipefs securityfs selinuxfs sysfs tracefs fuse.lxcfs fuse.gvfsd-fuse fuse.portal";
const NETWORK: &str = "9p afs beegfs ceph cifs davfs gfs2 glusterfs gpfs lustre nfs nfs4 ocfs2 smb3 virtiofs wekafs \
    fuse.blobfuse2 fuse.ceph-fuse fuse.gcsfuse fuse.glusterfs fuse.juicefs fuse.rclone fuse.s3fs fuse.sshfs";
/// Their numbers are those of images and pods, and not of this host.
const CONTAINER_STORAGE: &str = "/run/containerd /run/containers /run/crio /run/docker /run/k3s /var/lib/containerd \
    /var/lib/containers /var/lib/docker /var/lib/incus /var/lib/k0s/containerd /var/lib/kubelet/plugins /var/lib/kubelet/pods \
    /var/lib/lxc /var/lib/lxd /var/lib/machines /var/lib/rancher/k3s/agent/containerd /var/lib/rancher/rke2/agent/containerd";

/// A row, and a file that was left of it the last time.
pub type Sought = (PurgeCheckSpec, Option<PathBuf>);

/// Dropping it ends the search.
pub struct Search {
    thread: JoinHandle<Vec<(PurgeCheckSpec, Scan)>>,
    _wanted: Arc<()>,
}

impl Search {
    pub fn start(host_root: HostRoot, sought: Vec<Sought>) -> io::Result<Self> {
        let wanted = Arc::new(());
        let still_wanted = Arc::downgrade(&wanted);
        let thread = thread::Builder::new().name("purge".into()).spawn(move || {
            // The disk's schedulers take their idle class from this one too.
            let (me, idle) =
                (thread_priority::thread_native_id(), ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle));
            if let Err(error) = thread_priority::set_thread_priority_and_policy(me, ThreadPriority::Min, idle) {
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

    pub fn results(self) -> Vec<(PurgeCheckSpec, Scan)> {
        self.thread.join().unwrap_or_default()
    }
}

fn run(root: &Path, mounts: &Path, sought: &[Sought], wanted: &Weak<()>) -> Vec<(PurgeCheckSpec, Scan)> {
    let began = now();
    let quick = |(proof, suspect): &Sought| {
        let mut tree = Tree::at(root)?;
        let owned = |path: &PathBuf| below(root, path).symlink_metadata().is_ok_and(|file| is_owned(&file, proof.id));
        let named = named(&mut tree.files(), proof)?.or(suspect.clone().filter(owned).map(Leftover::Owned));
        named.map_or_else(|| Ok(process::with_id(proof.id)?.map(Leftover::Process)), |found| Ok(Some(found)))
    };
    let mut found: Vec<Result<_, Outcome>> = sought.iter().map(quick).collect();
    let mut open: Vec<_> = sought.iter().zip(&mut found).filter(|(_, found)| **found == Ok(None)).collect();
    let mut unreadable = None;
    if !open.is_empty() {
        unreadable = walk(root, mounts, &mut |path, file| {
            for (_, found) in open.extract_if(.., |((proof, _), _)| is_owned(file, proof.id)) {
                *found = Ok(Some(Leftover::Owned(path.into())));
            }
            !open.is_empty() && wanted.strong_count() > 0
        });
    }
    open.into_iter().for_each(|(_, found)| *found = unreadable.clone().map_or(Ok(None), Err));
    let ended = now();
    sought.iter().zip(found).map(|((proof, _), found)| (proof.clone(), Scan { began, ended, found })).collect()
}

fn is_owned(file: &Metadata, id: u32) -> bool {
    file.uid() == id || file.gid() == id
}

fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// Its directories, its script, and the units that use it.
fn named(files: &mut Files, proof: &PurgeCheckSpec) -> Result<Option<Leftover>, Outcome> {
    for (directory, stem) in purge::footprint(proof) {
        if let Some(name) =
            files.list(&directory)?.into_iter().flatten().find(|name| name.split('.').next() == Some(stem))
        {
            return Ok(Some(Leftover::Footprint(Path::new(&directory).join(name))));
        }
    }
    let mut directories: Vec<_> =
        search::SYSTEM.iter().chain(&search::USER).map(|root| (root.to_string(), true)).collect();
    while let Some((directory, top)) = directories.pop() {
        for name in files.list(&directory)?.into_iter().flatten() {
            let path = format!("{directory}/{name}");
            // A masked unit has no text, and is no use of the account.
            let text = files.text(Path::new(&path))?;
            if !text.is_empty() && purge::is_used_by(proof, &name, &UnitText::parse([(&*path, &*text)])) {
                return Ok(Some(Leftover::Unit(path.into())));
            }
            directories.extend((top && name.ends_with(".d")).then_some((path, false)));
        }
    }
    Ok(None)
}

/// Visits every file until `visit` says no more, and gives the first fault. It goes on past one, because a leftover
/// says more. What is skipped is never touched, since a dead server would hang even a `stat`.
fn walk(root: &Path, mounts: &Path, visit: &mut dyn FnMut(&Path, &Metadata) -> bool) -> Option<Outcome> {
    let mounts = match fs::read(mounts) {
        Ok(table) => mount_points(&table),
        Err(error) => return Some(fault(mounts.display(), error)),
    };
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    let storage: Vec<_> = CONTAINER_STORAGE.split_whitespace().map(Path::new).collect();
    let network = mounts.iter().filter(|(path, type_)| is_in(NETWORK, type_) && *path != "/").map(|(path, _)| &**path);
    let skipped: Vec<_> = network.chain(storage.iter().copied()).collect();
    // Each mount is walked from its own top, so that /dev/shm is reached and /dev is not.
    let own = mounts.iter().filter(|(path, type_)| {
        *path != "/" && !is_in(PSEUDO, type_) && !skipped.iter().any(|top| path.starts_with(top))
    });
    let (mut ahead, mut first): (Vec<PathBuf>, _) =
        (own.map(|(path, _)| path.clone()).chain(["/".into()]).collect(), None);
    while let Some(directory) = ahead.pop() {
        let mut read = || -> io::Result<bool> {
            // A file that is mounted ends here too, as no directory.
            if !visit(&directory, &below(root, &directory).symlink_metadata()?) {
                return Ok(false);
            }
            for entry in fs::read_dir(below(root, &directory))? {
                let entry = entry?;
                let path = directory.join(entry.file_name());
                match (!mounts.contains_key(&path) && !storage.contains(&&*path)).then(|| entry.metadata()) {
                    Some(Ok(file)) if file.is_dir() => ahead.push(path),
                    Some(Ok(file)) if !visit(&path, &file) => return Ok(false),
                    Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
            Ok(true)
        };
        match read() {
            Ok(false) => break,
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                first.get_or_insert_with(|| fault(directory.display(), error));
            }
            _ => {}
        }
    }
    first
}

/// Each with the type of the topmost file system there.
pub(crate) fn mount_points(table: &[u8]) -> BTreeMap<PathBuf, String> {
    let mount = |line: &[u8]| {
        let mut fields = line.split(|byte| *byte == b' ');
        let mut parts = fields.nth(4)?.split(|byte| *byte == b'\\');
        let mut path = parts.next()?.to_vec();
        for part in parts {
            let (octal, rest) = part.split_at_checked(3)?;
            path.extend([u8::from_str_radix(str::from_utf8(octal).ok()?, 8).ok()?].iter().chain(rest));
        }
        let type_ = fields.skip_while(|field| *field != b"-").nth(1)?;
        Some((OsString::from_vec(path).into(), String::from_utf8_lossy(type_).into_owned()))
    };
    table.split(|byte| *byte == b'\n').filter_map(mount).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_local_file_is_visited_and_nothing_that_is_remote_pseudo_or_a_containers() {
        let root = tempfile::tempdir().unwrap();
        let files = "/home/a b/kept /dev/shm/kept /dev/null /proc/1 /mnt/a b/file /mnt/a b/disk/file /var/lib/containerd/layer/file";
        for file in
            files.replace("a b", "a_b").split(' ').map(|file| below(root.path(), Path::new(&file.replace('_', " "))))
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
