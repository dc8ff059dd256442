//! Reads pip's requirements files, with the files that they include.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::choice::{Choice, Names, Offer};
use super::error::ManifestError;
use super::input::Input;
use super::requirements_syntax::{self as syntax, Flag, LogicalLine};
use super::types::{Entry, Format, Index, IndexRole, Line, Manifest, Source, Unread};
use super::{address, requirement};
use crate::model::normalise_name;

const MOST_FILES: usize = 100;

pub fn read(input: &Input, choice: &Choice) -> Result<Manifest, ManifestError> {
    let lines = syntax::logical_lines(&input.text);
    if lines.is_empty() {
        let why = "holds only comments".into();
        return Err(ManifestError::Unreadable { path: input.path.clone(), why });
    }
    let mut manifest = read_lines(input, &lines, input.folder(), choice)?;
    choice.select(input, Offer::default(), &mut manifest)?;
    Ok(manifest)
}

/// Reads `lines`, which came from `input`. The paths of packages start at `folder`, which stands
/// for the folder that pip would run in.
pub fn read_lines(
    input: &Input,
    lines: &[LogicalLine],
    folder: &Path,
    choice: &Choice,
) -> Result<Manifest, ManifestError> {
    let mut reader = Reader {
        choice,
        folder,
        manifest: input.manifest(Format::Requirements),
        constraints: Vec::new(),
        seen: BTreeSet::from_iter(input.path.canonicalize().map(|path| (path, Role::Requirements))),
        required_by: BTreeMap::new(),
        has_loose_file: false,
    };
    reader.read_file(input, lines, Role::Requirements)?;
    reader.finish().map_err(|cause| input.malformed(None, &cause))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Requirements,
    Constraints,
}

struct Reader<'a> {
    choice: &'a Choice<'a>,
    folder: &'a Path,
    manifest: Manifest,
    constraints: Vec<Entry>,
    seen: BTreeSet<(PathBuf, Role)>,
    /// What each package's `# via` comment lists.
    required_by: BTreeMap<String, Names>,
    /// True once a file that no tool compiled has named a package.
    has_loose_file: bool,
}

