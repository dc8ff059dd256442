//! Finds the compilers that a build would use, asks them what they are, and tries them.
//!
//! A [`Finder`] gives the `Site`, the `Toolchain` in use and the machine's other toolkits and
//! compilers. [`Trial`] builds a tiny kernel in a temporary folder. Every program runs in a child
//! process with a deadline, and nothing is imported.

mod compiler;
mod kit;
mod memory;
mod torch;
mod trial;

use std::path::{Path, PathBuf};

pub use super::child::Runner;
use super::{environment::Environment, host::Variables, packages, tools};
use crate::binary::folder;
use crate::model::{
    Package, Vendor,
    toolchain::{Site, Toolchain},
};
use crate::tables::source_builds::{SourceBuild, VendorBuild};
pub use trial::Trial;

const CONDA_PROGRAMS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// The variables that the rules read, besides those that a package's row names.
const READ: [&str; 2] = ["CPATH", "TORCH_DONT_CHECK_COMPILER_ABI"];

#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub environment: &'a Environment,
    pub variables: &'a Variables,
    pub runner: Runner<'a>,
    pub vendor: Vendor,
    pub row: &'static SourceBuild,
    pub how: &'a VendorBuild,
    /// Set if the build uses torch.
    pub torch: Option<&'a Package>,
}

impl Finder<'_> {
    pub fn site(self) -> Site {
        let of_row = [&self.how.variable, &self.row.jobs_variable];
        let names = of_row.into_iter().flatten().map(String::as_str).chain(READ);
        let value = |name| self.variables.first_set(&[name]);
        let distributions = packages::distributions(self.environment);
        Site {
            torch: self
                .torch
                .and_then(|it| it.location.as_ref())
                .map(|it| torch::read(Path::new(it))),
            python_headers: tools::python_headers(self.environment),
            installed: distributions.into_iter().map(|it| it.name).collect(),
            wheel_includes: self.math_headers_in_wheels(),
            ninja_on_path: self.variables.which("ninja").as_deref().map(text),
            variables: names.filter_map(value).map(|(name, it)| (name.into(), it.into())).collect(),
            memory: memory::free(Path::new("/")),
            cores: std::thread::available_parallelism().map_or(1, |it| it.get() as u64),
            home: self.home().as_deref().map(text),
            taken_names: (self.home().iter().flat_map(|it| folder::list(it)))
                .map(|(name, _)| name)
                .collect(),
            conda: CONDA_PROGRAMS.into_iter().find(|name| self.variables.which(name).is_some()),
        }
    }

    /// What a build would use now.
    pub fn toolchain(self) -> Toolchain {
        let kit = self.kit_in_use();
        Toolchain { host: self.host_in_use(kit.value()), cxx: self.cxx_in_use(), kit }
    }

    fn home(self) -> Option<PathBuf> {
        self.variables.first_set(&["HOME"]).map(|(_, path)| path.into())
    }

    /// False for a project's environment that the user did not name, which may hold anything.
    fn may_run_own_programs(self) -> bool {
        self.environment.named.as_ref().is_none_or(|it| it.chosen_by != "project")
    }

    /// The environment's prefix and the active conda environment's, which may hold compilers.
    fn prefixes(self) -> impl Iterator<Item = PathBuf> {
        let own = self.environment.prefix.clone().filter(|_| self.may_run_own_programs());
        own.into_iter().chain(self.variables.folders("CONDA_PREFIX"))
    }

    /// The runner for a question, which a working compiler answers at once.
    fn asker(&self) -> Runner<'_> {
        Runner { timeout: self.runner.timeout / 4, ..self.runner }
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// The entries of `parent` whose names start with `start`, the last name first.
fn named(parent: &Path, start: &str) -> Vec<PathBuf> {
    let entries = folder::list(parent).into_iter().rev();
    entries.filter(|(name, _)| name.starts_with(start)).map(|(_, path)| path).collect()
}

/// The line of a compiler's output that names the first error.
fn first_error(output: &str) -> String {
    const SIGNS: [&str; 5] = ["error", "fatal", "cannot find", "no such file", "not found"];
    const LONGEST: usize = 240;
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty());
    let names_error = |line: &&str| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
    let line = lines().find(names_error).or_else(|| lines().next_back());
    let line = line.unwrap_or("it failed with no message");
    // The error is at the end of a long path, and nvcc's advice follows it.
    let start = line.find(": error").and_then(|end| line[..end].rfind('/')).map_or(0, |it| it + 1);
    let line = line[start..].split(" The nvcc flag").next().unwrap_or_default();
    line.chars().take(LONGEST).collect()
}

#[cfg(test)]
mod tests;
