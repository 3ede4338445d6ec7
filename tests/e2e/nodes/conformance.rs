//! Conformance, against what systemd itself says and does.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use anyhow::Result;
use nodevouch_api::Directive;
use nodevouch_lab::{Nodes, Seen, Statuses, shell::Run};
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::{only_on, registry};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 7] = tests![
    a_unit_is_hardened_only_once_its_process_is,
    each_change_to_a_registered_unit_gets_its_verdict,
    check_finds_a_weakened_process_whose_drop_in_is_gone,
    a_replaced_unit_must_be_masked,
    a_session_unit_is_verified_only_if_it_sets_no_user,
    the_findings_agree_with_systemd_on_debians_units_and_on_drop_ins,
    the_lint_warns_of_exactly_the_values_that_systemd_ignores,
];

const UNIT_FILE: &str = "/etc/systemd/system/acme-maild.service";
const RELOAD_AND_RESTART: &str = "systemctl daemon-reload; systemctl restart acme-maild";

fn example_unit() -> Result<String> {
    example("registry/units/acme-maild.service")
}

/// Installs and declares the example registry on n1. Gives its manifest.
fn install_registry(lab: &Nodes) -> Result<Value> {
    let mut acme = example_registry()?;
    acme["spec"]["nodeSelector"] = only_on("n1", "", "")["nodeSelector"].take();
    registry::install(&lab.node(1), &acme)?;
    lab.cluster.apply(&acme)?;
    Ok(acme)
}

/// Installs the example registry on n1, and starts acme-maild there from `unit`. Gives the registry's manifest.
fn start_maild(lab: &Nodes, unit: &str) -> Result<Value> {
    let acme = install_registry(lab)?;
    lab.node(1).write_unit("acme-maild.service", unit)?;
    lab.node(1).run("systemctl start acme-maild")?;
    Ok(acme)
}

/// A shell command that writes these settings to a drop-in of acme-maild.
fn drop_in(text: &str) -> String {
    format!("mkdir -p {UNIT_FILE}.d; printf '[Service]\\n{text}\\n' > {UNIT_FILE}.d/a.conf")
}

/// Waits until acme-maild has this Ready condition, with `message` in its message.
fn maild_is(statuses: &Statuses, ready: &str, message: &str) -> Result<Seen> {
    statuses.wait(&identity_key("acme-maild"), |seen| {
        seen.ready().starts_with(ready) && status(seen).ready().unwrap().message.contains(message)
    })
}

fn a_unit_is_hardened_only_once_its_process_is(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let key = identity_key("acme-maild");
    start_maild(lab, &example_unit()?.replace("ProtectKernelLogs=yes", ""))?;
    let began = Instant::now();
    lab.cluster.run("apply --filename examples/registry/identities.yaml")?;
    let seen = blames(statuses, &key, "False/UnitNotHardened", "n1")?;
    assert_eq!(seen.object["status"]["findings"], json!([{"directive": "ProtectKernelLogs", "nodes": 1}]));

    for (act, cure) in [
        // systemd does not notice a new directory of drop-ins.
        (&*drop_in("ProtectKernelLogs=yes"), "daemon-reload"),
        ("systemctl restart acme-maild", "daemon-reload"),
        ("systemctl daemon-reload", "was added after"),
    ] {
        node.run(act)?;
        await_renewals(&lab.cluster, "n1", 1)?;
        maild_is(statuses, "False/RestartRequired", cure)?;
    }
    assert_never_true(statuses, &key, began);
    node.run(RELOAD_AND_RESTART)?;
    maild_is(statuses, "True", "").map(drop)
}

