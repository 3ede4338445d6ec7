//! Tests of a registry's rules, its edits, its fragment and its layout, on variations of the registry `acme`.

use nodevouch_api::{DeclarationStatus, IdentityRegistrySpec, Reason::*};
use serde_json::{Value, json};

use super::{layout::Layout, *};
use crate::{
    diagnostic::{Code, Rule::*},
    facts::{Entry, Ownership},
    testing::registry::{FRAGMENT, acme, codes, registry, with},
};

fn row(name: &str, id: u32) -> Value {
    json!({"name": name, "id": id, "description": "New"})
}

#[test]
fn each_rule_of_a_table_objects_at_its_field() {
    assert_eq!(codes(&check(&with(json!({})))), "");
    let tombstone = json!({"date": "2026-05-01", "reason": "gone"});
    for (changes, rule, field) in [
        (json!({"daemonRange": {"first": 0, "last": 599}}), RangeInvalid, "daemonRange"),
        (json!({"citizenRange": {"first": 600, "last": 65534}}), RangeInvalid, "citizenRange"),
        (json!({"citizenRange": {"first": 599, "last": 699}}), RangeInvalid, "citizenRange"),
        (json!({"firstGroupId": 499}), RangeInvalid, "firstGroupId"),
        (json!({"daemons/4": row("maild2", 504)}), NameInvalid, "daemons[4].name"),
        (json!({"daemons/4": row("acme-x", 504)}), NameInvalid, "daemons[4].name"),
        (json!({"daemons/4": row("acme-9x", 504)}), NameInvalid, "daemons[4].name"),
        (json!({"daemons/4": row("acme-Web", 504)}), NameInvalid, "daemons[4].name"),
        (json!({"daemons/4": row(&format!("acme-{}", "a".repeat(27)), 504)}), NameInvalid, "daemons[4].name"),
        (json!({"sessionExclusions": ["maild"]}), NameExcluded, "daemons[1].name"),
        (json!({"sessionExclusions": ["acme-cache"]}), NameExcluded, "citizens[1].name"),
        (json!({"groups/1": row("acme-maild", 511)}), NameRepeated, "groups[1].name"),
        (json!({"daemons/4": row("acme-oldd", 504)}), NameRepeated, "daemons[4].name"),
        (json!({"citizens/3": row("acme-first", 602)}), NameRepeated, "citizens[3].name"),
        (
            json!({"daemons/2/tombstoned/successor": 511, "groups/1": row("acme-oldd", 511)}),
            NameRepeated,
            "groups[1].name",
        ),
        (json!({"daemons/4": row("acme-webd", 510)}), NumberRepeated, "groups[0].id"),
        (json!({"daemons/3/id": 502}), NumberRepeated, "daemons[3].id"),
        (json!({"citizens/3": row("acme-web", 601)}), NumberRepeated, "citizens[3].id"),
        (json!({"groups/0/id": 504}), NumberOutOfRange, "groups[0].id"),
        (json!({"daemons/4": row("acme-webd", 700)}), NumberOutOfRange, "daemons[4].id"),
        (
            json!({"citizenRange": {"first": 600, "last": 601}, "citizens/3": row("acme-web", 602)}),
            RangeFull,
            "citizens[3].id",
        ),
        (json!({"daemons/0/id": 501, "daemons/1/id": 500}), RowOutOfOrder, "daemons[1]"),
        (json!({"daemons/0/serviceName": "acme-node"}), ServiceNameInvalid, "daemons[0].serviceName"),
        (json!({"daemons/0/serviceName": "no de"}), ServiceNameInvalid, "daemons[0].serviceName"),
        (json!({"daemons/0/serviceName": "cache"}), ServiceNameRepeated, "citizens[1].serviceName"),
        (json!({"daemons/0/description": "a: b"}), TextInvalid, "daemons[0].description"),
        (json!({"daemons/0/description": "a\nu root 0"}), TextInvalid, "daemons[0].description"),
        (json!({"daemons/0/description": "\u{1b}[2J"}), TextInvalid, "daemons[0].description"),
        (json!({"daemons/2/tombstoned/reason": "a\nu root 0"}), TextInvalid, "daemons[2].tombstoned.reason"),
        (json!({"citizens/0/reclaimed/verifier": "a\nb"}), TextInvalid, "citizens[0].reclaimed.verifier"),
        (json!({"groups/0/members/1": "root"}), MemberUnknown, "groups[0].members[1]"),
        (json!({"daemons/1/tombstoned": tombstone}), MemberUnknown, "groups[0].members[0]"),
        (json!({"daemons/2/tombstoned/successor": "acme-oldd"}), SuccessorInvalid, "daemons[2].tombstoned.successor"),
        (json!({"citizens/0/retired": null, "citizens/1/id": 602}), NotRetired, "citizens[0].reclaimed"),
        (json!({"citizens/0/reclaimed/date": "2026-01-30"}), QuarantineNotOver, "citizens[0].reclaimed.date"),
        (json!({"purge": ["acme-cache"]}), PurgeInvalid, "purge[0]"),
    ] {
        let errors: Vec<_> = check(&with(changes.clone()))
            .into_iter()
            .filter(|diagnostic| !diagnostic.is_warning())
            .map(|diagnostic| (diagnostic.code, diagnostic.place))
            .collect();
        assert_eq!(errors, [(rule.into(), format!("spec.{field}").into())], "{changes}");
    }
    for (changes, expected) in [
        (json!({"daemons/2/tombstoned/successor": 504, "daemons/4": row("acme-oldd", 504)}), ""),
        (json!({"daemons/4": row(&format!("acme-{}", "a".repeat(26)), 504), "daemons/0/serviceName": "oldd"}), ""),
        (json!({"daemons/4": row("acme-webd", 505)}), "(NumberSkipped)"),
        (json!({"purge": ["acme-rest", "acme-first", "acme-none"]}), "(PurgeInvalid) (PurgeInvalid)"),
    ] {
        assert_eq!(codes(&check(&with(changes.clone()))), expected, "{changes}");
    }
}

