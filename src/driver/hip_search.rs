//! Where HIP libraries are installed. Looking loads nothing.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::os;
use crate::binary::{LoaderCache, folder};
use crate::model::Os;

/// Where a ROCm install keeps its libraries.
const INNER: &str = if cfg!(windows) { "bin" } else { "lib" };

/// Newest first. The majors are separate libraries, not links to one another.
pub fn library_names(os: Os) -> &'static [&'static str] {
    match os {
        Os::Windows => &["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"],
        Os::Linux => {
            &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so", "libamdhip64.so.5"]
        }
        Os::Macos | Os::Unknown => &[],
    }
}

/// The HIP libraries in `folders`, in their order and then newest first.
pub fn libraries_in(folders: &[PathBuf]) -> Vec<PathBuf> {
    let names = library_names(os::THIS);
    folders
        .iter()
        .flat_map(|folder| names.iter().map(|name| folder.join(name)))
        .filter(|path| path.is_file())
        .filter_map(|path| std::path::absolute(path).ok())
        .collect()
}

/// The libraries that this process may load. It must never have two.
pub fn for_this_process(sites: &[PathBuf]) -> Vec<PathBuf> {
    let installed = || libraries_in(&folders(sites, env::var("LD_LIBRARY_PATH").ok().as_deref()));
    let libraries = mapped().map_or_else(installed, |path| vec![path]);
    log::debug!("HIP libraries for this process, best first: {libraries:?}");
    libraries
}

/// The HIP library that this process has loaded already.
pub fn mapped() -> Option<PathBuf> {
    if cfg!(windows) {
        return library_names(Os::Windows).iter().find_map(|name| os::loaded_dll(name));
    }
    let maps = fs::read("/proc/self/maps").ok()?;
    let is_hip = |path: &&Path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libamdhip64.so"))
    };
    String::from_utf8_lossy(&maps)
        .lines()
        .filter_map(|line| line.find('/').map(|start| Path::new(&line[start..])))
        .find(|path| is_hip(path) && path.is_file())
        .map(Path::to_owned)
}

/// Where TheRock's and torch's wheels keep their own copies.
pub fn package_folders(sites: &[PathBuf]) -> Vec<PathBuf> {
    let of =
        |site: &PathBuf| [site.join("_rocm_sdk_core").join(INNER), site.join("torch").join("lib")];
    sites.iter().flat_map(of).collect()
}

/// The folders to search, best first:
///
/// 1. TheRock's and torch's copies under `sites`, which are what those packages load;
/// 2. `library_path`, the loader's own list;
/// 3. `HIP_PATH` and `ROCM_PATH`;
/// 4. the system's folders, then ROCm's, then the active conda environment's.
pub fn folders(sites: &[PathBuf], library_path: Option<&str>) -> Vec<PathBuf> {
    let under = |variable| {
        let root = env::var_os(variable).filter(|root| !root.is_empty())?;
        Some(PathBuf::from(root).join(INNER))
    };
    let mut folders = package_folders(sites);
    folders.extend(library_path.into_iter().flat_map(env::split_paths));
    folders.extend(["HIP_PATH", "ROCM_PATH"].into_iter().filter_map(under));
    if cfg!(windows) {
        folders.push(os::system_folder());
        if let Some(programs) = env::var_os("ProgramFiles") {
            folders.extend(releases_in(&Path::new(&programs).join(r"AMD\ROCm"), ""));
        }
    } else {
        folders.extend(cached_folders());
        folders.extend(["/opt/rocm/lib", "/opt/rocm/core/lib"].map(PathBuf::from));
        folders.extend(releases_in(Path::new("/opt/rocm"), "core-"));
        folders.extend(releases_in(Path::new("/opt"), "rocm-"));
    }
    folders.extend(under("CONDA_PREFIX"));
    let mut seen = std::collections::HashSet::new();
    folders.retain(|folder| !folder.as_os_str().is_empty() && seen.insert(folder.clone()));
    log::debug!("folders to search for HIP, best first: {folders:?}");
    folders
}

/// `parent/PREFIX7.1/lib` and its like, newest first.
fn releases_in(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder::list(parent).into_iter();
    let mut found: Vec<(crate::model::Release, PathBuf)> = entries
        .filter_map(|(name, path)| {
            let release = name.strip_prefix(prefix)?.parse().ok()?;
            Some((release, path.join(INNER)))
        })
        .collect();
    found.sort();
    found.into_iter().rev().map(|(_, folder)| folder).collect()
}

/// The folders in which the loader's cache lists a HIP library.
fn cached_folders() -> Vec<PathBuf> {
    let cache = LoaderCache::of_this_machine();
    let libraries = cache.paths(|name| name.starts_with("libamdhip64.so"));
    libraries.filter_map(Path::parent).map(Path::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_sort_as_numbers() {
        let opt = tempfile::tempdir().unwrap();
        for name in ["rocm-6.4.1", "rocm-10.0", "rocm-7.2.0", "rocm-old", "cuda-12.4"] {
            fs::create_dir(opt.path().join(name)).unwrap();
        }
        let expected = ["rocm-10.0", "rocm-7.2.0", "rocm-6.4.1"];
        let expected = expected.map(|name| opt.path().join(name).join(INNER));
        assert_eq!(releases_in(opt.path(), "rocm-"), expected);
    }
}
