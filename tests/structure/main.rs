//! Holds the source to its structure: no import cycles, and no dependency between the three programs' decisions.
#![cfg(test)]

mod imports;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use imports::Module;
use nodevouch_lab::{build::cargo, repository, shell::Run};
use serde_json::Value;

/// The import cycles of a crate, each as `a -> b -> a`. A cycle between directories counts too, even if no file is on one.
fn cycles(root: &str, read: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let mut graph = BTreeMap::<Module, BTreeSet<Module>>::new();
    let mut between_files = graph.clone();
    for (from, to) in imports::of_crate(root, &read) {
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let branch = |module: &Module| module[..module.len().min(shared + 1)].to_vec();
        graph.entry(branch(&from)).or_default().insert(branch(&to));
        between_files.entry(from).or_default().insert(to);
    }
    let name = |module: &Module| ["crate".to_owned()].iter().chain(module).cloned().collect::<Vec<_>>().join("::");
    let found = [graph, between_files].into_iter().flat_map(|graph| shortest_cycles(&graph));
    let found: BTreeSet<_> = found.map(|cycle| cycle.iter().map(name).collect::<Vec<_>>().join(" -> ")).collect();
    found.into_iter().collect()
}

/// For each module that is on a cycle and is the first of it by name, the shortest such cycle.
fn shortest_cycles(graph: &BTreeMap<Module, BTreeSet<Module>>) -> Vec<Vec<Module>> {
    let search = |start: &Module| {
        let mut paths = std::collections::VecDeque::from([vec![start.clone()]]);
        let mut seen = BTreeSet::new();
        while let Some(path) = paths.pop_front() {
            for next in
                graph.get(path.last()?).into_iter().flatten().filter(|next| *next >= start && seen.insert(*next))
            {
                let longer = [&path[..], std::slice::from_ref(next)].concat();
                if next == start {
                    return Some(longer);
                }
                paths.push_back(longer);
            }
        }
        None
    };
    graph.keys().filter_map(search).collect()
}

#[test]
fn no_crate_has_an_import_cycle() {
    let crates = fs::read_dir(repository().join("operator")).unwrap().map(|entry| entry.unwrap().path());
    let mut found = Vec::new();
    for directory in crates.chain([repository().join("tests")]) {
        let read = |file: &str| fs::read_to_string(directory.join("src").join(file)).ok();
        let root = ["lib.rs", "main.rs"].into_iter().find(|root| read(root).is_some()).unwrap();
        let name = directory.file_name().unwrap().display();
        found.extend(cycles(root, read).into_iter().map(|cycle| format!("{name}: {cycle}")));
    }
    assert!(found.is_empty(), "move what both sides need into a module of its own:\n{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    let find = |files: &[(&str, &str)]| {
        cycles("lib.rs", |file| files.iter().find(|(name, _)| *name == file).map(|(_, text)| text.to_string()))
    };
    let root = ("lib.rs", "mod a; mod b; pub use a::A; pub use b::B;");
    let a = ("a.rs", "use crate::b::B; pub struct A(B); pub const N: u8 = 0;");
    for b in [
        "use crate::a::A; pub struct B(A);",
        "use super::{a::*}; pub struct B(A);",
        "use crate::A as C; pub struct B(C);",
        "pub struct B(crate::A);",
        "pub struct B; fn f() { use crate::a; a::N; }",
        "pub struct B; fn f() { println!(\"{}\", crate::a::N) }",
    ] {
        assert_eq!(find(&[root, a, ("b.rs", b)]), ["crate::a -> crate::b -> crate::a"], "{b}");
    }
    assert_eq!(find(&[root, a, ("b.rs", "pub struct B; #[cfg(test)] mod tests { use crate::A; }")]), [""; 0]);
    assert_eq!(
        find(&[("lib.rs", "mod a; pub use a::A; pub struct Root(A);"), ("a.rs", "pub struct A(crate::Root);")]),
        ["crate -> crate::a -> crate"]
    );
    assert_eq!(
        find(&[("lib.rs", "mod a; pub use a::f; pub fn g() { f() }"), ("a.rs", "pub fn f() { crate::g() }")]),
        ["crate -> crate::a -> crate"]
    );
    let directories = [
        root,
        ("a/mod.rs", "pub mod x; pub mod y;"),
        ("a/x.rs", "use crate::b::B;"),
        ("a/y.rs", "pub struct Y;"),
        ("b.rs", "pub struct B(crate::a::y::Y);"),
    ];
    assert_eq!(find(&directories), ["crate::a -> crate::b -> crate::a"]);
}

#[test]
fn each_programs_decisions_depend_on_the_model_and_not_on_each_other() {
    let metadata: Value =
        serde_json::from_str(&cargo("metadata --no-deps --format-version 1").read().unwrap()).unwrap();
    for name in ["nodevouch-control", "nodevouch-verify", "nodevouch-execute"] {
        let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap();
        let all =
            package["dependencies"].as_array().unwrap().iter().map(|dependency| dependency["name"].as_str().unwrap());
        let ours: BTreeSet<_> = all.filter_map(|dependency| dependency.strip_prefix("nodevouch-")).collect();
        assert!(ours.contains("model") && ours.is_subset(&["api", "evidence", "model"].into()), "{name} uses {ours:?}");
    }
}
