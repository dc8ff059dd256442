//! Reads `pyproject.toml`: the standard tables, and those of uv, Poetry and setuptools.

use std::collections::{BTreeMap, BTreeSet};

use uv_normalize::ExtraName;

use super::choice::{Choice, Selection, names, typed};
use super::error::ManifestError;
use super::input::Input;
use super::poetry_dependency::{Dependencies, Dependency, OneOrMany};
use super::project::{self, Document, Files, GroupItem, Installer, Override, UvSource};
use super::types::{Entry, Format, Index, IndexRole, Line, Manifest, Source, Unread};
use super::{address, requirement, requirements_file, requirements_syntax, specifier};
use crate::model::normalise_name;

type Result<T> = std::result::Result<T, ManifestError>;

pub fn read(input: &Input, choice: &Choice) -> Result<Manifest> {
    let document: Document = input.toml()?;
    let tool = &document.tool;
    if document.project.is_none() && document.dependency_groups.is_empty() && tool.poetry.is_none()
    {
        let why = "has no [project], [dependency-groups] or [tool.poetry] table; name the file \
                   that lists the dependencies";
        return Err(ManifestError::Unsupported { path: input.path.clone(), why });
    }
    Ok(read_document(input, &document, document.installer(), choice)?.0)
}

pub fn read_document(
    input: &Input,
    document: &Document,
    installer: Installer,
    choice: &Choice,
) -> Result<(Manifest, Selection)> {
    let uv = &document.tool.uv;
    choice.require_python(input, document.python().as_deref())?;
    choice.require_environment(input, uv.environments.as_ref().map_or(&[], OneOrMany::as_slice))?;
    let mut manifest = input.manifest(Format::Pyproject);
    let selection = choice.select(input, document.offer(installer), &mut manifest)?;

    let mut pending = vec![Part::Main];
    pending.extend(selection.extras.iter().cloned().map(Part::Extra));
    pending.extend(selection.groups.iter().cloned().map(Part::Group));
    pending.reverse();
    let extras = typed(&selection.extras);
    let mut reader = Reader { input, document, choice, extras, manifest, pending };
    let mut done = BTreeSet::new();
    while let Some(part) = reader.pending.pop() {
        if done.insert(part.clone()) {
            reader.read_standard_tables(&part)?;
            reader.read_poetry_tables(&part)?;
        }
    }
    let is_installed = |item: &project::ConflictItem| {
        let extra = item.extra.as_deref().map(normalise_name).map(Part::Extra);
        let group = item.group.as_deref().map(normalise_name).map(Part::Group);
        extra.or(group).is_some_and(|part| done.contains(&part))
    };
    if let Some(why) = project::conflict(&uv.conflicts, is_installed) {
        return Err(input.bad_choice(why));
    }
    let mut manifest = reader.finish()?;
    // An extra or group that a chosen one includes is installed too.
    manifest.other_groups.retain(|name| !done.contains(&Part::Group(name.clone())));
    let extras = document.offer(installer).extras.into_iter();
    let extras = extras.filter(|name| !done.contains(&Part::Extra(name.clone())));
    manifest.other_extras = extras.chain(manifest.other_groups.clone()).collect();
    Ok((manifest, selection))
}

/// One list of a project's dependencies.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Main,
    Extra(String),
    Group(String),
}

/// The value whose key is `name` once normalised.
fn lookup<'a, T>(table: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    table.iter().find(|(key, _)| normalise_name(key) == name).map(|(_, value)| value)
}

struct Reader<'a> {
    input: &'a Input,
    document: &'a Document,
    choice: &'a Choice<'a>,
    /// The chosen extras, for markers.
    extras: Vec<ExtraName>,
    manifest: Manifest,
    pending: Vec<Part>,
}

