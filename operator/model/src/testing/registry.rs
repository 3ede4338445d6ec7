//! The registry `acme`, and a hardened unit of its row `acme-maild`.

use nodevouch_api::{Directive, IdentityCheckSpec, IdentityRegistrySpec, Kind, RegistryCheckSpec};
use serde_json::{Value, json};
use strum::VariantArray;

use super::basics::declare;
use crate::{conformance::canonical, diagnostic::Diagnostic, plan::Plan};

pub fn acme() -> Value {
    json!({
        "prefix": "acme", "broker": "acme-noded",
        "daemons": [
            {"name": "acme-noded", "id": 500, "description": "Broker"},
            {"name": "acme-maild", "id": 501, "description": "Mail"},
            {"name": "acme-oldd", "id": 502, "description": "Old", "tombstoned": {"date": "2026-05-01", "reason": "merged"}},
            {"name": "acme-notifyd", "id": 503, "description": "Notices", "serviceName": "notify", "session": true},
        ],
        "groups": [{"name": "acme-tls", "id": 510, "description": "Keys", "members": ["acme-maild"]}],
        "citizens": [
            {"name": "acme-first", "id": 600, "description": "1", "retired": "2026-01-01", "reclaimed": {"date": "2026-01-31", "verifier": "t"}},
            {"name": "acme-cache", "id": 600, "description": "Cache"},
            {"name": "acme-rest", "id": 601, "description": "Resting", "retired": "2026-06-01"},
        ],
    })
}

/// Sets each path. An index past the end adds a row, and a null removes what is there.
pub fn with(changes: Value) -> IdentityRegistrySpec {
    let mut spec = acme();
    for (path, value) in changes.as_object().unwrap() {
        let (above, last) =
            path.rsplit_once('/').map_or((String::new(), &**path), |(above, last)| (format!("/{above}"), last));
        match (spec.pointer_mut(&above).unwrap(), last.parse::<usize>(), value.clone()) {
            (Value::Array(rows), Ok(index), Value::Null) => drop(rows.remove(index)),
            (Value::Array(rows), Ok(index), row) if index >= rows.len() => rows.push(row),
            (parent, Ok(index), row) => parent[index] = row,
            (parent, Err(_), value) => parent[last] = value,
        }
    }
    IdentityRegistrySpec::parse(&spec).unwrap()
}

/// A warning is in brackets.
pub fn codes(diagnostics: &[Diagnostic]) -> String {
    let code = |one: &Diagnostic| if one.is_warning() { format!("({})", one.code) } else { one.code.to_string() };
    diagnostics.iter().map(code).collect::<Vec<_>>().join(" ")
}

pub const FRAGMENT: &str = r#"u acme-noded 500 "Broker" /nonexistent /usr/sbin/nologin
u acme-maild 501 "Mail" /nonexistent /usr/sbin/nologin
# tombstone: acme-oldd 502 retired 2026-05-01 — merged
u acme-notifyd 503 "Notices" /nonexistent /usr/sbin/nologin
g acme-tls 510
m acme-maild acme-tls
# reclaimed: acme-first 600 retired 2026-01-01 reclaimed 2026-01-31 verifier t
u acme-cache 600 "Cache" /nonexistent /usr/sbin/nologin
# quarantine: acme-rest 601 retired 2026-06-01 — eligible 2026-07-01
"#;

pub fn registry(changes: Value) -> RegistryCheckSpec {
    crate::registry::proof("acme", "uid", &with(changes))
}

pub const OWN: &str = "[Unit]\nAfter=acme-noded.service\n[Service]\nExecStart=/bin/maild\nUser=acme-maild\nGroup=%N\n\
    StateDirectory=acme/maild\nStateDirectoryMode=0750\nRuntimeDirectory=acme/%j\nRuntimeDirectoryMode=0700\nConfigurationDirectory=acme/maild\n";

pub fn hardened() -> String {
    Directive::VARIANTS
        .iter()
        .fold(OWN.to_owned(), |text, directive| format!("{text}{directive}={}\n", canonical(*directive)))
}

pub fn proof(name: &str, spec: Value) -> IdentityCheckSpec {
    let plan = Plan::compile(
        &[declare(Kind::IdentityRegistry, "acme", acme()), declare(Kind::DaemonIdentity, name, spec)].into(),
    );
    plan.entries().last().unwrap().1.unwrap().identity().unwrap().clone()
}
