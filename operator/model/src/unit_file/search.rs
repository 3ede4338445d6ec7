//! Finds the files that make up a unit, in systemd's search order.

use std::collections::BTreeMap;

/// The search path for system units. A file in one directory hides those with the same name in the later ones.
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

/// The search path for user units: the directories that every user's manager reads.
pub const USER: [&str; 7] = [
    "/etc/xdg/systemd/user",
    "/etc/systemd/user",
    "/run/systemd/user",
    "/usr/local/share/systemd/user",
    "/usr/share/systemd/user",
    "/usr/local/lib/systemd/user",
    "/usr/lib/systemd/user",
];

/// The paths that make up a unit.
pub struct Found {
    /// The unit file, and then the drop-ins in the order in which they apply. Empty if there is no unit file.
    pub files: Vec<String>,
    /// The drop-in directories that exist.
    pub directories: Vec<String>,
}

/// Searches `roots` for the unit file and the drop-ins of `unit`.
///
/// The caller does the I/O, through `context`. `exists` says whether a path exists. `list` returns the names in a
/// directory, or `None` if there is no such directory.
pub fn find<C, E>(
    context: &mut C,
    roots: &[&str],
    unit: &str,
    aliases: &[String],
    exists: impl Fn(&mut C, &str) -> Result<bool, E>,
    list: impl Fn(&mut C, &str) -> Result<Option<Vec<String>>, E>,
) -> Result<Found, E> {
    let mut found = Found { files: Vec::new(), directories: Vec::new() };
    let mut existing_roots = Vec::new();
    for root in roots {
        if exists(context, root)? {
            existing_roots.push(*root);
        }
    }

    // An instance's own unit file, in any root, is preferred to its template.
    let file_names = [unit.to_owned()].into_iter().chain(template(unit));
    for path in file_names.flat_map(|name| existing_roots.iter().map(move |root| format!("{root}/{name}"))) {
        if exists(context, &path)? {
            found.files.push(path);
            break;
        }
    }
    if found.files.is_empty() {
        return Ok(found);
    }

    // The first drop-in that is found with a file name hides the others. They apply in the order of those names.
    let mut drop_ins = BTreeMap::new();
    let aliases = aliases.iter().map(String::as_str).filter(|alias| *alias != unit);
    // `service.d` applies to every service.
    let groups = [unit].into_iter().chain(aliases).map(drop_in_names).chain([vec!["service".to_owned()]]);
    for group in groups {
        let directories =
            existing_roots.iter().flat_map(|root| group.iter().map(move |name| format!("{root}/{name}.d")));
        for directory in directories {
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

/// Returns the template of an instance, such as `getty@.service`. `None` for any other unit.
fn template(unit: &str) -> Option<String> {
    unit.split_once('@').map(|(prefix, _)| format!("{prefix}@.service"))
}

/// Returns the names whose drop-ins apply to a service: its own, its template's, and its own truncated after each
/// hyphen. For `a-b-c.service`, the truncated names are `a-b-.service` and `a-.service`.
fn drop_in_names(unit: &str) -> Vec<String> {
    let name = unit.strip_suffix(".service").unwrap_or(unit);
    let (prefix, instance) = name.split_once('@').map_or((name, None), |(prefix, instance)| (prefix, Some(instance)));
    let inner_hyphens = prefix.rmatch_indices('-').filter(|(at, _)| *at > 0 && at + 1 < prefix.len());
    let truncated = inner_hyphens.map(|(at, _)| &prefix[..=at]);

    let mut names = vec![unit.to_owned()];
    names.extend(template(unit));
    names.extend(truncated.clone().map(|stem| format!("{stem}.service")));
    if let Some(instance) = instance {
        for stem in truncated {
            names.push(format!("{stem}@{instance}.service"));
            names.push(format!("{stem}@.service"));
        }
    }
    names
}