impl Reader<'_> {
    fn read_standard_tables(&mut self, part: &Part) -> Result<()> {
        let Document { project, dependency_groups, tool } = self.document;
        let dynamic = &tool.setuptools.dynamic;
        let mut lines = Vec::<&String>::new();
        let mut files = None;
        match part {
            Part::Main => {
                lines.extend(project.iter().flat_map(|it| &it.dependencies).flatten());
                files = dynamic.dependencies.as_ref();
            }
            Part::Extra(name) => {
                let listed =
                    project.iter().filter_map(|it| lookup(&it.optional_dependencies, name));
                lines.extend(listed.flatten());
                files = lookup(&dynamic.optional_dependencies, name);
            }
            Part::Group(name) => {
                for item in lookup(dependency_groups, name).into_iter().flatten() {
                    match item {
                        GroupItem::Requirement(line) => lines.push(line),
                        GroupItem::Include { group } => {
                            self.pending.push(Part::Group(normalise_name(group)));
                        }
                    }
                }
                if name == "dev" {
                    lines.extend(&tool.uv.dev_dependencies);
                }
            }
        }
        for line in lines {
            match self.parse(line)? {
                Line::Entry(entry) => self.add(*entry, part)?,
                other => self.manifest.add(other),
            }
        }
        files.map_or(Ok(()), |files| self.read_files(files, part))
    }

    fn parse(&self, line: &str) -> Result<Line> {
        requirement::parse(line, self.input.folder(), self.choice, &self.extras)
            .map_err(|cause| self.input.malformed_value(line, &cause))
    }

    /// Reads the requirements files that setuptools takes dynamic dependencies from.
    fn read_files(&mut self, files: &Files, part: &Part) -> Result<()> {
        let folder = self.input.folder();
        for name in files.file.as_slice() {
            let file = Input::open(&folder.join(name))
                .map_err(|error| self.input.malformed_value(name, &error.to_string()))?;
            let lines = requirements_syntax::logical_lines(&file.text);
            let listed = requirements_file::read_lines(&file, &lines, folder, self.choice)?;
            self.manifest.unread.extend(listed.unread);
            for entry in listed.entries {
                self.add(entry, part)?;
            }
        }
        Ok(())
    }

    /// Adds a requirement of the standard tables, with the source that uv or Poetry gives it.
    fn add(&mut self, mut entry: Entry, part: &Part) -> Result<()> {
        let Document { project, tool, .. } = self.document;
        if project.as_ref().is_some_and(|project| normalise_name(&project.name) == entry.name) {
            self.pending.extend(entry.extras.into_iter().map(Part::Extra));
            return Ok(());
        }
        for source in lookup(&tool.uv.sources, &entry.name).map_or(&[][..], OneOrMany::as_slice) {
            if !self.is_source_for(source, part)? {
                continue;
            }
            if source.workspace.is_some() {
                let why = "the dependencies of a workspace member are read only from uv.lock";
                self.manifest.unread.push(Unread::new(&entry.name, why));
                return Ok(());
            }
            self.apply_uv_source(source, &mut entry)?;
        }
        // Beside the standard tables, Poetry's own table only adds sources and narrows versions.
        let poetry = tool.poetry.iter().filter_map(|it| lookup(&it.dependencies, &entry.name));
        let details: Vec<_> = poetry.flat_map(|variants| &variants.0).collect();
        let name = entry.name.clone();
        self.manifest.entries.push(entry);
        if !matches!(part, Part::Group(_)) {
            for dependency in details {
                self.add_poetry_dependency(&name, dependency)?;
            }
        }
        Ok(())
    }

    fn is_source_for(&self, source: &UvSource, part: &Part) -> Result<bool> {
        let extra = source.extra.as_deref().map(normalise_name).map(Part::Extra);
        let group = source.group.as_deref().map(normalise_name).map(Part::Group);
        let marker = source.marker.as_deref();
        let holds = (self.choice.satisfies(marker, &self.extras))
            .map_err(|cause| self.input.malformed_value(marker.unwrap_or_default(), &cause))?;
        Ok(holds && extra.or(group).is_none_or(|only| only == *part))
    }

    fn apply_uv_source(&self, source: &UvSource, entry: &mut Entry) -> Result<()> {
        let folder = self.input.folder();
        if let Some(name) = &source.index {
            let mut indexes = self.document.tool.uv.index.iter();
            let index = indexes.find(|index| index.name.as_ref() == Some(name));
            let index = index.ok_or_else(|| self.undefined_index(name))?;
            entry.source = address::index_source(&index.url, folder);
        } else if let Some(git) = &source.git {
            entry.source = address::git_source(git, source.rev.as_deref());
        } else if let Some(location) = source.url.as_ref().or(source.path.as_ref()) {
            address::locate(entry, location, folder);
        }
        Ok(())
    }

    fn undefined_index(&self, name: &str) -> ManifestError {
        let cause = format!("the index {name} is not defined in this file");
        self.input.malformed_value(&format!("\"{name}\""), &cause)
    }

    fn read_poetry_tables(&mut self, part: &Part) -> Result<()> {
        let Document { project, tool, .. } = self.document;
        let Some(poetry) = &tool.poetry else { return Ok(()) };
        match part {
            Part::Main if project.as_ref().is_some_and(|it| it.dependencies.is_some()) => Ok(()),
            Part::Main => self.add_poetry_table(&poetry.dependencies, |_, it| !it.optional),
            Part::Extra(extra) => {
                let listed = names(lookup(&poetry.extras, extra).into_iter().flatten());
                let is_listed = |name: &str, _: &Dependency| listed.contains(&normalise_name(name));
                self.add_poetry_table(&poetry.dependencies, is_listed)
            }
            Part::Group(name) => {
                if name == "dev" {
                    self.add_poetry_table(&poetry.dev_dependencies, |_, _| true)?;
                }
                let Some(group) = lookup(&poetry.group, name) else { return Ok(()) };
                self.pending.extend(names(&group.include_groups).into_iter().map(Part::Group));
                self.add_poetry_table(&group.dependencies, |_, _| true)
            }
        }
    }

    fn add_poetry_table(
        &mut self,
        table: &Dependencies,
        is_wanted: impl Fn(&str, &Dependency) -> bool,
    ) -> Result<()> {
        for (name, variants) in table.iter().filter(|(name, _)| *name != "python") {
            for dependency in variants.0.iter().filter(|dependency| is_wanted(name, dependency)) {
                self.add_poetry_dependency(name, dependency)?;
            }
        }
        Ok(())
    }

    fn add_poetry_dependency(&mut self, name: &str, dependency: &Dependency) -> Result<()> {
        let input = self.input;
        let malformed = |cause: String| input.malformed_value(&format!("{name} ="), &cause);
        if !dependency.applies(self.choice, &self.extras).map_err(malformed)? {
            return Ok(());
        }
        let mut entry = dependency.entry(name, input.folder()).map_err(malformed)?;
        if let Some(name) = dependency.source.as_ref().filter(|it| !it.eq_ignore_ascii_case("pypi"))
        {
            let mut sources = self.document.tool.poetry.iter().flat_map(|poetry| &poetry.source);
            let source = sources.find(|source| source.name.eq_ignore_ascii_case(name));
            let url = source.ok_or_else(|| self.undefined_index(name))?.url.as_deref();
            entry.source = address::index_source(url.unwrap_or(address::PYPI), input.folder());
        }
        self.manifest.entries.push(entry);
        Ok(())
    }

    /// The requirements among `lines` that apply to the target.
    fn applying<'a>(&self, lines: impl IntoIterator<Item = &'a String>) -> Result<Vec<Entry>> {
        let mut applying = Manifest::default();
        for line in lines {
            applying.add(self.parse(line)?);
        }
        Ok(applying.entries)
    }

    /// Replaces the versions of direct requirements that `override-dependencies` names.
    fn apply_overrides(&mut self) -> Result<()> {
        let lines = self.document.tool.uv.override_dependencies.iter().filter_map(|it| match it {
            Override::Everywhere(line) => Some(line),
            Override::Scoped(_) => None,
        });
        let mut overridden = BTreeMap::<String, Option<Entry>>::new();
        for line in lines {
            // An override whose marker is false removes the package, so uv needs that line too.
            self.manifest.overrides.push(line.clone());
            let name =
                line.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next();
            let replacement = overridden.entry(normalise_name(name.unwrap_or(line))).or_default();
            *replacement = self.applying([line])?.pop().or(replacement.take());
        }
        self.manifest.entries.retain_mut(|entry| match overridden.get(&entry.name) {
            Some(Some(replacement)) if replacement.source != Source::Default => {
                entry.clone_from(replacement);
                true
            }
            Some(Some(replacement)) if entry.files.is_empty() => {
                entry.specifier.clone_from(&replacement.specifier);
                entry.version = specifier::pinned_version(&entry.specifier);
                true
            }
            Some(None) => false,
            _ => true,
        });
        Ok(())
    }

    fn finish(mut self) -> Result<Manifest> {
        let uv = &self.document.tool.uv;
        self.apply_overrides()?;
        let constraints = self.applying(&uv.constraint_dependencies)?;
        let Self { input, document, mut manifest, .. } = self;
        requirement::join(&mut manifest, &constraints)
            .map_err(|cause| input.malformed(None, &cause))?;
        manifest.indexes = indexes(document, input);
        manifest.has_no_index = uv.no_index;
        manifest.allows_prereleases = uv.prerelease.as_deref() == Some("allow");
        manifest.unread.extend(unread_tables(document));
        Ok(manifest)
    }
}

