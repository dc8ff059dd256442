//! Finds the compilers that a build would use, asks them what they are, and tries them.
//!
//! A [`Finder`] gives the `Site`, the `Toolchain` in use and the machine's other toolkits and
//! compilers. [`Trial`] builds a tiny kernel in a temporary folder. Every program runs in a child
//! process with a deadline, and nothing is imported.

mod compiler;
mod finder;
mod kit;
mod memory;
mod output;
mod torch;
mod trial;

use std::path::Path;

pub use super::child::Runner;
use super::{packages, tools};
use crate::binary::folder;
use crate::model::toolchain::{Site, Toolchain};
pub use finder::Finder;
use finder::text;
pub use trial::Trial;

const CONDA_PROGRAMS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// The variables that the rules read, besides those that a package's row names.
const READ: [&str; 2] = ["CPATH", "TORCH_DONT_CHECK_COMPILER_ABI"];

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
}

#[cfg(test)]
mod tests;
