//! Reads `uv.lock`, and picks the packages that `uv sync` would install.
//!
//! The file is a graph for every platform at once. The walk starts at the workspace's root, and
//! follows each edge whose marker holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::{Deserialize, de::IgnoredAny};
use uv_normalize::ExtraName;

use super::address;
use super::choice::{Choice, Names, Offer, Selection, names, typed};
use super::error::ManifestError;
use super::input::Input;
use super::poetry_dependency::OneOrMany;
use super::project::{self, ConflictItem, Document};
use super::types::{Entry, File, Format, Manifest, Source};
use crate::model::requirement::excludes;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Lock {
    version: u32,
    requires_python: Option<String>,
    #[serde(default)]
    supported_markers: Vec<String>,
    #[serde(default)]
    conflicts: Vec<Vec<ConflictItem>>,
    #[serde(default)]
    manifest: Workspace,
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Workspace {
    members: Vec<String>,
    /// The dependencies of a script.
    requirements: Vec<Edge>,
    /// The groups of a root that is not a package.
    dependency_groups: BTreeMap<String, Vec<Edge>>,
    default_groups: Option<OneOrMany<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Package {
    name: String,
    version: Option<String>,
    source: Origin,
    resolution_markers: Vec<String>,
    default_groups: Option<OneOrMany<String>>,
    dependencies: Vec<Edge>,
    optional_dependencies: BTreeMap<String, Vec<Edge>>,
    dev_dependencies: BTreeMap<String, Vec<Edge>>,
    metadata: Metadata,
    sdist: Option<IgnoredAny>,
    wheels: Vec<Wheel>,
}

/// This also names the extras and groups that are empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Metadata {
    provides_extras: Vec<String>,
    requires_dev: BTreeMap<String, Vec<IgnoredAny>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Origin {
    registry: Option<String>,
    git: Option<String>,
    url: Option<String>,
    #[serde(alias = "directory", alias = "editable")]
    path: Option<String>,
    /// The folder of a project that is not installed itself.
    r#virtual: Option<String>,
}

/// An edge has a version and source only if the lock holds several packages of its name.
#[derive(Deserialize)]
struct Edge {
    name: String,
    version: Option<String>,
    source: Option<Origin>,
    specifier: Option<String>,
    marker: Option<String>,
    #[serde(default, alias = "extras")]
    extra: Vec<String>,
}

#[derive(Deserialize)]
struct Wheel {
    url: Option<String>,
    #[serde(alias = "filename")]
    path: Option<String>,
    hash: Option<String>,
    size: Option<u64>,
}

pub fn read(input: &Input, choice: &Choice) -> Result<Manifest, ManifestError> {
    let lock: Lock = input.toml()?;
    if lock.version != 1 || lock.package.is_empty() && input.text.contains("[[distribution]]") {
        let why = "is in a version of uv's format that is not read; export it with `uv export`";
        return Err(ManifestError::Unsupported { path: input.path.clone(), why });
    }
    choice.require_python(input, lock.requires_python.as_deref())?;
    choice.require_environment(input, &lock.supported_markers)?;
    let roots = lock.roots();
    if roots.is_empty()
        && lock.manifest.requirements.is_empty()
        && lock.manifest.dependency_groups.is_empty()
    {
        return Err(input.malformed(None, "the project's own package is missing from the lock"));
    }
    let mut manifest = input.manifest(Format::UvLock);
    let selection = choice.select(input, lock.offer(&roots, input), &mut manifest)?;

    let reached = Graph::new(&lock, input, choice).settle(&roots, &selection)?;
    for (position, package) in lock.package.iter().enumerate() {
        let Some(node) = reached.nodes.get(&position) else { continue };
        if lock.is_own(package) {
            continue;
        }
        if manifest.entries.last().is_some_and(|last| last.name == package.name) {
            let cause = format!("two versions of {} apply to {}", package.name, choice.target());
            return Err(input.malformed(None, &cause));
        }
        manifest.entries.push(Entry {
            extras: node.extras.iter().map(ToString::to_string).collect(),
            dependencies: node.dependencies.iter().map(ToString::to_string).collect(),
            is_direct: node.is_direct,
            ..package.entry(input.folder())
        });
    }
    Ok(manifest)
}

pub fn python(input: &Input) -> Option<String> {
    // The setting comes before the first package, so the rest need not be parsed.
    let head = input.text.split("[[package]]").next()?;
    toml::from_str::<Lock>(head).ok()?.requires_python
}

impl Lock {
    /// The root package or, if the root is not a package, every member of the workspace.
    fn roots(&self) -> Vec<usize> {
        let positions = |test: &dyn Fn(&Package) -> bool| -> Vec<usize> {
            (0..self.package.len()).filter(|position| test(&self.package[*position])).collect()
        };
        let roots = positions(&Package::is_root);
        if roots.is_empty() {
            positions(&|it| self.manifest.members.contains(&it.name))
        } else {
            roots
        }
    }

    fn is_own(&self, package: &Package) -> bool {
        package.is_root()
            || package.source.r#virtual.is_some()
            || self.manifest.members.contains(&package.name)
    }

    fn offer(&self, roots: &[usize], input: &Input) -> Offer {
        let mut offer = Offer::default();
        offer.groups.extend(self.manifest.dependency_groups.keys().cloned());
        let mut setting = self.manifest.default_groups.as_ref();
        for root in roots.iter().map(|root| &self.package[*root]) {
            let Metadata { provides_extras, requires_dev } = &root.metadata;
            offer.extras.extend(names(root.optional_dependencies.keys().chain(provides_extras)));
            offer.groups.extend(names(root.dev_dependencies.keys().chain(requires_dev.keys())));
            if root.is_root() {
                setting = root.default_groups.as_ref();
            }
        }
        // Older locks do not record the default groups.
        let project = input.sibling("pyproject.toml").ok().flatten();
        let project = project.and_then(|file| file.toml::<Document>().ok()).unwrap_or_default();
        let setting = setting.or(project.tool.uv.default_groups.as_ref());
        offer.default_groups = project::uv_default_groups(setting, &offer.groups);
        offer
    }
}

impl Package {
    fn is_root(&self) -> bool {
        let folder = self.source.path.as_ref().or(self.source.r#virtual.as_ref());
        folder.is_some_and(|folder| folder == "." || folder.is_empty())
    }

    fn entry(&self, folder: &Path) -> Entry {
        let Origin { registry, git, url, path, .. } = &self.source;
        let source = match (registry, git, url.as_ref().or(path.as_ref())) {
            (Some(index), ..) => address::index_source(index, folder),
            (_, Some(git), _) => {
                // Such as `https://host/repository?rev=main#commit`.
                let commit = git.split_once('#').map(|(_, commit)| commit);
                address::git_source(git.split(['?', '#']).next().unwrap_or(git), commit)
            }
            (.., Some(location)) => address::source(location, folder),
            _ => Source::Default,
        };
        let file = |wheel: &Wheel| {
            let file = address::wheel(wheel.url.as_ref().or(wheel.path.as_ref())?)?;
            let sha256 = wheel.hash.as_deref().and_then(address::sha256);
            Some(File { sha256, size: wheel.size, ..file })
        };
        Entry {
            files: self.wheels.iter().filter_map(file).collect(),
            has_sdist: self.sdist.is_some(),
            ..address::locked(&self.name, self.version.as_deref(), source)
        }
    }
}

/// The name that uv's markers give an extra, a group or a package that is in a conflict.
fn marker_name(package: &str, extra: Option<&str>, group: Option<&str>) -> String {
    let length = package.len();
    match (extra, group) {
        (Some(extra), _) => format!("extra-{length}-{package}-{extra}"),
        (_, Some(group)) => format!("group-{length}-{package}-{group}"),
        _ => format!("project-{length}-{package}"),
    }
}

fn item_name(item: &ConflictItem) -> String {
    let package = item.package.as_deref().unwrap_or_default();
    marker_name(package, item.extra.as_deref(), item.group.as_deref())
}

/// A package that the walk reached.
#[derive(Default)]
struct Node<'a> {
    extras: BTreeSet<&'a str>,
    dependencies: BTreeSet<&'a str>,
    is_direct: bool,
}

#[derive(Default)]
struct Reached<'a> {
    /// By position in the lock.
    nodes: BTreeMap<usize, Node<'a>>,
    /// The marker name of each package, extra and group that is installed.
    installed: Names,
    /// The edges still to follow, with the position of the package that has them.
    pending: Vec<(Option<usize>, &'a [Edge])>,
}

impl<'a> Reached<'a> {
    fn visit(
        &mut self,
        position: usize,
        package: &'a Package,
        extras: impl Iterator<Item = &'a String>,
    ) {
        if !self.nodes.contains_key(&position) {
            self.installed.insert(marker_name(&package.name, None, None));
            self.pending.push((Some(position), &package.dependencies));
        }
        let node = self.nodes.entry(position).or_default();
        for extra in extras.filter(|extra| node.extras.insert(extra)) {
            self.installed.insert(marker_name(&package.name, Some(extra), None));
            let edges = package.optional_dependencies.get(extra);
            self.pending.extend(edges.map(|edges| (Some(position), edges.as_slice())));
        }
    }
}

struct Graph<'a> {
    lock: &'a Lock,
    input: &'a Input,
    choice: &'a Choice<'a>,
    positions: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Graph<'a> {
    fn new(lock: &'a Lock, input: &'a Input, choice: &'a Choice) -> Self {
        let mut positions = BTreeMap::<_, Vec<_>>::new();
        for (position, package) in lock.package.iter().enumerate() {
            positions.entry(package.name.as_str()).or_default().push(position);
        }
        Self { lock, input, choice, positions }
    }

    /// Walks until the set of conflicting extras in use stops growing. Markers test that set, and
    /// an edge can add to it.
    fn settle(
        &self,
        roots: &[usize],
        selection: &'a Selection,
    ) -> Result<Reached<'a>, ManifestError> {
        let conflicting: Names = self.lock.conflicts.iter().flatten().map(item_name).collect();
        let mut active = &self.start(roots, selection).installed & &conflicting;
        loop {
            let is_active = |item: &ConflictItem| active.contains(&item_name(item));
            if let Some(why) = project::conflict(&self.lock.conflicts, is_active) {
                return Err(self.input.bad_choice(why));
            }
            let reached = self.walk(self.start(roots, selection), &typed(&active))?;
            let installed = &reached.installed & &conflicting;
            if installed.is_subset(&active) {
                return Ok(reached);
            }
            active.extend(installed);
        }
    }

    fn start(&self, roots: &[usize], selection: &'a Selection) -> Reached<'a> {
        let mut reached = Reached::default();
        let workspace = &self.lock.manifest;
        reached.pending.push((None, &workspace.requirements));
        let groups = selection.groups.iter().filter_map(|it| workspace.dependency_groups.get(it));
        reached.pending.extend(groups.map(|edges| (None, edges.as_slice())));
        for position in roots {
            let root = &self.lock.package[*position];
            reached.visit(*position, root, selection.extras.iter());
            for group in &selection.groups {
                reached.installed.insert(marker_name(&root.name, None, Some(group)));
                let edges = root.dev_dependencies.get(group);
                reached.pending.extend(edges.map(|edges| (None, edges.as_slice())));
            }
        }
        reached
    }

    fn walk(
        &self,
        mut reached: Reached<'a>,
        active: &[ExtraName],
    ) -> Result<Reached<'a>, ManifestError> {
        let packages = &self.lock.package;
        while let Some((parent, edges)) = reached.pending.pop() {
            for edge in edges {
                let marker = edge.marker.as_deref();
                let malformed =
                    |cause: String| self.input.malformed_value(marker.unwrap_or_default(), &cause);
                if !self.choice.satisfies(marker, active).map_err(malformed)? {
                    continue;
                }
                let position = self.end_of(edge, active)?;
                reached.visit(position, &packages[position], edge.extra.iter());
                match parent.filter(|parent| !self.lock.is_own(&packages[*parent])) {
                    None => reached.nodes.entry(position).or_default().is_direct = true,
                    Some(parent) if parent == position || self.lock.is_own(&packages[position]) => {
                    }
                    Some(parent) => {
                        reached.nodes.entry(parent).or_default().dependencies.insert(&edge.name);
                    }
                }
            }
        }
        Ok(reached)
    }

    /// The position of the package that `edge` leads to.
    fn end_of(&self, edge: &Edge, active: &[ExtraName]) -> Result<usize, ManifestError> {
        let package = |position: &usize| &self.lock.package[*position];
        let matches = |package: &Package| {
            edge.version.as_ref().is_none_or(|version| package.version.as_ref() == Some(version))
                && edge.source.as_ref().is_none_or(|source| *source == package.source)
        };
        // The requirements of a script name no version, so the package's own markers decide.
        let is_for_target = |package: &Package| {
            let holds = |marker: &String| self.choice.satisfies(Some(marker), active) == Ok(true);
            let versions = edge.specifier.as_ref().zip(package.version.as_ref());
            (package.resolution_markers.is_empty() || package.resolution_markers.iter().any(holds))
                && !versions.is_some_and(|(specifier, version)| excludes(specifier, version))
        };
        let named = self.positions.get(edge.name.as_str()).into_iter().flatten();
        let candidates = named.filter(|position| matches(package(position)));
        candidates
            .copied()
            .reduce(|best, next| if is_for_target(package(&best)) { best } else { next })
            .ok_or_else(|| {
                let cause = format!("the dependency {} is missing from the lock", edge.name);
                self.input.malformed_value(&format!("{{ name = \"{}\"", edge.name), &cause)
            })
    }
}
