//! Holds the layering of `src/`: each folder uses only those below it, and no modules of the
//! diagnosis import one another in a circle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{UseTree, visit::Visit};

/// From the bottom up.
const LAYERS: [&str; 14] = [
    "model", "tables", "fit", "binary", "driver", "launch", "collect", "assess", "plan", "apply",
    "present", "render", "check", "python",
];
/// The layers that do no I/O, and so use neither the layers that do nor these parts of `std`.
const PURE: [&str; 3] = ["assess", "plan", "present"];
const WITH_IO: [&str; 5] = ["binary", "driver", "launch", "collect", "apply"];
const STD_IO: [&str; 5] = ["env", "fs", "io", "net", "process"];
const WITHOUT_CIRCLES: [&str; 5] = ["collect", "assess", "plan", "present", "check"];

/// A module's path from the crate's root, such as `["assess", "machine"]`.
type Module = Vec<String>;

/// Every path that a file names, in a `use` or in its code. Test modules are left out.
#[derive(Default)]
struct Paths(Vec<Module>);

impl Paths {
    fn add_tree(&mut self, tree: &UseTree, start: &[String]) {
        let with = |name: &syn::Ident| [start, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&path.tree, &with(&path.ident)),
            UseTree::Name(name) => self.0.push(with(&name.ident)),
            UseTree::Rename(rename) => self.0.push(with(&rename.ident)),
            UseTree::Glob(_) => self.0.push(start.to_vec()),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(item, start)),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&item.tree, &[]);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            syn::visit::visit_item_mod(self, module);
        }
    }
}

fn source_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files =
        entries.flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] });
    let is_product = |path: &PathBuf| !path.to_string_lossy().ends_with("tests.rs");
    files
        .filter(|path| path.extension().is_some_and(|end| end == "rs"))
        .filter(is_product)
        .collect()
}

/// Each module, with the absolute paths that it names. A path outside the crate keeps its first word.
fn imports() -> BTreeMap<Module, Vec<Module>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut imports = BTreeMap::new();
    for file in source_files(&root) {
        let parts = file.strip_prefix(&root).unwrap().with_extension("");
        let parts = parts.iter().map(|part| part.to_string_lossy().into_owned());
        let module: Module = parts.filter(|part| part != "mod" && part != "lib").collect();
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
        let absolute = |path: Module| {
            let ups = path.iter().take_while(|part| *part == "super").count();
            match path[0].as_str() {
                "crate" => path[1..].to_vec(),
                "std" => path,
                _ => [&module[..module.len() - ups], &path[ups..]].concat(),
            }
        };
        imports.insert(module.clone(), paths.0.into_iter().map(absolute).collect());
    }
    imports
}

#[test]
fn each_layer_uses_only_those_below_it() {
    let height = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let mut uses = 0;
    for (module, paths) in imports().iter().filter(|(module, _)| !module.is_empty()) {
        let layer = module[0].as_str();
        assert!(height(layer).is_some(), "add {layer} to LAYERS");
        for path in paths.iter().filter(|path| path.first().is_some_and(|first| first != layer)) {
            let is_io = WITH_IO.contains(&path[0].as_str())
                || path[0] == "std" && STD_IO.contains(&path[1].as_str());
            assert!(
                height(&path[0]) < height(layer),
                "{module:?} uses {path:?}, which is above it"
            );
            assert!(!(is_io && PURE.contains(&layer)), "{module:?} uses {path:?}, which does I/O");
            uses += 1;
        }
    }
    assert!(uses > 500, "only {uses} imports were found");
}

#[test]
fn no_modules_import_one_another_in_a_circle() {
    let imports = imports();
    // An import joins the two sibling modules that hold its ends. `mod.rs` counts as a sibling of
    // the files in its folder, and has the folder's own path.
    let mut edges: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
    for (module, paths) in &imports {
        if !module.first().is_some_and(|layer| WITHOUT_CIRCLES.contains(&layer.as_str())) {
            continue;
        }
        for path in paths.iter().filter(|path| path.first() == module.first()) {
            let mut ends = (1..=path.len()).rev().map(|end| &path[..end]);
            let target = ends.find(|start| imports.contains_key(*start)).unwrap();
            let shared = module.iter().zip(target).take_while(|(one, other)| one == other).count();
            let sibling = |end: &[String]| end[..end.len().min(shared + 1)].to_vec();
            if sibling(module) != sibling(target) {
                edges.entry(sibling(module)).or_default().insert(sibling(target));
            }
        }
    }
    assert!(edges.len() > 50, "only {} modules were found", edges.len());
    // Removing the modules that import none of the others, again and again, leaves the circles.
    while let Some(leaf) = edges
        .iter()
        .find(|(_, to)| to.iter().all(|it| !edges.contains_key(it)))
        .map(|(from, _)| from.clone())
    {
        edges.remove(&leaf);
    }
    let stuck: Vec<_> = edges.keys().map(|module| module.join("::")).collect();
    assert!(stuck.is_empty(), "these modules are in a circle of imports, or use one: {stuck:?}");
}
