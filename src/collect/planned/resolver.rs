//! Has uv resolve requirements. No package is ever built, so no `setup.py` runs.
//!
//! This module writes a [`Request`] and reads the [`Answer`]. The [`Network`] runs uv.

use std::{path::PathBuf, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::collect::manifest::{
    self, Choice, Entry, File, Format, IndexRole, Manifest, Source, without_credentials,
};
use crate::model::{
    Os, Platform,
    contents::{WheelContents, WheelSymbols},
    normalise_name,
    prospect::{Change, WhyUnread},
};
use crate::tables::gpu_packages;

/// How often uv is asked again after it names more packages that have no wheel.
const MOST_ATTEMPTS: usize = 8;
/// The versions of glibc for which uv has a platform's name.
const UV_GLIBCS: [u32; 12] = [17, 28, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40];

static WITHOUT_WHEELS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:Wheels are required for|Building source distributions for) `([A-Za-z0-9._-]+)`")
        .expect("it is a constant")
});

/// A wheel's contents, or a message for the user.
pub type Reading = Result<(WheelContents, WheelSymbols), String>;

pub trait Network {
    fn run_uv(&self, request: &Request) -> Answer;

    /// Reads a wheel from its address.
    fn read_wheel(&self, file: &File, windows: bool) -> Reading;
}

/// One run of `uv pip compile`, or of `uv pip install --dry-run`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Request {
    /// The interpreter whose environment a dry run is for.
    pub install_into: Option<String>,
    /// The lines of a requirements file. Addresses go here, and never on a command line.
    pub requirements: Vec<String>,
    /// A `pyproject.toml` for the requirements that must come from one index.
    pub project: Option<String>,
    pub constraints: Vec<String>,
    pub overrides: Vec<String>,
    pub excludes: Vec<String>,
    pub options: Vec<String>,
    /// The folder whose settings for uv apply.
    pub folder: Option<PathBuf>,
}

pub enum Answer {
    Output(String),
    Refused(Refusal),
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The requirements contradict one another. Holds uv's explanation.
    #[error("the requirements cannot be installed together; uv says:\n{0}")]
    NoSolution(String),
    #[error("{0}")]
    Failed(String),
}

/// True for a checkout, a folder or a source archive, whose requirements only building would tell.
pub fn needs_building(entry: &Entry) -> bool {
    matches!(entry.source, Source::Url(_) | Source::Path(_) | Source::Vcs(_))
        && entry.files.is_empty()
}

/// The complete manifest that uv makes of this one. A package that has no wheel is kept without
/// its version and its dependencies.
pub fn resolve(
    network: &dyn Network,
    manifest: &Manifest,
    platform: &Platform,
) -> Result<Manifest, Refusal> {
    let mut request = request(manifest, &manifest.entries);
    request.options.extend(target_options(platform));
    let (lock, left_out) = run_without_building(network, request, manifest)?;
    let mut resolved =
        Manifest { entries: entries_of(&lock, platform)?, is_complete: true, ..left_out };
    for entry in &mut resolved.entries {
        let asked = manifest.entries.iter().find(|it| it.name == entry.name);
        entry.is_direct = asked.is_some();
        entry.extras = asked.map(|it| it.extras.clone()).unwrap_or_default();
    }
    Ok(resolved)
}

/// What installing the manifest into an interpreter's environment would add, and what it would
/// replace or remove.
pub fn dry_run(
    network: &dyn Network,
    manifest: &Manifest,
    python: &str,
) -> Result<(Manifest, Vec<Change>), Refusal> {
    #[derive(Deserialize)]
    struct Plan {
        changes: Vec<Step>,
    }
    #[derive(Deserialize)]
    struct Step {
        name: String,
        version: Option<String>,
        action: String,
    }
    let request =
        Request { install_into: Some(python.to_owned()), ..request(manifest, &manifest.entries) };
    let (output, left_out) = run_without_building(network, request, manifest)?;
    let plan: Plan = serde_json::from_str(&output).map_err(|cause| {
        Refusal::Failed(format!("uv's plan is not one that we can read: {cause}"))
    })?;
    let entry = |step: &Step| {
        let asked =
            manifest.entries.iter().find(|it| it.name == step.name).cloned().unwrap_or_default();
        Entry {
            name: step.name.clone(),
            version: step.version.clone().or(asked.version.clone()),
            ..asked
        }
    };
    let entries: Vec<_> =
        plan.changes.iter().filter(|it| it.action != "uninstalled").map(entry).collect();
    let change = |step: &Step| Change {
        name: step.name.clone(),
        old: step.version.clone(),
        new: entries.iter().find(|it| it.name == step.name).and_then(|it| it.version.clone()),
    };
    let changes = plan.changes.iter().filter(|it| it.action != "installed").map(change).collect();
    Ok((Manifest { entries, is_complete: true, ..left_out }, changes))
}

