//! The tables of `pyproject.toml` that say what to install.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::choice::{Names, Offer, names};
use super::poetry_dependency::{Dependencies, OneOrMany};
use super::specifier;

/// The tool that installs a project. Each has its own default groups.
#[derive(Clone, Copy, PartialEq)]
pub enum Installer {
    Uv,
    Poetry,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Document {
    pub project: Option<Project>,
    pub dependency_groups: BTreeMap<String, Vec<GroupItem>>,
    pub tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Project {
    pub name: String,
    pub requires_python: Option<String>,
    pub dependencies: Option<Vec<String>>,
    pub optional_dependencies: BTreeMap<String, Vec<String>>,
    pub dynamic: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a group may hold only requirements and include-group tables")]
pub enum GroupItem {
    Requirement(String),
    Include {
        #[serde(rename = "include-group")]
        group: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tools {
    pub uv: Uv,
    pub poetry: Option<Poetry>,
    pub setuptools: Setuptools,
    pub pixi: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Uv {
    pub default_groups: Option<OneOrMany<String>>,
    pub dev_dependencies: Vec<String>,
    pub constraint_dependencies: Vec<String>,
    pub override_dependencies: Vec<Override>,
    pub environments: Option<OneOrMany<String>>,
    pub conflicts: Vec<Vec<ConflictItem>>,
    pub sources: BTreeMap<String, OneOrMany<UvSource>>,
    pub index: Vec<UvIndex>,
    pub index_url: Option<String>,
    pub extra_index_url: Vec<String>,
    pub find_links: Vec<String>,
    pub no_index: bool,
    pub prerelease: Option<String>,
    pub workspace: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Override {
    Everywhere(String),
    /// A table, which overrides the requirements of one package only.
    Scoped(IgnoredAny),
}

/// An extra, a group or a package that cannot be installed with the others of its list.
#[derive(Deserialize)]
pub struct ConflictItem {
    pub package: Option<String>,
    pub extra: Option<String>,
    pub group: Option<String>,
}

/// The end of an error's sentence, if `is_chosen` holds for several items of one list.
pub fn conflict(
    conflicts: &[Vec<ConflictItem>],
    is_chosen: impl Fn(&ConflictItem) -> bool,
) -> Option<String> {
    conflicts.iter().find_map(|items| {
        let chosen = items.iter().filter(|item| is_chosen(item));
        let chosen: Vec<_> = chosen
            .filter_map(|item| {
                [&item.extra, &item.group, &item.package].into_iter().flatten().next()
            })
            .map(String::as_str)
            .collect();
        (chosen.len() > 1)
            .then(|| format!("says that {} cannot be installed together", chosen.join(" and ")))
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UvSource {
    pub marker: Option<String>,
    pub extra: Option<String>,
    pub group: Option<String>,
    pub index: Option<String>,
    pub url: Option<String>,
    pub path: Option<String>,
    pub git: Option<String>,
    #[serde(alias = "tag", alias = "branch")]
    pub rev: Option<String>,
    pub workspace: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UvIndex {
    pub name: Option<String>,
    pub url: String,
    pub explicit: bool,
    pub default: bool,
    pub format: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Poetry {
    pub dependencies: Dependencies,
    pub dev_dependencies: Dependencies,
    pub group: BTreeMap<String, PoetryGroup>,
    pub extras: BTreeMap<String, Vec<String>>,
    pub source: Vec<PoetrySource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct PoetryGroup {
    pub optional: bool,
    pub include_groups: Vec<String>,
    pub dependencies: Dependencies,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PoetrySource {
    pub name: String,
    /// Absent for PyPI.
    pub url: Option<String>,
    pub priority: Option<String>,
    pub secondary: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Setuptools {
    pub dynamic: Dynamic,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Dynamic {
    pub dependencies: Option<Files>,
    pub optional_dependencies: BTreeMap<String, Files>,
}

#[derive(Deserialize)]
pub struct Files {
    pub file: OneOrMany<String>,
}

/// The groups that uv installs unasked, given the `default-groups` setting and all groups.
pub fn uv_default_groups(setting: Option<&OneOrMany<String>>, groups: &Names) -> Names {
    match setting {
        None => names(["dev"]),
        Some(OneOrMany::One(word)) if **word == "all" => groups.clone(),
        Some(list) => names(list.as_slice()),
    }
}

impl Document {
    pub fn installer(&self) -> Installer {
        if self.tool.poetry.is_some() { Installer::Poetry } else { Installer::Uv }
    }

    pub fn python(&self) -> Option<String> {
        let standard = self.project.as_ref().and_then(|project| project.requires_python.clone());
        standard.or_else(|| {
            let python = self.tool.poetry.as_ref()?.dependencies.get("python")?;
            specifier::from_poetry(&python.0.first()?.version)
        })
    }

    pub fn offer(&self, installer: Installer) -> Offer {
        let Tools { uv, poetry, setuptools, .. } = &self.tool;
        let mut extras = names(setuptools.dynamic.optional_dependencies.keys());
        extras.extend(names(self.project.iter().flat_map(|it| it.optional_dependencies.keys())));
        let mut groups = names(self.dependency_groups.keys());
        let mut optional_groups = Names::new();
        let mut has_old_dev_group = !uv.dev_dependencies.is_empty();
        if let Some(poetry) = poetry {
            extras.extend(names(poetry.extras.keys()));
            groups.extend(names(poetry.group.keys()));
            let optional = poetry.group.iter().filter(|(_, group)| group.optional);
            optional_groups = names(optional.map(|(name, _)| name));
            has_old_dev_group |= !poetry.dev_dependencies.is_empty();
        }
        if has_old_dev_group {
            groups.insert("dev".into());
        }
        let default_groups = match installer {
            Installer::Uv => uv_default_groups(uv.default_groups.as_ref(), &groups),
            Installer::Poetry => &groups - &optional_groups,
        };
        Offer { extras, groups, default_groups }
    }
}
