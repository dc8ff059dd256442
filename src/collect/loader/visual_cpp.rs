//! Compares the Visual C++ runtime that a package's DLLs need with the copy that Windows would load.

use std::path::{Path, PathBuf};

use super::{installed::Installed, object::file_name, system::System};
use crate::binary::dll;
use crate::driver::os;
use crate::model::{Package, Release, installation::SystemNeed, loading::Moment};
use crate::tables::frameworks::{self, Step};

const STANDARD_LIBRARY: &str = "msvcp140.dll";
const RUNTIME_PREFIXES: [&str; 2] = ["msvcp140", "vcruntime140"];
/// Recent compilers lay a mutex out themselves, and a runtime before this one crashes on locking it.
/// See microsoft/STL's pull requests 3824 and 4000.
const FIRST_WITH_CONSTANT_MUTEX: Release = Release::new(14, 38, 0);

/// What a known framework lacks of the runtime. `files` are its libraries.
///
/// Microsoft asks for a runtime as new as the compiler, but a slightly older one works. So only a
/// missing DLL and the change of the mutex count.
pub fn need(system: &System, package: &Package, files: &[PathBuf]) -> Option<SystemNeed> {
    let row = frameworks::find(&package.name).filter(|_| system.windows && cfg!(windows))?;
    let installed = Installed { package, files, on: &system.files };
    let patterns = row.loads.iter().flat_map(|step| match step {
        Step::Import { files, moment: Moment::Import | Moment::FirstGpuUse } => &files[..],
        _ => &[],
    });
    let loaded = with_dependencies(system, patterns.filter_map(|it| installed.file(it)), files);
    let beside = loaded.iter().filter_map(|(file, _)| Some(file.parent()?.to_owned()));
    let folders: Vec<_> = (beside.chain(system.program_folder.clone()))
        .chain(system.expand(&row.dll_folders))
        .chain(system.default_folders.clone())
        // Python does not search these, but conda's Python and older packages add them.
        .chain(system.expand(&["$PREFIX/Library/bin", "$PATH"]))
        .collect();
    let find = |name: &str| {
        let held = system.is_this_process.then(|| os::loaded_dll(name)).flatten();
        held.or_else(|| folders.iter().map(|it| it.join(name)).find(|path| path.is_file()))
    };
    let unmet = |file: &Path, provider: String, newest_provided| SystemNeed {
        interface: SystemNeed::VISUAL_CPP.to_owned(),
        version: FIRST_WITH_CONSTANT_MUTEX,
        needed_by: file_name(file).to_owned(),
        provider,
        newest_provided,
    };
    let too_old = find(STANDARD_LIBRARY).and_then(|path| {
        let version = dll::version(&path).filter(|it| *it < FIRST_WITH_CONSTANT_MUTEX)?;
        let (file, _) = loaded.iter().rfind(|(file, _)| has_constant_mutex(file))?;
        Some(unmet(file, path.display().to_string(), version))
    });
    too_old.or_else(|| {
        loaded.iter().find_map(|(file, imports)| {
            let of_runtime =
                |name: &&String| RUNTIME_PREFIXES.iter().any(|it| name.starts_with(it));
            let missing = imports.iter().filter(of_runtime).find(|name| find(name).is_none())?;
            Some(unmet(file, missing.clone(), SystemNeed::ABSENT))
        })
    })
}

/// The files `first`, and those of `all` that they lead to. Each has its imports, in lower case.
fn with_dependencies<'a>(
    system: &System,
    first: impl Iterator<Item = &'a PathBuf>,
    all: &'a [PathBuf],
) -> Vec<(&'a PathBuf, Vec<String>)> {
    let (mut queue, mut found): (Vec<_>, Vec<_>) = (first.collect(), Vec::new());
    while let Some(&file) = queue.get(found.len()) {
        let imports = system.files.imports(file).unwrap_or_default();
        let imports: Vec<_> = imports.iter().map(|name| name.to_ascii_lowercase()).collect();
        for other in all {
            if imports.contains(&file_name(other).to_ascii_lowercase()) && !queue.contains(&other) {
                queue.push(other);
            }
        }
        found.push((file, imports));
    }
    found
}

/// True if the file locks a mutex, and never has the runtime lay one out.
fn has_constant_mutex(file: &Path) -> bool {
    let functions = dll::functions_from(file, STANDARD_LIBRARY);
    let calls = |name| functions.iter().any(|it| it == name);
    calls("_Mtx_lock") && !calls("_Mtx_init_in_situ")
}
