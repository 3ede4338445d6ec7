//! Which files make up a unit.

use std::collections::BTreeMap;

/// A file in one of these hides those of its name in the later ones.
pub const SYSTEM: [&str; 13] = [
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    "/etc/systemd/system",
    "/etc/systemd/system.attached",
    "/run/systemd/system",
    "/run/systemd/system.attached",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/run/systemd/generator.late",
];

/// Those that every user's manager reads.
pub const USER: [&str; 7] = [
    "/etc/xdg/systemd/user",
    "/etc/systemd/user",
    "/run/systemd/user",
    "/usr/local/share/systemd/user",
    "/usr/share/systemd/user",
    "/usr/local/lib/systemd/user",
    "/usr/lib/systemd/user",
];

pub struct Found {
    /// The unit file, and then the drop-ins in the order in which they apply. Empty if there is no unit file.
    pub files: Vec<String>,
    /// The directories of drop-ins that exist.
    pub directories: Vec<String>,
}

/// `list` gives the names in a directory, or nothing if there is none. `exists` says whether a file does.
pub fn find<C, E>(
    context: &mut C,
    roots: &[&str],
    (unit, aliases): (&str, &[String]),
    exists: impl Fn(&mut C, &str) -> Result<bool, E>,
    list: impl Fn(&mut C, &str) -> Result<Option<Vec<String>>, E>,
) -> Result<Found, E> {
    let (mut found, mut present) = (Found { files: Vec::new(), directories: Vec::new() }, Vec::<&&str>::new());
    for root in roots {
        present.extend(exists(context, root)?.then_some(root));
    }
    let own = [Some(unit.to_owned()), template(unit)].into_iter().flatten();
    for path in own.flat_map(|name| present.iter().map(move |root| format!("{root}/{name}"))) {
        if found.files.is_empty() && exists(context, &path)? {
            found.files.push(path);
        }
    }
    let aliases = aliases.iter().map(String::as_str).filter(|alias| *alias != unit);
    let families = [unit].into_iter().chain(aliases).map(family).chain([vec!["service".to_owned()]]);
    let mut drop_ins = BTreeMap::new();
    for family in families.filter(|_| !found.files.is_empty()).collect::<Vec<_>>() {
        for directory in present.iter().flat_map(|root| family.iter().map(move |name| format!("{root}/{name}.d"))) {
            let Some(names) = list(context, &directory)? else { continue };
            for name in names.into_iter().filter(|name| name.ends_with(".conf") && !name.starts_with('.')) {
                drop_ins.entry(name.clone()).or_insert_with(|| format!("{directory}/{name}"));
            }
            found.directories.push(directory);
        }
    }
    found.files.extend(drop_ins.into_values());
    Ok(found)
}

fn template(unit: &str) -> Option<String> {
    unit.split_once('@').map(|(prefix, _)| format!("{prefix}@.service"))
}

/// The names whose drop-ins apply to a service: its own, its template's, and its own cut after each hyphen.
fn family(unit: &str) -> Vec<String> {
    let name = unit.strip_suffix(".service").unwrap_or(unit);
    let (prefix, instance) = name.split_once('@').map_or((name, None), |(prefix, instance)| (prefix, Some(instance)));
    let cuts =
        || prefix.rmatch_indices('-').filter(|(at, _)| *at > 0 && at + 1 < prefix.len()).map(|(at, _)| &prefix[..=at]);
    let instances = instance
        .into_iter()
        .flat_map(|instance| cuts().flat_map(move |cut| [format!("{cut}@{instance}"), format!("{cut}@")]));
    let shorter = cuts().map(str::to_owned).chain(instances).map(|name| format!("{name}.service"));
    [unit.to_owned()].into_iter().chain(template(unit)).chain(shorter).collect()
}