fn each_change_to_a_registered_unit_gets_its_verdict(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let key = identity_key("acme-maild");
    start_maild(lab, &example_unit()?.replace("ProtectKernelLogs=yes", ""))?;
    lab.cluster.run("apply --filename examples/registry/identities.yaml")?;
    statuses.until(&key, "False/UnitNotHardened")?;
    let preflight = "ExecStartPre=/usr/local/bin/nodevouch preflight --phase startup -f /etc/acme/registry.json";
    let deviation = "# deviation: ProtectKernelLogs= — reads kmsg";
    for (act, ready, message) in [
        (
            format!(
                "cp /root/registry.json /etc/acme; {}; {RELOAD_AND_RESTART}",
                drop_in(&format!("ProtectKernelLogs=yes\\n{preflight}"))
            ),
            "True",
            "",
        ),
        (format!("echo >> {UNIT_FILE}; systemctl daemon-reload"), "False/RestartRequired", "has changed since"),
        (
            format!("{}; {RELOAD_AND_RESTART}", drop_in(&format!("{deviation}\\nReadWritePaths=/etc/acme"))),
            "False/UnitNotRegistered",
            "opens a part of /etc/acme",
        ),
        (
            format!("{}; {RELOAD_AND_RESTART}", drop_in(&format!("{deviation}\\nStateDirectoryMode=0755"))),
            "False/WrongOwnership",
            "/var/lib/acme/maild",
        ),
        (
            format!(
                "{}; {RELOAD_AND_RESTART}",
                drop_in(&format!("{deviation}\\nExecStart=\\nExecStart=sh -c \"umask 0; exec sleep inf\""))
            ),
            "False/RestartRequired",
            "UMask=",
        ),
        (format!("{}; {RELOAD_AND_RESTART}", drop_in(deviation)), "True", ""),
        ("chown acme-maild /etc/acme/maild".into(), "False/WrongOwnership", "/etc/acme/maild"),
        ("chown root /etc/acme/maild".into(), "True", ""),
    ] {
        node.run(&act)?;
        maild_is(statuses, ready, message)?;
    }
    let deviations = json!([{"directive": "ProtectKernelLogs", "reason": "reads kmsg", "nodes": 1}]);
    statuses.wait(&key, |seen| seen.object["status"]["deviations"] == deviations)?;
    Ok(())
}

fn check_finds_a_weakened_process_whose_drop_in_is_gone(lab: &Nodes, _: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let unit = example_unit()?;
    let acme = start_maild(lab, &unit)?;
    let checked =
        list([acme, identity("acme-maild", json!({"registry": "acme", "conformance": "Hardened"}))]).to_string();
    // `check` has not seen the drop-in come and go, so it has only the process to go by.
    for weakened in ["ProtectSystem=full", "ProtectHome=no", "PrivateTmp=no"] {
        node.write_unit("acme-maild.service", &unit)?;
        node.run(&format!(
            "{}; {RELOAD_AND_RESTART}; rm -r {UNIT_FILE}.d; systemctl daemon-reload",
            drop_in(weakened)
        ))?;
        let said = node.command("nodevouch check -f - || true")?.feed(checked.as_bytes())?;
        assert!(said.contains(&format!("does not have the {}", &weakened[..=weakened.find('=').unwrap()])), "{said}");
    }
    Ok(())
}

fn a_replaced_unit_must_be_masked(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    start_maild(lab, &example_unit()?)?;

    lab.cluster.apply(identity(
        "acme-maild",
        json!({"registry": "acme", "conformance": "Hardened", "replaces": ["postfix"]}),
    ))?;
    maild_is(statuses, "False/ReplacedUnitNotMasked", "postfix.service")?;
    node.run("systemctl mask postfix")?;
    maild_is(statuses, "True", "")?;
    Ok(())
}

fn a_session_unit_is_verified_only_if_it_sets_no_user(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let node = lab.node(1);
    install_registry(lab)?;
    lab.cluster.run("apply --filename examples/registry/identities.yaml")?;
    let session = identity_key("acme-notifyd");
    let unit = example("registry/units/user/acme-notifyd.service")?;
    statuses.until(&session, "False/UnitNotFound")?;
    for (text, ready) in [(format!("{unit}User=acme-notifyd\n"), "False/UnitNotRegistered"), (unit, "True")] {
        node.write_unit("../user/acme-notifyd.service", &text)?;
        statuses.until(&session, ready)?;
    }
    Ok(())
}

