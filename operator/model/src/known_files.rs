//! What is known about a file from its path alone, and where well-known daemons keep their configuration.

use std::{collections::BTreeSet, path::Path};

/// Where memory that is no file has its name, and where programs unpack code that they then delete.
const TEMPORARY_PREFIXES: [&str; 11] =
    ["/memfd:", "/SYSV", "/dev/", "/proc/", "/sys/", "/run/", "/tmp/", "/var/tmp/", "/drm", "/i915", "/[aio]"];
const SCRATCH_DIRECTORIES: [&str; 6] = ["tmp", ".tmp", "temp", "cache", ".cache", "caches"];
/// The directories that many packages write to, so that their dates say nothing of one file.
const SHARED_DIRECTORIES: [&str; 9] =
    ["/", "/etc", "/etc/default", "/etc/sysconfig", "/etc/systemd/system", "/opt", "/run", "/usr/lib", "/var/lib"];
/// The endings of the copies that editors and package managers leave beside a file.
const BACKUP_SUFFIXES: [&str; 12] = [
    "~",
    ".swp",
    ".dpkg-old",
    ".dpkg-new",
    ".dpkg-dist",
    ".dpkg-tmp",
    ".ucf-old",
    ".ucf-dist",
    ".rpmnew",
    ".rpmsave",
    ".rpmorig",
    ".apk-new",
];

/// The options whose value is a daemon's configuration, without their leading hyphens.
const CONFIG_OPTIONS: &str = "config config-file config.file configfile config-path config-dir config-directory conf \
    conf-file configuration defaults-file";
/// Each row has the name of a daemon's executable, and the configuration that it reads if no option names any.
const CONFIGURATION: [(&str, &str); 15] = [
    ("kubelet", ""),
    ("containerd", "/etc/containerd/config.toml /etc/containerd/conf.d/*.toml"),
    ("crio", "/etc/crio/crio.conf /etc/crio/crio.conf.d"),
    ("dockerd", "/etc/docker/daemon.json"),
    ("k3s", "/etc/rancher/k3s/config.yaml /etc/rancher/k3s/config.yaml.d /etc/rancher/k3s/registries.yaml"),
    ("rke2", "/etc/rancher/rke2/config.yaml /etc/rancher/rke2/config.yaml.d /etc/rancher/rke2/registries.yaml"),
    ("sshd", "/etc/ssh/sshd_config /etc/ssh/sshd_config.d/*.conf"),
    ("chronyd", "/etc/chrony.conf /etc/chrony/chrony.conf /etc/chrony/conf.d/*.conf"),
    ("rsyslogd", "/etc/rsyslog.conf /etc/rsyslog.d/*.conf"),
    ("systemd-journald", "/etc/systemd/journald.conf /etc/systemd/journald.conf.d/*.conf"),
    ("systemd-timesyncd", "/etc/systemd/timesyncd.conf /etc/systemd/timesyncd.conf.d/*.conf"),
    ("auditd", "/etc/audit/auditd.conf"),
    ("iscsid", "/etc/iscsi/iscsid.conf"),
    ("multipathd", "/etc/multipath.conf /etc/multipath/conf.d/*.conf"),
    ("nginx", "/etc/nginx/nginx.conf /etc/nginx/conf.d/*.conf /etc/nginx/sites-enabled"),
];

/// Whether the path is in a place that no upgrade installs code to.
pub fn is_temporary(path: &Path) -> bool {
    let text = path.to_string_lossy();
    TEMPORARY_PREFIXES.iter().any(|prefix| text.starts_with(prefix))
}

/// Whether the path is below a directory for a program's own temporary files, which it removes when it is done.
pub fn is_in_scratch_directory(path: &Path) -> bool {
    path.iter().any(|part| SCRATCH_DIRECTORIES.iter().any(|name| part == *name))
}

/// Whether a mapped file that is gone had the name of an installed library. A JIT, JNA or libffi makes up a name, with
/// a long number or no ending, in whichever directory it may write to.
pub fn has_library_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_long_number = name.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= 9);
    let has_ending = name.contains(".so.") || name.contains(".so;") || name.ends_with(".so") || name.ends_with(".node");
    has_ending && !name.ends_with(".tmp") && (!has_long_number || path.starts_with("/usr") || path.starts_with("/lib"))
}

pub fn is_shared_directory(path: &Path) -> bool {
    SHARED_DIRECTORIES.iter().any(|shared| path == *shared)
}

/// Whether a file in a directory of configuration is a copy that daemons do not read.
pub fn is_backup(name: &str) -> bool {
    BACKUP_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Whether a drop-in is one that `systemctl set-property` writes. Its setting takes effect at once.
pub fn is_from_set_property(path: &Path) -> bool {
    is_written_by_systemd(path) && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"50-"))
}

/// Whether the path is in one of the directories in which systemd itself writes units and drop-ins.
pub fn is_written_by_systemd(path: &Path) -> bool {
    let directories = ["/etc/systemd/system.control", "/run/systemd/system.control", "/run/systemd/transient"];
    directories.iter().any(|directory| path.starts_with(directory))
}

