//! Rules for rivals: two distributions that write the same files. Their names alone show it.

use crate::assess::{
    assessment::Assessment,
    faults::EnvironmentFault,
    problem::{Fault, Impact, Problem},
};
use crate::fit::package::is_vendor_package;
use crate::model::Package;
use crate::tables::{cuda_wheels, frameworks};

pub fn judge<'a>(assessment: &Assessment<'a>) -> Vec<Problem<'a>> {
    let installed = assessment.case.installed().iter();
    let known: Vec<_> = installed.filter(|it| frameworks::is_of_interest(&it.name)).collect();
    let mut problems = Vec::new();
    for (position, &one) in known.iter().enumerate() {
        for &other in &known[position + 1..] {
            // In two folders, one distribution only hides the other.
            if other.location != one.location || !frameworks::are_rivals(&one.name, &other.name) {
                continue;
            }
            let rule = if is_vendor_package(one) { rival_wheels } else { rival_builds };
            if let Some((fault, impact)) = rule(assessment, [one, other]) {
                problems.push(Problem::new(Fault::Environment(fault), impact));
            }
        }
    }
    problems
}

/// Two builds of one framework, such as `onnxruntime` and `onnxruntime-gpu`.
fn rival_builds<'a>(
    assessment: &Assessment<'a>,
    pair: [&'a Package; 2],
) -> Option<(EnvironmentFault<'a>, Impact)> {
    if pair.iter().all(|package| assessment.judged(package).is_none()) {
        return None;
    }
    let is_cpu =
        |package: &Package| frameworks::find(&package.name).is_some_and(|row| row.cpu_only);
    let has_error =
        |package: &Package| assessment.errors().any(|it| it.package_name() == Some(&package.name));
    let cuda_major = |package: &Package| package.cuda.value().map(|cuda| cuda.major);
    let of_torch = assessment.case.torch().and_then(cuda_major);
    let best = pair.into_iter().max_by_key(|build| {
        (!is_cpu(build), !has_error(build), cuda_major(build) == of_torch, cuda_major(build))
    })?;
    // A GPU build that was installed over the CPU build works, until either is upgraded.
    let works = best.overwritten == Some(false)
        && pair.iter().any(|build| is_cpu(build) && build.overwritten == Some(true));
    let impact = if works { Impact::Limits } else { Impact::Stops };
    Some((EnvironmentFault::RivalBuilds { pair, best }, impact))
}

/// One library for two versions of CUDA. Either often serves, and `libraries` reports when not.
fn rival_wheels<'a>(
    assessment: &Assessment<'a>,
    pair: [&'a Package; 2],
) -> Option<(EnvironmentFault<'a>, Impact)> {
    let case = assessment.case;
    let user_of = |wheel: &Package| {
        let mut users = assessment.packages.iter().flat_map(|it| case.with_plug_ins(it.package));
        users.find(|user| uses(user, wheel))
    };
    let users: Vec<_> =
        pair.into_iter().filter_map(|wheel| Some((wheel, user_of(wheel)?))).collect();
    if users.is_empty() && !case.asked.is_empty() {
        return None;
    }
    let is_harmless = users.iter().all(|(wheel, _)| wheel.overwritten == Some(false))
        && pair.iter().any(|wheel| wheel.overwritten.is_some());
    let either_serves = either_serves(assessment, pair);
    // Programs start NCCL only to use several GPUs.
    let is_idle = pair[0].name.contains("nccl") && case.snapshot.machine.gpus().count() <= 1;
    if (either_serves || is_idle)
        && case.is_hosted()
        && pair.iter().all(|wheel| wheel.preinstalled.is_some())
    {
        return None;
    }
    let impact = if is_harmless || either_serves { Impact::None } else { Impact::Limits };
    Some((EnvironmentFault::RivalWheels { pair, users, either_serves }, impact))
}

/// True if the library needs no other part of CUDA, the driver starts the copy on disk, and no
/// package misses a symbol in that copy.
fn either_serves(assessment: &Assessment, pair: [&Package; 2]) -> bool {
    let Some(row) = cuda_wheels::by_wheel(&pair[0].name) else { return false };
    let driver = assessment.case.snapshot.machine.nvidia.api.value();
    let starts = |wheel: &Package| {
        let major = wheel.name.rsplit_once("-cu").and_then(|(_, major)| major.parse().ok());
        major.zip(driver).is_none_or(|(major, driver): (u32, _)| major <= driver.major)
    };
    let loadings = assessment.case.packages().flat_map(|package| &package.loading);
    let mut unmet = loadings.flat_map(|loading| &loading.unmet);
    row.stands_alone
        && pair.iter().all(|wheel| wheel.provenance.has_files())
        && pair.into_iter().filter(|wheel| wheel.overwritten != Some(true)).all(starts)
        && !unmet.any(|it| it.name.contains(&row.stem))
}

/// True if the package requires the wheel. With no metadata, its CUDA version has to tell.
fn uses(package: &Package, wheel: &Package) -> bool {
    if package.provenance.has_files() {
        return package.requires_wheels.contains_key(&wheel.name);
    }
    package.cuda.value().is_some_and(|cuda| wheel.name.ends_with(&format!("-cu{}", cuda.major)))
}
