//! Property tests of the parsers of a host's files, over seeded random input.

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    path::Path,
};

use nodevouch_model::facts::{PidFile, ThreadState, Tracking};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use crate::{
    accounts::{self, Database, userdb},
    content::maps::{self, Mapping},
    files::Files,
    init::openrc,
    inotify::Inotify,
    mountinfo, proc_status,
    root::Root,
    sockets::{Socket, parse_tcp, parse_unix},
    watch_set::WatchSet,
};

/// Pieces of text that mean something to some parser, separated by `|`.
const PIECES: &str = "0|7|-1|4294967296|a|b|:|:x:|,|#|+|[|]| |\t|\r|\0|é|'|=|_|/|ro|Uid:|NoNewPrivs:|files|depinfo_1_";

/// Generates one line from the pieces.
fn line() -> impl Strategy<Value = String> {
    vec(select(Vec::from_iter(PIECES.split('|'))), 0..8).prop_map(|pieces| pieces.concat())
}

fn lines() -> impl Strategy<Value = String> {
    vec(line(), 0..5).prop_map(|lines| lines.iter().map(|line| format!("{line}\n")).collect())
}

/// Runs `read` on a temporary root that holds these paths with these contents.
fn with_files<T>(contents: &[(&str, &str)], read: impl FnOnce(&mut Files) -> T) -> T {
    let directory = tempfile::tempdir().unwrap();
    for (path, content) in contents {
        let path = directory.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }
    let root = Root::at(directory.path()).unwrap();
    read(&mut Files { root: &root, inotify: &Inotify::default(), watches: &mut WatchSet::default() })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_mapped_file_is_found_whatever_its_name_and_the_lines_around_it(
        before in lines(), after in lines(), name in line(), inode in any::<u64>(), is_deleted in any::<bool>(),
    ) {
        let path = format!("/lib/{name}");
        let suffix = if is_deleted { " (deleted)" } else { "" };
        let row = |permissions| format!("7f00-7f10 {permissions} 00026000 fe:01 {inode}      {path}{suffix}\n");
        let found = |permissions| maps::parse(format!("{before}{}{after}", row(permissions)).as_bytes()).unwrap();
        prop_assert_eq!(Vec::from_iter(found("r-xp")), [Mapping { path: (&path).into(), inode, is_deleted }]);
        prop_assert!(found("r--p").is_empty() && found("rwxs").is_empty());
    }

    #[test]
    fn no_other_line_hides_an_account_or_makes_one_up(before in lines(), after in lines(), comment in line()) {
        let text = format!("{before}mail:x:500:501:{comment}\n{after}");
        let switch = format!("{before}passwd: files #{comment}\n{after}");
        let contents = [("etc/passwd", &*text), ("etc/group", &text), ("etc/nsswitch.conf", &switch)];
        for database in [Database::Users, Database::Groups] {
            let found = with_files(&contents, |files| accounts::read(files, database, &[Some("mail")], vec![])).unwrap().entries;
            let ids: Vec<_> = found.iter().filter(|entry| entry.name == "mail").map(|entry| entry.id).collect();
            prop_assert_eq!(ids, [500]);
        }
    }

    #[test]
    fn a_damaged_user_record_is_either_read_or_listed_as_unasked(at in any::<Index>(), removed in 0..3usize, inserted in line()) {
        let mut record = String::from(r#"{"userName":"mail","uid":500,"memberOf":["a"]}"#);
        let at = at.index(record.len());
        record.replace_range(at..record.len().min(at + removed), &inserted);
        let found = with_files(&[("etc/userdb/mail.user", &record)], |files| userdb::read(files, Database::Users)).unwrap();
        prop_assert_eq!(found.entries.len() + found.unqueried_sources.len(), 1);
        prop_assert!(found.entries.iter().all(|entry| record.split(|c: char| !c.is_ascii_digit()).any(|number| number == entry.id.to_string())));
    }

    #[test]
    fn no_argument_passes_for_the_pid_file_that_openrc_recorded(before in line(), after in line()) {
        let daemon = format!("argv_0={before}pidfile=/other\npidfile=/pid\nargv_1={after}pidfile=/other\n");
        let contents = [("etc/init.d/s", ""), ("run/openrc/started/s", ""), ("run/openrc/daemons/s/001", &daemon)];
        let service = with_files(&contents, |files| openrc::service(files, "s")).unwrap();
        let Tracking::PidFile { path, .. } = service.service.unwrap().tracking else { panic!("no PID file") };
        prop_assert_eq!(path, "/pid");
    }

    #[test]
    fn a_pid_file_names_the_number_on_its_first_line_or_nothing(first in line(), rest in lines()) {
        let found = with_files(&[("pid", &format!("{first}\n{rest}"))], |files| files.pid_file(Path::new("/pid"))).unwrap();
        if let PidFile::Names { pid, .. } = found {
            prop_assert_eq!(pid.to_string(), first.trim().trim_start_matches(['+', '0']));
        }
    }

    #[test]
    fn a_process_cannot_name_itself_into_another_account_or_a_sandbox(name in line()) {
        let status = format!("Name:\t{name}\nUid:\t1\t2\t3\t4\nNoNewPrivs:\t0\n");
        prop_assert_eq!(proc_status::ids(&status, "Uid:").unwrap(), [2, 1, 3, 4]);
        prop_assert!(!proc_status::confinement(&status).no_new_privileges);
    }

    #[test]
    fn a_process_cannot_name_itself_into_another_state(name in line(), switches in any::<[u32; 2]>()) {
        let [voluntary, forced] = switches.map(u64::from);
        let status = format!("Name:\tState: R{name}\nState:\tD (disk sleep)\nvoluntary_ctxt_switches:\t{voluntary}\nnonvoluntary_ctxt_switches:\t{forced}\n");
        prop_assert_eq!(proc_status::activity(&status), (ThreadState::Uninterruptible, voluntary + forced));
    }

    #[test]
    fn a_tcp_socket_is_found_with_its_address_only_if_it_listens(ip in any::<IpAddr>(), port in any::<u16>(), state in 1..13u8, inode in any::<u64>(), noise in line()) {
        let octets = match ip {
            IpAddr::V4(ip) => ip.octets().to_vec(),
            IpAddr::V6(ip) => ip.octets().to_vec(),
        };
        let words: String = octets.as_chunks().0.iter().map(|word| format!("{:08X}", u32::from_ne_bytes(*word))).collect();
        let row = |address: &str| format!("  0: {address}:{port:04X} 00000000:0000 {state:02X} 0:0 00:0 0 0 0 {inode} 1 0");
        prop_assert_eq!(parse_tcp(&row(&words)), (state == 10).then_some(Socket { address: SocketAddr::new(ip, port), inode }));
        prop_assert_eq!(parse_tcp(&row(&format!("{noise}?"))), None);
    }

    #[test]
    fn a_unix_socket_cannot_name_itself_into_another_path(name in line(), listens in any::<bool>()) {
        let path = format!("/run/{name}x");
        let found = parse_unix(&format!("0: 00000002 00000000 000{}0000 0001 01 7 {path}", u8::from(listens)));
        let is_found = listens && !path.contains(char::is_whitespace);
        prop_assert_eq!(found, is_found.then(|| Socket { address: path.into(), inode: 7 }));
    }

    #[test]
    fn a_field_that_is_no_number_counts_as_unconfined(value in line().prop_map(|line| format!("{line}?"))) {
        let status = ["NoNewPrivs", "Seccomp", "CapBnd", "CapAmb", "Umask"].map(|label| format!("{label}:\t{value}\n"));
        let found = proc_status::confinement(&status.concat());
        prop_assert!(!found.no_new_privileges && !found.seccomp);
        prop_assert_eq!((found.bounding, found.ambient, found.umask), (u64::MAX, u64::MAX, 0));
    }

    #[test]
    fn no_mount_below_the_root_makes_it_read_only(source in line(), point in line()) {
        let [source, point] = [source, point].map(|path| path.replace(' ', r"\040"));
        let table = format!("1 0 8:1 / / rw - ext4 a rw\n2 1 8:1 /{source} /a{point} ro - ext4 a ro\n");
        prop_assert!(!mountinfo::mounts(&table).unwrap().root_read_only);
    }

    #[test]
    fn a_mount_point_comes_back_as_it_was_named(point in line(), noise in lines()) {
        let point = format!("/{point}\n\\");
        let escape = |c: char| if " \t\n\\".contains(c) { format!("\\{:03o}", c as u8) } else { c.into() };
        let table = format!("{noise}2 1 8:1 / {} ro shared:1 - nfs a ro\n", point.chars().map(escape).collect::<String>());
        prop_assert_eq!(&mountinfo::mount_points(table.as_bytes())[Path::new(&point)], "nfs");
    }

    #[test]
    fn openrcs_dependents_are_found_through_cycles_and_noise(needs in vec((0..5usize, 0..5usize), 0..8), noise in lines()) {
        let entry = |(one, other): &(_, _)| format!("{noise}depinfo_1_service='s{one}'\ndepinfo_1_needsme_0='s{other}'\n");
        let tree = needs.iter().map(entry).collect::<String>();
        let started = [0, 1, 2, 3, 4].map(|n| format!("run/openrc/started/s{n}"));
        let contents: Vec<_> = started.iter().map(|path| (&**path, "")).chain([("run/openrc/deptree", &*tree)]).collect();
        let mut reached = [true, false, false, false, false];
        needs.iter().cycle().take(5 * needs.len()).for_each(|(one, other)| reached[*other] |= reached[*one]);
        let expected = (1..5).filter(|n| reached[*n]).map(|n| format!("s{n}.service"));
        prop_assert!(with_files(&contents, |files| openrc::reach(files, "s0")).unwrap().dependents.into_iter().eq(expected));
    }
}
