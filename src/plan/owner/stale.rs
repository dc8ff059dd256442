//! [`CudaMove`]: which of NVIDIA's wheels a change of CUDA's major version leaves behind.
//!
//! The old cuDNN and NCCL wheels write the same files as the new ones. Left installed, they would
//! delete the new files whenever an installer removed them.

use crate::assess::Case;
use crate::model::{Installer, Package, Release};
use crate::plan::{search::Plan, step::Effect};
use crate::tables::{
    cuda_wheels,
    frameworks::{is_companion, is_plug_in},
};

/// The first version of CUDA whose wheels have no `-cuNN` in their names.
const FIRST_WITHOUT_SUFFIX: u32 = 13;

#[derive(Debug, Clone)]
pub struct CudaMove {
    /// `None` for a move to ROCm.
    to: Option<u32>,
    /// The versions that the replaced packages were built for, and that no other package uses.
    abandoned: Vec<u32>,
    /// The wheels that a remaining package requires.
    required: Vec<String>,
    /// Each stale wheel that shares its files, with the wheel that takes its place.
    pub overwritten: Vec<(String, String)>,
}

impl CudaMove {
    pub fn of(case: Case, plan: &Plan) -> Option<Self> {
        let (mut replaced, mut target) = (Vec::<&str>::new(), None);
        for effect in plan.effects() {
            match effect {
                Effect::Torch(offer, brought_by) => {
                    replaced.extend(brought_by.iter().map(|package| package.name.as_str()));
                    let names = case.installed().iter().map(|package| package.name.as_str());
                    replaced.extend(names.filter(|name| *name == "torch" || is_companion(name)));
                    target = Some(offer.build.cuda().map(|cuda| cuda.major));
                }
                Effect::Replace { removed, cuda: Some(cuda), .. } => {
                    replaced.extend(removed.iter().map(String::as_str));
                    target = target.or(Some(Some(*cuda)));
                }
                _ => {}
            }
        }
        // A library that is installed again must lose its rival too, or the next sync would remove
        // the rival, and the library's files with it.
        let supplied: Vec<_> =
            plan.effects().flat_map(supplied_wheels).filter(|it| shares_files(it)).collect();
        let to = target.or_else(|| Some(Some(cuda_of_wheel(supplied.first()?, "")?)))?;
        // Packages that the user did not ask about need their wheels all the same.
        let whole = Case { asked: &[], ..case };
        let users = whole.packages().chain(whole.unused_packages());
        let (leaving, staying): (Vec<_>, Vec<_>) = users
            .flat_map(|package| whole.with_plug_ins(package))
            .partition(|package| replaced.contains(&package.name.as_str()));
        let major = |package: &&Package| package.cuda.value().map(|cuda| cuda.major);
        let is_abandoned =
            |old: &u32| Some(*old) != to && !staying.iter().any(|it| major(it) == Some(*old));
        let mut moved = Self {
            to,
            abandoned: leaving.iter().filter_map(major).filter(is_abandoned).collect(),
            required: staying.iter().flat_map(|it| it.requires_wheels.keys()).cloned().collect(),
            overwritten: Vec::new(),
        };
        let pair = |wheel: &Package| {
            let row = cuda_wheels::by_wheel(&wheel.name).filter(|row| row.own_folder)?;
            let is_stale = moved.leaves_behind(&wheel.name, &wheel.version);
            (is_stale && wheel.installer != Installer::Conda)
                .then_some((wheel.name.clone(), row.wheel(to?)))
        };
        moved.overwritten = case.installed().iter().filter_map(pair).collect();
        moved.overwritten.retain(|(_, new)| target.is_some() || supplied.contains(&new.as_str()));
        Some(moved)
    }

    /// True for one of NVIDIA's wheels that no GPU package needs after the move.
    pub fn leaves_behind(&self, name: &str, version: &str) -> bool {
        let Some(cuda) = cuda_of_wheel(name, version) else { return false };
        let is_displaced = shares_files(name) && self.to.is_some_and(|to| to != cuda);
        (is_displaced || self.abandoned.contains(&cuda))
            && !self.required.iter().any(|required| required == name)
    }

    /// True for a framework's plug-in for the new CUDA. The install upgrades it, so it must stay.
    pub fn keeps_plug_in(&self, name: &str) -> bool {
        is_plug_in(name) && self.to.is_some_and(|to| name.contains(&format!("cuda{to}")))
    }

    /// True for a distribution that only delivers a part of CUDA.
    pub fn is_part_of_cuda(name: &str, version: &str) -> bool {
        cuda_of_wheel(name, version).is_some()
    }
}

fn supplied_wheels(effect: &Effect) -> Vec<&str> {
    match effect {
        Effect::Supply { wheels, .. } => wheels.iter().map(|wheel| wheel.name.as_str()).collect(),
        _ => Vec::new(),
    }
}

fn shares_files(wheel: &str) -> bool {
    cuda_wheels::by_wheel(wheel).is_some_and(|row| row.own_folder)
}

/// The major version of CUDA that one of NVIDIA's wheels belongs to.
fn cuda_of_wheel(name: &str, version: &str) -> Option<u32> {
    let own_major = version.parse::<Release>().ok().map(|release| release.major);
    if name == "cuda-toolkit" {
        return own_major;
    }
    let is_library = cuda_wheels::by_wheel(name).is_some();
    let is_of_toolkit = ["nvidia-cuda-", "nvidia-nvvm"].iter().any(|it| name.starts_with(it));
    if !is_library && !is_of_toolkit {
        return None;
    }
    let by_suffix = name.rsplit_once("-cu").and_then(|(_, major)| major.parse().ok());
    by_suffix.or(if is_library { Some(FIRST_WITHOUT_SUFFIX) } else { own_major })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_parts_of_the_toolkit_have_a_cuda_version() {
        for (name, version, expected) in [
            ("nvidia-cublas-cu12", "12.4.5.8", Some(12)),
            ("nvidia-cufft", "12.0.0.61", Some(13)),
            ("nvidia-cuda-nvcc", "13.4.92", Some(13)),
            ("cuda-toolkit", "12.9.1", Some(12)),
            ("nvidia-ml-py", "13.580.82", None),
            ("nvidia-dali-cuda120", "1.50", None),
        ] {
            assert_eq!(cuda_of_wheel(name, version), expected, "{name}");
        }
    }
}
