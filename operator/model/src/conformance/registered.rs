//! A registry's rules for a unit's account, directories and ordering. The Registered level also requires four
//! sandboxing directives, which `judgement` checks.

use std::path::Path;

use nodevouch_api::{Reason, Registration};

use super::{
    openings::{self, MANAGED, Opening},
    sandbox::Sandbox,
};
use crate::{
    diagnostic::{Diagnostic, Rule},
    registry::short,
    unit_file,
    unit_file::{UnitText, command_prefixes, expand, words},
};

const REQUIRED_DIRECTORIES: [&str; 3] = ["StateDirectory", "RuntimeDirectory", "ConfigurationDirectory"];
const OTHER_DIRECTORIES: [&str; 2] = ["CacheDirectory", "LogsDirectory"];
const DEPENDENCIES: [&str; 7] = ["After", "Before", "Wants", "Requires", "Requisite", "BindsTo", "PartOf"];
const ONLINE: &str = "network-online.target";
const SESSION: &str = "graphical-session.target";

/// One unit that is being checked, and the diagnostics so far.
struct Checker<'a> {
    /// The registry's prefix.
    prefix: &'a str,
    /// The full name of the registry's broker unit.
    broker: Option<String>,
    /// The name of the daemon's row, which is also its user and its group.
    account: &'a str,
    /// The unit's name.
    id: &'a str,
    unit: &'a UnitText,
    diagnostics: Vec<Diagnostic>,
}

/// Checks the unit `id` of the registry's row `account`.
pub(super) fn check(registration: &Registration, account: &str, id: &str, unit: &UnitText) -> Vec<Diagnostic> {
    let broker = registration.broker.as_ref().map(|broker| broker.qualified());
    let mut checker = Checker { prefix: &registration.prefix, broker, account, id, unit, diagnostics: Vec::new() };
    if registration.session {
        checker.check_session();
    } else {
        checker.check_account();
        checker.check_directories();
        checker.check_writable_paths();
        checker.check_ordering();
    }
    checker.diagnostics
}

/// Says how a unit sets a directive, as a phrase to follow the unit's name.
fn has(key: &str, value: &str) -> String {
    if value.is_empty() { format!("does not set {key}=") } else { format!("has {key}={value}") }
}

