//! `sysusers`, `tmpfiles`, `allocate`, `lint` and `preflight`, against a small registry.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Outcome, nodevouch};

const REGISTRY: &str = "apiVersion: nodevouch.dev/v1alpha1
kind: IdentityRegistry
metadata: {name: acme}
spec:
  prefix: acme
  daemons:
    - {name: acme-maild, id: 500, description: \"Mail\"}
    - {name: acme-oldd, id: 501, description: \"Mail\", tombstoned: {date: \"2026-05-01\", reason: merged}}
  groups:
    - {name: acme-tls, id: 510, description: Keys, members: [acme-maild]}
";

fn run(words: &str, input: impl AsRef<[u8]>) -> Outcome {
    nodevouch(&words.split(' ').chain(["-f", "-"]).collect::<Vec<_>>(), input)
}

/// Runs a command, and returns its exit code, then each finding as `Code@file:line`.
fn findings(words: &str, input: impl AsRef<[u8]>) -> String {
    let outcome = run(&format!("{words} -o json"), input);
    let report: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    assert_eq!(report["passed"], outcome.code == 0);
    report["findings"].as_array().unwrap().iter().fold(outcome.code.to_string(), |all, finding| {
        assert!(
            ["message", "fix"].iter().all(|field| finding[field].as_str().is_some_and(|text| !text.is_empty())),
            "{finding}"
        );
        let file = finding["file"].as_str().unwrap().rsplit(['/', ' ']).next().unwrap();
        format!("{all} {}@{file}:{}", finding["code"].as_str().unwrap(), finding["line"])
    })
}

/// Makes a directory with these paths and contents.
fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files.iter().map(|(path, content)| (root.path().join(path), content)) {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }
    root
}

#[test]
fn a_registry_as_people_save_it_gives_what_a_clean_one_does() {
    let object: Value = serde_saphyr::from_str(REGISTRY).unwrap();
    let mut stored = object.clone();
    stored["metadata"] = json!({"name": "acme", "uid": "1", "generation": 2, "annotations": {"a": "b"}, "creationTimestamp": "2026-01-01T00:00:00Z"});
    stored["status"] = json!({"observedGeneration": 2, "next": {"daemon": 502}});
    let other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: b}\n";
    let variants = [
        REGISTRY.replace('\n', "\r\n"),
        format!("\u{feff}# A comment\n---\n---\n{other}---\n{REGISTRY}# Another\n---\n"),
        REGISTRY.replacen("\"Mail\"", "&mail Mail", 1).replace("\"Mail\"", "*mail"),
        REGISTRY.replace("\"2026-05-01\"", "2026-05-01"),
        REGISTRY.replace("\"2026-05-01\"", "2026-05-01T00:00:00Z"),
        REGISTRY.replace("  groups:", "  citizens:\n  purge: []\n  groups:"),
        format!("{object:#}"),
        serde_saphyr::to_string(
            &json!({"apiVersion": "v1", "kind": "List", "items": [stored], "metadata": {"resourceVersion": ""}}),
        )
        .unwrap(),
    ];
    for command in ["sysusers", "tmpfiles", "lint", "allocate daemon webd"] {
        let clean = run(command, REGISTRY);
        assert_eq!(clean.code, 0, "{}", clean.stderr);
        for variant in &variants {
            let outcome = run(command, variant);
            assert_eq!((outcome.code, &outcome.stdout), (0, &clean.stdout), "{variant}\n{}", outcome.stderr);
        }
    }
}

#[test]
fn bad_input_is_refused_with_its_line_and_nothing_is_printed() {
    let deep = format!("a: {}", "[".repeat(100_000));
    let long = REGISTRY.replace("[acme-maild]", &format!("[{}]", "a,".repeat(257)));
    for (input, says) in [
        (REGISTRY.replace("members", "membres"), ":10: spec.groups[0].membres: unknown field"),
        (REGISTRY.replace("05-01", "02-30"), ":8: spec.daemons[1].tombstoned.date: must be a date"),
        (REGISTRY.replace("id: 500", "id: -1"), ":7: spec.daemons[0].id"),
        (long, "must have at most 256 items"),
        (deep, "limit"),
        ("#".repeat(17 << 20), "over the limit of 16 MiB"),
    ] {
        for command in ["sysusers", "tmpfiles", "lint", "allocate group web", "preflight --phase install"] {
            let outcome = run(command, &input);
            assert!(
                outcome.code == 2 && outcome.stdout.is_empty() && outcome.stderr.contains(says),
                "{command}: {}",
                outcome.stderr
            );
        }
    }
    for (description, says) in [(r"a\nu root 0", "acme-maild has a newline"), ("a: b", "acme-maild has a colon")] {
        let outcome = run("sysusers", REGISTRY.replacen("Mail", description, 1));
        assert!(outcome.code == 2 && outcome.stdout.is_empty() && outcome.stderr.contains(says), "{}", outcome.stderr);
    }
    let two = format!("{REGISTRY}---\n{}", REGISTRY.replace("acme", "other"));
    assert!(
        run("sysusers", &two).stderr.contains("--registry")
            && run("sysusers --registry other", &two).stdout.contains("other-maild")
    );
}

