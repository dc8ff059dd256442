//! Finds what owns an environment, from files alone: nothing is run.
//!
//! [`detect`] gives the `Owner`.
//! `inventory` and `answers` read what `gpucompat fix --apply` needs besides.

pub mod answers;
mod conda;
pub mod inventory;
mod places;
mod project;

use std::path::{Path, PathBuf};

use super::{environment::Environment, text::to_text};
use crate::binary::folder;
use crate::model::Release;
use crate::model::owner::{Owner, RequirementsFile, TextFile};
use places::Places;

/// `None` if the environment has no interpreter that a command could name.
pub fn detect(environment: &Environment) -> Option<Owner> {
    let prefix = environment.prefix.as_deref().filter(|_| environment.executable.is_some())?;
    let places = Places::of(prefix);
    let project = project::find(environment, prefix, &places);
    let is_plain = project.is_none();
    let owner = Owner {
        project,
        conda: conda::program(prefix, &places).filter(|_| is_plain),
        uv: places.program("uv"),
        has_uv_index: std::env::var_os("UV_DEFAULT_INDEX").is_some(),
        pip: pip_version(&environment.search_paths),
        new_environment: new_environment(environment, prefix, &places),
        requirements: requirements(prefix, &places).filter(|_| is_plain),
    };
    log::debug!(
        "{}: project {:?}, conda {:?}, uv {:?}, pip {:?}",
        prefix.display(),
        owner.project.as_ref().map(|project| (project.tool, &project.manifest.path)),
        owner.conda,
        owner.uv,
        owner.pip
    );
    Some(owner)
}

fn pip_version(search_paths: &[PathBuf]) -> Option<Release> {
    let sites = search_paths.iter().filter(|path| inventory::is_site(path));
    sites.flat_map(|site| folder::list(site)).find_map(|(name, _)| {
        let rest = name.strip_prefix("pip-").filter(|rest| rest.ends_with("-info"))?;
        rest.parse().ok()
    })
}

/// A free name in the working folder, if the interpreter is one that the system manages.
fn new_environment(environment: &Environment, prefix: &Path, places: &Places) -> Option<String> {
    let is_marked = |folder: &PathBuf| folder.join("EXTERNALLY-MANAGED").is_file();
    if inventory::is_isolated(prefix) || !environment.search_paths.iter().any(is_marked) {
        return None;
    }
    let names = [".venv".to_owned(), ".venv-gpu".to_owned()].into_iter();
    let names = names.chain((2..100).map(|number| format!(".venv-gpu{number}")));
    let folder = places.working_folder.clone().unwrap_or_default();
    let free = names.map(|name| folder.join(name)).find(|it| it.symlink_metadata().is_err())?;
    Some(free.to_string_lossy().into_owned())
}

fn requirements(prefix: &Path, places: &Places) -> Option<RequirementsFile> {
    let beside = prefix.parent().filter(|_| prefix.join("pyvenv.cfg").is_file());
    beside.into_iter().chain(places.working_folder.as_deref()).find_map(|folder| {
        let path = folder.join("requirements.txt");
        let bytes = places::read_small(&path)?;
        // PowerShell's `pip freeze > requirements.txt` writes UTF-16.
        let utf8 = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = utf8.map_or_else(|| to_text(&bytes).into_owned(), str::to_owned);
        let may_edit = Some(folder) == beside && utf8.is_some();
        Some(RequirementsFile {
            file: TextFile { path: path.to_str()?.to_owned(), text },
            may_edit,
        })
    })
}
