//! Finding the folders that import, directly or not, a sibling which imports them.

use std::collections::{BTreeMap, BTreeSet};

use super::source::{CrateSource, RustPath};

type SiblingImports = BTreeMap<RustPath, BTreeSet<RustPath>>;

/// Each folder that is in a cycle, with the siblings that are in it too. Files beside each other may form a cycle.
pub fn find(source: &CrateSource) -> Vec<String> {
    let mut imports = SiblingImports::new();
    for (module, content) in &source.modules {
        for target in content.paths.iter().filter_map(|path| source.defining_module(path)) {
            // An import counts between the two siblings at which the paths part.
            if let Some(fork) = module.iter().zip(&target).position(|(from, to)| from != to) {
                imports.entry(module[..=fork].to_vec()).or_default().insert(target[..=fork].to_vec());
            }
        }
    }
    let mut cycles = Vec::new();
    for folder in imports.keys().filter(|module| !source.modules[*module].children.is_empty()) {
        let cycle = reached_from(&imports, folder)
            .into_iter()
            .filter(|other| *other != folder && reached_from(&imports, other).contains(folder));
        let names: Vec<_> = cycle.map(|module| &*module[module.len() - 1]).collect();
        if !names.is_empty() {
            cycles.push(format!("{} with {}", folder.join("::"), names.join(", ")));
        }
    }
    cycles
}

fn reached_from<'a>(imports: &'a SiblingImports, start: &'a RustPath) -> BTreeSet<&'a RustPath> {
    let mut reached = BTreeSet::new();
    let mut unvisited = vec![start];
    while let Some(next) = unvisited.pop() {
        unvisited.extend(imports.get(next).into_iter().flatten().filter(|target| reached.insert(*target)));
    }
    reached
}

#[test]
fn a_cycle_is_found_through_a_re_export_and_not_through_a_test() {
    let cycles_with = |view: &str| {
        find(&CrateSource::parse(&|module| {
            let text = match &*module.join("::") {
                "crate" => "mod state; mod view; pub use state::State;",
                "crate::state" => "mod fold; pub use fold::State;",
                "crate::state::fold" => "pub struct State(super::super::view::View);",
                _ => view,
            };
            text.into()
        }))
    };
    assert_eq!(cycles_with("use crate::{State};"), ["crate::state with view"]);
    assert_eq!(cycles_with("#[cfg(test)] mod tests { use crate::State; }"), Vec::<String>::new());
}