#[test]
fn the_next_number_is_the_lowest_that_both_streams_leave_free() {
    let next = |changes| serde_json::to_value(next_ids(&with(changes))).unwrap();
    assert_eq!(next(json!({})), json!({"daemon": 504, "group": 511, "citizen": 602}));
    assert_eq!(
        next(json!({"firstGroupId": 504, "groups/0/id": 504, "citizens/1": null})),
        json!({"daemon": 505, "group": 505, "citizen": 600})
    );
    let full = json!({"daemonRange": {"first": 500, "last": 504}, "groups/0/id": 504});
    assert_eq!(next(full.clone()), json!({"citizen": 602}));
    assert_eq!(codes(&allocate(&with(full), Stream::Daemon, "acme-webd", "Web").unwrap_err()), "RangeFull");
    assert_eq!(allocate(&with(json!({"daemons/0": null})), Stream::Daemon, "acme-webd", "Web"), Ok((500, 0)));
    assert_eq!(codes(&allocate(&with(json!({})), Stream::Group, "acme-oldd", "Web").unwrap_err()), "NameRepeated");
}

/// The codes of an edit's diagnostics. `old` and `new` are changes to the registry `acme`.
fn edit(old: Value, new: Value, now: &str, purges: Purges) -> String {
    codes(&Edit { old: &with(old), new: &with(new), purges, now: now.parse().unwrap() }.check())
}

