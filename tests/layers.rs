//! Checks that modules import in one direction, by reading their source.
//!
//! Among the children of any module, imports form no circle. A parent and its child may use each other.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each crate's modules, from the bottom up. A module uses none of a later row.
const ARRAY: &[&[&str]] = &[
    &["backend", "config", "element", "error", "files", "floats", "layout"],
    &["runtime"],
    &["term"],
    &["scheduler"],
    &["engine"],
    &["ops"],
    &["api"],
    &["user"],
    &["cli", "graphics", "interop", "mpi", "prelude", "random", "replay", "solver", "sparse"],
    &["lazy"],
];
const KERNELS: &[&[&str]] = &[&["syntax"], &["ir"], &["plan"], &["emit"], &["engines"], &["user"]];

/// A path from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct Crate {
    modules: BTreeSet<Name>,
    /// Each module, with a path that it names.
    mentions: Vec<(Name, Name)>,
    /// What each imported name stands for.
    aliases: BTreeMap<Name, Name>,
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

/// The paths that some tokens start with: one, or several if they end in braces.
fn paths(tokens: &[TokenTree], mut prefix: Name) -> Vec<Name> {
    match tokens.first() {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
            let inside = Vec::from_iter(group.stream());
            let items = inside.split(|token| is(Some(token), ",")).filter(|item| !item.is_empty());
            return items.flat_map(|item| paths(item, prefix.clone())).collect();
        }
        Some(TokenTree::Ident(word)) => match word.to_string().as_str() {
            "crate" => prefix.clear(),
            "super" => drop(prefix.pop()),
            "self" => {}
            name => prefix.push(name.into()),
        },
        _ => return vec![prefix],
    }
    let goes_on = is(tokens.get(1), ":") && is(tokens.get(2), ":");
    if goes_on { paths(&tokens[3..], prefix) } else { vec![prefix] }
}

impl Crate {
    fn read(folder: &str) -> Self {
        let mut read = Self::default();
        read.add_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &Name::new());
        read
    }

    fn add_folder(&mut self, folder: &Path, module: &Name) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let child = [&module[..], &[stem.into()]].concat();
            if path.is_dir() {
                self.add_folder(&path, &child);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let own = if matches!(stem, "lib" | "mod") { module } else { &child };
                self.add_module(own, fs::read_to_string(&path).unwrap().parse().unwrap());
            }
        }
    }

    fn add_module(&mut self, module: &Name, tokens: TokenStream) {
        // Tests, and the modules within them, may use anything.
        if module.iter().all(|name| name != "tests") {
            self.modules.insert(module.clone());
            self.add_tokens(module, tokens);
        }
    }

    /// Reads tokens rather than syntax, so that it sees into macros.
    fn add_tokens(&mut self, module: &Name, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        for (at, token) in tokens.iter().enumerate() {
            let before = |steps| at.checked_sub(steps).map(|at| &tokens[at]);
            if let TokenTree::Group(group) = token {
                if is(before(2), "mod") {
                    let child = [&module[..], &[tokens[at - 1].to_string()]].concat();
                    self.add_module(&child, group.stream());
                } else {
                    self.add_tokens(module, group.stream());
                }
            } else if is(Some(token), "use") {
                for path in paths(&tokens[at + 1..], module.clone()) {
                    let alias = [&module[..], &path[path.len().saturating_sub(1)..]].concat();
                    self.aliases.insert(alias, path);
                }
            } else if is(Some(token), "crate") || is(Some(token), "super") {
                let continues_a_path = is(before(1), ":") && is(before(2), ":");
                if !continues_a_path {
                    let named = paths(&tokens[at..], module.clone());
                    self.mentions.extend(named.into_iter().map(|path| (module.clone(), path)));
                }
            }
        }
    }

    /// The module that defines what a path names, through any re-exports.
    fn definer(&self, path: &Name) -> Name {
        let len = (0..=path.len()).rfind(|&len| self.modules.contains(&path[..len])).unwrap();
        match path.get(..=len).and_then(|item| self.aliases.get(item)) {
            // Another crate's path reads as one within the module, and so may start with its own alias.
            Some(original) if !original.starts_with(&path[..=len]) => self.definer(original),
            _ => path[..len].into(),
        }
    }

    /// Each pair of siblings of which the first, or a module within it, uses the second.
    fn imports(&self) -> BTreeSet<(Name, Name)> {
        let between_siblings = |(from, path): &(Name, Name)| {
            let to = self.definer(path);
            let fork = from.iter().zip(&to).position(|(a, b)| a != b)?;
            Some((from[..=fork].to_vec(), to[..=fork].to_vec()))
        };
        self.mentions.iter().filter_map(between_siblings).collect()
    }

    /// The imports that are part of a circle, or lie between two.
    fn circular_imports(&self) -> Vec<String> {
        let mut imports = self.imports();
        loop {
            let (users, used): (BTreeSet<_>, BTreeSet<_>) = imports.iter().cloned().unzip();
            let count = imports.len();
            imports.retain(|(from, to)| used.contains(from) && users.contains(to));
            if imports.len() == count {
                let describe = |(from, to): &(Name, Name)| {
                    format!("{} uses {}", from.join("::"), to.join("::"))
                };
                return imports.iter().map(describe).collect();
            }
        }
    }
}

