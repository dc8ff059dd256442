//! A pixi workspace: `pixi lock`, then `pixi install`.

use std::{ffi::OsStr, fs, path::Path};

use super::{
    conda::assuming_driver,
    host::{Command, Host, Stop},
    manager::{Manager, Resolution, Work, program_of},
};
use crate::collect::owner::{
    answers::{self, Wanted},
    inventory::{Installed, Kind},
};
use crate::model::owner::Project;

pub struct Pixi<'a>(pub &'a Project);

impl Pixi<'_> {
    fn command(
        &self,
        work: &Work,
        verb: &str,
        manifest: impl AsRef<OsStr>,
    ) -> Result<Command, Stop> {
        let command = Command::new(program_of(self.0)?, verb)
            .option("--manifest-path", manifest)
            .args(["--color", "never"])
            .unset(&["PIXI_FROZEN", "PIXI_LOCKED", "PIXI_NO_INSTALL"]);
        Ok(assuming_driver(command, &work.route.conda))
    }

    fn in_environment(&self, command: Command) -> Command {
        command.option("--environment", self.0.environment.as_deref().unwrap_or("default"))
    }
}

impl Manager for Pixi<'_> {
    fn resolve(&self, work: &Work, host: &mut dyn Host) -> Result<Resolution, Stop> {
        let manifest = &self.0.manifest.path;
        // Without `--no-install`, pixi may change the environment to get an interpreter.
        self.command(work, "lock --no-install", manifest)?.run(host)?;
        let list = self.in_environment(self.command(work, "list --json --frozen", manifest)?);
        let wanted = answers::pixi_list(&list.run(host)?.stdout);
        let wanted = wanted.ok_or_else(|| Stop::unknown_answer(&list))?;
        let is_dropped = |package: &&Installed| {
            !wanted.iter().any(|it| (it.kind, &it.name) == (package.kind, &package.name))
                && (package.kind == Kind::Conda || package.installer() == "uv-pixi")
                && !package.is_from_folder()
        };
        let dropped = work.installed.iter().filter(is_dropped);
        let dropped = dropped.map(|package| (package.kind, package.name.clone())).collect();
        Ok(Resolution { wanted, dropped })
    }

    /// pixi has no command that only downloads, so a copy of the workspace installs the packages.
    fn download(
        &self,
        work: &Work,
        host: &mut dyn Host,
        _: &Resolution,
        incoming: &[Wanted],
    ) -> Result<(), Stop> {
        let (folder, trial) = (Path::new(&self.0.folder), work.scratch.join("trial"));
        let manifest = Path::new(&self.0.manifest.path).file_name().unwrap_or_default();
        let config = Path::new(".pixi").join("config.toml");
        let copy = |name: &Path| {
            fs::create_dir_all(trial.join(".pixi"))?;
            fs::copy(folder.join(name), trial.join(name))
        };
        for name in [Path::new(manifest), Path::new(self.0.tool.lock_file()), &config] {
            if folder.join(name).exists() {
                copy(name).map_err(|cause| Stop::of_file(&trial, &cause))?;
            }
        }
        let is_local =
            |name: &str| work.installed.iter().any(|it| it.name == name && it.is_from_folder());
        let only = incoming.iter().filter(|it| !is_local(&it.name));
        let install = self.command(work, "install --frozen", trial.join(manifest))?;
        let install = install.args(only.map(|it| format!("--only={}", it.name)));
        self.in_environment(install).run(host).map(drop)
    }

    fn install(&self, work: &Work, host: &mut dyn Host, again: &[String]) -> Result<(), Stop> {
        let manifest = &self.0.manifest.path;
        self.in_environment(self.command(work, "install --frozen", manifest)?).run(host)?;
        if !again.is_empty() {
            let reinstall = self.command(work, "reinstall --frozen", manifest)?;
            self.in_environment(reinstall).args(again).run(host)?;
        }
        Ok(())
    }
}
