//! The loosenings of a StartupReceipt and of a TrustBinding.

use std::{path::Path, time::Duration};

use nodevouch_api::{Budget, DurationString, Executable, StartupReceiptSpec, TrustBindingSpec};

use super::found::Found;
use crate::known_files;

pub(super) fn compare_receipts(old: &StartupReceiptSpec, new: &StartupReceiptSpec, found: &mut Found) {
    let StartupReceiptSpec {
        daemon,
        path,
        daemon_id,
        executable,
        argv,
        files,
        version,
        unit_sha256,
        require_enabled,
        budget,
        // Every kind has these.
        node_selector: _,
        max_unverified: _,
        allow_empty: _,
    } = old;
    found.replaced("daemon", &Some(daemon), &Some(&new.daemon));
    // A pin that moves to another value, as at each release, asks for as much as it did.
    found.removed("path", path, &new.path);
    found.removed("daemonId", daemon_id, &new.daemon_id);
    found.removed("version", version, &new.version);
    found.removed("unitSha256", unit_sha256, &new.unit_sha256);
    let nothing = Executable { path: None, sha256: Vec::new() };
    let [was, is] = [executable, &new.executable].map(|executable| executable.as_ref().unwrap_or(&nothing));
    found.removed("executable.path", &was.path, &is.path);
    found.removed("executable.sha256", &was.sha256.first(), &is.sha256.first());
    if !was.sha256.is_empty() && is.sha256.len() > was.sha256.len() {
        found.gained("executable.sha256", &was.sha256, &is.sha256);
    }
    found.removed("argv", &argv.first(), &new.argv.first());
    let wildcards = |argv: &[String]| argv.iter().filter(|item| item.ends_with('*')).count();
    if !argv.is_empty() && wildcards(&new.argv) > wildcards(argv) {
        found.add("argv", "has more wildcards");
    }
    found.lost("files", files.iter().map(|file| &file.path), new.files.iter().map(|file| &file.path));
    // A receipt that does not name its executable may be that of a well-known daemon.
    let may_have_default = was.path.as_ref().is_none_or(|path| known_files::is_well_known(Path::new(&**path)));
    if may_have_default && files.is_empty() && !new.files.is_empty() {
        found.add("files", "replaces the default list, if the daemon has one");
    }
    for file in files.iter().filter(|file| file.sha256.is_some()) {
        if new.files.iter().any(|other| other.path == file.path && other.sha256.is_none()) {
            found.add("files", format!("loses the sha256 of {}", file.path));
        }
    }
    found.turned_off("requireEnabled", *require_enabled == Some(true), new.require_enabled == Some(true));
    let [was, is] = [budget, &new.budget].map(|budget| budget.clone().unwrap_or_default());
    let Budget { start_to_active, boot_to_active } = was;
    compare_budgets("budget.startToActive", &start_to_active, &is.start_to_active, found);
    compare_budgets("budget.bootToActive", &boot_to_active, &is.boot_to_active, found);
}

fn compare_budgets(field: &str, old: &Option<DurationString>, new: &Option<DurationString>, found: &mut Found) {
    found.removed(field, old, new);
    if let (Some(old), Some(new)) = (old, new) {
        found.raised(field, old.duration(), new.duration());
    }
}

pub(super) fn compare_bindings(old: &TrustBindingSpec, new: &TrustBindingSpec, found: &mut Found) {
    let TrustBindingSpec {
        daemon,
        health_contract,
        public_key,
        next_public_key,
        key_from,
        releases,
        node_name,
        max_silence: _,
        // These say which statements are meant. A new value is no weaker than the old one.
        daemon_id: _,
        source_runtime: _,
        // Every kind has these.
        node_selector: _,
        max_unverified: _,
        allow_empty: _,
    } = old;
    found.replaced("daemon", &Some(daemon), &Some(&new.daemon));
    found.replaced("healthContract", &Some(health_contract), &Some(&new.health_contract));
    for (field, key) in [("publicKey", &new.public_key), ("nextPublicKey", &new.next_public_key)] {
        if key.is_some() && key != public_key && key != next_public_key {
            found.add(field, "trusts a new key");
        }
    }
    if new.key_from.is_some() && new.key_from != *key_from {
        found.add("keyFrom", "trusts a new key file");
    }
    let [was, is] = [old, new].map(|spec| Duration::from_millis(spec.max_silence_millis()));
    found.raised("maxSilence", was, is);
    if new.releases.len() > releases.len().max(1) {
        found.gained("releases", releases.iter().map(|one| &one.id), new.releases.iter().map(|one| &one.id));
    }
    if new.node_name.is_some() && new.node_name != *node_name {
        found.add("nodeName", "may select fewer nodes");
    }
}
