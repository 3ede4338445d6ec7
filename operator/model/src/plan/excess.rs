//! Decides which declarations a node does not check, if more select it than its NodeReport can hold.

use std::collections::BTreeMap;

use nodevouch_api::{DeclarationKey, Kind, MAX_CHECKS_PER_KIND, MAX_REPORT_BYTES, Outcome, Reason};

use super::target::{CheckSpec, Target};

/// Removes the targets that do not fit in a NodeReport, and returns each with the outcome that says why.
///
/// Those that the node already checks are kept first, and then the oldest, so a newcomer never displaces another. A
/// receipt or a binding is refused with its identity.
pub fn refuse_excess<'a>(
    targets: &mut Vec<(&'a DeclarationKey, &'a Target)>,
    is_already_checked: impl Fn(&DeclarationKey) -> bool,
) -> BTreeMap<&'a DeclarationKey, Outcome> {
    let mut refused = BTreeMap::new();
    let total_bytes: usize = targets.iter().map(|(_, target)| target.bytes).sum();
    if targets.len() <= MAX_CHECKS_PER_KIND && total_bytes <= MAX_REPORT_BYTES {
        return refused;
    }
    let mut by_precedence = targets.clone();
    by_precedence.sort_by_cached_key(|(key, target)| (!is_already_checked(key), target.created));
    let mut counts = BTreeMap::<_, usize>::new();
    let mut bytes = 0;
    for (key, target) in by_precedence {
        // A registry's purges have a list of their own.
        let count = counts.entry((key.kind, matches!(target.spec, CheckSpec::Purge(_)))).or_default();
        if *count == MAX_CHECKS_PER_KIND {
            refused.insert(key, too_many());
        } else if bytes + target.bytes > MAX_REPORT_BYTES {
            refused.insert(key, too_large());
        } else {
            *count += 1;
            bytes += target.bytes;
        }
    }
    for (key, target) in targets.iter() {
        let identity = target.daemon().map(|daemon| DeclarationKey::new(Kind::DaemonIdentity, daemon));
        if let Some(outcome) = identity.and_then(|identity| refused.get(&identity)).cloned() {
            refused.insert(key, outcome);
        }
    }
    targets.retain(|(key, _)| !refused.contains_key(key));
    refused
}

fn too_many() -> Outcome {
    let message =
        format!("more than {MAX_CHECKS_PER_KIND} declarations of one kind select this node; narrow their selectors");
    Outcome::new(Reason::TooManyDeclarations, message)
}

fn too_large() -> Outcome {
    let message = format!(
        "the declarations that select this node would take more than {} KiB of its NodeReport; narrow their selectors",
        MAX_REPORT_BYTES / 1024
    );
    Outcome::new(Reason::ReportTooLarge, message)
}