/// The newest release that each of these requirements allows, whatever it depends on.
pub fn newest_of(
    network: &dyn Network,
    manifest: &Manifest,
    entries: &[Entry],
    platform: &Platform,
) -> Result<Vec<Entry>, Refusal> {
    let mut request = request(manifest, entries);
    request.options.extend(target_options(platform).chain(["--no-deps".to_owned()]));
    match network.run_uv(&request) {
        Answer::Output(lock) => entries_of(&lock, platform),
        Answer::Refused(refusal) => Err(refusal),
    }
}

/// The wheels of one pinned package, with their addresses.
pub fn locate(
    network: &dyn Network,
    manifest: &Manifest,
    entry: &Entry,
    platform: &Platform,
) -> Result<Vec<File>, WhyUnread> {
    let specifier = entry.version.as_ref().map_or(entry.specifier.clone(), |it| format!("=={it}"));
    match newest_of(network, manifest, &[Entry { specifier, ..entry.clone() }], platform) {
        Ok(entries) => Ok(entries.into_iter().flat_map(|entry| entry.files).collect()),
        Err(Refusal::NoSolution(_)) => Err(WhyUnread::NoWheelForPlatform),
        Err(Refusal::Failed(message)) => Err(WhyUnread::Unreadable(message)),
    }
}

/// Runs uv until it has wheels for everything that is left. Returns its output, and the manifest
/// with the packages that were left out as lines that are not judged.
fn run_without_building(
    network: &dyn Network,
    mut request: Request,
    manifest: &Manifest,
) -> Result<(String, Manifest), Refusal> {
    let is_direct = |name: &str| manifest.entries.iter().any(|entry| entry.name == name);
    let by_address =
        |name: &str| manifest.entries.iter().any(|it| it.name == name && !it.files.is_empty());
    let checkouts = manifest.entries.iter().filter(|it| needs_building(it)).map(|it| &it.name);
    let known = gpu_packages::all_from_source().filter(|name| is_direct(name) && !by_address(name));
    request.excludes.extend(checkouts.chain(known).cloned());
    request
        .excludes
        .extend(gpu_packages::all_pure_source().filter(|name| !is_direct(name)).cloned());
    for attempt in 1.. {
        match network.run_uv(&request) {
            Answer::Output(output) => {
                let mut manifest = manifest.clone();
                let matters = |name: &&String| {
                    gpu_packages::matters(name)
                        || gpu_packages::brought_by(name).next().is_some()
                        || is_direct(name)
                };
                manifest.unread.extend(request.excludes.iter().filter(matters).map(|name| manifest::Unread {
                    text: name.clone(),
                    why: "it has no wheel, so only building it would show its code and its requirements",
                }));
                return Ok((output, manifest));
            }
            Answer::Refused(Refusal::NoSolution(why)) if attempt < MOST_ATTEMPTS => {
                let found =
                    WITHOUT_WHEELS.captures_iter(&why).map(|found| normalise_name(&found[1]));
                // uv also gives this hint for a framework's earliest releases, which had no wheels.
                let is_new = |name: &String| {
                    !request.excludes.contains(name)
                        && (gpu_packages::is_from_source(name) || !gpu_packages::matters(name))
                };
                let names: Vec<_> = found.filter(is_new).collect();
                if names.is_empty() {
                    return Err(Refusal::NoSolution(why));
                }
                request.excludes.extend(names);
            }
            Answer::Refused(refusal) => return Err(refusal),
        }
    }
    unreachable!("the last attempt returns")
}

