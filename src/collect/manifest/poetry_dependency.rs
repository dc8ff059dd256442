//! A dependency in Poetry's notation, which `pyproject.toml` and `poetry.lock` share.

use std::{collections::BTreeMap, path::Path, slice};

use serde::Deserialize;
use uv_normalize::ExtraName;

use super::choice::{Choice, names};
use super::types::Entry;
use super::{address, specifier};
use crate::model::normalise_name;

/// Dependencies by name.
pub type Dependencies = BTreeMap<String, Variants>;

/// One dependency's forms, each for some Pythons or platforms.
#[derive(Deserialize)]
#[serde(from = "Written")]
pub struct Variants(pub Vec<Dependency>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a dependency must be a version, a table or a list of tables")]
enum Written {
    Version(String),
    Tables(OneOrMany<Dependency>),
}

impl From<Written> for Variants {
    fn from(written: Written) -> Self {
        Self(match written {
            Written::Version(version) => vec![Dependency { version, ..Dependency::default() }],
            Written::Tables(tables) => tables.as_slice().to_vec(),
        })
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected one value or a list of values")]
pub enum OneOrMany<T> {
    Many(Vec<T>),
    One(Box<T>),
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::Many(items) => items,
            Self::One(item) => slice::from_ref(item),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Dependency {
    pub version: String,
    pub optional: bool,
    /// The name of a `[[tool.poetry.source]]`.
    pub source: Option<String>,
    extras: Vec<String>,
    markers: Option<String>,
    python: Option<String>,
    platform: Option<String>,
    url: Option<String>,
    #[serde(alias = "file")]
    path: Option<String>,
    git: Option<String>,
    #[serde(alias = "tag", alias = "branch")]
    rev: Option<String>,
}

impl Dependency {
    pub fn applies(&self, choice: &Choice, extras: &[ExtraName]) -> Result<bool, String> {
        let is_platform = |platforms: &str| {
            platforms.split('|').map(str::trim).any(|platform| match platform.strip_prefix("!=") {
                Some(other) => other.trim() != choice.markers.sys_platform(),
                None => platform == "*" || platform == choice.markers.sys_platform(),
            })
        };
        Ok(choice.satisfies(self.markers.as_deref(), extras)?
            && self.platform.as_deref().is_none_or(is_platform)
            && self.python.as_deref().is_none_or(|python| allows_python(python, choice)))
    }

    /// The entry for this dependency, without its named source.
    pub fn entry(&self, name: &str, folder: &Path) -> Result<Entry, String> {
        let specifier = specifier::from_poetry(&self.version)
            .ok_or_else(|| format!("`{}` is not a valid version for {name}", self.version))?;
        let mut entry = Entry {
            name: normalise_name(name),
            extras: Vec::from_iter(names(&self.extras)),
            version: specifier::pinned_version(&specifier),
            specifier,
            is_direct: true,
            ..Entry::default()
        };
        if let Some(location) = self.url.as_ref().or(self.path.as_ref()) {
            address::locate(&mut entry, location, folder);
        } else if let Some(git) = &self.git {
            entry.source = address::git_source(git, self.rev.as_deref());
        }
        Ok(entry)
    }
}

/// True if a Poetry constraint allows the target's Python, or is malformed.
pub fn allows_python(constraint: &str, choice: &Choice) -> bool {
    specifier::poetry_alternatives(constraint)
        .is_none_or(|ranges| ranges.iter().any(|range| choice.has_python(range)))
}
