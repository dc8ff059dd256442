//! Reads one environment of `pixi.lock` for the target's platform, from lock version 4 on.

use std::{collections::BTreeMap, path::Path};

use serde_json::Value;

use super::choice::{Choice, Names, Offer, names, typed};
use super::error::ManifestError;
use super::input::Input;
use super::types::{Entry, File, Format, Index, IndexRole, Line, Manifest, Source, Unread};
use super::{address, conda_spec, requirement, specifier, yaml};
use crate::model::normalise_name;

pub fn read(input: &Input, choice: &Choice) -> Result<Manifest, ManifestError> {
    let lock = yaml::parse(input)?;
    let mut manifest = input.manifest(Format::PixiLock);
    let environment = choose_environment(input, &lock, choice, &mut manifest)?;
    for channel in yaml::items(&environment["channels"]).iter().filter_map(|it| it["url"].as_str())
    {
        let url = conda_spec::channel_name(channel);
        manifest.indexes.push(Index { url, role: IndexRole::CondaChannel });
    }
    for (position, url) in yaml::strings(&environment["indexes"]).enumerate() {
        let role = if position == 0 { IndexRole::Main } else { IndexRole::Extra };
        manifest.indexes.push(Index { url: url.into(), role });
    }

    let records = yaml::items(&lock["packages"]).iter();
    let records: BTreeMap<_, _> = records.filter_map(|it| Some((location(it)?, it))).collect();
    for item in platform_packages(input, &lock, environment, choice)? {
        let location = location(item).unwrap_or_default();
        let record = records.get(location).copied().unwrap_or(&Value::Null);
        if matches!(location, "." | "./") {
            continue;
        }
        let entry = if item["pypi"].is_string() {
            pypi_entry(item, location, record, input.folder(), choice)
        } else {
            conda_entry(location, record)
        };
        let unread =
            || Line::Unread(Unread::new(location, "the lock gives it no name and version"));
        manifest.add(entry.map_or_else(unread, |entry| Line::Entry(Box::new(entry))));
    }
    // pixi installs PyPI's packages last, over any conda package of the same name.
    let is_conda = |entry: &Entry| matches!(entry.source, Source::Conda { .. });
    let from_pypi = names(manifest.entries.iter().filter(|it| !is_conda(it)).map(|it| &it.name));
    manifest.entries.retain(|entry| !is_conda(entry) || !from_pypi.contains(&entry.name));
    let installed: Names = manifest.entries.iter().map(|entry| entry.name.clone()).collect();
    for entry in &mut manifest.entries {
        entry.dependencies.retain(|name| installed.contains(name));
        entry.dependencies.sort();
        entry.dependencies.dedup();
    }
    let python = manifest.entries.iter().find(|entry| entry.name == "python");
    let python = python.and_then(|python| specifier::minor_release(python.version.as_ref()?));
    choice.require_python(input, python.as_deref())?;
    Ok(manifest)
}

/// The default environment's Python. Linux comes first, since platforms may differ.
pub fn python(input: &Input) -> Option<Entry> {
    let lock = yaml::parse(input).ok()?;
    let platforms = lock["environments"]["default"]["packages"].as_object()?;
    let lists = platforms.get("linux-64").into_iter().chain(platforms.values());
    let urls = lists.flat_map(yaml::items).filter_map(|item| item["conda"].as_str());
    urls.filter_map(conda_spec::from_url).find(|entry| entry.name == "python")
}

/// The default environment, or the one that the user names as an extra.
fn choose_environment<'a>(
    input: &Input,
    lock: &'a Value,
    choice: &Choice,
    manifest: &mut Manifest,
) -> Result<&'a Value, ManifestError> {
    let environments = lock["environments"].as_object().ok_or_else(|| {
        let why = "has no environments; if it is old, update it with `pixi lock`";
        ManifestError::Unsupported { path: input.path.clone(), why }
    })?;
    let offer = Offer { extras: names(environments.keys()), ..Offer::default() };
    let mut chosen = choice.select(input, offer, manifest)?.extras;
    let name = chosen.pop_first().unwrap_or_else(|| "default".into());
    if !chosen.is_empty() {
        return Err(input.bad_choice("can install only one environment at a time".into()));
    }
    manifest.other_extras.retain(|other| *other != name);
    let others = manifest.other_extras.join(", ");
    let environment = environments.iter().find(|(key, _)| normalise_name(key) == name);
    environment.map(|(_, environment)| environment).ok_or_else(|| {
        input.bad_choice(format!("has no default environment; name one as an extra: {others}"))
    })
}

fn platform_packages<'a>(
    input: &Input,
    lock: &Value,
    environment: &'a Value,
    choice: &Choice,
) -> Result<&'a [Value], ManifestError> {
    let target = choice.conda_platform();
    // From lock version 7, a platform may have a name of its own.
    let renamed = yaml::items(&lock["platforms"]).iter().filter(|it| it["subdir"] == *target);
    let mut keys =
        [target.as_str()].into_iter().chain(renamed.filter_map(|it| it["name"].as_str()));
    let packages = &environment["packages"];
    keys.find_map(|key| packages.get(key)).map(yaml::items).ok_or_else(|| {
        let locked = packages.as_object().into_iter().flat_map(serde_json::Map::keys);
        let locked = locked.map(String::as_str).collect::<Vec<_>>().join(", ");
        input.nothing_for(
            target.clone(),
            if locked.is_empty() { "no platform".into() } else { locked },
        )
    })
}

/// The URL or path that joins an environment's item to its record.
fn location(item: &Value) -> Option<&str> {
    ["conda", "pypi", "conda_source", "url", "path"].iter().find_map(|key| item[key].as_str())
}

fn conda_entry(url: &str, record: &Value) -> Option<Entry> {
    let dependencies = yaml::strings(&record["depends"]).filter_map(conda_spec::parse);
    let dependencies = dependencies.map(|dependency| dependency.name).collect();
    Some(Entry { dependencies, ..conda_spec::from_url(url)? })
}

fn pypi_entry(
    item: &Value,
    location: &str,
    record: &Value,
    folder: &Path,
    choice: &Choice,
) -> Option<Entry> {
    let direct = location.strip_prefix("direct+");
    let location = direct.unwrap_or(location);
    let source = match record["index"].as_str() {
        Some(index) => address::index_source(index, folder),
        None if direct.is_none() && location.starts_with("https://files.pythonhosted.org/") => {
            Source::Default
        }
        None => address::source(location, folder),
    };
    let mut entry = address::locked(record["name"].as_str()?, record["version"].as_str(), source);
    match address::wheel(location) {
        Some(wheel) => {
            let sha256 = record["sha256"].as_str().map(str::to_owned).or(wheel.sha256.clone());
            entry.files.push(File { sha256, ..wheel });
        }
        None => entry.has_sdist = !matches!(entry.source, Source::Path(_) | Source::Vcs(_)),
    }
    entry.extras = Vec::from_iter(names(yaml::strings(&item["extras"])));
    let extras = typed(&entry.extras);
    for line in yaml::strings(&record["requires_dist"]) {
        if let Ok(Line::Entry(dependency)) = requirement::parse(line, folder, choice, &extras) {
            entry.dependencies.push(dependency.name);
        }
    }
    Some(entry)
}
