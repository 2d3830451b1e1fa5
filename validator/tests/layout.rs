//! The checker stays small and stands alone, and no modules of it or the validator import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module by its path from the crate's root.
type Module = Vec<String>;

/// The source of each module under `folder`, other than tests.
fn read_modules(folder: &Path, parent: &Module, modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = match name {
            "tests" => continue,
            "lib" | "mod" => parent.clone(),
            _ => [&parent[..], &[name.to_owned()]].concat(),
        };
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else {
            modules.insert(module, fs::read_to_string(path).unwrap());
        }
    }
}

fn modules_of(package: &str) -> BTreeMap<Module, String> {
    let (root, mut modules) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), BTreeMap::new());
    read_modules(&root.join(package).join("src"), &Module::new(), &mut modules);
    modules
}

/// Each path in `source`, with the braces of a `use` multiplied out.
fn paths(source: &str) -> Vec<Vec<String>> {
    let code =
        source.lines().flat_map(|line| line.split("//").next().unwrap().chars().chain([' ']));
    let (mut found, mut prefixes, mut path) = (Vec::new(), Vec::<String>::new(), String::new());
    for c in code {
        if c.is_alphanumeric() || c == '_' || c == ':' {
            path.push(c);
            continue;
        }
        let whole = prefixes.last().cloned().unwrap_or_default() + &std::mem::take(&mut path);
        match c {
            '{' if whole.ends_with("::") => prefixes.push(whole.clone()),
            '}' => drop(prefixes.pop()),
            _ => {}
        }
        if whole.contains("::") && !whole.ends_with("::") {
            found.push(whole.split("::").map(String::from).collect());
        }
    }
    found
}

/// The modules that are on a cycle of imports, or lead to one. A module counts as importing all
/// that those inside it do.
fn tangled(modules: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let mut imports = BTreeSet::new();
    for (from, source) in modules {
        for path in paths(source) {
            let mut to = from.clone();
            for name in path {
                let inner = [to.clone(), vec![name.clone()]].concat();
                match &*name {
                    "crate" => to.clear(),
                    "super" => drop(to.pop()),
                    _ if modules.contains_key(&inner) => to = inner,
                    _ => break,
                }
            }
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let [from, to] = [from, &to].map(|it| it[..it.len().min(shared + 1)].to_vec());
            imports.extend((from != to).then_some((from, to)));
        }
    }
    loop {
        let importers: BTreeSet<Module> = imports.iter().map(|(from, _)| from.clone()).collect();
        let earlier = imports.len();
        imports.retain(|(_, to)| importers.contains(to));
        if imports.len() == earlier {
            return importers;
        }
    }
}

#[test]
fn no_modules_import_each_other() {
    for (package, [inner, outer]) in
        [("checker", ["term", "logic"]), ("validator", ["search", "guess"])]
    {
        let mut modules = modules_of(package);
        assert_eq!(tangled(&modules), BTreeSet::new(), "in {package}");
        let source = modules.get_mut(&vec![inner.to_owned()]).unwrap();
        *source += &format!("use crate::{{{outer}::Anything}};");
        assert!(tangled(&modules).contains(&vec![inner.to_owned()]), "a cycle goes unseen");
    }
}

#[test]
fn the_checker_is_under_four_thousand_lines() {
    let lines: usize = modules_of("checker").values().map(|source| source.lines().count()).sum();
    assert!(lines < 4000, "{lines}");
}

#[test]
fn the_checker_and_its_tests_use_no_crate_of_ours_but_the_ir_and_the_solver() {
    let manifest = include_str!("../../checker/Cargo.toml");
    let ours: Vec<_> = manifest.lines().filter(|line| line.starts_with("pipeproof")).collect();
    assert_eq!(ours, ["pipeproof-ir.workspace = true", "pipeproof-solver.workspace = true"]);
    let manifest = include_str!("../../solver/Cargo.toml");
    let ours: Vec<_> = manifest.lines().filter(|line| line.starts_with("pipeproof")).collect();
    assert_eq!(ours, ["pipeproof-ir.workspace = true"]);
}

#[test]
fn the_instruction_sets_and_their_tests_use_no_reader() {
    let manifest = include_str!("../../isa/Cargo.toml");
    let ours: Vec<_> = manifest.lines().filter(|line| line.starts_with("pipeproof")).collect();
    assert_eq!(ours, ["pipeproof-ir.workspace = true"]);
}
