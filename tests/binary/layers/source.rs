//! A crate's source outside its tests: the paths that each file names, and its literals.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{
    Attribute, Item, UseTree,
    visit::{self, Visit},
};

/// The segments of a path. One into this crate begins with `crate`.
pub type RustPath = Vec<String>;

#[derive(Default)]
pub struct CrateSource {
    pub modules: BTreeMap<RustPath, ModuleSource>,
}

#[derive(Default)]
pub struct ModuleSource {
    pub children: BTreeSet<String>,
    /// What each name that a `use` binds stands for.
    pub imports: BTreeMap<String, RustPath>,
    pub paths: BTreeSet<RustPath>,
    /// Each string, and the arguments of each macro.
    pub literals: Vec<String>,
}

impl CrateSource {
    /// `folder` is from the repository's root.
    pub fn read(folder: &str) -> Self {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join("src");
        Self::parse(&|module| {
            let stem = src.join(module[1..].join("/"));
            let files = [stem.with_extension("rs"), stem.join("mod.rs"), stem.join("lib.rs"), stem.join("main.rs")];
            files.iter().find_map(|file| fs::read_to_string(file).ok()).unwrap()
        })
    }

    pub fn parse(text_of: &dyn Fn(&[String]) -> String) -> Self {
        let mut modules = BTreeMap::new();
        let mut unread = vec![vec!["crate".to_owned()]];
        while let Some(module) = unread.pop() {
            let mut source = ModuleSource::default();
            source.visit_file(&syn::parse_file(&text_of(&module)).unwrap());
            source.paths = source.paths.iter().map(|path| source.absolute(&module, path)).collect();
            source.imports =
                source.imports.iter().map(|(name, path)| (name.clone(), source.absolute(&module, path))).collect();
            unread.extend(source.children.iter().map(|child| [&module[..], std::slice::from_ref(child)].concat()));
            modules.insert(module, source);
        }
        Self { modules }
    }

    /// The module that defines what `path` names, through any re-exports.
    pub fn defining_module(&self, path: &[String]) -> Option<RustPath> {
        let length = (1..=path.len()).rfind(|&length| self.modules.contains_key(&path[..length]))?;
        let (module, rest) = path.split_at(length);
        match rest.first().and_then(|name| self.modules[module].imports.get(name)) {
            Some(target) => self.defining_module(&[target, &rest[1..]].concat()),
            None => Some(module.to_vec()),
        }
    }
}

impl ModuleSource {
    fn absolute(&self, module: &[String], path: &[String]) -> RustPath {
        let supers = path.iter().take_while(|segment| *segment == "super").count();
        match (&*path[0], self.imports.get(&path[0])) {
            ("super", _) => [&module[..module.len().saturating_sub(supers)], &path[supers..]].concat(),
            ("self", _) => [module, &path[1..]].concat(),
            (first, _) if self.children.contains(first) => [module, path].concat(),
            (first, Some(import)) if import[0] != first => self.absolute(module, &[import, &path[1..]].concat()),
            _ => path.to_vec(),
        }
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |ident: &syn::Ident| match ident == "self" && !prefix.is_empty() {
            true => prefix.to_vec(),
            false => [prefix, &[ident.to_string()]].concat(),
        };
        let (path, name) = match tree {
            UseTree::Path(path) => return self.add_use(&with(&path.ident), &path.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(prefix, tree)),
            UseTree::Name(name) => (with(&name.ident), with(&name.ident).pop()),
            UseTree::Rename(rename) => (with(&rename.ident), Some(rename.rename.to_string())),
            UseTree::Glob(_) => (prefix.to_vec(), None),
        };
        self.imports.extend(name.map(|name| (name, path.clone())));
        self.paths.insert(path);
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let condition = |attribute: &Attribute| attribute.parse_args::<syn::Ident>().ok();
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).filter_map(condition).any(|it| it == "test")
}

impl Visit<'_> for ModuleSource {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(syn::ItemMod { attrs, .. }) | Item::Use(syn::ItemUse { attrs, .. }) if is_for_tests(attrs) => {}
            Item::Mod(module) if module.content.is_none() => drop(self.children.insert(module.ident.to_string())),
            Item::Use(import) => self.add_use(&[], &import.tree),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A lone name is a local, or was counted with its `use`.
        if path.segments.len() > 1 {
            self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_lit_str(&mut self, literal: &syn::LitStr) {
        self.literals.push(literal.value());
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.literals.push(call.tokens.to_string());
    }

    // Doc comments and `pub(in ..)` are neither text nor imports.
    fn visit_attribute(&mut self, _: &Attribute) {}
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