fn entries_of(lock: &str, platform: &Platform) -> Result<Vec<Entry>, Refusal> {
    let markers = platform.markers();
    let markers = markers
        .environment()
        .ok_or_else(|| Refusal::Failed("the version of Python is not known".to_owned()))?;
    let read = manifest::read_pylock(lock, &Choice { markers, extras: &[], groups: &[] });
    Ok(read.map_err(|error| Refusal::Failed(without_credentials(&error.to_string())))?.entries)
}

fn request(manifest: &Manifest, entries: &[Entry]) -> Request {
    let mut requirements = Vec::from_iter(manifest.has_no_index.then(|| "--no-index".to_owned()));
    requirements.extend(manifest.indexes.iter().filter_map(|index| match index.role {
        IndexRole::Main => Some(format!("--index-url {}", index.url)),
        IndexRole::Extra => Some(format!("--extra-index-url {}", index.url)),
        IndexRole::FindLinks => Some(format!("--find-links {}", index.url)),
        IndexRole::CondaChannel => None,
    }));
    let has_indexes = !requirements.is_empty();
    let entries = entries.iter().filter(|entry| !needs_building(entry));
    let (from_one_index, others): (Vec<_>, Vec<_>) =
        entries.partition(|it| matches!(it.source, Source::Index(_)));
    requirements.extend(others.into_iter().map(line));
    let mut options =
        Vec::from_iter(manifest.allows_prereleases.then(|| "--prerelease=allow".to_owned()));
    // pip takes the best version from all of a file's indexes, and uv by default from the first.
    if has_indexes && manifest.format != Format::Pyproject {
        options.push("--index-strategy=unsafe-best-match".to_owned());
    }
    Request {
        requirements,
        project: (!from_one_index.is_empty()).then(|| project(&from_one_index)),
        constraints: manifest.constraints.clone(),
        overrides: manifest.overrides.clone(),
        options,
        folder: manifest.path.parent().filter(|it| it.is_dir()).map(PathBuf::from),
        ..Request::default()
    }
}

impl Entry {
    /// Such as `jax[cuda12]`.
    pub fn with_extras(&self) -> String {
        if self.extras.is_empty() {
            self.name.clone()
        } else {
            format!("{}[{}]", self.name, self.extras.join(","))
        }
    }
}

/// The entry as a PEP 508 line.
pub fn line(entry: &Entry) -> String {
    let named = entry.with_extras();
    match &entry.source {
        Source::Url(url) | Source::Vcs(url) => format!("{named} @ {url}"),
        Source::Path(path) => {
            format!(
                "{named} @ {}",
                std::path::absolute(path).unwrap_or_else(|_| path.clone()).display()
            )
        }
        _ => format!("{named}{}", entry.specifier),
    }
}

fn project(entries: &[&Entry]) -> String {
    use serde_json::json;
    let mut urls: Vec<&String> = Vec::new();
    let mut sources = serde_json::Map::new();
    for entry in entries {
        let Source::Index(url) = &entry.source else { continue };
        if !urls.contains(&url) {
            urls.push(url);
        }
        let position = urls.iter().position(|it| *it == url).unwrap_or_default();
        sources.insert(entry.name.clone(), json!({"index": format!("gpucompat-{position}")}));
    }
    let index = |(position, url)| json!({"name": format!("gpucompat-{position}"), "url": url, "explicit": true});
    let dependencies: Vec<_> = entries.iter().map(|entry| line(entry)).collect();
    let document = json!({
        "project": {"name": "requirements", "version": "0", "dependencies": dependencies},
        "tool": {"uv": {"sources": sources, "index": urls.iter().enumerate().map(index).collect::<Vec<_>>()}},
    });
    toml_edit::ser::to_string(&document).expect("it holds only strings, lists and tables")
}

fn target_options(platform: &Platform) -> impl Iterator<Item = String> + use<> {
    let cpu = &platform.cpu;
    let system = match platform.os {
        Os::Windows => format!("{cpu}-pc-windows-msvc"),
        Os::Macos => format!("{cpu}-apple-darwin"),
        Os::Linux | Os::Unknown => {
            let fits = |minor: &&u32| platform.glibc.is_none_or(|glibc| **minor <= glibc.minor);
            format!("{cpu}-manylinux_2_{}", UV_GLIBCS.iter().rfind(fits).unwrap_or(&UV_GLIBCS[0]))
        }
    };
    let python = platform.python.map(|python| format!("--python-version={python}"));
    [format!("--python-platform={system}")].into_iter().chain(python)
}
