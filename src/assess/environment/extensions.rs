//! Rules for a package that was built for another torch, and for a plug-in for another JAX.

use crate::assess::{
    case::Case,
    doubt::{Doubt, Reason},
    faults::{EnvironmentFault, TorchMismatch},
    judged::JudgedPackage,
    problem::{Fault, Impact, Problem},
};
use crate::fit::package::links_to_torch;
use crate::model::{
    Package, Provenance, Vendor,
    loading::{LoadFailure, Moment, Unmet},
};
use crate::tables::{
    cuda_wheels,
    frameworks::{self, is_companion, is_torch_library},
    torch_builds,
};

pub fn judge<'a>(case: Case<'a>, judged: &JudgedPackage<'a>) -> Option<Problem<'a>> {
    against_torch(case, judged).or_else(|| refused_plug_in(case, judged))
}

/// Without the files, a release for another torch can be neither cleared nor convicted.
pub fn doubt_about<'a>(problem: &Problem<'a>) -> Option<Doubt<'a>> {
    match problem.fault {
        Fault::Extension { package, mismatch: TorchMismatch::Release(_), .. } => {
            Some(Doubt::about(package, Reason::from(problem)))
        }
        _ => None,
    }
}

/// The surest sign that the package does not go with the installed torch.
fn against_torch<'a>(case: Case<'a>, judged: &JudgedPackage<'a>) -> Option<Problem<'a>> {
    let (package, torch) = (judged.package, case.torch()?);
    if judged.is_torch() {
        return None;
    }
    let unmet = || judged.loadings(package).flat_map(|loading| &loading.unmet);
    let is_tied_to_torch = || is_companion(&package.name) || links_to_torch(package);
    let mismatch = (unmet().find_map(other_platform))
        .or_else(|| unmet().find_map(other_symbols))
        .or_else(|| other_cuda(package, torch, unmet()))
        .or_else(|| no_library_for(package, torch))
        .or_else(|| other_release(package, torch))
        .or_else(|| {
            let breaks_pin = package.pin_against(torch.full_version()).is_some();
            (breaks_pin && is_tied_to_torch()).then_some(TorchMismatch::Pin)
        })?;
    let is_in_try = judged.loadings(package).any(|loading| loading.is_in_try);
    let impact = match mismatch {
        TorchMismatch::Platform { .. }
        | TorchMismatch::Symbols { .. }
        | TorchMismatch::Cuda { .. }
            if is_in_try =>
        {
            Impact::Limits
        }
        TorchMismatch::Platform { unmet, .. } | TorchMismatch::Symbols { unmet, .. } => {
            if unmet.moment == Moment::SomeFeatures { Impact::Limits } else { Impact::Stops }
        }
        TorchMismatch::Cuda { .. } | TorchMismatch::NoLibraryFor { .. } => Impact::Stops,
        TorchMismatch::Release(_) => Impact::Limits,
        TorchMismatch::Pin => Impact::None,
    };
    Some(Problem::new(Fault::Extension { package, torch, mismatch }, impact))
}

/// An older bitsandbytes, which falls back to the CPU without a library for exactly torch's CUDA.
fn no_library_for<'a>(package: &Package, torch: &Package) -> Option<TorchMismatch<'a>> {
    let row = frameworks::find(&package.name)?;
    let (prefix, cured_in) = (row.library_for_torch.as_ref()?, row.takes_nearest_library_from?);
    let of_torch = *torch.cuda.value()?;
    let has = |start: String| package.libraries.iter().any(|it| it.file_name().starts_with(&start));
    let lacks_it = has(format!("{prefix}cuda"))
        && !has(format!("{prefix}cuda{}{}", of_torch.major, of_torch.minor));
    (lacks_it && package.release()? < cured_in && package.forced_builds.is_empty())
        .then_some(TorchMismatch::NoLibraryFor { of_torch, cured_in })
}

/// A CUDA extension beside a CPU or ROCm torch, or the reverse.
fn other_platform(unmet: &Unmet) -> Option<TorchMismatch<'_>> {
    let needs = unmet.vendor_in_name()?;
    is_torch_library(&unmet.name).then_some(TorchMismatch::Platform { unmet, needs })
}

fn other_symbols(unmet: &Unmet) -> Option<TorchMismatch<'_>> {
    let LoadFailure::TorchLacks { symbols, cxx11_in_extension, cxx11_in_torch } = &unmet.problem
    else {
        return None;
    };
    let cxx11_in_extension = cxx11_in_extension.filter(|is_new| *cxx11_in_torch == Some(!is_new));
    Some(TorchMismatch::Symbols { unmet, symbols, cxx11_in_extension })
}

/// Two CUDA runtimes can share a process, but torchvision and torchaudio refuse to.
fn other_cuda<'a>(
    package: &Package,
    torch: &Package,
    mut unmet: impl Iterator<Item = &'a Unmet>,
) -> Option<TorchMismatch<'a>> {
    let (built_for, of_torch) = (*package.cuda.value()?, *torch.cuda.value()?);
    let minor_matters = frameworks::find(&package.name)
        .and_then(|row| row.checks_cuda_minor_before)
        .zip(package.release())
        .is_some_and(|(end, release)| release < end && package.full_version().contains("+cu"));
    if built_for == of_torch || built_for.major == of_torch.major && !minor_matters {
        return None;
    }
    let is_runtime =
        |unmet: &&Unmet| cuda_wheels::by_file(&unmet.name).is_some_and(|row| row.stem == "cudart");
    let lost_runtime = if is_companion(&package.name) {
        None
    } else if links_to_torch(package) {
        Some(unmet.find(is_runtime)?)
    } else {
        return None;
    };
    Some(TorchMismatch::Cuda { built_for, of_torch, minor_matters, lost_runtime })
}

/// Compares a companion from a text or a table with torch by the table of releases, since it has no files.
fn other_release<'a>(package: &Package, torch: &Package) -> Option<TorchMismatch<'a>> {
    if !matches!(package.provenance, Provenance::Text | Provenance::Table) {
        return None;
    }
    let stable_from = frameworks::find(&package.name)?.stable_abi_from?;
    let version = package.release()?;
    let installed = torch_builds::release(&torch.version)?.1["torch"];
    let mut releases = torch_builds::all().iter().flat_map(|series| &series.releases);
    let paired = releases.find(|versions| versions.get(&package.name) == Some(&version))?["torch"];
    let differs = version < stable_from && paired.series() != installed.series();
    differs.then_some(TorchMismatch::Release(paired))
}

/// JAX ignores a CUDA plug-in whose version is not jaxlib's.
fn refused_plug_in<'a>(case: Case<'a>, judged: &JudgedPackage<'a>) -> Option<Problem<'a>> {
    let (package, software) = (judged.package, &case.snapshot.software);
    let rule = frameworks::find(&package.name)?.lockstep.as_ref()?;
    let core = software.package(&rule.core)?;
    let wanted = core.release()?;
    let is_refused = |plug_in: &Package| plug_in.release().is_some_and(|it| !rule.fits(wanted, it));
    let mut installed = rule.plug_ins.iter().filter_map(|name| software.package(name));
    let plug_in = installed.clone().next()?;
    let fault = Fault::Environment(EnvironmentFault::RefusedPlugIn { package, plug_in, core });
    (judged.vendors.contains(&Vendor::Nvidia) && installed.all(is_refused))
        .then(|| Problem::new(fault, Impact::Stops))
}
