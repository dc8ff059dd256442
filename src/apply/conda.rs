//! conda, mamba and micromamba, which take the same options.

use super::{
    host::{Command, Host, Output, Stop},
    manager::{Manager, Resolution, Work},
};
use crate::collect::owner::{
    answers::{self, Wanted},
    inventory::Kind,
};
use crate::model::CondaInstall;

pub struct Conda;

pub fn assuming_driver(command: Command, installs: &[CondaInstall]) -> Command {
    match installs.iter().find_map(|install| install.assumed_driver) {
        Some(api) => command.set("CONDA_OVERRIDE_CUDA", api.to_string()),
        None => command,
    }
}

/// One `install` for all the plan's conda packages, so that they are solved together.
fn install(work: &Work, options: &[&str]) -> Result<Command, Stop> {
    let conda = work.route.owner.conda.as_ref().ok_or_else(|| Stop::not_installed("conda"))?;
    let program = conda.path.as_deref().ok_or_else(|| Stop::not_installed(&conda.name))?;
    let mut whole = CondaInstall::default();
    for install in &work.route.conda {
        whole.reinstall |= install.reinstall;
        let new = install.specs.iter().filter(|spec| !whole.specs.contains(spec));
        whole.specs.extend(new.cloned().collect::<Vec<_>>());
    }
    let command = Command::new(program, "install --yes").option("--prefix", work.prefix);
    Ok(assuming_driver(command.args(options).args(whole.arguments()), &work.route.conda))
}

fn run_for_json(command: &Command, host: &mut dyn Host) -> Result<Output, Stop> {
    let output = host.run(command)?;
    if output.status == 0 {
        return Ok(output);
    }
    let text = answers::conda_error(&output.stdout).unwrap_or_else(|| output.stderr.clone());
    Err(command.failure(&output, &text))
}

impl Manager for Conda {
    fn resolve(&self, work: &Work, host: &mut dyn Host) -> Result<Resolution, Stop> {
        let command = install(work, &["--dry-run", "--json"])?;
        let (wanted, unlinked) = answers::conda_dry_run(&run_for_json(&command, host)?.stdout)
            .ok_or_else(|| Stop::unknown_answer(&command))?;
        let dropped = unlinked.into_iter().filter(|name| !wanted.iter().any(|it| it.name == *name));
        let dropped = dropped.map(|name| (Kind::Conda, name)).collect();
        Ok(Resolution { wanted, dropped })
    }

    fn download(
        &self,
        work: &Work,
        host: &mut dyn Host,
        _: &Resolution,
        _: &[Wanted],
    ) -> Result<(), Stop> {
        install(work, &["--download-only"])?.run(host).map(drop)
    }

    fn install(&self, work: &Work, host: &mut dyn Host, _: &[String]) -> Result<(), Stop> {
        install(work, &[])?.run(host).map(drop)
    }
}
