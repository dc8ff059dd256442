//! [`Manager`]: a tool that resolves a whole environment at once, and [`Work`], what it works on.

use std::path::{Path, PathBuf};

use super::host::{Command, Host, Stop};
use crate::collect::owner::{
    answers::{Locked, Wanted},
    inventory::{Installed, Kind},
};
use crate::model::owner::Project;
use crate::plan::owner::Route;

/// The environment, and a folder beside it that is deleted afterwards.
pub struct Work<'a> {
    pub route: &'a Route<'a>,
    pub python: &'a str,
    pub prefix: &'a str,
    pub scratch: PathBuf,
    pub installed: Vec<Installed>,
}

#[derive(Debug, Default)]
pub struct Resolution {
    /// What the manager installs. It may list packages that are there already.
    pub wanted: Vec<Wanted>,
    /// What the manager removes by itself.
    pub dropped: Vec<(Kind, String)>,
}

pub trait Manager {
    /// Works out the packages. It may write the project's lock file, and nothing else.
    fn resolve(&self, work: &Work, host: &mut dyn Host) -> Result<Resolution, Stop>;
    /// Brings `incoming` into the tool's cache, and leaves the environment alone.
    fn download(
        &self,
        work: &Work,
        host: &mut dyn Host,
        resolution: &Resolution,
        incoming: &[Wanted],
    ) -> Result<(), Stop>;
    /// `again` are those of the incoming packages that are installed already.
    fn install(&self, work: &Work, host: &mut dyn Host, again: &[String]) -> Result<(), Stop>;
    /// True if `install` replaces the packages in `again`, so that they need not be removed first.
    fn reinstalls(&self) -> bool {
        true
    }
}

impl Work<'_> {
    /// Keeps uv's cache between the download and the install, even if the user turned it off.
    pub fn with_uv_cache(&self, command: Command) -> Command {
        if std::env::var_os("UV_NO_CACHE").is_none() {
            return command;
        }
        command.unset(&["UV_NO_CACHE"]).set("UV_CACHE_DIR", self.scratch.join("uv-cache"))
    }

    /// Reads the lock file that the tool has just written, and gives `wanted` their sizes from it.
    pub fn with_lock(
        &self,
        project: &Project,
        mut wanted: Vec<Wanted>,
    ) -> Result<Resolution, Stop> {
        let path = Path::new(&project.folder).join(project.tool.lock_file());
        let text = std::fs::read_to_string(&path).map_err(|cause| Stop::of_file(&path, &cause))?;
        let locked = Locked::read(&text)
            .ok_or_else(|| Stop::failed(format!("{} cannot be read", path.display())))?;
        locked.add_sizes(&mut wanted, self.route.snapshot.software.python.version);
        Ok(Resolution { wanted, dropped: Vec::new() })
    }
}

/// The interpreter of the virtual environment in `folder`.
pub fn python_in(folder: &Path) -> String {
    let path = folder.join(if cfg!(windows) { "Scripts\\python.exe" } else { "bin/python" });
    path.to_string_lossy().into_owned()
}

pub fn program_of(project: &Project) -> Result<&str, Stop> {
    project.program.as_deref().ok_or_else(|| Stop::not_installed(project.tool.program()))
}