/// Drop-ins to try, each on a unit that is Hardened without it.
const DROP_INS: [&str; 27] = [
    "",
    "PrivateTmp=OFF\nProtectHome=0\nLockPersonality=n\nRestrictRealtime=False",
    "PrivateTmp=no\nPrivateTmp=T\nProtectHome=no\nProtectHome=On",
    "PrivateTmp=\nProtectSystem=\nProtectProc=\nProcSubset=\nUMask=\nProtectHome=",
    "PrivateTmp=no\nPrivateTmp=yes # comment\nNoNewPrivileges=\"no\"\nUMask=0029\nProtectProc=Invisible",
    "ProtectSystem=yes\nProtectHome=read-only\nProtectProc=noaccess\nProcSubset=all",
    "ProtectSystem=no\nPrivateTmp=no\nNoNewPrivileges=no\nRestrictSUIDSGID=no\nProtectHome=no\nDynamicUser=yes",
    "Nice=1 \\\nPrivateTmp=no",
    "Nice=1 \\ \nPrivateTmp=no",
    "PrivateTmp=\\\n# comment\n  no",
    "# comment \\\nPrivateTmp=no",
    "  PrivateTmp = no\r\nprotecthome=no\r\n[Unit]\r\nProtectSystem=no",
    "RestrictAddressFamilies=",
    "RestrictAddressFamilies=AF_NETLINK",
    "RestrictAddressFamilies=AF_NETLINK AF_INET\nRestrictAddressFamilies=~AF_NETLINK",
    "RestrictAddressFamilies=\nRestrictAddressFamilies=~AF_PACKET\nRestrictAddressFamilies=AF_UNIX",
    "RestrictAddressFamilies=AF_PACKET\nRestrictAddressFamilies=none",
    "RestrictNamespaces=net\nSystemCallArchitectures=",
    "RestrictNamespaces=~net\nRestrictNamespaces=nonsense\nSystemCallArchitectures=x86",
    "RestrictNamespaces=\nSystemCallFilter=",
    "SystemCallFilter=~@privileged \\\n @resources",
    "SystemCallFilter=@mount",
    "SystemCallFilter=\nSystemCallFilter=~@mount\nSystemCallFilter=@system-service",
    "CapabilityBoundingSet=CAP_KILL cap_chown\nAmbientCapabilities=CAP_CHOWN\nUMask=77",
    "CapabilityBoundingSet=CAP_KILL CAP_CHOWN\nCapabilityBoundingSet=~CAP_CHOWN\nAmbientCapabilities=CAP_CHOWN",
    "CapabilityBoundingSet=~\nUMask=0022",
    "CapabilityBoundingSet=~\nCapabilityBoundingSet=~CAP_SYS_ADMIN\nAmbientCapabilities=~CAP_SYS_ADMIN",
];

/// The findings that follow from one unit's `systemctl show`. `calls` are the system calls of `@system-service`.
fn by_systemd(shown: &BTreeMap<&str, &str>, calls: &BTreeSet<&str>) -> Vec<String> {
    let set = |key: &str| shown[key].split_whitespace().collect::<BTreeSet<_>>();
    let conforms = |key: &str| match (key, shown[key]) {
        (_, denied) if denied.starts_with('~') => false,
        ("ProtectSystem", value) => value == "strict",
        ("ProtectProc", value) => value == "invisible",
        ("ProcSubset", value) => value == "pid",
        ("SystemCallArchitectures", value) => value == "native",
        ("UMask", value) => u32::from_str_radix(value, 8).unwrap() & 0o27 == 0o27,
        ("RestrictAddressFamilies", _) => set(key).is_subset(&["AF_UNIX", "AF_INET", "AF_INET6"].into()),
        ("SystemCallFilter", _) => set(key).is_subset(calls),
        // No unit here names CAP_LEASE, so the set has it only if it was not given as a list of names.
        ("CapabilityBoundingSet", _) => !set(key).contains("cap_lease"),
        ("AmbientCapabilities", _) => set(key).is_subset(&set("CapabilityBoundingSet")),
        (_, value) => value == "yes",
    };
    Directive::VARIANTS.iter().map(Directive::to_string).filter(|key| !conforms(key)).collect()
}

const UNITS: &str = "/etc/systemd/system";