#[test]
fn an_allocated_row_passes_the_lint_as_an_edit() {
    let row = nodevouch(&["allocate", "daemon", "webd", "--description", "The \"web\", 100% #1", "-f", "-"], REGISTRY);
    assert_eq!(row.stdout, "- {name: acme-webd, id: 502, description: \"The \\\"web\\\", 100% #1\"}\n");
    let base = tree(&[("old.yaml", REGISTRY)]);
    let grown = REGISTRY.replace("  groups:", &format!("    {}  groups:", row.stdout));
    let lint = |input: &str| findings(&format!("lint --base {}", base.path().display()), input);
    assert_eq!([lint(&grown), lint(&grown.replace("502", "503"))], ["0", "1 NumberSkipped@input:9"]);
    assert_eq!(lint(&REGISTRY.replace("id: 510", "id: 511")), "1 RowRenumbered@input:10");
    assert_eq!(
        lint(&REGISTRY.replace("{name: acme}", "{name: other}")),
        "1 Loosened@old.yaml:1 RegistryDeleted@old.yaml:3"
    );
    assert_eq!(run("lint --base /dev/null", REGISTRY).code, 2);
    let taken = run("allocate citizen acme-oldd", REGISTRY);
    assert!(taken.code == 1 && taken.stdout.is_empty() && taken.stderr.contains("NameRepeated"), "{}", taken.stderr);
}

#[test]
fn the_lint_follows_references_into_units_and_fragments() {
    let object = |kind, name, spec| {
        format!("---\napiVersion: nodevouch.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n")
    };
    let dangling = [
        ("DaemonIdentity", "a", "{registry: none}"),
        ("DaemonIdentity", "acme-oldd", "{registry: acme}"),
        ("StartupReceipt", "b", "{daemon: b}"),
    ];
    let dangling = dangling.map(|(kind, name, spec)| object(kind, name, spec)).concat();
    assert_eq!(
        findings("lint", format!("{REGISTRY}{dangling}")),
        "1 RegistryNotFound@input:15 RowNotFound@input:20 DaemonNotFound@input:25"
    );
    let purging =
        format!("{REGISTRY}  purge: [acme-maild]\n{}", object("DaemonIdentity", "acme-maild", "{registry: acme}"));
    assert_eq!(findings("lint", purging), "1 RowNotFound@input:16");

    let unit = "[Service]\nExecStart=/bin/true\nUser=acme-maild\nGroup=acme-maild\nStateDirectory=acme/maild\nRuntimeDirectory=acme/maild\n\
        ConfigurationDirectory=acme/maild\nStateDirectoryMode=0750\nRuntimeDirectoryMode=0750\nProtectSystem=strict\nProtectHome=1\nPrivateTmp=on\nNoNewPrivileges=true\n";
    let fragment = run("sysusers", REGISTRY).stdout;
    let files = tree(&[
        ("lib/acme-maild.service", unit),
        ("lib/acme-.service.d/a.conf", "[Service]\n\nPrivateTmp=no\n"),
        ("etc/acme-maild.service.d/a.conf", ""),
        ("acme.conf", &fragment),
        ("edited.conf", &fragment.replace("510", "511")),
    ]);
    // `@` in the flags stands for the directory of these files.
    let lint = |flags: &str, input: &str| {
        findings(&format!("lint {}", flags.replace('@', &files.path().to_string_lossy())), input)
    };
    assert_eq!(lint("--units @/etc --units @/lib --sysusers @/acme.conf", REGISTRY), "0");
    assert_eq!(
        lint("--units @/lib --sysusers @/edited.conf", REGISTRY),
        "1 FragmentDiffers@edited.conf:4 UnitNotRegistered@a.conf:3"
    );
    let declared =
        format!("{REGISTRY}{}", object("DaemonIdentity", "acme-maild", "{registry: acme, conformance: Hardened}"));
    assert_eq!(lint("--units @/etc", &declared), "1 UnitNotFound@input:15");
    assert_eq!(
        lint("--units @/etc --units @/lib", &declared).matches("UnitNotHardened@acme-maild.service:1").count(),
        16
    );
}

fn preflight(phase: &str, root: &Path) -> String {
    findings(&format!("preflight --phase {phase} --root {}", root.display()), REGISTRY)
}

