//! The words for changes to the libraries that a package finds.

use crate::plan::remedy::{FoundBy, LibraryRemedy};
use crate::present::{
    shell::Shell,
    words::{Words, first_step_in_words, list},
};

/// Without `has_command`, the words must name what a command would have shown.
pub fn phrase(words: Words, remedy: &LibraryRemedy, has_command: bool) -> String {
    match remedy {
        LibraryRemedy::Supply { package, wheels, found_by } => {
            supply(words, package, wheels, found_by, has_command)
        }
        LibraryRemedy::UseOlderCudnn { before } => {
            let (major, minor) = before.series();
            format!("use a cuDNN older than {major}.{minor}, which still has code for this GPU")
        }
        LibraryRemedy::InstallToolkitWith { library, with_conda: false }
            if words.case.is_windows() && ["hip", "roc"].iter().any(|it| library.contains(it)) =>
        {
            format!(
                "install the release of AMD's HIP SDK that has {library}, and set HIP_PATH to it"
            )
        }
        LibraryRemedy::InstallToolkitWith { library, with_conda } => {
            let tool = if *with_conda { " with conda" } else { "" };
            format!("install{tool} the toolkit or library that has {library}")
        }
        LibraryRemedy::InstallApart { package, other } => format!(
            "install {package} in an environment of its own: here its libraries would replace those of {other}"
        ),
        LibraryRemedy::DoFirst { package, step } => {
            format!("{} before using {package}", first_step_in_words(*step))
        }
        LibraryRemedy::StopPreloading { library } if words.case.in_notebook() => {
            format!("start the notebook server without {library} in LD_PRELOAD")
        }
        LibraryRemedy::StopPreloading { library } => format!("stop preloading {library}"),
        LibraryRemedy::ImportEarlier { package } => {
            format!("restart Python, and import {package} before what loaded it")
        }
        LibraryRemedy::TakeOutOfLibraryPath { folder } => {
            format!("take {folder} out of LD_LIBRARY_PATH")
        }
        LibraryRemedy::InstallPinnedWheel { package, wheel, shadowing } => {
            let first = shadowing
                .as_ref()
                .map(|folder| format!("take {folder} out of LD_LIBRARY_PATH, and "));
            format!(
                "{}install the version of {wheel} that {package} asks for",
                first.unwrap_or_default()
            )
        }
        LibraryRemedy::ReplaceFile { path, package } => {
            format!("replace {path} with a newer one, or use a build of {package} for this one")
        }
        LibraryRemedy::SetLibraryPathEarlier => {
            "set it before Python, or the notebook server, starts".to_owned()
        }
    }
}

fn supply(
    words: Words,
    package: &str,
    wheels: &[String],
    found_by: &FoundBy,
    has_command: bool,
) -> String {
    let installs = !wheels.is_empty();
    let (install, where_to) = if has_command {
        (format!("install what {package} is missing"), "")
    } else {
        let variable = if words.case.is_windows() { " on PATH" } else { " on LD_LIBRARY_PATH" };
        (format!("install {} for {package}", list(wheels)), variable)
    };
    let by_hand = match found_by {
        FoundBy::OwnSearch => return install,
        FoundBy::LibraryPath if installs => {
            return format!(
                "{install} and have the loader find it{where_to}, before Python starts"
            );
        }
        FoundBy::LibraryPath => {
            return format!(
                "have the loader find the copy that fits {package}{where_to}, before Python starts"
            );
        }
        FoundBy::Opening(files) => {
            // A JSON string is a Python string too.
            let open =
                |path: &String| format!("ctypes.CDLL({})", serde_json::Value::from(path.as_str()));
            let calls: Vec<_> = files.iter().map(open).collect();
            format!("run `import ctypes; {}` before using {package}", calls.join("; "))
        }
        FoundBy::DllDirectories(folders) => {
            let add = |path: &String| {
                format!("os.add_dll_directory({})", serde_json::Value::from(path.as_str()))
            };
            let calls: Vec<_> = folders.iter().map(add).collect();
            format!("run `import os; {}` before importing {package}", calls.join("; "))
        }
        FoundBy::ServerPath(folders) => {
            let command =
                Shell::of(words.case.snapshot).in_terminal().prepend_library_path(folders);
            format!("start the notebook server after `{command}`")
        }
    };
    if installs { format!("{install}, then {by_hand}") } else { by_hand }
}
