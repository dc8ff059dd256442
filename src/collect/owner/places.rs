//! [`Places`]: where the user stands, and where their programs are.

use std::{
    env,
    path::{Path, PathBuf},
};

const LARGEST_PROJECT_FILE: u64 = 1 << 20;
/// The variables in which uv, pixi, conda and mamba leave their own paths.
const PROGRAM_VARIABLES: [&str; 4] = ["UV", "PIXI_EXE", "CONDA_EXE", "MAMBA_EXE"];

pub struct Places {
    pub working_folder: Option<PathBuf>,
    /// `PATH`, then the folders that `PROGRAM_VARIABLES` name, then the environment's own.
    program_folders: Vec<PathBuf>,
}

impl Places {
    pub fn of(prefix: &Path) -> Self {
        let path = env::var_os("PATH").unwrap_or_default();
        let named = PROGRAM_VARIABLES
            .into_iter()
            .filter_map(|name| Some(Path::new(&env::var_os(name)?).parent()?.to_owned()));
        let own = prefix.join(if cfg!(windows) { "Scripts" } else { "bin" });
        let folders = env::split_paths(&path).chain(named).chain([own]);
        Self {
            working_folder: env::current_dir().ok(),
            program_folders: folders.filter(|folder| folder.is_absolute()).collect(),
        }
    }

    /// The path of the program with this name.
    pub fn program(&self, name: &str) -> Option<String> {
        let file_name = format!("{name}{}", env::consts::EXE_SUFFIX);
        let mut paths = self.program_folders.iter().map(|folder| folder.join(&file_name));
        paths.find(|path| path.is_file())?.to_str().map(str::to_owned)
    }

    /// The working folder, and each folder above it.
    pub fn upwards(&self) -> impl Iterator<Item = &Path> {
        self.working_folder.iter().flat_map(|folder| folder.ancestors())
    }
}

/// The exact bytes of a project's file. `None` for a huge file, and for a pipe, which could block.
pub fn read_small(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_PROJECT_FILE)?;
    std::fs::read(path).ok()
}
