//! [`Finder`]: what a search for compilers starts from, and the places that it may look in.

use std::path::{Path, PathBuf};

use crate::binary::folder;
use crate::collect::{child::Runner, environment::Environment, host::Variables};
use crate::model::{Package, Vendor};
use crate::tables::source_builds::{SourceBuild, VendorBuild};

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
    pub(super) fn home(self) -> Option<PathBuf> {
        self.variables.first_set(&["HOME"]).map(|(_, path)| path.into())
    }

    /// False for a project's environment that the user did not name, which may hold anything.
    pub(super) fn may_run_own_programs(self) -> bool {
        self.environment.named.as_ref().is_none_or(|it| it.chosen_by != "project")
    }

    /// The environment's prefix and the active conda environment's, which may hold compilers.
    pub(super) fn prefixes(self) -> impl Iterator<Item = PathBuf> {
        let own = self.environment.prefix.clone().filter(|_| self.may_run_own_programs());
        own.into_iter().chain(self.variables.folders("CONDA_PREFIX"))
    }

    /// The runner for a question, which a working compiler answers at once.
    pub(super) fn asker(&self) -> Runner<'_> {
        Runner { timeout: self.runner.timeout / 4, ..self.runner }
    }
}

pub(super) fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// The entries of `parent` whose names start with `start`, the last name first.
pub(super) fn named(parent: &Path, start: &str) -> Vec<PathBuf> {
    let entries = folder::list(parent).into_iter().rev();
    entries.filter(|(name, _)| name.starts_with(start)).map(|(_, path)| path).collect()
}