#[test]
fn an_edit_may_only_add_and_retire() {
    let tombstone = |date: &str| json!({"date": date, "reason": "gone"});
    let swapped = json!({"citizens/1": acme()["citizens"][2], "citizens/2": acme()["citizens"][1]});
    for (new, expected) in [
        (
            json!({"daemons/4": row("acme-webd", 504), "groups/1": row("acme-web", 511), "citizens/3": row("acme-job", 602)}),
            "",
        ),
        (
            json!({"daemons/0/description": "Better", "groups/0/members": [], "daemonRange": {"first": 500, "last": 550}}),
            "",
        ),
        (
            json!({"daemons/0/tombstoned": tombstone("2026-07-02"), "daemons/2/tombstoned/successor": 501, "citizens/1/retired": "2026-07-01"}),
            "",
        ),
        (json!({"daemons/4": row("acme-webd", 505)}), "NumberSkipped"),
        (json!({"groups/1": row("acme-web", 512)}), "NumberSkipped"),
        (json!({"citizens/3": row("acme-job", 603)}), "NumberSkipped"),
        (json!({"daemons/3/id": 504}), "RowRenumbered"),
        (json!({"daemons/3/name": "acme-other"}), "RowRemoved"),
        (json!({"daemons/2": null}), "RowRemoved"),
        (json!({"groups/0": null}), "RowRemoved"),
        (json!({"citizens/0": null}), "RowRemoved"),
        (swapped, "RowOutOfOrder"),
        (json!({"daemons/2/tombstoned": null}), "RecordChanged"),
        (json!({"daemons/2/tombstoned/date": "2026-05-02"}), "RecordChanged"),
        (json!({"citizens/2/retired": null}), "RecordChanged"),
        (json!({"citizens/2/retired": "2026-01-01"}), "RecordChanged"),
        (json!({"citizens/0/reclaimed/verifier": "other"}), "RecordChanged"),
        (json!({"daemons/0/tombstoned": tombstone("2026-07-03")}), "DateInvalid"),
        (json!({"citizens/1/retired": "2026-06-23"}), "DateInvalid"),
        (json!({"citizens/1/retired": "2026-06-24", "citizens/2/retired": "2026-06-02"}), ""),
        (json!({"citizens/2": row("acme-job", 602), "citizens/3": acme()["citizens"][2]}), "RowOutOfOrder"),
        (json!({"quarantineDays": 60}), "QuarantineNotOver"),
        (json!({"quarantineDays": 60, "citizens/0/reclaimed/quarantineDays": 30}), ""),
        (
            json!({"citizens/1/retired": "2026-01-01", "citizens/1/reclaimed": {"date": "2026-07-01", "verifier": "t"}}),
            "NotRetired",
        ),
        (json!({"quarantineDays": 29}), "SettingChanged"),
        (json!({"firstGroupId": 505}), "SettingChanged"),
        (json!({"citizenRange": {"first": 600, "last": 601}}), ""),
    ] {
        assert_eq!(edit(json!({}), new.clone(), "2026-07-01T12:00:00Z", Purges::Unknown), expected, "{new}");
    }
    assert!(
        edit(json!({}), json!({"prefix": "other"}), "2026-07-01T12:00:00Z", Purges::Unknown)
            .ends_with("SettingChanged")
    );
    let none_in_quarantine = json!({"citizens/2": null});
    let now = "2026-07-01T12:00:00Z";
    let shortened = json!({"citizens/2": null, "citizens/1/retired": "2026-07-01", "quarantineDays": 0});
    assert_eq!(edit(none_in_quarantine, shortened, now, Purges::Unknown), "SettingChanged");
    assert_eq!(edit(json!({"daemons/2/tombstoned/successor": 501}), json!({}), now, Purges::Unknown), "");
    assert_eq!(
        [None, Some("yes"), Some("true")].map(|allowed| deletion("acme", allowed).is_some()),
        [true, true, false]
    );
}

/// A registry's status with one purge, whose token is `token`.
fn purged(name: &str, verdict: &str, generation: i64) -> DeclarationStatus {
    let purge = json!({"name": name, "verdict": verdict, "reason": "Purged", "message": "", "token": "token"});
    serde_json::from_value(
        json!({"observedGeneration": generation, "validUntil": "2026-07-01T00:01:00Z", "purge": [purge]}),
    )
    .unwrap()
}