impl Reader<'_> {
    fn read_file(
        &mut self,
        input: &Input,
        lines: &[LogicalLine],
        role: Role,
    ) -> Result<(), ManifestError> {
        let is_compiled = is_compiled(input, lines);
        for line in lines {
            let malformed = |cause: String| input.malformed(Some(line.number), &cause);
            let (text, options) = syntax::split_options(&line.text);
            let options = syntax::options(options).map_err(malformed)?;
            let editable = options.iter().find(|(flag, _)| *flag == Flag::Editable);
            if text.is_empty() && editable.is_none() {
                for (flag, value) in &options {
                    self.apply_option(input, line, *flag, value, role)?;
                }
                continue;
            }
            self.has_loose_file |= role == Role::Requirements && !is_compiled;
            let text = editable.map_or(text.into(), |(_, value)| with_marker_of(line, value));
            self.add_requirement(line, &text, &options, role).map_err(malformed)?;
        }
        Ok(())
    }

    fn add_requirement(
        &mut self,
        line: &LogicalLine,
        text: &str,
        options: &[(Flag, String)],
        role: Role,
    ) -> Result<(), String> {
        // Messages quote the line as written, since a variable may hold a secret.
        let expanded = syntax::expand_variables(text);
        let mut entry = match requirement::parse(&expanded, self.folder, self.choice, &[]) {
            Ok(Line::Entry(entry)) => *entry,
            Ok(Line::ForOtherTarget) => return Ok(()),
            Ok(Line::Unread(unread)) => {
                self.leave_unread(line, unread.why);
                return Ok(());
            }
            Err(_) if text.contains("${") => {
                self.leave_unread(line, "a variable in it is unset, or makes it invalid");
                return Ok(());
            }
            Err(cause) => return Err(cause),
        };
        for (flag, value) in options {
            match flag {
                Flag::Hash => entry.hashes.extend(address::sha256(value)),
                Flag::IndexUrl | Flag::ExtraIndexUrl | Flag::FindLinks => {
                    self.leave_unread(line, "pip ignores an index that follows a requirement");
                }
                _ => {}
            }
        }
        if role == Role::Constraints {
            self.constraints.push(entry);
            return Ok(());
        }
        let parents = line.required_by().into_iter().filter(|parent| !parent.starts_with("-c "));
        self.required_by.entry(entry.name.clone()).or_default().extend(parents.map(normalise_name));
        self.manifest.entries.push(entry);
        Ok(())
    }

    fn apply_option(
        &mut self,
        input: &Input,
        line: &LogicalLine,
        flag: Flag,
        value: &str,
        role: Role,
    ) -> Result<(), ManifestError> {
        let value = syntax::expand_variables(value);
        let index = |role| Index { url: address::index_address(&value, input.folder()), role };
        match flag {
            Flag::Requirement => self.include(input, line, &value, role)?,
            Flag::Constraint => self.include(input, line, &value, Role::Constraints)?,
            Flag::IndexUrl => self.manifest.indexes.push(index(IndexRole::Main)),
            Flag::ExtraIndexUrl => self.manifest.indexes.push(index(IndexRole::Extra)),
            Flag::FindLinks => self.manifest.indexes.push(index(IndexRole::FindLinks)),
            Flag::NoIndex => self.manifest.has_no_index = true,
            Flag::Pre => self.manifest.allows_prereleases = true,
            Flag::Editable | Flag::Hash | Flag::Other => {}
        }
        Ok(())
    }

    /// Reads an included file, unless it was read before, as happens in a cycle.
    fn include(
        &mut self,
        input: &Input,
        line: &LogicalLine,
        location: &str,
        role: Role,
    ) -> Result<(), ManifestError> {
        if address::is_remote(location) {
            self.leave_unread(line, "a remote file is not fetched");
            return Ok(());
        }
        let malformed = |cause: String| input.malformed(Some(line.number), &cause);
        let path = address::local_path(&location.replace('\\', "/"), input.folder());
        if !self.seen.insert((path.canonicalize().unwrap_or_else(|_| path.clone()), role)) {
            return Ok(());
        }
        if self.seen.len() > MOST_FILES {
            return Err(malformed(format!("more than {MOST_FILES} files are included")));
        }
        let included = Input::open(&path).map_err(|error| malformed(error.to_string()))?;
        self.read_file(&included, &syntax::logical_lines(&included.text), role)
    }

    fn leave_unread(&mut self, line: &LogicalLine, why: &'static str) {
        self.manifest.unread.push(Unread::new(line.text.trim(), why));
    }

    fn finish(self) -> Result<Manifest, String> {
        let Self { mut manifest, required_by, .. } = self;
        requirement::join(&mut manifest, &self.constraints)?;
        let is_pinned = |entry: &Entry| entry.version.is_some() || entry.source != Source::Default;
        manifest.is_complete = !self.has_loose_file
            && !manifest.entries.is_empty()
            && manifest.entries.iter().all(is_pinned);

        let mut dependencies = BTreeMap::<&String, Vec<String>>::new();
        for (name, parents) in &required_by {
            for parent in parents {
                dependencies.entry(parent).or_default().push(name.clone());
            }
        }
        for entry in &mut manifest.entries {
            // A parent that is not in the file is the project, or the file that was compiled.
            let parents = &required_by[&entry.name];
            entry.is_direct = parents.is_empty()
                || parents.iter().any(|parent| !required_by.contains_key(parent));
            entry.dependencies = dependencies.remove(&entry.name).unwrap_or_default();
        }
        Ok(manifest)
    }
}

/// The value of `-e`, with the marker that uv may write after it.
fn with_marker_of(line: &LogicalLine, editable: &str) -> String {
    match line.text.split_once(" ;") {
        Some((_, marker)) => format!("{editable} ;{marker}"),
        None => editable.to_owned(),
    }
}

/// True if a tool wrote the file with every dependency. pip takes hashes only from such a file.
fn is_compiled(input: &Input, lines: &[LogicalLine]) -> bool {
    let mut header = input.text.lines().take_while(|line| line.starts_with('#'));
    if header.clone().any(|line| line.contains("--no-deps")) {
        return false;
    }
    let names_tool = |line: &str| {
        ["pip-compile", "uv", "rye"]
            .iter()
            .any(|tool| line.contains(&format!("generated by {tool}")))
    };
    // A person may write one `# via` too, but a tool writes one for most lines.
    let is_annotated =
        |line: &&LogicalLine| line.text.contains("--hash") || !line.required_by().is_empty();
    let requirements = lines.iter().filter(|line| !line.text.starts_with('-'));
    header.any(names_tool)
        || 2 * requirements.clone().filter(is_annotated).count() >= requirements.count().max(1)
}
