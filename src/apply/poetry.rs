//! A Poetry project: `poetry lock`, then `poetry install`.
//!
//! Poetry has no command that only downloads. It fills its cache by installing into a trial
//! environment, which holds the metadata of the packages that stay, so that it skips those.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use super::{
    host::{Command, Host, Stop},
    manager::{Manager, Resolution, Work, program_of, python_in},
};
use crate::collect::owner::{
    answers::{self, Wanted},
    inventory::Kind,
};
use crate::model::owner::{Project, Tool};
use crate::plan::owner::edit::Edit;

pub struct Poetry<'a>(pub &'a Project, pub &'a Edit);

impl Poetry<'_> {
    /// Poetry prefers the environment that `poetry env use` recorded to the active one. That record
    /// lies among its environments, so it is given an empty folder for those.
    fn command(&self, work: &Work, verb: &str, prefix: impl AsRef<OsStr>) -> Result<Command, Stop> {
        Ok(Command::new(program_of(self.0)?, verb)
            .args(["--no-interaction", "--no-ansi"])
            .set("VIRTUAL_ENV", prefix)
            .set("POETRY_VIRTUALENVS_PATH", work.scratch.join("environments"))
            .unset(&["CONDA_PREFIX", "CONDA_DEFAULT_ENV"])
            .in_folder(&self.0.folder))
    }

    fn installing(&self, work: &Work, prefix: impl AsRef<OsStr>) -> Result<Command, Stop> {
        Ok(self
            .command(work, "install --no-root --no-directory", prefix)?
            .args(self.1.sync_options(Tool::Poetry)))
    }
}

fn trial(work: &Work) -> PathBuf {
    work.scratch.join("trial")
}

impl Manager for Poetry<'_> {
    fn resolve(&self, work: &Work, host: &mut dyn Host) -> Result<Resolution, Stop> {
        // Before version 2, a plain `lock` upgrades every package.
        let version = self.command(work, "--version", work.prefix)?.run(host)?.stdout;
        let verb = if version.contains("version 1.") { "lock --no-update" } else { "lock" };
        self.command(work, verb, work.prefix)?.run(host)?;
        Command::new(work.python, "-m venv --without-pip").args([trial(work)]).run(host)?;
        let output = self.installing(work, trial(work))?.args(["--dry-run"]).run(host)?;
        work.with_lock(self.0, answers::poetry_dry_run(&output.stdout))
    }

    fn download(
        &self,
        work: &Work,
        host: &mut dyn Host,
        _: &Resolution,
        incoming: &[Wanted],
    ) -> Result<(), Stop> {
        let script = "import sysconfig; print(sysconfig.get_path('purelib'))";
        let site = Command::new(&python_in(&trial(work)), "-c").args([script]).run(host)?.stdout;
        let stays = |name: &str| !incoming.iter().any(|it| it.name == name);
        for package in work.installed.iter().filter(|it| it.kind == Kind::Wheel && stays(&it.name))
        {
            let copy = Path::new(site.trim()).join(package.record.file_name().unwrap_or_default());
            fs::create_dir_all(&copy).map_err(|cause| Stop::of_file(&copy, &cause))?;
            for name in ["METADATA", "direct_url.json"] {
                // Without the copy, Poetry only downloads more than it has to.
                let _ = fs::copy(package.record.join(name), copy.join(name));
            }
        }
        self.installing(work, trial(work))?.run(host)?;
        // It is as large as the new packages.
        fs::remove_dir_all(trial(work)).map_err(|cause| Stop::of_file(&trial(work), &cause))
    }

    fn install(&self, work: &Work, host: &mut dyn Host, _: &[String]) -> Result<(), Stop> {
        self.installing(work, work.prefix)?.run(host).map(drop)
    }

    fn reinstalls(&self) -> bool {
        false
    }
}
