//! Writes a plan into a project's file. Comments and layout stay as they are.
//!
//! [`project`] edits `pyproject.toml` or `pixi.toml`, and [`requirements`] a `requirements.txt`.
//! Each takes a [`Request`], and gives an [`Edit`] or the [`Obstacle`] to one.

mod lists;
mod pixi;
mod poetry;
mod request;
mod requirements_file;
mod tables;
mod uv;

use toml_edit::DocumentMut;

pub use request::{Edit, Obstacle, Place, Request, replaces};
pub use requirements_file::requirements;

use crate::model::owner::{Project, Tool};

pub fn project(project: &Project, request: &Request) -> Result<Edit, Obstacle> {
    let old = &project.manifest.text;
    let (mark, body) = old.strip_prefix('\u{feff}').map_or(("", &**old), |it| ("\u{feff}", it));
    let mut document: DocumentMut =
        body.replace("\r\n", "\n").parse().map_err(|_| Obstacle::InvalidToml)?;
    let (unedited, mut edit) = (document.to_string(), Edit::default());
    match project.tool {
        Tool::Uv => uv::edit(&mut document, project, request, &mut edit)?,
        Tool::Poetry => poetry::edit(&mut document, project, request, &mut edit)?,
        Tool::Pixi => pixi::edit(&mut document, project, request, &mut edit)?,
    }
    let new = document.to_string();
    edit.text = match (new == unedited, old.contains("\r\n")) {
        (true, _) => old.clone(),
        (false, true) => format!("{mark}{}", new.replace('\n', "\r\n")),
        (false, false) => format!("{mark}{new}"),
    };
    Ok(edit)
}
