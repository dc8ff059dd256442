//! Rules for libraries that the loader cannot find, or finds in a copy that does not fit.

use crate::assess::{
    case::Case,
    faults::{FirstStep, LibraryFault},
    judged::JudgedPackage,
    problem::{Fault, Impact, Problem},
};
use crate::fit::package::required_cudnn;
use crate::model::{
    Package, Release,
    loading::{Found, Helped, LoadFailure, Loading, Moment, Unmet},
};
use crate::tables::frameworks;

pub fn judge<'a>(case: Case<'a>, judged: &JudgedPackage<'a>) -> Vec<Problem<'a>> {
    let package = judged.package;
    let mut problems = Vec::new();
    for loader in case.with_plug_ins(package) {
        for loading in judged.loadings(loader) {
            let is_optional = if loading.may_be_optional {
                !case.was_asked_for(package)
            } else {
                loading.is_in_try
            };
            for (fault, impact) in faults(case, loader, loading, is_optional) {
                problems.push(Problem::new(Fault::Library { package, loader, fault }, impact));
            }
        }
    }
    problems
}

fn faults<'a>(
    case: Case<'a>,
    package: &'a Package,
    loading: &'a Loading,
    is_optional: bool,
) -> Vec<(LibraryFault<'a>, Impact)> {
    let impact_of = |unmet: &Unmet| {
        let for_some_features = is_optional || unmet.moment == Moment::SomeFeatures;
        if for_some_features { Impact::Limits } else { Impact::Stops }
    };
    let mut faults = Vec::new();
    for impact in [Impact::Stops, Impact::Limits] {
        let is_missing = |unmet: &&Unmet| {
            matches!(unmet.problem, LoadFailure::Missing { .. }) && impact_of(unmet) == impact
        };
        let libraries: Vec<_> = loading.unmet.iter().filter(is_missing).collect();
        if !libraries.is_empty() {
            faults.push((LibraryFault::Missing { libraries, is_optional }, impact));
        }
    }
    for unmet in &loading.unmet {
        if let LoadFailure::Lacks { winner, symbols } = &unmet.problem {
            faults.push((LibraryFault::Shadowed { unmet, winner, symbols }, impact_of(unmet)));
        }
    }
    if !loading.unmet.iter().any(|unmet| unmet.name.contains("cudnn")) {
        faults.extend(loading.math_libraries.iter().find_map(|it| old_cudnn(case, package, it)));
    }
    let help = loading.helped.as_ref().and_then(|helped| needs_help(package, helped));
    faults.extend(help.map(|fault| (fault, Impact::None)));
    faults
}

/// torch, JAX and TensorFlow refuse a cuDNN older than the one that they were built with.
fn old_cudnn<'a>(
    case: Case<'a>,
    package: &Package,
    winner: &'a Found,
) -> Option<(LibraryFault<'a>, Impact)> {
    let row = frameworks::find(&package.name)?;
    if !row.checks_cudnn || !winner.name.contains("cudnn") {
        return None;
    }
    let (wheel, oldest_allowed) = required_cudnn(package)?;
    let is_too_old = |version: &str| {
        version.parse::<Release>().is_ok_and(|release| release.series() < oldest_allowed.series())
    };
    if !is_too_old(winner.version.as_deref()?) {
        return None;
    }
    let fitting_wheel = (case.snapshot.software.package(wheel))
        .filter(|wheel| !is_too_old(&wheel.version) && wheel.overwritten != Some(true));
    let check_disabled_by =
        row.skips_cudnn_check.as_deref().filter(|name| case.variable(name) == Some("1"));
    let impact = if check_disabled_by.is_some() { Impact::Limits } else { Impact::Stops };
    Some((
        LibraryFault::OldCudnn { winner, oldest_allowed, fitting_wheel, check_disabled_by },
        impact,
    ))
}

fn needs_help<'a>(package: &Package, helped: &'a Helped) -> Option<LibraryFault<'a>> {
    let row = frameworks::find(&package.name);
    let first_step = FirstStep::of(helped.by, row.and_then(|row| row.preloader(package.release())));
    // A known package with no preloading call does the search itself. An unknown one may not.
    let searches_by_itself = row.is_some() && first_step.is_none();
    (!searches_by_itself && !helped.libraries.is_empty())
        .then_some(LibraryFault::NeedsHelp { libraries: &helped.libraries, first_step })
}
