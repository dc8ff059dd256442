//! Reads `poetry.lock`, and picks the packages that `poetry install` would install.
//!
//! From lock version 2.1, each package has its groups and a marker. An older lock has markers only
//! on its edges, so those are followed from the dependencies in `pyproject.toml`.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use uv_pep440::Version;

use super::choice::{Choice, Names, Offer, Selection, names, typed};
use super::error::ManifestError;
use super::input::Input;
use super::poetry_dependency::{Dependencies, allows_python};
use super::project::{Document, Installer};
use super::types::{Entry, File, Format, Manifest, Source, Unread};
use super::{address, pyproject, specifier};
use crate::model::{normalise_name, requirement::excludes};

#[derive(Deserialize)]
struct Lock {
    #[serde(default)]
    package: Vec<Package>,
    #[serde(default)]
    extras: BTreeMap<String, Vec<String>>,
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Metadata {
    python_versions: String,
    /// Each package's files, in lock version 1.1.
    files: BTreeMap<String, Vec<LockedFile>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Package {
    name: String,
    version: String,
    optional: bool,
    python_versions: String,
    groups: Option<Vec<String>>,
    markers: Option<Markers>,
    files: Vec<LockedFile>,
    dependencies: Dependencies,
    extras: BTreeMap<String, Vec<String>>,
    source: Option<Origin>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "markers must be a string or a table of strings")]
enum Markers {
    ForAllGroups(String),
    ByGroup(BTreeMap<String, String>),
}

#[derive(Deserialize)]
struct LockedFile {
    file: String,
    hash: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Origin {
    r#type: String,
    url: String,
    resolved_reference: Option<String>,
}

pub fn read(input: &Input, choice: &Choice) -> Result<Manifest, ManifestError> {
    let lock: Lock = input.toml()?;
    let python = &lock.metadata.python_versions;
    if !allows_python(python, choice) {
        return Err(input.nothing_for(choice.target(), format!("Python {python}")));
    }
    let mut manifest = input.manifest(Format::PoetryLock);
    let (direct, selection) = if let Some((file, document)) = project_beside(input)? {
        let (project, selection) =
            pyproject::read_document(&file, &document, Installer::Poetry, choice)?;
        manifest.indexes = project.indexes;
        (manifest.other_extras, manifest.other_groups) =
            (project.other_extras, project.other_groups);
        (Some(project.entries), selection)
    } else {
        (None, choice.select(input, lock.offer(), &mut manifest)?)
    };

    let mut walk = Walk::new(&lock, input, choice, &selection, direct.is_some())?;
    let roots = direct.unwrap_or_else(|| walk.likely_roots());
    walk.follow(roots).map_err(|cause| input.malformed(None, &cause))?;
    manifest.unread = walk.unread;
    manifest.entries = walk.entries.into_values().collect();
    let installed = names(manifest.entries.iter().map(|entry| &entry.name));
    for entry in &mut manifest.entries {
        entry.dependencies = Vec::from_iter(&names(&entry.dependencies) & &installed);
    }
    Ok(manifest)
}

pub fn python(input: &Input) -> Option<String> {
    specifier::from_poetry(&input.toml::<Lock>().ok()?.metadata.python_versions)
}

/// The project of this lock. A copy under another name, such as an old revision, has none.
fn project_beside(input: &Input) -> Result<Option<(Input, Document)>, ManifestError> {
    if !input.path.ends_with("poetry.lock") {
        return Ok(None);
    }
    let Some(file) = input.sibling("pyproject.toml")? else { return Ok(None) };
    let document: Document = file.toml()?;
    Ok((document.project.is_some() || document.tool.poetry.is_some()).then_some((file, document)))
}

/// The names at the start of lines such as `PySocks (>=1.5.6)`.
fn listed_names<'a>(lines: impl IntoIterator<Item = &'a String>) -> Names {
    names(lines.into_iter().filter_map(|line| line.split([' ', '[', '(', ';']).next()))
}

impl Lock {
    /// Only `pyproject.toml` says which groups are optional, so here all groups are installed.
    fn offer(&self) -> Offer {
        let groups = names(self.package.iter().flat_map(|package| &package.groups).flatten());
        Offer { extras: names(self.extras.keys()), default_groups: groups.clone(), groups }
    }
}

impl Package {
    /// Whether the package's own groups and markers select it. `None` before lock version 2.1.
    fn is_selected(&self, choice: &Choice, selection: &Selection) -> Result<Option<bool>, String> {
        let Some(groups) = &self.groups else { return Ok(None) };
        let is_chosen =
            |group: &&String| *group == "main" || selection.groups.contains(&normalise_name(group));
        for group in groups.iter().filter(is_chosen) {
            let marker = self.markers.as_ref().and_then(|markers| match markers {
                Markers::ForAllGroups(marker) => Some(marker.as_str()),
                Markers::ByGroup(markers) => markers.get(group).map(String::as_str),
            });
            if marker != Some("<empty>") && choice.satisfies(marker, &typed(&selection.extras))? {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
    }

    fn source(&self, folder: &Path) -> Source {
        let Some(Origin { r#type, url, resolved_reference }) = &self.source else {
            return Source::Default;
        };
        match r#type.as_str() {
            "git" => address::git_source(url, resolved_reference.as_deref()),
            "url" | "file" | "directory" => address::source(url, folder),
            _ => address::index_source(url, folder),
        }
    }

    fn entry(&self, lock: &Lock, folder: &Path) -> Entry {
        let mut entry = address::locked(&self.name, Some(&self.version), self.source(folder));
        let shared =
            lock.metadata.files.iter().filter(|(name, _)| normalise_name(name) == entry.name);
        // Lock version 1.1 keeps the files of all versions of a package in one list.
        let is_this_version = |locked: &&LockedFile| {
            ["-", ".tar", ".zip"]
                .iter()
                .any(|end| locked.file.contains(&format!("-{}{end}", self.version)))
        };
        let shared = shared.flat_map(|(_, files)| files).filter(is_this_version);
        let url = if let Source::Url(url) = &entry.source { Some(url) } else { None };
        for locked in self.files.iter().chain(shared) {
            let sha256 = locked.hash.as_deref().and_then(address::sha256);
            match address::wheel(&locked.file) {
                Some(wheel) => entry.files.push(File { sha256, url: url.cloned(), ..wheel }),
                None => entry.has_sdist = true,
            }
        }
        if entry.files.is_empty() {
            entry.files.extend(self.source.as_ref().and_then(|origin| address::wheel(&origin.url)));
        }
        entry
    }
}

struct Walk<'a> {
    lock: &'a Lock,
    folder: &'a Path,
    choice: &'a Choice<'a>,
    /// The packages that may be installed, by name.
    candidates: BTreeMap<String, Vec<&'a Package>>,
    /// True if the candidates' own markers chose them, so that all of them are installed.
    has_markers: bool,
    has_project: bool,
    entries: BTreeMap<String, Entry>,
    unread: Vec<Unread>,
}

impl<'a> Walk<'a> {
    fn new(
        lock: &'a Lock,
        input: &'a Input,
        choice: &'a Choice,
        selection: &Selection,
        has_project: bool,
    ) -> Result<Self, ManifestError> {
        let chosen =
            lock.extras.iter().filter(|(name, _)| selection.extras.contains(&normalise_name(name)));
        let in_extras = listed_names(chosen.flat_map(|(_, lines)| lines));
        let mut candidates = BTreeMap::<_, Vec<_>>::new();
        for package in &lock.package {
            let name = normalise_name(&package.name);
            let is_selected = package.is_selected(choice, selection).map_err(|cause| {
                input.malformed_value(&format!("name = \"{}\"", package.name), &cause)
            })?;
            let may_be_needed = has_project || !package.optional || !in_extras.is_empty();
            if is_selected.unwrap_or(may_be_needed) {
                candidates.entry(name).or_default().push(package);
            }
        }
        let mut walk = Self {
            lock,
            folder: input.folder(),
            choice,
            candidates,
            has_markers: lock.package.iter().any(|package| package.groups.is_some()),
            has_project,
            entries: BTreeMap::new(),
            unread: Vec::new(),
        };
        if !has_project && !walk.has_markers {
            let needed: Names =
                in_extras.iter().flat_map(|name| walk.reachable_from(name)).collect();
            walk.candidates.retain(|name, packages| {
                needed.contains(name) || packages.iter().any(|it| !it.optional)
            });
        }
        Ok(walk)
    }

