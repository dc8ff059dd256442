//! A uv project: `uv lock`, then `uv sync`.

use std::ffi::OsStr;

use super::{
    host::{Command, Host, Stop},
    manager::{Manager, Resolution, Work, program_of},
};
use crate::collect::owner::answers::{self, Wanted};
use crate::model::owner::{Project, Tool};
use crate::plan::owner::edit::Edit;

pub struct UvProject<'a>(pub &'a Project, pub &'a Edit);

impl UvProject<'_> {
    fn command(&self, work: &Work, verb: &str) -> Result<Command, Stop> {
        // With another Python, uv would delete the environment and make a new one.
        let command = Command::new(program_of(self.0)?, verb)
            .option("--project", &self.0.folder)
            .option("--python", work.python)
            .args(["--color", "never"])
            .unset(&["UV_FROZEN", "UV_LOCKED", "UV_NO_SYNC", "VIRTUAL_ENV"]);
        Ok(work.with_uv_cache(command.in_folder(&self.0.folder)))
    }

    /// A sync that removes nothing, and does not build the user's own code.
    fn sync(&self, work: &Work, environment: impl AsRef<OsStr>) -> Result<Command, Stop> {
        let command = self.command(work, "sync --frozen --inexact --no-install-workspace")?;
        Ok(command.args(self.1.sync_options(Tool::Uv)).set("UV_PROJECT_ENVIRONMENT", environment))
    }
}

impl Manager for UvProject<'_> {
    fn resolve(&self, work: &Work, host: &mut dyn Host) -> Result<Resolution, Stop> {
        self.command(work, "lock")?.run(host)?;
        // For an empty environment, a dry run lists all that the lock file holds for this machine.
        let output = self.sync(work, work.scratch.join("empty"))?.args(["--dry-run"]).run(host)?;
        work.with_lock(self.0, answers::uv_dry_run(&output.stderr))
    }

    fn download(
        &self,
        work: &Work,
        host: &mut dyn Host,
        resolution: &Resolution,
        incoming: &[Wanted],
    ) -> Result<(), Stop> {
        let others = resolution.wanted.iter().filter(|it| !incoming.contains(it));
        let skipped = others.map(|it| format!("--no-install-package={}", it.name));
        self.sync(work, work.scratch.join("trial"))?.args(skipped).run(host).map(drop)
    }

    fn install(&self, work: &Work, host: &mut dyn Host, _: &[String]) -> Result<(), Stop> {
        self.sync(work, work.prefix)?.run(host).map(drop)
    }

    // `--reinstall-package` would go back to the index, after the old files are gone.
    fn reinstalls(&self) -> bool {
        false
    }
}
