//! What a registry asks of a unit, beside the four protections.

use std::path::{Component, Path, PathBuf};

use nodevouch_api::{Reason, Registration};

use super::{Sandbox, prefixes};
use crate::{
    diagnostic::{Diagnostic, Rule},
    registry::short,
    unit_file,
    unit_file::{UnitText, expand, words},
};

const REQUIRED_DIRECTORIES: [&str; 3] = ["StateDirectory", "RuntimeDirectory", "ConfigurationDirectory"];
const OTHER_DIRECTORIES: [&str; 2] = ["CacheDirectory", "LogsDirectory"];
const DEPENDENCIES: [&str; 7] = ["After", "Before", "Wants", "Requires", "Requisite", "BindsTo", "PartOf"];
const ONLINE: &str = "network-online.target";
const SESSION: &str = "graphical-session.target";

struct Case<'a> {
    prefix: &'a str,
    broker: Option<String>,
    account: &'a str,
    id: &'a str,
    unit: &'a UnitText,
    diagnostics: Vec<Diagnostic>,
}

pub(super) fn check(registration: &Registration, account: &str, id: &str, unit: &UnitText) -> Vec<Diagnostic> {
    let broker = registration.broker.as_ref().map(|broker| broker.qualified());
    let mut case = Case { prefix: &registration.prefix, broker, account, id, unit, diagnostics: Vec::new() };
    if registration.session {
        case.session();
    } else {
        case.account();
        case.directories();
        case.configuration_is_read_only();
        case.ordering();
    }
    case.diagnostics
}

impl Case<'_> {
    fn require(&mut self, holds: bool, key: &str, wrong: impl AsRef<str>, fix: impl AsRef<str>) {
        let message = format!("{} {}", self.id, wrong.as_ref());
        self.diagnostics
            .extend((!holds).then(|| Diagnostic::new(Reason::UnitNotRegistered, self.unit.place(key), message, fix)));
    }

    fn values(&self, key: &str) -> Vec<String> {
        self.unit
            .list(key)
            .iter()
            .flat_map(|assignment| words(&assignment.value))
            .map(|word| expand(&word, self.id))
            .collect()
    }

    fn account(&mut self) {
        let account = self.account;
        for key in ["User", "Group"] {
            let found = self.unit.list(key).last().map(|last| expand(&last.value, self.id)).unwrap_or_default();
            self.require(found == account, key, format!("has {key}={found}"), format!("set {key}={account}"));
        }
        self.require(!Sandbox(self.unit).is_dynamic(), "DynamicUser", "has DynamicUser=", "remove it");
        let root = self.values("SupplementaryGroups").iter().any(|group| group == "root" || group == "0");
        self.require(!root, "SupplementaryGroups", "has root in SupplementaryGroups=", "remove it");
    }

    /// systemd hands each of these to the daemon, so none may be the parent or another's.
    fn directories(&mut self) {
        let own = format!("{}/{}", self.prefix, short(self.prefix, self.account));
        for key in REQUIRED_DIRECTORIES.into_iter().chain(OTHER_DIRECTORIES) {
            let values = self.values(key);
            // What follows a colon is a link to it.
            let paths: Vec<_> =
                values.iter().map(|value| Path::new(value.split(':').next().unwrap_or(value))).collect();
            let named = paths.contains(&Path::new(&own)) || OTHER_DIRECTORIES.contains(&key);
            let holds = named && paths.iter().all(|path| path.starts_with(&own));
            self.require(holds, key, format!("has {key}={}", values.join(" ")), format!("set {key}={own}"));
            let mode = format!("{key}Mode");
            if key != "ConfigurationDirectory"
                && !paths.is_empty()
                && self.unit.last(&mode, unit_file::mode).unwrap_or(0o755) & 0o027 != 0
            {
                let message = format!(
                    "systemd will open the {key}= of {} to others at each start, which fails on a node",
                    self.id
                );
                let diagnostic =
                    Diagnostic::new(Rule::DirectoryMode, self.unit.place(key), message, format!("set {mode}=0750"));
                self.diagnostics.push(diagnostic.warning());
            }
        }
    }

    fn configuration_is_read_only(&mut self) {
        let configuration = Path::new("/etc").join(self.prefix);
        for key in ["ReadWritePaths", "ReadWriteDirectories"] {
            for value in self.values(key) {
                let path = Path::new(value.trim_start_matches(['-', '+'])).components();
                let path: PathBuf = path.filter(|step| *step != Component::CurDir).collect();
                let opens =
                    path.is_absolute() && (path.starts_with(&configuration) || configuration.starts_with(&path));
                self.require(
                    !opens,
                    key,
                    format!("has {key}={value}, which opens {}", configuration.display()),
                    "remove it",
                );
            }
        }
    }

    fn ordering(&mut self) {
        match self.broker.clone() {
            Some(broker) if broker == self.id => self.never_names(&broker),
            Some(broker) => {
                self.require(
                    self.unit.depends("After", &broker),
                    "After",
                    "does not start after the broker",
                    format!("add After={broker}"),
                );
            }
            None => {}
        }
        let [after, wants] = ["After", "Wants"].map(|key| self.unit.depends(key, ONLINE));
        let (has, lacks) = if after { ("After", "Wants") } else { ("Wants", "After") };
        self.require(
            after == wants,
            has,
            format!("has {ONLINE} in {has}= and not in {lacks}="),
            "put it in both or in neither",
        );
    }

    fn never_names(&mut self, broker: &str) {
        for key in DEPENDENCIES {
            self.require(
                !self.unit.depends(key, broker),
                key,
                format!("names the broker in {key}="),
                format!("remove {broker}"),
            );
        }
    }

    fn session(&mut self) {
        for key in ["User", "Group", "DynamicUser"].into_iter().chain(REQUIRED_DIRECTORIES).chain(OTHER_DIRECTORIES) {
            self.require(
                self.unit.list(key).is_empty(),
                key,
                format!("runs in a session, and has {key}="),
                "remove it",
            );
        }
        let starts = self.unit.list("ExecStart");
        let absolute = !starts.is_empty()
            && starts.iter().all(|start| start.value[prefixes(&start.value).len()..].starts_with('/'));
        self.require(absolute, "ExecStart", "has no ExecStart= with an absolute path", "give the whole path");
        let policies = ["no", "always", "on-success", "on-failure", "on-abnormal", "on-abort", "on-watchdog"];
        let restart = self.unit.last("Restart", |value| policies.contains(&value).then_some(value == "on-failure"));
        self.require(restart == Some(true), "Restart", "does not have Restart=on-failure", "set it");
        for key in ["After", "PartOf"] {
            self.require(self.unit.depends(key, SESSION), key, format!("does not have {key}={SESSION}"), "add it");
        }
        if let Some(broker) = self.broker.clone() {
            self.never_names(&broker);
        }
    }
}