#[test]
fn a_reclaim_needs_the_whole_quarantine_and_a_purge_that_is_verified_now() {
    let purging = json!({"purge": ["acme-rest"]});
    let verified = purged("acme-rest", "Verified", 2);
    let reclaim = |verifier: &str| json!({"citizens/2/reclaimed": {"date": "2026-07-01", "verifier": verifier}});
    let stored = |status| Purges::Stored { status: Some(status), generation: 2 };
    let unknown = purged("acme-rest", "Unknown", 2);
    let outdated = purged("acme-rest", "Verified", 1);
    for (old, verifier, now, purges, expected) in [
        (&purging, "token", "2026-07-01T00:00:00Z", stored(&verified), ""),
        (&purging, "token", "2026-06-30T23:59:59Z", stored(&verified), "QuarantineNotOver"),
        (&purging, "other", "2026-07-01T00:00:00Z", stored(&verified), "PurgeUnverified"),
        (&purging, "token", "2026-07-01T00:01:00Z", stored(&verified), "PurgeUnverified"),
        (&purging, "token", "2026-07-01T00:00:00Z", stored(&unknown), "PurgeUnverified"),
        (&purging, "token", "2026-07-01T00:00:00Z", stored(&outdated), "PurgeUnverified"),
        (&json!({}), "token", "2026-07-01T00:00:00Z", Purges::Unknown, "PurgeUnverified"),
        (&purging, "token", "2026-07-01T00:00:00Z", Purges::Unknown, "(PurgeUnverified)"),
    ] {
        assert_eq!(edit(old.clone(), reclaim(verifier), now, purges), expected, "{verifier} {now}");
    }
}

#[test]
fn a_purged_daemon_may_be_dropped_and_its_number_is_the_next() {
    let now = "2026-07-01T00:00:00Z";
    let status = purged("acme-noded", "Verified", 2);
    let remove_row = |status| {
        edit(
            json!({"purge": ["acme-noded"]}),
            json!({"daemons/0": null}),
            now,
            Purges::Stored { status, generation: 2 },
        )
    };
    assert_eq!([remove_row(Some(&status)), remove_row(None)], ["", "PurgeUnverified"]);
    let after_removal = |new| edit(json!({"daemons/0": null}), new, now, Purges::Unknown);
    assert_eq!(after_removal(json!({"daemons/0": row("acme-webd", 500)})), "");
    assert_eq!(after_removal(json!({"daemons/0": null, "daemons/3": row("acme-webd", 504)})), "NumberSkipped");
    assert_eq!(after_removal(json!({"daemons/0": null, "daemons/3": row("acme-webd", 500)})), "RowOutOfOrder");
}