#[test]
fn an_account_is_found_in_each_source_that_nsswitch_lists() {
    let record = r#"{"userName": "squatter", "uid": 500}"#;
    for (sources, path, content, expected) in [
        ("files altfiles", "usr/lib/passwd", "squatter:x:500:500::/:/bin/false\n", "1 NumberTaken@input:7"),
        ("files", "usr/lib/passwd", "squatter:x:500:500::/:/bin/false\n", "0"),
        ("files systemd", "usr/lib/userdb/squatter.user", record, "1 NumberTaken@input:7"),
        ("files systemd", "etc/passwd", "root:x:0:0::/:/bin/sh\n", "0"),
        ("files systemd", "etc/userdb/broken.user", "{", "1 AccountUnresolved@input:7"),
        ("sss files", "etc/passwd", "root:x:0:0::/:/bin/sh\n", "1 AccountUnresolved@input:7"),
        ("sss files", "etc/passwd", "acme-maild:x:9:9::/:/bin/sh\n", "1 NameTaken@input:7"),
    ] {
        let root = tree(&[("etc/nsswitch.conf", &format!("passwd: {sources}\n")), (path, content)]);
        assert_eq!(preflight("install", root.path()), expected, "{sources} {path}");
        let lenient = preflight("install --allow-unresolved", root.path());
        assert_eq!(lenient, expected.replace("1 AccountUnresolved", "0 AccountUnresolved"));
    }
}

#[test]
fn accounts_that_are_only_in_userdb_pass_and_etc_overrides_the_shipped_fragment() {
    let root = tree(&[
        ("etc/nsswitch.conf", "passwd: files systemd\ngroup: files [SUCCESS=merge] systemd\n"),
        ("etc/userdb/acme-maild.user", r#"{"userName": "acme-maild", "uid": 500, "gid": 500}"#),
        ("etc/userdb/acme-maild.group", r#"{"groupName": "acme-maild", "gid": 500}"#),
        ("etc/group", "acme-tls:x:510:\n"),
        ("run/userdb/acme-maild:acme-tls.membership", "{}"),
        ("usr/lib/sysusers.d/acme.conf", &run("sysusers", REGISTRY).stdout),
        ("etc/sysusers.d/other.conf", ""),
    ]);
    assert_eq!(["installed", "startup"].map(|phase| preflight(phase, root.path())), ["0"; 2]);
    std::os::unix::fs::symlink("/dev/null", root.path().join("etc/sysusers.d/acme.conf")).unwrap();
    assert_eq!(preflight("installed", root.path()), format!("1{}", " FragmentDiffers@acme.conf:1".repeat(3)));
}

#[test]
fn the_lint_finds_a_unit_that_uses_the_registrys_prefix_or_accounts_without_a_row() {
    let service = |lines: &str| format!("[Service]\nExecStart=/bin/d\n{lines}\n");
    for (path, content, expected) in [
        ("acme-backup.service", service(""), "1 UnitWithoutRow@acme-backup.service:2"),
        ("other.service", service("User=acme-maild"), "1 AccountMisused@other.service:3"),
        ("system/other@.service", service("User=500"), "1 AccountMisused@other@.service:3"),
        ("nginx.service.d/tls.conf", "[Service]\nSupplementaryGroups=acme-tls\n".into(), "1 AccountMisused@tls.conf:2"),
        ("acme-backup.service", service("DynamicUser=yes"), "0"),
        ("acmed.service", service("SupplementaryGroups=adm"), "0"),
        ("user/acme-applet.service", service(""), "0"),
        ("acme-.service.d/tls.conf", "[Service]\nSupplementaryGroups=acme-tls\n".into(), "0"),
    ] {
        let units = tree(&[(path, &content)]);
        assert_eq!(findings(&format!("lint --units {}", units.path().display()), REGISTRY), expected, "{path}");
    }
    let units = tree(&[("acme-tool.service", &service("User=nobody\nReadWritePaths=/var/lib/acme/maild"))]);
    for (alias, target) in [("acme-alias.service", "acme-tool.service"), ("gone.service", "/no/such.service")] {
        std::os::unix::fs::symlink(target, units.path().join(alias)).unwrap();
    }
    let lint = format!("lint --units {}", units.path().display());
    assert_eq!(findings(&lint, REGISTRY), "0");
    let adopted = "{apiVersion: nodevouch.dev/v1alpha1, kind: DaemonIdentity, metadata: {name: tool}, \
                   spec: {unit: acme-tool, user: nobody, conformance: Hardened}}";
    let found = findings(&lint, format!("{REGISTRY}\n---\n{adopted}"));
    assert!(found.contains("UnitNotHardened@acme-tool.service:4"), "{found}");
    let with_webd = REGISTRY.replace("  groups:", "    - {name: acme-webd, id: 502, description: Web}\n  groups:");
    for (name, group, is_misuse) in [("maild", "acme-tls", false), ("maild", "acme-webd", true), ("webd", "510", true)]
    {
        let units = tree(&[(
            &format!("acme-{name}.service"),
            &service(&format!("User=acme-{name}\nSupplementaryGroups={group}")),
        )]);
        assert_eq!(
            findings(&format!("lint --units {}", units.path().display()), &with_webd).contains("AccountMisused"),
            is_misuse,
            "{name} {group}"
        );
    }
}
