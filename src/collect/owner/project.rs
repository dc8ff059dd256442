//! Finds the uv, Poetry or pixi project that an environment belongs to.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml_edit::Document;

use super::{
    inventory::{self, Kind},
    places::{self, Places},
};
use crate::collect::{environment::Environment, metadata};
use crate::model::normalise_name;
use crate::model::owner::{Project, TextFile, Tool};
use crate::tables::frameworks;

const MANIFEST: &str = "pyproject.toml";

/// `conda-meta/pixi`, which pixi writes into each of its environments.
#[derive(Deserialize)]
struct PixiMark {
    manifest_path: PathBuf,
    environment_name: String,
}

pub fn find(environment: &Environment, prefix: &Path, places: &Places) -> Option<Project> {
    let (tool, manifest, name) = if let Some(mark) = pixi_mark(prefix) {
        (Tool::Pixi, pixi_manifest(prefix, &mark.manifest_path)?, Some(mark.environment_name))
    } else {
        let (tool, folder) = beside(prefix).or_else(|| elsewhere(prefix, places))?;
        (tool, folder.join(MANIFEST), None)
    };
    let text = String::from_utf8(places::read_small(&manifest)?).ok()?;
    Some(Project {
        tool,
        program: places.program(tool.program()),
        folder: manifest.parent()?.to_str()?.to_owned(),
        manifest: TextFile { path: manifest.to_str()?.to_owned(), text },
        environment: name,
        needs: needs_of_cpu_builds(environment),
    })
}

fn pixi_mark(prefix: &Path) -> Option<PixiMark> {
    serde_json::from_str(&metadata::read(&prefix.join("conda-meta").join("pixi"))?).ok()
}

/// The manifest above `.pixi/envs/NAME`. The recorded path is wrong in a project that was copied.
fn pixi_manifest(prefix: &Path, recorded: &Path) -> Option<PathBuf> {
    let hidden = prefix.ancestors().nth(2).filter(|folder| folder.ends_with(".pixi"));
    match hidden.and_then(Path::parent) {
        Some(folder) => Some(folder.join(recorded.file_name()?)),
        None => Some(recorded.to_owned()),
    }
}

/// The project whose `.venv` this is. With two lock files, the maker of the environment decides.
fn beside(prefix: &Path) -> Option<(Tool, &Path)> {
    let folder = prefix.parent().filter(|_| prefix.ends_with(".venv"))?;
    let config = metadata::read(&prefix.join("pyvenv.cfg"))?;
    let is_uvs = config.lines().any(|line| line.starts_with("uv ="));
    let order = if is_uvs { [Tool::Uv, Tool::Poetry] } else { [Tool::Poetry, Tool::Uv] };
    Some((order.into_iter().find(|tool| is_locked(folder, *tool))?, folder))
}

/// The project around the working folder, if it keeps its environment at `prefix`.
fn elsewhere<'a>(prefix: &Path, places: &'a Places) -> Option<(Tool, &'a Path)> {
    let nearest = |tool| places.upwards().find(|folder| is_locked(folder, tool));
    let of_uv = std::env::var_os("UV_PROJECT_ENVIRONMENT").and_then(|path| {
        let folder = nearest(Tool::Uv)?;
        let is_same = folder.join(path).canonicalize().ok()? == prefix.canonicalize().ok()?;
        is_same.then_some((Tool::Uv, folder))
    });
    of_uv.or_else(|| {
        let name = poetry_project_name(prefix.file_name()?.to_str()?)?;
        let folder = nearest(Tool::Poetry)?;
        is_named(folder, &name).then_some((Tool::Poetry, folder))
    })
}

fn is_locked(folder: &Path, tool: Tool) -> bool {
    folder.join(tool.lock_file()).is_file() && folder.join(MANIFEST).is_file()
}

/// The start of the name that Poetry gives an environment: `demo` for `demo-3kq_Xb-A-py3.11`.
fn poetry_project_name(folder_name: &str) -> Option<String> {
    const DASH_AND_HASH: usize = 9;
    let (start, _) = folder_name.rsplit_once("-py3")?;
    let (name, hash) = start.split_at_checked(start.len().checked_sub(DASH_AND_HASH)?)?;
    hash.starts_with('-').then(|| normalise_name(name))
}

fn is_named(folder: &Path, name: &str) -> bool {
    // Poetry cuts a longer name to this length.
    const LONGEST_NAME: usize = 42;
    let text = metadata::read(&folder.join(MANIFEST)).unwrap_or_default();
    let Ok(document) = Document::parse(text) else { return false };
    let tables = [document.get("project"), document.get("tool").and_then(|it| it.get("poetry"))];
    let own = tables.into_iter().find_map(|table| table?.get("name")?.as_str());
    let own: String = own.unwrap_or("non-package-mode").chars().take(LONGEST_NAME).collect();
    normalise_name(&own) == name
}

/// Who requires a CPU build such as `onnxruntime`. A lock file keeps it for as long as they do.
fn needs_of_cpu_builds(environment: &Environment) -> Vec<(String, String)> {
    let installed = inventory::wheels(&environment.search_paths);
    let is_cpu_build = |name: &str| frameworks::find(name).is_some_and(|row| row.cpu_only);
    if !installed.iter().any(|it| is_cpu_build(&it.name)) {
        return Vec::new();
    }
    let others = installed.iter().filter(|it| it.kind == Kind::Wheel && !it.is_from_folder());
    others
        .flat_map(|it| it.requires().into_iter().map(|required| (it.name.clone(), required)))
        .filter(|(_, required)| is_cpu_build(required))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_poetrys_own_names_give_a_project() {
        assert_eq!(poetry_project_name("my_app-3kq_Xb-A-py3.11").as_deref(), Some("my-app"));
        assert_eq!(poetry_project_name("training-env-py3.11"), None);
        assert_eq!(poetry_project_name("é-py3"), None);
    }
}