    /// `start` and all that it depends on, on any platform.
    fn reachable_from(&self, start: &str) -> Names {
        let mut reached = names([start]);
        let mut pending = vec![start.to_owned()];
        while let Some(name) = pending.pop() {
            let packages = self.candidates.get(&name).into_iter().flatten();
            let next = packages.flat_map(|it| it.dependencies.keys()).map(|it| normalise_name(it));
            pending.extend(next.filter(|name| reached.insert(name.clone())));
        }
        reached
    }

    /// The packages that nothing else depends on, except in a cycle as torch 2.0 and Triton do.
    /// They stand in for the project's dependencies.
    fn likely_roots(&self) -> Vec<Entry> {
        let reachable: BTreeMap<_, _> =
            self.candidates.keys().map(|name| (name, self.reachable_from(name))).collect();
        let is_root = |name: &&String| {
            reachable
                .iter()
                .all(|(other, below)| !below.contains(*name) || reachable[name].contains(*other))
        };
        let entry =
            |name: &String| Entry { name: name.clone(), is_direct: true, ..Entry::default() };
        self.candidates.keys().filter(is_root).map(entry).collect()
    }

    /// The newest package that meets `wanted`. The source and then Python break ties.
    fn best(&self, wanted: &Entry) -> Option<&'a Package> {
        let candidates = self.candidates.get(&wanted.name)?.iter().copied();
        let allowed = candidates.filter(|it| {
            self.has_markers || !self.has_project || !excludes(&wanted.specifier, &it.version)
        });
        allowed.max_by_key(|package| {
            (
                !excludes(&wanted.specifier, &package.version),
                package.source(self.folder) == wanted.source,
                allows_python(&package.python_versions, self.choice),
                package.version.parse::<Version>().ok(),
            )
        })
    }

