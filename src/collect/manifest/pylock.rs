//! Reads `pylock.toml`, as PEP 751 defines it.

use std::path::Path;

use serde::{Deserialize, de::IgnoredAny};

use super::address;
use super::choice::{Choice, Names, Offer, holds, names, typed};
use super::error::ManifestError;
use super::input::Input;
use super::types::{Entry, File, Format, Manifest, Source};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Lock {
    #[serde(rename = "lock-version")]
    version: String,
    requires_python: Option<String>,
    #[serde(default)]
    environments: Vec<String>,
    #[serde(default)]
    extras: Vec<String>,
    #[serde(default)]
    dependency_groups: Vec<String>,
    #[serde(default)]
    default_groups: Vec<String>,
    #[serde(default)]
    packages: Vec<Package>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Package {
    name: String,
    version: Option<String>,
    marker: Option<String>,
    requires_python: Option<String>,
    index: Option<String>,
    vcs: Option<Location>,
    directory: Option<Location>,
    archive: Option<Location>,
    sdist: Option<IgnoredAny>,
    #[serde(default)]
    wheels: Vec<Location>,
    #[serde(default)]
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Location {
    name: Option<String>,
    url: Option<String>,
    path: Option<String>,
    size: Option<u64>,
    hashes: Hashes,
    r#type: String,
    commit_id: String,
}

#[derive(Default, Deserialize)]
struct Hashes {
    sha256: Option<String>,
}

pub fn read(input: &Input, choice: &Choice) -> Result<Manifest, ManifestError> {
    let lock: Lock = input.toml()?;
    if lock.version.split('.').next() != Some("1") {
        let why = "has a lock-version other than 1, which is not read";
        return Err(ManifestError::Unsupported { path: input.path.clone(), why });
    }
    choice.require_python(input, lock.requires_python.as_deref())?;
    choice.require_environment(input, &lock.environments)?;
    let mut manifest = input.manifest(Format::Pylock);
    let offer = Offer {
        extras: names(&lock.extras),
        groups: names(lock.dependency_groups.iter().chain(&lock.default_groups)),
        default_groups: names(&lock.default_groups),
    };
    let selection = choice.select(input, offer, &mut manifest)?;
    let (extras, groups) = (typed(&selection.extras), typed(&selection.groups));

    let mut installed = Names::new();
    for package in lock.packages.iter().filter(|package| !package.is_project()) {
        let malformed =
            |cause: String| input.malformed_value(&format!("name = \"{}\"", package.name), &cause);
        let applies = holds(package.marker.as_deref(), &|comparison| {
            comparison.evaluate_pep751(choice.markers, &extras, &groups)
        });
        if !applies.map_err(malformed)? {
            continue;
        }
        choice.require_python(input, package.requires_python.as_deref())?;
        let entry = package.entry(input.folder());
        if !installed.insert(entry.name.clone()) {
            let (name, target) = (&entry.name, choice.target());
            return Err(malformed(format!("two versions of {name} apply to {target}")));
        }
        manifest.entries.push(entry);
    }
    for entry in &mut manifest.entries {
        entry.dependencies.retain(|name| installed.contains(name));
    }
    Ok(manifest)
}

pub fn python(input: &Input) -> Option<String> {
    input.toml::<Lock>().ok()?.requires_python
}

impl Package {
    fn is_project(&self) -> bool {
        self.directory.as_ref().is_some_and(|it| matches!(it.address(), "." | "./" | ""))
    }

    fn entry(&self, folder: &Path) -> Entry {
        let source = if let Some(vcs) = &self.vcs {
            Source::Vcs(format!("{}+{}@{}", vcs.r#type, vcs.address(), vcs.commit_id))
        } else if let Some(location) = self.archive.as_ref().or(self.directory.as_ref()) {
            address::source(location.address(), folder)
        } else {
            address::index_source(self.index.as_deref().unwrap_or(address::PYPI), folder)
        };
        let files: Vec<_> =
            self.wheels.iter().chain(&self.archive).filter_map(Location::wheel).collect();
        let from_wheel = || Some(address::wheel_identity(files.first()?)?.1);
        let entry =
            address::locked(&self.name, self.version.as_deref().or_else(from_wheel), source);
        Entry {
            has_sdist: self.sdist.is_some() || self.archive.is_some() && files.is_empty(),
            files,
            dependencies: Vec::from_iter(names(self.dependencies.iter().flat_map(|it| &it.name))),
            ..entry
        }
    }
}

impl Location {
    fn address(&self) -> &str {
        self.url.as_deref().or(self.path.as_deref()).unwrap_or_default()
    }

    fn wheel(&self) -> Option<File> {
        let file = address::wheel(self.name.as_deref().unwrap_or(self.address()))?;
        let sha256 = self.hashes.sha256.as_deref().map(str::to_lowercase);
        Some(File { url: self.url.clone(), sha256, size: self.size, ..file })
    }
}
