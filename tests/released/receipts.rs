//! Startup and shutdown receipts.

use nodevouch_evidence::receipt::{Author, Event, Name, Receipt};

use crate::{BOOT_ID, bytes};

/// Also asserts that the receipt is written again byte for byte.
fn receipt(file: &str) -> Receipt {
    let stored = bytes(&format!("receipts/{file}"));
    let receipt = Receipt::parse(&stored).unwrap();
    assert_eq!(receipt.encode(), stored);
    receipt
}

#[test]
fn a_daemons_own_receipts_are_read_and_belong_together() {
    let (started, stopped) = (receipt("daemon/active.json"), receipt("daemon/stopped.json"));
    assert_eq!((&started.name, &*started.boot_id), (&Name::Daemon("maild".into()), BOOT_ID));
    assert_eq!((started.process_id, started.process_start_ticks, started.boot_age_ms), (686, 95005, 950_225));
    let (executable, version) = ("/opt/maild/maild".into(), "1.0.0".into());
    assert_eq!(started.event, Event::Started { author: Author::Daemon, executable, version });
    let startup_digest = "bead89dafd619407b368400d3ecf0b1bf31c5b6b937dd251b07a7eb01a9b5ed2".into();
    assert_eq!(stopped.event, Event::Stopped { signal: "SIGTERM".into(), startup_digest });
    assert!(stopped.ends(&started));
}

#[test]
fn the_receipts_of_a_hook_are_read_and_belong_together() {
    let (started, stopped) = (receipt("hook/active.json"), receipt("hook/stopped.json"));
    let (executable, version) = ("/usr/bin/sleep".into(), "2.1".into());
    assert_eq!(started.event, Event::Started { author: Author::Hook, executable, version });
    assert_eq!((&stopped.name, stopped.boot_age_ms), (&Name::Daemon("hooked".into()), 1_056_728));
    assert!(stopped.ends(&started));
}