    fn follow(&mut self, roots: Vec<Entry>) -> Result<(), String> {
        let mut pending = std::collections::VecDeque::from(roots);
        if self.has_markers {
            pending.extend(
                self.candidates.keys().map(|name| Entry { name: name.clone(), ..Entry::default() }),
            );
        }
        let mut chosen = BTreeMap::<String, &Package>::new();
        while let Some(wanted) = pending.pop_front() {
            let known = chosen.get(&wanted.name).copied();
            let Some(package) = known.or_else(|| self.best(&wanted)) else {
                let is_left_out = self.has_markers
                    && self.lock.package.iter().any(|it| normalise_name(&it.name) == wanted.name);
                if self.has_project && wanted.is_direct && !is_left_out {
                    let text = format!("{}{}", wanted.name, wanted.specifier);
                    self.unread
                        .push(Unread::new(&text, "pyproject.toml names it, but the lock does not"));
                }
                continue;
            };
            if known.is_none()
                && !self.has_project
                && wanted.is_direct
                && self.candidates[&wanted.name].len() > 1
            {
                let why = "several versions are locked, and only pyproject.toml says which applies";
                self.unread.push(Unread::new(&wanted.name, why));
            }
            chosen.insert(wanted.name.clone(), package);
            let entry = self.entries.entry(wanted.name).or_insert_with(|| Entry {
                is_direct: !self.has_project,
                ..package.entry(self.lock, self.folder)
            });
            entry.is_direct |= wanted.is_direct;
            let extras = names(entry.extras.iter().chain(&wanted.extras));
            if known.is_some() && extras.len() == entry.extras.len() {
                continue;
            }
            entry.extras = Vec::from_iter(extras.clone());
            // Poetry locks an optional edge only if something asks for its extra.
            let extras = if self.has_project { extras } else { names(package.extras.keys()) };
            let edges = edges(package, &extras, self.choice, self.folder)?;
            entry.dependencies = edges.iter().map(|edge| edge.name.clone()).collect();
            pending.extend(edges);
        }
        Ok(())
    }
}

/// What `package` requires on the target, with these extras.
fn edges(
    package: &Package,
    extras: &Names,
    choice: &Choice,
    folder: &Path,
) -> Result<Vec<Entry>, String> {
    let chosen = package.extras.iter().filter(|(name, _)| extras.contains(&normalise_name(name)));
    let in_extras = listed_names(chosen.flat_map(|(_, lines)| lines));
    let extras = typed(extras);
    let mut edges = Vec::new();
    for (name, variants) in &package.dependencies {
        for dependency in &variants.0 {
            let is_wanted = !dependency.optional || in_extras.contains(&normalise_name(name));
            if is_wanted && dependency.applies(choice, &extras)? {
                // Old packages have versions that PEP 440 forbids. The name is enough to go on.
                let any_version = |_| Entry { name: normalise_name(name), ..Entry::default() };
                let entry = dependency.entry(name, folder).unwrap_or_else(any_version);
                edges.push(Entry { is_direct: false, ..entry });
            }
        }
    }
    Ok(edges)
}
