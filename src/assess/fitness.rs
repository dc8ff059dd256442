//! Whether a build suits a machine's GPUs and driver, whatever else its environment lacks. Choosing
//! among releases and comparing two of them both ask this.

use super::{
    assessment::Assessment,
    faults::{InstallationFault, LibraryFault},
    problem::{Fault, Impact, Problem},
};
use crate::model::Package;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fitness {
    Whole,
    /// It runs, but without some kernels.
    InPart,
    /// It fails, or may.
    Unfit,
}

impl Problem<'_> {
    /// True for a fault that comes with these releases, and that no added library would cure.
    pub fn is_of_release(&self) -> bool {
        matches!(
            self.fault,
            Fault::Build(..)
                | Fault::Extension { .. }
                | Fault::Library {
                    fault: LibraryFault::Shadowed { .. } | LibraryFault::OldCudnn { .. },
                    ..
                }
                | Fault::Installation { fault: InstallationFault::BadPair(_), .. }
        )
    }
}

impl<'a> Assessment<'a> {
    /// The faults and remarks that come with the package's release.
    pub fn faults_of_release(&self, package: &Package) -> impl Iterator<Item = &Problem<'a>> {
        let of_package =
            self.problems.iter().filter(move |it| it.package_name() == Some(&package.name));
        of_package.filter(|problem| problem.is_of_release())
    }

    pub fn fitness_of(&self, package: &Package) -> Fitness {
        let Some(judged) = self.judged(package) else { return Fitness::Unfit };
        let impacts: Vec<_> = self.faults_of_release(package).map(|it| it.impact).collect();
        let is_in_doubt = judged
            .cells
            .iter()
            .any(|cell| cell.runs_by.is_none() && !self.case.is_display_gpu(cell.gpu));
        if is_in_doubt || impacts.contains(&Impact::Stops) {
            Fitness::Unfit
        } else if impacts.contains(&Impact::Limits) {
            Fitness::InPart
        } else {
            Fitness::Whole
        }
    }
}