impl Checker<'_> {
    /// Unless `holds`, adds a diagnostic at the directive `key`. The message is the unit's name followed by `wrong`.
    fn require(&mut self, holds: bool, key: &str, wrong: impl AsRef<str>, fix: impl AsRef<str>) {
        if !holds {
            let message = format!("{} {}", self.id, wrong.as_ref());
            self.diagnostics.push(Diagnostic::new(Reason::UnitNotRegistered, self.unit.place(key), message, fix));
        }
    }

    /// Returns the words of a list directive, with their specifiers expanded.
    fn values(&self, key: &str) -> Vec<String> {
        self.unit
            .list(key)
            .iter()
            .flat_map(|assignment| words(&assignment.value))
            .map(|word| expand(&word, self.id))
            .collect()
    }

    /// The unit must run as its row's user and group, and not as a dynamic user or in root's group.
    fn check_account(&mut self) {
        let account = self.account;
        for key in ["User", "Group"] {
            let found = self.unit.list(key).last().map(|last| expand(&last.value, self.id)).unwrap_or_default();
            self.require(found == account, key, has(key, &found), format!("set {key}={account}"));
        }
        self.require(!Sandbox(self.unit).is_dynamic(), "DynamicUser", "has DynamicUser=", "remove it");
        let has_root = self.values("SupplementaryGroups").iter().any(|group| group == "root" || group == "0");
        self.require(!has_root, "SupplementaryGroups", "has root in SupplementaryGroups=", "remove it");
    }

    /// The unit's directories must be under `PREFIX/NAME`. systemd makes the daemon their owner, so none may be the
    /// prefix's own directory or another daemon's.
    fn check_directories(&mut self) {
        let own = format!("{}/{}", self.prefix, short(self.prefix, self.account));
        for key in REQUIRED_DIRECTORIES.into_iter().chain(OTHER_DIRECTORIES) {
            let values = self.values(key);
            // In `directory:link`, only the part before the colon is a directory.
            let paths: Vec<_> =
                values.iter().map(|value| Path::new(value.split(':').next().unwrap_or(value))).collect();
            let has_own = paths.contains(&Path::new(&own)) || OTHER_DIRECTORIES.contains(&key);
            let holds = has_own && paths.iter().all(|path| path.starts_with(&own));
            self.require(holds, key, has(key, &values.join(" ")), format!("set {key}={own}"));
            if key != "ConfigurationDirectory" && !paths.is_empty() {
                self.check_directory_mode(key);
            }
        }
    }

    /// Warns if the mode that systemd gives the directory `key` lets its group write, or gives others any access.
    fn check_directory_mode(&mut self, key: &str) {
        let mode_key = format!("{key}Mode");
        let mode = self.unit.last(&mode_key, unit_file::mode).unwrap_or(0o755);
        if mode & 0o027 != 0 {
            let message =
                format!("systemd will open the {key}= of {} to others at each start, which fails on a node", self.id);
            let diagnostic =
                Diagnostic::new(Rule::DirectoryMode, self.unit.place(key), message, format!("set {mode_key}=0750"));
            self.diagnostics.push(diagnostic.warning());
        }
    }

    /// Of the registry's directories, the unit may make only its own writable, and not the one with its configuration.
    fn check_writable_paths(&mut self) {
        let own = short(self.prefix, self.account);
        let is_managed = |key| MANAGED.iter().any(|(managed, _)| *managed == key);
        for opening in openings::all(self.unit, self.id)
            .into_iter()
            .filter(|opening| opening.is_writable && !is_managed(opening.key))
        {
            let mut shared = MANAGED.iter().map(|(_, top)| Path::new(top).join(self.prefix));
            let is_allowed = |shared: &Path| !shared.starts_with("/etc") && opening.path.starts_with(shared.join(own));
            if let Some(opened) = shared.find(|shared| opening.overlaps(shared) && !is_allowed(shared)) {
                let Opening { key, word, place, .. } = opening;
                let message = format!(
                    "{} has {key}={word}, which opens a part of {} that it may not write to",
                    self.id,
                    opened.display()
                );
                self.diagnostics.push(Diagnostic::new(Reason::UnitNotRegistered, place.clone(), message, "remove it"));
            }
        }
    }

    /// The unit must start after the broker, unless it is the broker. It must have `network-online.target` in both
    /// `After=` and `Wants=`, or in neither.
    fn check_ordering(&mut self) {
        match self.broker.clone() {
            Some(broker) if broker == self.id => self.check_no_dependency_on(&broker),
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

    fn check_no_dependency_on(&mut self, broker: &str) {
        for key in DEPENDENCIES {
            self.require(
                !self.unit.depends(key, broker),
                key,
                format!("names the broker in {key}="),
                format!("remove {broker}"),
            );
        }
    }

    /// A session row's unit must belong to the graphical session, and have no account or directories of its own.
    fn check_session(&mut self) {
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
            && starts.iter().all(|start| start.value[command_prefixes(&start.value).len()..].starts_with('/'));
        self.require(absolute, "ExecStart", "has no ExecStart= with an absolute path", "give the whole path");
        let policies = ["no", "always", "on-success", "on-failure", "on-abnormal", "on-abort", "on-watchdog"];
        let restart = self.unit.last("Restart", |value| policies.contains(&value).then_some(value == "on-failure"));
        self.require(restart == Some(true), "Restart", "does not have Restart=on-failure", "set it");
        for key in ["After", "PartOf"] {
            self.require(self.unit.depends(key, SESSION), key, format!("does not have {key}={SESSION}"), "add it");
        }
        if let Some(broker) = self.broker.clone() {
            self.check_no_dependency_on(&broker);
        }
    }
}