/// Writes a unit on n1 for each of [`DROP_INS`], and drop-ins in the less usual places. Gives the units to compare.
fn write_cases(lab: &Nodes) -> Result<Vec<String>> {
    let node = lab.node(1);
    node.install_binary()?;
    let write = |path: String, text: &str| nodevouch_lab::shell::write(&node.path(&path)?, 0o644, text);
    let hardened = example("maild/maild.service")?.replace("/opt/maild/maild", "/bin/true");
    let mut units: Vec<_> = (0..DROP_INS.len()).map(|index| format!("case{index}.service")).collect();
    for (unit, drop_in) in units.iter().zip(DROP_INS) {
        write(format!("{UNITS}/{unit}"), &hardened)?;
        write(format!("{UNITS}/{unit}.d/a.conf"), &format!("[Service]\n{drop_in}\n"))?;
    }
    write("/usr/lib/systemd/system/case-of-all@.service".into(), &hardened)?;
    for (path, directive) in [
        ("/usr/lib/systemd/system/case-of-all@one.service.d/hidden.conf", "PrivateTmp=no"),
        ("/etc/systemd/system/case-of-all@.service.d/hidden.conf", "ProtectHome=no"),
        ("/run/systemd/system/case-.service.d/z.conf", "UMask=0"),
        ("/etc/systemd/system/case-of-.service.d/y.conf", "UMask=77\nProcSubset=all"),
        ("/etc/systemd/system/case-of-all@one.service.d/x.conf.off", "LockPersonality=no"),
        ("/etc/systemd/system/sshd.service.d/case.conf", "ProtectHome=yes"),
        (
            "/etc/systemd/system/systemd-logind.service.d/case.conf",
            "SystemCallFilter=\nRestrictAddressFamilies=~AF_NETLINK",
        ),
    ] {
        write(path.into(), &format!("[Service]\n{directive}\n"))?;
    }
    let stock = node.run("systemctl daemon-reload; cd /lib/systemd/system; ls *.service | grep -v @")?;
    units.extend(stock.lines().chain(["case-of-all@one.service"]).map(str::to_owned));
    Ok(units)
}

/// Runs `nodevouch WORDS` on n1 with a Hardened identity for each unit, and gives its JSON output.
fn run_on_units(lab: &Nodes, words: &str, units: &[String]) -> Result<Value> {
    let declare = |(n, unit)| identity(&format!("u{n:03}"), json!({"unit": unit, "uid": 0, "conformance": "Hardened"}));
    let declared = list(units.iter().enumerate().map(declare)).to_string();
    let output = lab.node(1).command(&format!("nodevouch {words} -o json -f - || true"))?.feed(declared.as_bytes())?;
    Ok(serde_json::from_str(&output)?)
}

fn the_findings_agree_with_systemd_on_debians_units_and_on_drop_ins(lab: &Nodes, _: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let units = write_cases(lab)?;
    let keys = Directive::VARIANTS.iter().map(Directive::to_string).collect::<Vec<_>>().join(",");
    let shown =
        node.run(&format!("systemctl show --all --property LoadState,ReadWritePaths,{keys} {}", units.join(" ")))?;
    let shown: Vec<BTreeMap<_, _>> =
        shown.split("\n\n").map(|unit| unit.lines().filter_map(|line| line.split_once('=')).collect()).collect();

    let report = run_on_units(lab, "check", &units)?;
    let calls = shown[0]["SystemCallFilter"].split_whitespace().collect();
    let mut compared = 0;
    for (index, (unit, shown)) in
        units.iter().zip(&shown).enumerate().filter(|(_, (_, shown))| shown["LoadState"] == "loaded")
    {
        let check = &report["checks"][index];
        let found = BTreeSet::<Directive>::deserialize(check["conformance"].get("findings").unwrap_or(&json!([])))?;
        let mut expected = BTreeSet::<Directive>::deserialize(json!(by_systemd(shown, &calls)))?;
        // Some of Debian's units make these writable again.
        if shown["ReadWritePaths"].split(' ').any(|path| ["/etc", "/run", "/var/lib"].contains(&path)) {
            expected.insert(Directive::ProtectSystem);
        }
        assert_eq!(found, expected, "{unit} {:?}", DROP_INS.get(index));
        assert!(!check["message"].as_str().unwrap().contains("not the ones that are loaded"), "{unit}");
        compared += 1;
    }
    assert!(compared > DROP_INS.len() + 40, "{compared}");
    Ok(())
}

fn the_lint_warns_of_exactly_the_values_that_systemd_ignores(lab: &Nodes, _: &Statuses) -> Result<()> {
    let node = lab.node(1);
    let units = write_cases(lab)?;
    let lint = run_on_units(lab, &format!("lint --units {UNITS}"), &units)?;
    let ignored = lint["findings"].as_array().unwrap().iter().filter(|finding| finding["code"] == "ValueIgnored");
    let ignored: BTreeSet<_> =
        ignored.map(|finding| format!("{}:{}", finding["file"].as_str().unwrap(), finding["line"])).collect();
    let verified = node.run(&format!("cd {UNITS}; systemd-analyze verify --man=no case?.service 2>&1 | grep -v 'nice priority' | grep 'Failed to parse' | cut -d : -f 1,2"))?;
    assert_eq!(verified.lines().map(str::to_owned).collect::<BTreeSet<_>>(), ignored);
    assert!(ignored.len() >= 10);
    Ok(())
}
