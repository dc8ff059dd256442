//! Reads conda's `environment.yml`, and the output of `conda list --export` or `--explicit`.

use serde_json::Value;

use super::choice::{Choice, Offer};
use super::error::ManifestError;
use super::input::Input;
use super::types::{Entry, Format, Index, IndexRole, Manifest, Source, Unread};
use super::{address, conda_spec, format, requirements_file, requirements_syntax, specifier, yaml};
use crate::model::requirement::excludes;

pub fn read(input: &Input, choice: &Choice) -> Result<Manifest, ManifestError> {
    let document = document(input)?;
    let dependencies = document["dependencies"].as_array();
    let dependencies =
        dependencies.ok_or_else(|| input.malformed(None, "there is no list of dependencies"))?;
    let mut manifest = input.manifest(Format::CondaEnvironment);
    choice.select(input, Offer::default(), &mut manifest)?;
    let channels = yaml::strings(&document["channels"]).filter(|channel| *channel != "nodefaults");
    manifest.indexes =
        channels.map(|url| Index { url: url.into(), role: IndexRole::CondaChannel }).collect();

    let mut pip_lines = Vec::new();
    for item in dependencies {
        let Some(mapping) = item.as_object() else {
            add_spec(input, item, &mut manifest)?;
            continue;
        };
        for (key, value) in mapping {
            match key.strip_prefix("sel(").and_then(|rest| rest.strip_suffix(')')) {
                Some(system) if is_system(system, choice) => add_spec(input, value, &mut manifest)?,
                Some(_) => {}
                None if key == "pip" => match value {
                    Value::Array(items) => pip_lines.extend(items.iter().map(text_of)),
                    other => pip_lines.push(text_of(other)),
                },
                None => {
                    manifest.unread.push(Unread::new(key, "only conda's and pip's lists are read"));
                }
            }
        }
    }
    // An export gives every version, also of a package that people do not list.
    let has_version = |entry: &Entry| entry.version.is_some() || !entry.specifier.is_empty();
    let is_export = manifest.entries.iter().all(has_version)
        && manifest.entries.iter().any(|entry| entry.name == "ca-certificates");
    let pip = read_pip_list(input, &pip_lines, choice)?;
    let is_pinned = |entry: &Entry| entry.version.is_some() || entry.source != Source::Default;
    manifest.is_complete = is_export && pip.entries.iter().all(is_pinned);
    add_pip_manifest(&mut manifest, pip);
    Ok(manifest)
}

pub fn python(input: &Input) -> Option<Entry> {
    let document = document(input).ok()?;
    let mut entries = yaml::strings(&document["dependencies"]).filter_map(conda_spec::parse);
    entries.find(|entry| entry.name == "python")
}

/// The file as a mapping. The output of `conda list` becomes its list of dependencies.
fn document(input: &Input) -> Result<Value, ManifestError> {
    if !format::is_conda_list(&input.text) {
        return yaml::parse(input);
    }
    let lines = input.text.lines().map(str::trim);
    let specs: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '@'])).collect();
    Ok(serde_json::json!({ "dependencies": specs }))
}

/// True if micromamba's selector, such as the `linux` of `sel(linux)`, names the target.
fn is_system(selector: &str, choice: &Choice) -> bool {
    let platform = choice.conda_platform();
    platform.starts_with(selector) || selector == "unix" && !platform.starts_with("win")
}

/// A list or mapping in place of a string is kept as text, so that an error can quote it.
fn text_of(item: &Value) -> String {
    item.as_str().map_or_else(|| item.to_string(), str::to_owned)
}

fn add_spec(input: &Input, item: &Value, manifest: &mut Manifest) -> Result<(), ManifestError> {
    let text = text_of(item);
    if text.is_empty() {
        return Ok(());
    }
    let mut entry = conda_spec::parse(&text).ok_or_else(|| {
        input.malformed_value(&text, &format!("`{text}` is not a valid conda package"))
    })?;
    // `conda list` gives pip's packages this build.
    if matches!(&entry.source, Source::Conda { build: Some(build), .. } if build == "pypi_0") {
        entry = address::locked(&entry.name, entry.version.as_deref(), Source::Default);
    }
    match manifest.entries.iter_mut().find(|known| known.name == entry.name) {
        Some(known) => {
            known.specifier = specifier::both(&known.specifier, &entry.specifier);
            known.version = known.version.take().or(entry.version);
            if known.source == (Source::Conda { channel: None, build: None }) {
                known.source = entry.source;
            }
        }
        None => manifest.entries.push(entry),
    }
    Ok(())
}

/// conda writes the `pip:` list into a requirements file beside `environment.yml`.
fn read_pip_list(
    input: &Input,
    items: &[String],
    choice: &Choice,
) -> Result<Manifest, ManifestError> {
    let mut lines = Vec::new();
    for item in items {
        let number = input.line_of(item).unwrap_or(1);
        for mut line in requirements_syntax::logical_lines(item) {
            line.number = number;
            lines.push(line);
        }
    }
    requirements_file::read_lines(input, &lines, input.folder(), choice)
}

/// pip runs after conda, and replaces a package only if conda's does not meet the requirement.
fn add_pip_manifest(manifest: &mut Manifest, pip: Manifest) {
    for entry in pip.entries {
        let Some(known) = manifest.entries.iter_mut().find(|known| known.name == entry.name) else {
            manifest.entries.push(entry);
            continue;
        };
        let meets = |version: &String| !excludes(&entry.specifier, version);
        let is_met = entry.specifier.is_empty() || known.version.as_ref().is_some_and(meets);
        if !is_met || entry.source != Source::Default {
            *known = entry;
        }
    }
    manifest.indexes.extend(pip.indexes);
    manifest.unread.extend(pip.unread);
    manifest.constraints = pip.constraints;
    manifest.has_no_index = pip.has_no_index;
    manifest.allows_prereleases = pip.allows_prereleases;
}
