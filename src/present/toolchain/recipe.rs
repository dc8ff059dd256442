//! [`Recipe`]: the commands that prepare and make the build. [`wheel`] names a way round it.

use std::collections::BTreeMap;

use super::{judged::Judged, names::subject};
use crate::assess::toolchain::{Job, Obstacle};
use crate::model::Os;
use crate::plan::toolchain::{CondaFolder, installs, variables};
use crate::present::shell::Shell;
use crate::tables::source_builds::{self, WheelKey};

#[derive(Debug, Default)]
pub struct Recipe {
    pub variables: BTreeMap<String, String>,
    pub targets: Vec<String>,
    pub steps: Vec<String>,
    pub command: Option<String>,
}

impl Recipe {
    pub fn of(job: Job, Judged { toolchain, prediction, .. }: &Judged) -> Self {
        let shell = Shell::of(job.snapshot);
        let variables = variables(job, toolchain, &prediction.targets);
        let mut steps: Vec<_> = installs(job, toolchain).iter().map(|it| create(job, it)).collect();
        let needs_links = prediction.obstacles.iter().any(|it| matches!(it, Obstacle::Unlinkable));
        let links =
            toolchain.kit.value().into_iter().flat_map(|it| &it.unlinkable).filter(|_| needs_links);
        steps.extend(links.map(|(file, name)| shell.program("ln", ["-sf", file, name])));
        let missing = job.missing_packages();
        steps.extend(
            (job.row().compiles && !missing.is_empty()).then(|| shell.pip("install", missing)),
        );
        if job.installs_a_package() {
            let with = |command: String, (name, value): (&String, &String)| {
                shell.with_variable(name, value, &command)
            };
            steps.push(
                variables.iter().rev().fold(shell.pip("install", install_arguments(job)), with),
            );
        }
        Self {
            command: shell.command_after(steps.clone(), &[]),
            steps: steps.iter().map(|it| shell.system(it)).collect(),
            targets: prediction.targets.images.iter().map(|it| it.target.to_string()).collect(),
            variables,
        }
    }
}

fn install_arguments(job: Job<'_>) -> Vec<&str> {
    let mut arguments = Vec::new();
    if job.row().compiles {
        // A cached wheel may be from other variables, or another torch.
        arguments.push("--no-cache-dir");
        arguments.extend(job.row().options.iter().map(String::as_str));
        if job.request.name.as_ref().is_some_and(|it| job.site.installed.contains(it)) {
            arguments.push("--force-reinstall");
            arguments.extend((!arguments.contains(&"--no-deps")).then_some("--no-deps"));
        }
    }
    arguments.push(&job.request.spec);
    arguments
}

/// The command that makes a folder with these conda packages.
pub fn create(job: Job, CondaFolder { prefix, packages, cuda }: &CondaFolder) -> String {
    let options = ["create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge"];
    let arguments = options.into_iter().chain(packages.iter().map(String::as_str));
    let shell = Shell::of(job.snapshot);
    let command = shell.program(job.site.conda.unwrap_or("micromamba"), arguments);
    // conda refuses a toolkit that is too new for this machine's driver, which is not the one meant.
    let is_elsewhere = job.snapshot.assumed.gpus || job.snapshot.assumed.driver;
    match cuda.filter(|_| is_elsewhere) {
        Some(cuda) => shell.with_variable("CONDA_OVERRIDE_CUDA", &cuda.to_string(), &command),
        None => command,
    }
}

pub fn notes(job: Job, advised: &Judged, has_recipe: bool) -> Vec<String> {
    let is_own_code = job.request.name.is_none();
    let needs_conda = job.site.conda.is_none() && !installs(job, &advised.toolchain).is_empty();
    let uses_ninja = job.needs_toolchain() && job.row().needs.iter().any(|it| it == "ninja");
    let notes = [
        (needs_conda, "micromamba is one file, and needs no root: see mamba.readthedocs.io"),
        (
            uses_ninja && job.site.ninja_on_path.is_none(),
            "activate the environment first, since torch looks for ninja on PATH",
        ),
        (
            is_own_code && job.row().uses_torch && job.request.spec == ".",
            "run it in the extension's folder",
        ),
    ];
    let notes = notes.into_iter().filter(|(applies, _)| *applies && has_recipe).map(|(_, it)| it);
    let without_torch = (is_own_code && !job.row().uses_torch)
        .then_some("torch is not installed, so no torch extension was judged");
    let of_row = job.row().note.as_deref().filter(|_| has_recipe);
    notes.chain(without_torch).chain(of_row).map(str::to_owned).collect()
}

#[derive(Default)]
pub struct Wheel {
    /// The name that a wheel for this environment would have.
    pub name: Option<String>,
    /// Set if the release is known to have that wheel.
    pub command: Option<String>,
    pub note: Option<String>,
}

/// `would_run` is false if no build of the package can work here.
pub fn wheel(job: Job, would_run: bool) -> Wheel {
    let known = || {
        let (host, torch) = (&job.snapshot.machine.host, job.torch()?);
        let key = WheelKey {
            cuda: torch.cuda.value()?.major,
            torch: torch.release()?,
            python: job.snapshot.software.python.version?,
            cxx11_abi: job.builder()?.cxx11_abi?,
            cpu: &host.cpu,
        };
        let prebuilt = source_builds::prebuilt(job.request.name.as_ref()?)?;
        (would_run && host.os == Os::Linux).then_some((
            prebuilt,
            job.request.version.as_deref()?,
            key,
            torch,
        ))
    };
    let Some((prebuilt, version, key, torch)) = known() else { return Wheel::default() };
    let name = prebuilt.file_name(version, key);
    // The wheels are linked to the published builds of torch, whose symbols others may not have.
    let is_published =
        torch.version.split('+').next().is_some_and(|it| it == key.torch.to_string());
    let releases = if is_published { prebuilt.releases_with(key) } else { Vec::new() };
    let install = |version| {
        let shell = Shell::of(job.snapshot);
        shell.system(&shell.pip("install", [prebuilt.address(version, key)]))
    };
    if releases.contains(&version) {
        return Wheel { name: Some(name), command: Some(install(version)), note: None };
    }
    let other =
        releases.first().map(|it| format!("; release {it} has one, so ask about that release"));
    let note = format!(
        "{} is not known to have the prebuilt wheel {name}{}",
        subject(job),
        other.unwrap_or_default()
    );
    Wheel { name: Some(name), command: None, note: Some(note) }
}
