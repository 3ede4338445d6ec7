//! The registry `acme`, and a hardened unit of its row `acme-maild`.

use nodevouch_api::{Directive, IdentityCheckSpec, IdentityRegistrySpec, Kind, RegistryCheckSpec};
use serde_json::{Value, json};
use strum::VariantArray;

use super::basics::declare;
use crate::{conformance::canonical, diagnostic::Diagnostic, plan::Plan};

/// The spec of the registry `acme`, which has a row in each state.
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

/// Returns `acme` with a value set at each path, such as `daemons/0/id`. An index past the end adds a row, and a null
/// removes what is there.
pub fn with(changes: Value) -> IdentityRegistrySpec {
    let mut spec = acme();
    for (path, value) in changes.as_object().unwrap() {
        let (parent_path, last) = path
            .rsplit_once('/')
            .map_or((String::new(), &**path), |(parent_path, last)| (format!("/{parent_path}"), last));
        match (spec.pointer_mut(&parent_path).unwrap(), last.parse::<usize>(), value.clone()) {
            (Value::Array(rows), Ok(index), Value::Null) => {
                rows.remove(index);
            }
            (Value::Array(rows), Ok(index), row) if index >= rows.len() => rows.push(row),
            (parent, Ok(index), row) => parent[index] = row,
            (parent, Err(_), value) => parent[last] = value,
        }
    }
    IdentityRegistrySpec::parse(&spec).unwrap()
}

/// The codes of the diagnostics, separated by spaces. A warning is in parentheses.
pub fn codes(diagnostics: &[Diagnostic]) -> String {
    let code = |diagnostic: &Diagnostic| {
        if diagnostic.is_warning() { format!("({})", diagnostic.code) } else { diagnostic.code.to_string() }
    };
    diagnostics.iter().map(code).collect::<Vec<_>>().join(" ")
}

/// The sysusers.d fragment of `acme`, without its header.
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

/// The check spec of `acme` with these changes. See [`with`].
pub fn registry(changes: Value) -> RegistryCheckSpec {
    crate::registry::check_spec("acme", "uid", &with(changes))
}

/// A unit of `acme-maild` that follows the registry's rules, and has no sandboxing directives.
pub const OWN: &str = "[Unit]\nAfter=acme-noded.service\n[Service]\nExecStart=/bin/maild\nUser=acme-maild\nGroup=%N\n\
    StateDirectory=acme/maild\nStateDirectoryMode=0750\nRuntimeDirectory=acme/%j\nRuntimeDirectoryMode=0700\nConfigurationDirectory=acme/maild\n";

/// [`OWN`] with the canonical value of every sandboxing directive.
pub fn hardened() -> String {
    Directive::VARIANTS
        .iter()
        .fold(OWN.to_owned(), |text, directive| format!("{text}{directive}={}\n", canonical(*directive)))
}

/// The check spec of an identity, compiled in a plan that also has `acme`.
pub fn check_spec(name: &str, spec: Value) -> IdentityCheckSpec {
    let plan = Plan::compile(
        &[declare(Kind::IdentityRegistry, "acme", acme()), declare(Kind::DaemonIdentity, name, spec)].into(),
    );
    plan.entries().last().unwrap().1.unwrap().identity().unwrap().clone()
}