/// Whether the path is a generator's output, which every `daemon-reload` writes again.
pub fn is_generated(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"/run/systemd/generator")
}

/// Returns the absolute paths that a command line gives as configuration.
fn configuration_in(argv: &[String]) -> Vec<&str> {
    let mut paths = Vec::new();
    for (index, argument) in argv.iter().enumerate().filter(|(_, argument)| argument.starts_with('-')) {
        let next = argv.get(index + 1).map_or("", String::as_str);
        let (option, value) = argument.split_once('=').unwrap_or((argument, next));
        let is_configuration = match option.trim_start_matches('-') {
            // These mean something else to many programs.
            "c" | "f" => value.starts_with("/etc/"),
            name => CONFIG_OPTIONS.split_whitespace().any(|known| known == name),
        };
        if is_configuration && value.starts_with('/') {
            paths.push(value);
        }
    }
    paths
}

/// Whether the daemon is one that is known to read its configuration only when it starts or is reloaded.
pub fn is_well_known(executable: &Path) -> bool {
    CONFIGURATION.iter().any(|(name, _)| executable.ends_with(name))
}

/// Returns the paths that a daemon's command lines give as configuration, as far as each `exists`.
///
/// Pass the process's command line and the unit's. Some daemons overwrite theirs, and the unit's has its variables
/// unexpanded.
pub fn named_configuration(command_lines: [&[String]; 2], mut exists: impl FnMut(&str) -> bool) -> BTreeSet<&str> {
    // Only what is found to be a path may be taken out of a command line, which may hold secrets.
    command_lines.into_iter().flat_map(configuration_in).filter(|path| exists(path)).collect()
}

/// Returns the `named` paths, with the paths and globs that a well-known daemon reads by default unless it has been
/// pointed elsewhere.
pub fn configuration_of<'a>(executable: &Path, mut named: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let row = CONFIGURATION.into_iter().find(|(name, _)| executable.ends_with(name));
    let usual = row.map_or("", |(_, paths)| paths).split_whitespace();
    if named.iter().all(|path| usual.clone().any(|usual| usual == *path)) {
        named.extend(usual);
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_a_program_makes_for_itself_is_told_from_a_library_that_an_upgrade_removed() {
        let is_installed = |path: &str| {
            let path = Path::new(path);
            !is_temporary(path) && !is_in_scratch_directory(path) && has_library_name(path)
        };
        for path in [
            "/memfd:libcoreclr.so",
            "/SYSV00000000",
            "/dev/zero",
            "/dev/shm/libx.so",
            "/tmp/libnative.so",
            "/var/lib/jenkins/.cache/JNA/libextracted.so",
            "/var/lib/app/jna4467301276481543001.tmp",
            "/var/lib/app/libnetty_transport_native_epoll_x86_648214305913347.so",
            "/var/lib/app/ffiA1b2C3",
            "/var/lib/app/#131081",
            "/home/u/orcexec.Xq3b1c",
            "/run/user/0/libjit.so",
        ] {
            assert!(!is_installed(path), "{path}");
        }
        for path in [
            "/usr/lib/x86_64-linux-gnu/libcrypto.so.3",
            "/usr/lib64/libc-2.28.so;65f1a2b3",
            "/usr/lib/x86_64-linux-gnu/libabsl_base.so.2206230000",
            "/opt/app/node_modules/addon.node",
            "/var/lib/rancher/rke2/data/v1/lib/libx.so",
        ] {
            assert!(is_installed(path), "{path}");
        }
    }

    #[test]
    fn naming_the_usual_file_keeps_the_usual_directory_and_naming_another_does_not() {
        let of = |named: &[&'static str]| {
            Vec::from_iter(configuration_of(Path::new("/usr/bin/containerd"), named.iter().copied().collect()))
        };
        let usual = ["/etc/containerd/conf.d/*.toml", "/etc/containerd/config.toml"];
        assert_eq!(of(&[]), usual);
        assert_eq!(of(&["/etc/containerd/config.toml"]), usual);
        assert_eq!(of(&["/opt/other.toml"]), ["/opt/other.toml"]);
        assert_eq!(of(&["/etc/containerd/config.toml", "/opt/d"]), ["/etc/containerd/config.toml", "/opt/d"]);
    }

    #[test]
    fn only_options_for_configuration_give_a_path_wherever_they_stand() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = [
            ("--config=/etc/a", "/etc/a"),
            ("--config /opt/b", "/opt/b"),
            ("-config.file /etc/c=d", "/etc/c=d"),
            ("-f /etc/e", "/etc/e"),
            ("-f /var/log/f", ""),
            ("--kubeconfig /etc/g", ""),
            ("--config=relative", ""),
            ("--token=/etc/h", ""),
            ("-é", ""),
        ];
        for _ in 0..1000 {
            let picked: Vec<_> = (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let argv: Vec<_> = picked.iter().flat_map(|(words, _)| words.split(' ')).map(String::from).collect();
            let expected: Vec<_> = picked.iter().map(|(_, path)| *path).filter(|path| !path.is_empty()).collect();
            assert_eq!(configuration_in(&argv), expected);
        }
    }
}
