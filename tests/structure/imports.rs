//! Finds which modules of a crate use which. A re-export is followed to where the item is defined, and is not a use itself.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, ItemUse, UseTree, Visibility, visit::Visit};

/// A module's path below the crate's root.
pub type Module = Vec<String>;
type Path = Vec<String>;

#[derive(Default)]
struct Source {
    /// What each name of a `use` stands for.
    names: BTreeMap<String, Path>,
    /// The paths that its own code names.
    used: Vec<Path>,
}

impl Source {
    fn add(&mut self, item: &ItemUse) {
        for (name, path) in flatten(&item.tree, Vec::new()) {
            self.used.extend(matches!(item.vis, Visibility::Inherited).then(|| path.clone()));
            self.names.insert(name, path);
        }
    }
}

/// Finds the `use` declarations inside functions.
impl Visit<'_> for Source {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add(item);
    }
}

/// Every pair of a module and another that it uses. Code that is compiled only for tests is left out.
pub fn of_crate(root: &str, read: &dyn Fn(&str) -> Option<String>) -> BTreeSet<(Module, Module)> {
    let mut sources = BTreeMap::new();
    load(Vec::new(), &read(root).unwrap(), read, &mut sources);
    let uses = sources.iter().flat_map(|(from, source)| source.used.iter().map(move |path| (from, path)));
    let resolved = uses.filter_map(|(from, path)| Some((from.clone(), defining_module(&sources, from, path)?)));
    resolved.filter(|(from, to)| from != to).collect()
}

fn load(module: Module, text: &str, read: &dyn Fn(&str) -> Option<String>, sources: &mut BTreeMap<Module, Source>) {
    let mut source = Source::default();
    for item in syn::parse_file(text).unwrap().items {
        match item {
            Item::Mod(item) if item.attrs.iter().any(|it| it.to_token_stream().to_string() == "# [cfg (test)]") => {}
            Item::Mod(item) if item.content.is_none() => {
                let child = [&module[..], &[item.ident.to_string()]].concat();
                let file = [".rs", "/mod.rs"].into_iter().find_map(|end| read(&(child.join("/") + end)));
                load(child, &file.unwrap(), read, sources);
            }
            Item::Use(item) => {
                source.add(&item);
            }
            item => {
                source.visit_item(&item);
                paths_in(item.to_token_stream(), &mut source.used);
            }
        }
    }
    sources.insert(module, source);
}

/// Each name that a `use` brings into scope, with its path.
fn flatten(tree: &UseTree, prefix: Path) -> Vec<(String, Path)> {
    let with = |name: &syn::Ident| [&prefix[..], &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, with(&path.ident)),
        UseTree::Name(name) if name.ident == "self" => vec![(prefix.last().unwrap().clone(), prefix.clone())],
        UseTree::Name(name) => vec![(name.ident.to_string(), with(&name.ident))],
        UseTree::Rename(rename) => vec![(rename.rename.to_string(), with(&rename.ident))],
        UseTree::Glob(_) => vec![("*".into(), [prefix, vec!["*".into()]].concat())],
        UseTree::Group(group) => group.items.iter().flat_map(|tree| flatten(tree, prefix.clone())).collect(),
    }
}

/// Reads tokens and not syntax, so that it also sees into macros' arguments.
fn paths_in(tokens: TokenStream, paths: &mut Vec<Path>) {
    let mut path = Path::new();
    let mut colons = 0;
    // Whether the last token, and the one before the path, was a `.` or `fn`. A name after those is no import.
    let mut after_dot = false;
    let mut is_member = false;
    for token in tokens.into_iter().chain([TokenTree::Punct(proc_macro2::Punct::new(';', Spacing::Alone))]) {
        match &token {
            TokenTree::Punct(punct) if punct.as_char() == ':' && (colons == 1 || punct.spacing() == Spacing::Joint) => {
                colons += 1;
                continue;
            }
            TokenTree::Ident(ident) if colons == 2 => path.push(ident.to_string()),
            _ => {
                // One lowercase word that is not called is a variable or a field, even if an import has the same name.
                let is_called =
                    !is_member && matches!(&token, TokenTree::Group(it) if it.delimiter() == Delimiter::Parenthesis);
                let is_item = is_called
                    || path.len() > 1
                    || path.first().is_some_and(|name| name.starts_with(char::is_uppercase));
                paths.extend(Some(std::mem::take(&mut path)).filter(|_| is_item));
                is_member = after_dot;
                after_dot = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.')
                    || matches!(&token, TokenTree::Ident(word) if word == "fn");
                match token {
                    TokenTree::Ident(ident) => path.push(ident.to_string()),
                    TokenTree::Group(group) => paths_in(group.stream(), paths),
                    TokenTree::Punct(_) | TokenTree::Literal(_) => {}
                }
            }
        }
        colons = 0;
    }
}

/// The module that defines the item at `path`, as seen from `from`. Absent for another crate's item, and for a module.
fn defining_module(sources: &BTreeMap<Module, Source>, from: &Module, path: &[String]) -> Option<Module> {
    let (first, rest) = path.split_first()?;
    let child = [&from[..], std::slice::from_ref(first)].concat();
    let within = |module: &[String]| within(sources, &module.to_vec(), rest);
    match first.as_str() {
        "crate" => within(&[]),
        "self" => within(from),
        "super" => within(from.split_last()?.1),
        _ if sources.contains_key(&child) && !rest.is_empty() => within(&child),
        _ => {
            let imported = sources[from].names.get(first).filter(|imported| imported[0] != *first)?;
            defining_module(sources, from, &[imported, rest].concat())
        }
    }
}

/// The same for the rest of a path that has reached `module`.
fn within(sources: &BTreeMap<Module, Source>, module: &Module, rest: &[String]) -> Option<Module> {
    let name = rest.first()?;
    let child = [&module[..], std::slice::from_ref(name)].concat();
    let leads_on =
        name == "super" || sources.contains_key(&child) || (name != "*" && sources[module].names.contains_key(name));
    if leads_on { defining_module(sources, module, rest) } else { Some(module.clone()) }
}
