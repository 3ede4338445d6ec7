//! Parses `/proc/PID/mountinfo`.

use std::{collections::BTreeMap, ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf};

use nodevouch_model::facts::Mounts;

/// One line of a mountinfo table.
struct Mount<'a> {
    /// The directory of the file system that is mounted.
    source: &'a str,
    read_only: bool,
}

/// Parses what a mountinfo table shows of a process's sandbox. `None` if it has no mount at `/`.
pub(crate) fn mounts(table: &str) -> Option<Mounts> {
    // Of the mounts at one path, the last is the topmost.
    let at = |path: &str| {
        table.lines().rev().find_map(|line| match line.split(' ').skip(3).take(3).collect::<Vec<_>>()[..] {
            [source, point, options] if point == path => Some(Mount { source, read_only: options.starts_with("ro") }),
            _ => None,
        })
    };
    let homes = ["/home", "/root", "/run/user", "/var/home"];
    Some(Mounts {
        root_read_only: at("/")?.read_only,
        home_read_only: homes.into_iter().filter_map(at).any(|mount| mount.read_only),
        // A recent systemd may mount a tmpfs of its own in place of a directory.
        private_tmp: ["/tmp", "/var/tmp"].into_iter().all(|path| at(path).is_some())
            || at("/tmp").is_some_and(|mount| mount.source.contains("systemd-private")),
    })
}

/// Parses a mountinfo table into each mount point and the type of the topmost file system there.
pub(crate) fn mount_points(table: &[u8]) -> BTreeMap<PathBuf, String> {
    let mount = |line: &[u8]| {
        let mut fields = line.split(|byte| *byte == b' ');
        // The kernel escapes a byte of the path as a backslash and three octal digits.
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