/// The settings that name dependencies which this file does not list.
fn unread_tables(document: &Document) -> Vec<Unread> {
    let Document { project, tool, .. } = document;
    let is_dynamic = project.iter().flat_map(|it| &it.dynamic).any(|key| key == "dependencies");
    let mut unread = Vec::new();
    if is_dynamic && tool.setuptools.dynamic.dependencies.is_none() && tool.poetry.is_none() {
        let why = "the dependencies are known only once the project is built";
        unread.push(Unread::new("dynamic = [\"dependencies\"]", why));
    }
    if tool.pixi.is_some() {
        unread.push(Unread::new("[tool.pixi]", "pixi's dependencies are read only from pixi.lock"));
    }
    if project.is_none() && tool.uv.workspace.is_some() {
        let why = "the dependencies of workspace members are read only from uv.lock";
        unread.push(Unread::new("[tool.uv.workspace]", why));
    }
    unread
}

/// The indexes that serve any package. An explicit index serves only the packages that name it.
fn indexes(document: &Document, input: &Input) -> Vec<Index> {
    let uv = &document.tool.uv;
    let mut indexes = Vec::<(&str, IndexRole)>::new();
    for index in uv.index.iter().filter(|index| !index.explicit) {
        let role = match index.format.as_deref() {
            Some("flat") => IndexRole::FindLinks,
            _ if index.default => IndexRole::Main,
            _ => IndexRole::Extra,
        };
        indexes.push((&index.url, role));
    }
    indexes.extend(uv.index_url.iter().map(|url| (url.as_str(), IndexRole::Main)));
    indexes.extend(uv.extra_index_url.iter().map(|url| (url.as_str(), IndexRole::Extra)));
    indexes.extend(uv.find_links.iter().map(|url| (url.as_str(), IndexRole::FindLinks)));
    for source in document.tool.poetry.iter().flat_map(|poetry| &poetry.source) {
        // Poetry's first primary source takes PyPI's place.
        let is_first = !indexes.iter().any(|(_, role)| *role == IndexRole::Main);
        let role = match source.priority.as_deref() {
            Some("explicit") => continue,
            None | Some("primary" | "default") if is_first && !source.secondary => IndexRole::Main,
            _ => IndexRole::Extra,
        };
        indexes.push((source.url.as_deref().unwrap_or(address::PYPI), role));
    }
    let index = |(url, role)| Index { url: address::index_address(url, input.folder()), role };
    indexes.into_iter().map(index).collect()
}
