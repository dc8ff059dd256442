//! Reads one requirement as pip takes it, and joins the requirements for the same package.

use std::{collections::HashMap, path::Path};

use uv_normalize::ExtraName;
use uv_pep508::{Requirement, VersionOrUrl};

use super::choice::Choice;
use super::types::{Entry, Line, Manifest, Source, Unread};
use super::{address, specifier};
use crate::model::requirement::excludes;

/// A bound on a name with its extras and specifier. URLs and markers are not counted.
const LONGEST_REQUIREMENT: usize = 2048;

/// Reads a PEP 508 line, a URL or a path. Markers see `extras`, and paths start at `folder`.
pub fn parse(
    text: &str,
    folder: &Path,
    choice: &Choice,
    extras: &[ExtraName],
) -> Result<Line, String> {
    let (requirement, marker) = split_marker(text.trim());
    if !choice.satisfies(marker, extras)? {
        return Ok(Line::ForOtherTarget);
    }
    let (head, location) = match requirement.split_once('@') {
        Some((head, location)) if !is_address(head) => (head, Some(location.trim())),
        _ if is_address(requirement) => return Ok(unnamed(requirement, folder)),
        _ => (requirement, None),
    };
    let mut entry = (named(head).filter(|_| location != Some("")))
        .ok_or_else(|| format!("`{}` is not a valid requirement", text.trim()))?;
    if let Some(location) = location {
        address::locate(&mut entry, location, folder);
        if is_conda_build_folder(location) {
            entry.source = Source::Conda { channel: None, build: None };
            entry.files.clear();
        }
    }
    Ok(Line::Entry(Box::new(entry)))
}

/// A URL may hold semicolons, so there the marker's semicolon needs a space beside it.
fn split_marker(text: &str) -> (&str, Option<&str>) {
    let parts = if text.contains("://") {
        text.split_once(" ;").or_else(|| text.split_once("; "))
    } else {
        text.split_once(';')
    };
    parts.map_or((text, None), |(requirement, marker)| (requirement.trim_end(), Some(marker)))
}

fn is_address(text: &str) -> bool {
    let (text, _) = split_extras(text.trim_end());
    text.starts_with('.')
        || text.starts_with("file:")
        || text.contains(['/', '\\'])
        || [".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2"].iter().any(|end| text.ends_with(end))
}

/// Splits `path[a,b]` into `path` and `[a,b]`.
fn split_extras(text: &str) -> (&str, &str) {
    match text.rfind('[') {
        Some(start) if text.ends_with(']') => text.split_at(start),
        _ => (text, ""),
    }
}

/// Reads a name with its extras and specifier.
fn named(text: &str) -> Option<Entry> {
    if text.len() > LONGEST_REQUIREMENT || text.contains([';', '@']) {
        return None;
    }
    // `pip freeze` writes `===` before a version that PEP 440 forbids, such as `0.23ubuntu1`.
    if let Some((name, version)) = text.split_once("===")
        && version.chars().all(|c| c.is_ascii_alphanumeric() || "+-._~".contains(c))
        && !version.is_empty()
        && specifier::exactly(version).is_empty()
    {
        return Some(Entry { version: Some(version.to_owned()), ..named(name)? });
    }
    let requirement: Requirement = text.parse().ok()?;
    let specifier = match requirement.version_or_url {
        Some(VersionOrUrl::VersionSpecifier(clauses)) => {
            clauses.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
        }
        _ => String::new(),
    };
    Some(Entry {
        name: requirement.name.to_string(),
        extras: requirement.extras.iter().map(ToString::to_string).collect(),
        version: specifier::pinned_version(&specifier),
        specifier,
        is_direct: true,
        ..Entry::default()
    })
}

/// Reads a bare URL or path. Only a wheel's name or `#egg=` says which package it holds.
fn unnamed(text: &str, folder: &Path) -> Line {
    let (location, extras) = split_extras(text);
    let name = address::wheel(location)
        .and_then(|wheel| Some(address::wheel_identity(&wheel)?.0))
        .or_else(|| address::fragment_value(location, "egg").map(str::to_owned));
    let Some(mut entry) = name.and_then(|name| named(&format!("{name}{extras}"))) else {
        let why = "its name and dependencies are known only once it is built";
        return Line::Unread(Unread::new(text, why));
    };
    address::locate(&mut entry, location, folder);
    Line::Entry(Box::new(entry))
}

/// True for an address such as `file:///croot/numpy_1708638617955/work`. `pip freeze` prints those
/// for conda's packages, and they exist only on the machine that built the package.
fn is_conda_build_folder(address: &str) -> bool {
    let Some((build, _)) = address.split_once("/work") else { return false };
    let is_timestamp = |text: &str| text.len() >= 10 && text.bytes().all(|c| c.is_ascii_digit());
    address.starts_with("file:") && build.rsplit('_').next().is_some_and(is_timestamp)
}

/// The entry as a PEP 508 line.
pub fn to_line(entry: &Entry) -> String {
    let name = &entry.name;
    match &entry.source {
        Source::Url(url) | Source::Vcs(url) => format!("{name} @ {url}"),
        Source::Path(path) => format!("{name} @ {}", path.display()),
        _ => format!("{name}{}", entry.specifier),
    }
}

/// Leaves one entry for each name, narrowed by `constraints`. Fails if no version can be installed.
pub fn join(manifest: &mut Manifest, constraints: &[Entry]) -> Result<(), String> {
    let mut positions = HashMap::<String, usize>::new();
    for entry in std::mem::take(&mut manifest.entries) {
        if let Some(position) = positions.get(&entry.name) {
            narrow(&mut manifest.entries[*position], &entry)?;
        } else {
            positions.insert(entry.name.clone(), manifest.entries.len());
            manifest.entries.push(entry);
        }
    }
    for constraint in constraints {
        manifest.constraints.push(to_line(constraint));
        if let Some(position) = positions.get(&constraint.name) {
            let constraint = Entry { is_direct: false, ..constraint.clone() };
            narrow(&mut manifest.entries[*position], &constraint)?;
        }
    }
    Ok(())
}

fn narrow(entry: &mut Entry, other: &Entry) -> Result<(), String> {
    let joined = specifier::both(&entry.specifier, &other.specifier);
    let version = specifier::pinned_version(&joined);
    if joined.len() > LONGEST_REQUIREMENT {
        return Err(format!("{} has too many different requirements", entry.name));
    }
    if version.as_ref().is_some_and(|version| excludes(&joined, version)) {
        let (name, one, other) = (&entry.name, &entry.specifier, &other.specifier);
        return Err(format!("no version of {name} is both {one} and {other}"));
    }
    (entry.specifier, entry.version) = (joined, version);
    for (all, more) in [(&mut entry.extras, &other.extras), (&mut entry.hashes, &other.hashes)] {
        all.extend_from_slice(more);
        all.sort();
        all.dedup();
    }
    if entry.source == Source::Default {
        entry.source = other.source.clone();
        entry.files.clone_from(&other.files);
    }
    entry.is_direct |= other.is_direct;
    Ok(())
}