#[test]
fn a_fragment_is_rendered_in_order_and_compared_by_its_entries() {
    let acme = registry(json!({}));
    assert_eq!(sysusers::render(&acme, 30).split_once('\n').unwrap().1, FRAGMENT);
    let differences = |text: String| {
        sysusers::compare(&acme, "f", &text)
            .iter()
            .map(|diagnostic| diagnostic.place.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let respelt = FRAGMENT.replace("\"Mail\"", "Mail").replace(" 500 ", "\t500:500   ").replace("510", "510 - -");
    assert_eq!(differences(respelt.lines().rev().map(|line| format!("  {line}\r\n\n")).collect()), "");
    assert_eq!(differences(FRAGMENT.replace("501", "505")), "f:2");
    assert_eq!(differences(FRAGMENT.replace("m acme", "#") + "m acme-cache acme-tls"), "f:10 f:1");
    let purging = registry(json!({"purge": ["acme-maild"]}));
    assert!(!sysusers::render(&purging, 30).contains("acme-maild acme"));
    let is_accepted = |text: &str| sysusers::compare(&purging, "f", text).is_empty();
    assert!(is_accepted(FRAGMENT) && !is_accepted(&format!("{FRAGMENT}m acme-maild root")));
}

#[test]
fn each_path_has_its_owner_and_its_widest_mode() {
    let acme = registry(json!({"daemons/0/secrets": true}));
    let entry = |path: &str, uid, gid, mode| Entry {
        path: path.into(),
        file: Ownership { path: path.into(), uid, gid, mode },
        acl: false,
        link_steps: vec![],
    };
    let is_accepted = |entry: Entry| {
        Layout::of(&acme).check(&[entry]).iter().all(|diagnostic| diagnostic.code != Code::Reason(WrongOwnership))
    };
    for (path, uid, gid, mode, expected) in [
        ("/etc/acme", 0, 0, 0o40755, true),
        ("/run/acme", 501, 501, 0o40755, false),
        ("/usr/share/acme", 0, 0, 0o40775, false),
        ("/var/lib/acme/shared", 0, 0, 0o40755, true),
        ("/var/lib/acme/shared", 0, 510, 0o40775, false),
        ("/var/lib/acme/oldd", 502, 502, 0o40750, true),
        ("/etc/acme/maild", 0, 0, 0o40755, true),
        ("/etc/acme/maild", 0, 501, 0o40750, true),
        ("/etc/acme/maild", 0, 501, 0o40770, false),
        ("/etc/acme/maild", 501, 501, 0o40555, false),
        ("/etc/acme/maild", 0, 0, 0o100644, false),
        ("/etc/acme/noded", 0, 0, 0o40755, false),
        ("/etc/acme/noded", 0, 500, 0o40750, true),
        ("/etc/acme/maild/a/conf", 0, 0, 0o100644, true),
        ("/etc/acme/maild/a/conf", 0, 501, 0o100640, true),
        ("/etc/acme/maild/a/conf", 0, 501, 0o100660, false),
        ("/etc/acme/maild/a/conf", 0, 500, 0o100640, false),
        ("/etc/acme/tls/key", 0, 510, 0o100640, true),
        ("/etc/acme/tls/key", 0, 510, 0o100660, false),
        ("/etc/acme/tls/key", 0, 510, 0o100644, false),
        ("/etc/acme/node.conf", 501, 0, 0o100644, false),
        ("/var/lib/acme/maild", 501, 501, 0o40700, true),
        ("/run/acme/cache", 600, 600, 0o40755, false),
        ("/var/log/acme/maild", 500, 500, 0o40750, false),
    ] {
        assert_eq!(is_accepted(entry(path, uid, gid, mode)), expected, "{path} {uid}:{gid} {mode:o}");
    }
    assert!(!is_accepted(Entry { acl: true, ..entry("/etc/acme/tls/key", 0, 510, 0o100640) }));
    let link_steps = vec![entry("/var/lib/acme/maild", 501, 501, 0o40750).file];
    assert!(!is_accepted(Entry { link_steps, ..entry("/etc/acme/maild/link", 0, 0, 0o100644) }));
}

#[test]
fn two_registries_that_may_share_a_node_share_no_prefix_and_no_number() {
    let pool = |name: &str| json!({"matchLabels": {"pool": name}});
    let overlap_codes = |own: Value, other: Value| {
        codes(overlap(&with(own), "other", &IdentityRegistrySpec::parse(&other).unwrap()).as_slice())
    };
    assert_eq!(overlap_codes(json!({}), json!({"prefix": "other", "daemons": [row("other-aa", 520)]})), "");
    assert_eq!(
        overlap_codes(json!({}), json!({"prefix": "other", "daemons": [row("other-aa", 502)]})),
        "RegistriesOverlap"
    );
    assert_eq!(overlap_codes(json!({}), json!({"prefix": "acme", "nodeSelector": pool("a")})), "RegistriesOverlap");
    let apart = overlap_codes(json!({"nodeSelector": pool("b")}), json!({"prefix": "acme", "nodeSelector": pool("a")}));
    assert_eq!(apart, "(RegistriesOverlap)");
}