#[test]
fn no_modules_import_in_a_circle() {
    let circles_in = |folder| {
        let imports = Crate::read(&format!("../{folder}/src")).circular_imports();
        imports.into_iter().map(move |import| format!("in {folder}, {import}"))
    };
    let folders = ["array", "kernels", "hal", "backend-cuda", "backend-opencl"];
    assert_eq!(Vec::from_iter(folders.into_iter().flat_map(circles_in)), [""; 0]);
}

#[test]
fn a_stage_uses_only_those_below_it() {
    for (folder, rows) in [("../array/src", ARRAY), ("../kernels/src", KERNELS)] {
        let row = |module: &str| {
            let found = rows.iter().position(|row| row.contains(&module));
            found.unwrap_or_else(|| panic!("`{module}` needs a row in this test's table"))
        };
        for (from, to) in Crate::read(folder).imports().iter().filter(|(from, _)| from.len() == 1) {
            assert!(row(&from[0]) >= row(&to[0]), "in {folder}, {from:?} uses {to:?}");
        }
    }
}

/// The engines that some source names, in paths from `cluda_kernels` or as variants of a request.
fn engines_named(tokens: TokenStream) -> Vec<String> {
    let tokens = Vec::from_iter(tokens);
    let mut named = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_tests =
                at >= 2 && is(tokens.get(at - 2), "mod") && is(tokens.get(at - 1), "tests");
            named.extend(if is_tests { Vec::new() } else { engines_named(group.stream()) });
        } else if is(Some(token), "engines") || is(Some(token), "Request") {
            let paths = paths(&tokens[at..], Name::new()).into_iter().map(|path| path.join("::"));
            named.extend(
                paths.filter(|path| !["engines::Request", "Request"].contains(&path.as_str())),
            );
        }
    }
    named
}

fn engines_named_in(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| engines_named_in(&entry.unwrap().path()))
            .collect();
    }
    let is_tests = path.file_stem().is_some_and(|stem| stem == "tests");
    if is_tests {
        Vec::new()
    } else {
        engines_named(fs::read_to_string(path).unwrap().parse().unwrap())
    }
}

/// They cannot use `engine/` either, which is a later stage.
#[test]
fn the_runtime_and_the_scheduler_name_no_engine() {
    let named = |stage| {
        engines_named_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../array/src").join(stage))
    };
    assert_eq!(named("runtime"), [""; 0]);
    assert_eq!(named("scheduler"), [""; 0]);
    // A kernel of plain terms is the elementwise engine's.
    assert_eq!(named("term"), ["engines::elementwise::ForEach"; 2]);

    let source =
        "use cluda_kernels::engines::{Request, scan::Accumulate}; fn f() { Request::Multiply(x) }";
    assert_eq!(
        engines_named(source.parse().unwrap()),
        ["engines::scan::Accumulate", "Request::Multiply"]
    );
}

/// The files under a path that contain some text.
fn files_containing(path: &Path, text: &str) -> Vec<String> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| files_containing(&entry.unwrap().path(), text)).collect();
    }
    let source = fs::read_to_string(path).unwrap();
    Vec::from_iter(source.contains(text).then(|| path.display().to_string()))
}

/// A driver's defects reach planners, templates and the runtime as capabilities of the device.
#[test]
fn only_a_back_end_recognises_a_driver_by_name() {
    let containing = |folder, text| {
        files_containing(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder), text)
    };
    for name in ["\"Portable Computing Language", "\"rusticl", "\"llvmpipe", "\"Oclgrind"] {
        assert_eq!(containing("backend-opencl/src", name).len(), 1, "{name}");
        for folder in ["kernels/src", "array/src/runtime"] {
            assert_eq!(containing(folder, name), [""; 0], "{name}");
        }
    }
    // These are in the names of macros that would tell a template which driver is compiling it.
    for name in ["POCL_", "_MESA"] {
        assert_eq!(containing("kernels/src", name), [""; 0], "{name}");
    }
}

#[test]
fn a_circle_is_found_through_re_exports_and_macros() {
    let source = "
        pub use a::{inner::A};
        mod a { mod inner { use super::super::{b::{self}}; pub struct A; } }
        mod b { macro_rules! make { () => { $crate::A } } }
        mod c { use crate::b; }
    ";
    let mut read = Crate::default();
    read.add_module(&Name::new(), source.parse().unwrap());
    assert_eq!(read.circular_imports(), ["a uses b", "b uses a"]);
}
