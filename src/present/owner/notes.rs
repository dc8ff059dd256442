//! What the user should know about the way that a plan takes.

use crate::model::owner::{TextFile, Tool};
use crate::model::{CondaInstall, Installer, address::without_credentials};
use crate::plan::owner::{
    Route, Way,
    edit::{Edit, Obstacle},
};
use crate::present::words::{list, list_some};

const MOST_LINES_NAMED: usize = 3;

/// "uv project", "micromamba" or "pip".
pub fn name(route: &Route) -> String {
    match (&route.way, &route.owner.conda) {
        (Way::Project(project, _), _) => match project.tool {
            Tool::Uv => "uv project",
            Tool::Poetry => "Poetry project",
            Tool::Pixi => "pixi workspace",
        },
        (Way::NewEnvironment(_), _) => "new virtual environment",
        (Way::Direct, Some(conda)) if !route.conda.is_empty() => &conda.name,
        (Way::Direct, _) if route.installer() == Installer::Uv && route.owner.uv.is_some() => {
            "uv pip"
        }
        (Way::Direct, _) => "pip",
    }
    .to_owned()
}

/// "install conda-forge's GPU build of pytorch and torchvision, for CUDA 12".
pub fn conda_phrase(install: &CondaInstall) -> Option<String> {
    let names = install.specs.iter().map(|spec| &spec.name);
    let packages = list(names.take_while(|name| *name != "cuda-version"));
    let limit = match install.cuda? {
        major @ ..=12 => format!("CUDA {major}"),
        major => format!("CUDA {major} or older"),
    };
    Some(format!("install conda-forge's GPU build of {packages}, for {limit}"))
}

/// Clauses for the end of a fix's summary.
pub fn caveats(route: &Route) -> Vec<String> {
    let mut clauses = Vec::new();
    match &route.way {
        Way::Project(project, Err(why)) => clauses.push(obstacle(&project.manifest, why)),
        Way::Project(project, Ok(edit)) => {
            clauses.extend(changed_pins(&project.manifest, edit));
            let has_index = edit.written.iter().any(|(wish, _)| wish.index.is_some());
            if project.tool == Tool::Uv && has_index && !edit.needs_editor {
                let advice =
                    "mark the index as explicit afterwards, or use `gpucompat fix --apply`";
                clauses.push(advice.to_owned());
            }
        }
        Way::NewEnvironment(_) => clauses.push(
            "the system manages this Python (PEP 668), so use a new virtual environment".to_owned(),
        ),
        Way::Direct => {
            let lacks_pip = route.installer() == Installer::Pip && route.owner.pip.is_none();
            if lacks_pip && route.snapshot.software.python.embedded {
                let advice = "this Python has no pip, so first run \
                              https://bootstrap.pypa.io/get-pip.py with it";
                clauses.push(advice.to_owned());
            }
        }
    }
    if let Some((file, edit)) = route.requirements_edit(&[], &[]) {
        let lines = match edit {
            Ok(edit) => edit.undoing,
            Err(Obstacle::NotOurs(lines)) => lines,
            Err(_) => Vec::new(),
        };
        clauses.push(obstacle(file, &Obstacle::NotOurs(lines)));
    }
    clauses
}

/// What `gpucompat fix` says of a file that it edits, or would have to edit.
pub fn requirements_note(file: &TextFile, edit: &Result<Edit, Obstacle>) -> Option<String> {
    match edit {
        Ok(edit) => changed_pins(file, edit),
        Err(why) => Some(obstacle(file, why)),
    }
}

fn changed_pins(file: &TextFile, edit: &Edit) -> Option<String> {
    let pins: Vec<_> =
        edit.changed_pins.iter().map(|(old, new)| format!("{old} to {new}")).collect();
    let sentence =
        format!("this changes your {} in {}", list_some(&pins, MOST_LINES_NAMED), short(file));
    (!pins.is_empty()).then(|| without_credentials(&sentence))
}

fn obstacle(file: &TextFile, obstacle: &Obstacle) -> String {
    let file = short(file);
    without_credentials(&match obstacle {
        Obstacle::InvalidToml => format!("{file} is not a valid project file, so repair it first"),
        Obstacle::SeveralVariants(name) => format!(
            "{file} lists several builds of {name}, so select or add the right one there, then \
             lock and sync"
        ),
        Obstacle::ListedElsewhere(requirement) => format!(
            "{file} takes its dependencies from another file, so ask for {requirement} there, then \
             lock and sync"
        ),
        Obstacle::StillRequired { name, by } => format!(
            "{by} requires {name}, so the lock file would bring it back: remove {by} from {file}, \
             or give it another environment"
        ),
        Obstacle::NotOurs(lines) => format!(
            "change {} in {file} too, or installing from it will undo the fix",
            list_some(lines, MOST_LINES_NAMED)
        ),
    })
}

fn short(file: &TextFile) -> &str {
    file.path.rsplit(['/', '\\']).next().unwrap_or_default()
}
