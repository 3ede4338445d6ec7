//! Tests of the conformance levels, mostly on a hardened unit that a drop-in weakens.

use nodevouch_api::Directive;
use serde_json::{Value, json};
use strum::VariantArray;

use super::*;
use crate::{
    testing::registry::{check_spec, hardened},
    unit_file::UnitText,
};

/// Judges the unit of the identity `name`, with a drop-in that has these `[Service]` lines.
fn judged(name: &str, spec: Value, unit: &str, drop_in: &str) -> Judgement {
    let text = UnitText::parse([("unit", unit), ("drop-in", &*format!("[Service]\n{drop_in}"))]);
    judge(&check_spec(name, spec), &format!("{name}.service"), &text, &[])
}

/// The spec of an identity of the registry `acme` with this conformance level.
fn level(level: &str) -> Value {
    json!({"registry": "acme", "conformance": level})
}

fn codes(judgement: &Judgement) -> String {
    judgement.diagnostics.iter().map(|diagnostic| diagnostic.code.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_missing_directive_is_a_finding_at_each_level_that_requires_it() {
    assert_eq!(codes(&judged("acme-maild", level("Hardened"), &hardened(), "")), "");
    for &directive in Directive::VARIANTS.iter().filter(|directive| **directive != Directive::AmbientCapabilities) {
        let without = hardened().replace(&format!("\n{directive}="), "\n#");
        let findings = |spec| judged("acme-maild", spec, &without, "").evidence.findings;
        assert_eq!(findings(level("Hardened")), [directive]);
        assert_eq!(findings(json!({"unit": "a", "uid": 0, "conformance": "Hardened"})), [directive]);
        assert_eq!(findings(level("Registered")).len(), usize::from(directive <= Directive::NoNewPrivileges));
    }
}

#[test]
fn a_drop_in_is_merged_as_systemd_merges_it() {
    for (drop_in, conforms) in [
        ("PrivateTmp=OFF", false),
        ("PrivateTmp=no\nPrivateTmp=T", true),
        ("PrivateTmp=\nPrivateTmp=maybe", true),
        ("PrivateTmp=no\nPrivateTmp=yes # a comment is part of the value", false),
        ("ProtectSystem=yes", false),
        ("ProtectHome=read-only", false),
        ("ProtectHome=no\nProtectHome=tmpfs", true),
        ("PrivateTmp=no\nPrivateTmp=disconnected", true),
        ("ProtectControlGroups=no\nProtectControlGroups=strict", true),
        ("ProtectControlGroups=private", false),
        ("RestrictAddressFamilies=", false),
        ("RestrictAddressFamilies=AF_NETLINK", false),
        ("RestrictAddressFamilies=AF_NETLINK\nRestrictAddressFamilies=~AF_NETLINK AF_INET", true),
        ("RestrictAddressFamilies=\nRestrictAddressFamilies=~AF_PACKET", false),
        ("RestrictAddressFamilies=AF_PACKET\nRestrictAddressFamilies=none", true),
        ("RestrictNamespaces=net", false),
        ("RestrictNamespaces=~net", true),
        ("SystemCallArchitectures=x86", false),
        ("SystemCallFilter=~@privileged \\\n @resources", true),
        ("SystemCallFilter=@mount", false),
        ("SystemCallFilter=@default @file-system", true),
        ("SystemCallFilter=~@privileged\nSystemCallFilter=@chown", false),
        ("SystemCallFilter=~@chown\nSystemCallFilter=@chown", false),
        ("SystemCallFilter=~fchown:EPERM\nSystemCallFilter=@system-service", false),
        ("SystemCallFilter=~@chown\nSystemCallFilter=@chown\nSystemCallFilter=~@chown", true),
        ("SystemCallFilter=~@privileged\nSystemCallFilter=@chown\nSystemCallFilter=~@chown", true),
        ("SystemCallFilter=~@mount @resources\nSystemCallFilter=@chown", true),
        ("SystemCallFilter=\nSystemCallFilter=~@mount\nSystemCallFilter=@system-service", false),
        ("CapabilityBoundingSet=CAP_KILL cap_chown\nAmbientCapabilities=CAP_CHOWN", true),
        ("CapabilityBoundingSet=CAP_KILL\nAmbientCapabilities=CAP_CHOWN", false),
        ("CapabilityBoundingSet=~", false),
        ("CapabilityBoundingSet=CAP_SYSLOG\nAmbientCapabilities=CAP_SYSLOG", false),
        ("SystemCallFilter=\nSystemCallFilter=\"@system-service\"", false),
        ("UMask=77", true),
        ("UMask=0022", false),
    ] {
        assert_eq!(
            judged("acme-maild", level("Hardened"), &hardened(), drop_in).evidence.findings.is_empty(),
            conforms,
            "{drop_in}"
        );
    }
}

#[test]
fn a_registered_unit_keeps_to_its_account_its_directories_and_its_order() {
    for drop_in in [
        "User=root",
        "Group=",
        "DynamicUser=yes",
        "SupplementaryGroups=root",
        "ExecStart=\nExecStart=-+/bin/maild",
        "ExecStart=\nExecStart=!/bin/maild",
        "ExecStart=/bin/true ; +/bin/maild",
        "StateDirectory=acme",
        "RuntimeDirectory=\nRuntimeDirectory=acme-maild",
        "ConfigurationDirectory=",
        "LogsDirectory=acme/noded\nLogsDirectoryMode=0750",
        "ReadWritePaths=/srv -/etc/acme/maild",
        "ReadWritePaths=%E",
        "[Unit]\nAfter=network-online.target",
        "[Unit]\nWants=network-online.target",
    ] {
        assert_eq!(
            codes(&judged("acme-maild", level("Registered"), &hardened(), drop_in)),
            "UnitNotRegistered",
            "{drop_in}"
        );
    }
    let fine = "ReadWritePaths=/etc/acme2\nExecStartPre=+/bin/true\n[Unit]\nAfter=\nAfter=network-online.target\nWants=network-online.target";
    assert_eq!(codes(&judged("acme-maild", level("Registered"), &hardened(), fine)), "");
    assert_eq!(
        codes(&judged("acme-maild", level("Registered"), &hardened(), "StateDirectoryMode=0755")),
        "DirectoryMode"
    );
    let unordered = hardened().replace("After=", "#");
    assert_eq!(codes(&judged("acme-maild", level("Registered"), &unordered, "")), "UnitNotRegistered");
    let broker = |unit: &str| codes(&judged("acme-noded", level("Registered"), &unit.replace("maild", "noded"), ""));
    assert_eq!([broker(&unordered), broker(&hardened())], ["", "UnitNotRegistered"]);
}

#[test]
fn a_session_unit_belongs_to_the_session_and_to_no_account() {
    let unit = "[Unit]\nAfter=graphical-session.target\nPartOf=graphical-session.target\n[Service]\nExecStart=-/bin/notify\nRestart=on-failure\n";
    let found = |unit: &str, drop_in| codes(&judged("acme-notifyd", level("Registered"), unit, drop_in));
    assert_eq!(found(unit, ""), "");
    for drop_in in [
        "User=a",
        "Group=a",
        "DynamicUser=no",
        "StateDirectory=a",
        "Restart=always",
        "ExecStart=\nExecStart=notify",
        "[Unit]\nWants=acme-noded.service",
    ] {
        assert_eq!(found(unit, drop_in), "UnitNotRegistered", "{drop_in}");
    }
    assert_eq!(["After=", "PartOf="].map(|key| found(&unit.replace(key, "#"), "")), ["UnitNotRegistered"; 2]);
}

#[test]
fn a_deviation_counts_only_with_a_reason() {
    let weakened = |comment: &str| {
        judged("acme-maild", level("Hardened"), &hardened(), &format!("{comment}\nMemoryDenyWriteExecute=no"))
    };
    for comment in [
        "# deviation: MemoryDenyWriteExecute= — has a JIT",
        "  # §5.2 deviation: MemoryDenyWriteExecute=no - has a JIT",
    ] {
        let judgement = weakened(comment);
        assert_eq!((&*codes(&judgement), &*judgement.evidence.deviations[0].reason), ("", "has a JIT"));
    }
    for comment in [
        "# deviation: MemoryDenyWriteExecute=",
        "# deviation: MemoryDenyWriteExecute= — ",
        "# deviation: User= — needs root",
    ] {
        assert_eq!(codes(&weakened(comment)), "DeviationInvalid UnitNotHardened", "{comment}");
    }
    assert_eq!(codes(&weakened("# no deviation: MemoryDenyWriteExecute= — not needed")), "UnitNotHardened");
    let mut spec = level("Hardened");
    spec["deviations"] = json!([{"directive": "UMask", "reason": "shares files"}]);
    assert_eq!(
        ["UMask=0", ""].map(|drop_in| codes(&judged("acme-maild", spec.clone(), &hardened(), drop_in))),
        ["", "DeviationUnused"]
    );
}

#[test]
fn a_path_that_undoes_a_protection_or_opens_anothers_directory_is_a_finding() {
    let adopted = json!({"unit": "a", "uid": 0, "conformance": "Hardened"});
    // Each line, with whether it is a finding for a registered daemon, and for an adopted one.
    for (line, expected) in [
        ("ReadWritePaths=/usr /var/lib", [true, true]),
        ("ReadWritePaths=-/usr/local/bin/", [true, true]),
        ("ReadWriteDirectories=%S", [true, true]),
        ("ReadWritePaths=/var/run", [true, true]),
        ("ReadWritePaths=/srv/../etc", [true, true]),
        ("ReadWritePaths=/var/lib/kubelet", [true, true]),
        ("StateDirectory=kubelet", [true, true]),
        ("ReadWritePaths=/var/lib/kubelet/pki", [true, true]),
        ("ReadWritePaths=/var/lib/etcd/member", [true, true]),
        ("ReadWritePaths=/run/systemd/transient", [true, true]),
        ("ReadWritePaths=/etc/cron.d", [true, true]),
        ("ConfigurationDirectory=systemd/system", [true, true]),
        ("BindPaths=-/:/host:rbind", [true, true]),
        ("BindPaths=/srv/x:/usr/bin", [true, true]),
        ("BindReadOnlyPaths=/home:/mnt", [true, true]),
        ("BindPaths=/tmp", [true, true]),
        ("ReadWritePaths=/var/lib/acme/noded", [true, false]),
        ("BindPaths=/run/acme/noded:/mnt", [true, false]),
        ("BindPaths=/var/lib/acme/maild/x:/etc/acme/maild", [true, false]),
        ("ReadWritePaths=/var/lib/postgresql /var/lib/kubelet/device-plugins", [true, false]),
        (
            "ReadWritePaths=/var/lib/acme/maild/spool %t/acme/maild /var/spool/mail /srv /etc/a /run/a usr",
            [false, false],
        ),
        ("BindReadOnlyPaths=/usr/share/zoneinfo /var/lib/acme/noded /home/shared", [false, false]),
        ("ReadWritePaths=/usr\nReadWritePaths=", [false, false]),
    ] {
        let found =
            [level("Hardened"), adopted.clone()].map(|spec| codes(&judged("acme-maild", spec, &hardened(), line)));
        assert_eq!(found.each_ref().map(|codes| codes.starts_with("UnitNot")), expected, "{line}: {found:?}");
    }
    let mut excused = level("Hardened");
    excused["deviations"] = json!([{"directive": "ProtectSystem", "reason": "installs packages"}]);
    let found = |line| codes(&judged("acme-maild", excused.clone(), &hardened(), line));
    let lines = ["ReadWritePaths=/usr", "ReadWritePaths=/var/lib/dpkg", "ReadWritePaths=/usr /var/lib/acme/noded", ""];
    assert_eq!(lines.map(found), ["", "", "UnitNotRegistered", "DeviationUnused"]);
}

#[test]
fn only_the_spec_can_waive_a_basic_protection() {
    let waived = "# deviation: NoNewPrivileges= — runs sudo\nNoNewPrivileges=no";
    assert_eq!(
        codes(&judged("acme-maild", level("Registered"), &hardened(), waived)),
        "DeviationInvalid UnitNotRegistered"
    );
    let mut spec = level("Registered");
    spec["deviations"] = json!([{"directive": "NoNewPrivileges", "reason": "runs sudo"}]);
    assert_eq!(codes(&judged("acme-maild", spec, &hardened(), "NoNewPrivileges=no")), "");
}

#[test]
fn a_missing_directory_is_said_to_be_missing() {
    let judgement = judged("acme-maild", level("Registered"), &hardened().replace("ConfigurationDirectory=", "#"), "");
    assert_eq!(judgement.diagnostics[0].message, "acme-maild.service does not set ConfigurationDirectory=");
}

#[test]
fn another_order_is_a_warning_and_a_systemd_too_old_is_a_finding() {
    let judgement = judged("acme-maild", level("Hardened"), &hardened(), "UMask=0027\nLockPersonality=yes");
    assert!(codes(&judgement) == "DirectiveOrder" && judgement.diagnostics[0].is_warning());
    let vendors = json!({"unit": "a", "uid": 0, "conformance": "Hardened"});
    assert_eq!(codes(&judged("acme-maild", vendors, &hardened(), "UMask=0027\nLockPersonality=yes")), "");
    let old = judge(
        &check_spec("acme-maild", level("Hardened")),
        "acme-maild.service",
        &UnitText::parse([("unit", &*hardened())]),
        &[Directive::ProcSubset],
    );
    assert_eq!(old.evidence.findings, [Directive::ProcSubset]);
}
