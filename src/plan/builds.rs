//! Steps that replace a package's build: with another published one, or by compiling it.

use super::{
    cudnn, releases,
    remedy::{Harmless, PackageRemedy},
    step::Step,
    torch,
};
use crate::assess::{
    Case, Impact, Problem,
    faults::{BuildFault, KernelGap},
};
use crate::fit::package::{builds, links_to_torch};
use crate::model::{Action, Device, Install, Installer, Os, Package, Release, Vendor};
use crate::tables::{
    frameworks::{self, is_companion},
    torch_builds,
};

/// The step for a build that does not suit the GPUs or the driver.
pub fn step(case: Case, problem: &Problem, package: &Package, fault: &BuildFault) -> Step {
    let nothing = |harmless| Step::advice(PackageRemedy::NothingToDo(harmless));
    if let BuildFault::MathLibrary { library, .. } = fault
        && problem.is_error()
        && let Some(step) = cudnn::older(case, package, library)
    {
        return step;
    }
    let (vendor, gpu) = match (fault, problem.gpus.first()) {
        (BuildFault::MinorVersionCompat(_), _) => return nothing(Harmless::MinorVersion),
        (BuildFault::Kernels { gap: KernelGap::Jit(_), .. }, _) => return nothing(Harmless::Jit),
        _ if problem.impact == Impact::StopsDisplayGpu => return nothing(Harmless::DisplayGpu),
        (
            BuildFault::WrongVendor { present: vendor, .. }
            | BuildFault::CpuOnly { usable: vendor, .. },
            _,
        ) => (*vendor, None),
        (_, Some(gpu)) if !is_laptop_radeon(case, gpu) => (gpu.vendor, Some(*gpu)),
        _ => (Vendor::Nvidia, None),
    };
    other_build(case, package, vendor, gpu)
}

/// True for an integrated Radeon beside an NVIDIA card, which is the GPU that the user meant.
fn is_laptop_radeon(case: Case, gpu: &Device) -> bool {
    gpu.vendor == Vendor::Amd && case.is_integrated(gpu) && case.has_gpu_of(Vendor::Nvidia)
}

fn other_build(case: Case, package: &Package, vendor: Vendor, gpu: Option<&Device>) -> Step {
    let name = package.name.clone();
    let moves_with_torch = name == "torch" || is_companion(&name) && case.torch().is_some();
    if moves_with_torch && package.is_in_environment() {
        return torch::other_build(case, &name, vendor);
    }
    if let Some(jetpack) = case.jetpack_with_own_builds()
        && frameworks::find(&name).is_some()
    {
        return Step::advice(PackageRemedy::UseBuildForJetPack { package: name, jetpack });
    }
    if vendor == Vendor::Nvidia
        && let Some(step) = published_cuda_build(case, package)
    {
        return step;
    }
    Step::advice(match (gpu, vendor) {
        (Some(gpu), _) => PackageRemedy::UseBuildForGpu {
            package: name,
            arch: gpu.arch.clone(),
            builds_with_torch: package.requires_torch.is_some() || links_to_torch(package),
        },
        (None, Vendor::Nvidia) => {
            let driver = case.snapshot.machine.nvidia.api.value().copied();
            PackageRemedy::UseBuildForVendor { package: name, vendor, driver }
        }
        (None, Vendor::Amd) => {
            PackageRemedy::UseBuildForVendor { package: name, vendor, driver: None }
        }
    })
}

/// True if pip may replace the package with a wheel from PyPI.
pub fn is_from_pypi(case: Case, package: &Package) -> bool {
    package.installer != Installer::Conda
        && !package.editable
        && !package.version.contains('+')
        && case.jetpack_with_own_builds().is_none()
}

/// Another CUDA build or release from PyPI. `None` if we know no way to get one.
pub fn published_cuda_build(case: Case, package: &Package) -> Option<Step> {
    let name = &package.name;
    if !is_from_pypi(case, package) || name == "torch" || is_companion(name) {
        return None;
    }
    let row = frameworks::find(name);
    let has_cuda_build =
        builds(package, &case.snapshot.software).iter().any(|it| it.cuda.is_some());
    if row.is_some_and(|row| row.builds.is_empty() && row.cpu_without_code) && !has_cuda_build {
        return rebuild(package, PackageRemedy::CompileWithCuda(name.clone()));
    }
    let is_replaceable =
        package.is_in_environment() || row.is_some_and(|row| !row.builds.is_empty());
    releases::other_release(case, package).filter(|_| is_replaceable)
}

/// Another release for a package whose own cannot run here, whatever code it has.
pub fn instead_of_release(case: Case, package: &Package) -> Option<Step> {
    let vendor = case.vendors_present().next()?;
    Some(other_build(case, package, vendor, None)).filter(|step| !step.actions.is_empty())
}

/// Removes packages with the environment's own installer.
pub fn uninstall(case: Case, packages: Vec<String>) -> Action {
    Action::Uninstall { packages, installer: case.snapshot.installer() }
}

/// The step for an extension that was built for another torch. torch itself stays.
pub fn for_torch(case: Case, package: &Package, torch: &Package) -> Step {
    let name = package.name.clone();
    let known_way = if is_companion(&name) {
        torch::matching_companion(case, package, torch)
    } else {
        rebuild(package, PackageRemedy::CompileForTorch(name.clone()))
    };
    known_way
        .or_else(|| published_cuda_build(case, package).filter(|step| !step.actions.is_empty()))
        .or_else(|| release_for_torch(case, package, torch))
        .unwrap_or_else(|| Step::advice(PackageRemedy::UseBuildForTorch(name)))
}

/// Installs at least this release. We do not know what code it has, so the step has no effect.
pub fn upgrade(case: Case, package: &Package, release: Release) -> Step {
    let install = Install::of([format!("{}>={release}", package.name)]);
    let remedy = PackageRemedy::Upgrade { package: package.name.clone(), release };
    Step::new(remedy, is_from_pypi(case, package).then(|| install.into()))
}

/// Has the installer look for a release of a known extension that allows this torch.
fn release_for_torch(case: Case, package: &Package, torch: &Package) -> Option<Step> {
    // PyPI's extensions are built for PyPI's torch.
    let are_both_from_pypi = is_from_pypi(case, package)
        && is_from_pypi(case, torch)
        && torch.provenance.has_files()
        && case.snapshot.machine.host.os == Os::Linux;
    let name = &package.name;
    let is_pinned_elsewhere = package.pin_against(torch.full_version()).is_some();
    (are_both_from_pypi && is_pinned_elsewhere && frameworks::find(name).is_some()).then(|| {
        let requirements = [name.clone(), format!("torch=={}", torch.version)];
        let install = Install { only_binary: Some(name.clone()), ..Install::of(requirements) };
        Step::new(PackageRemedy::InstallReleaseForTorch(name.clone()), [install.into()])
    })
}

/// Compiles the installed version again, if the table says how. It may fail, so it has no effect.
fn rebuild(package: &Package, remedy: PackageRemedy) -> Option<Step> {
    if package.installer == Installer::Conda || package.editable {
        return None;
    }
    let recipe = frameworks::find(&package.name)?.rebuild.as_ref()?;
    let action = Action::Rebuild {
        requirement: format!("{}=={}", package.name, package.version.split('+').next()?),
        variables: recipe.variables.clone(),
        options: recipe.options.clone(),
    };
    Some(Step::new(remedy, [action]))
}

/// Installs the same version again. It is only advice if no index is known to have that version.
pub fn reinstall(package: &Package, remedy: PackageRemedy) -> Step {
    let (name, version) = (&package.name, &package.version);
    let is_of_torch = name == "torch" || is_companion(name);
    let label = if is_of_torch { torch::published_label(version) } else { None };
    let is_on_an_index = label.is_some()
        || !version.contains('+') && version.starts_with(|c: char| c.is_ascii_digit());
    if package.editable || package.installer == Installer::Conda || !is_on_an_index {
        return Step::advice(remedy);
    }
    let index = label.map(torch_builds::index_of);
    let install = Install { index, reinstall: true, ..Install::of([format!("{name}=={version}")]) };
    Step::new(remedy, [install.into()])
}

/// Installs the package's own extra that brings all of NVIDIA's wheels for it. `None` if it has
/// none, or if torch has wheels here that the extra might replace.
pub fn with_extra(case: Case, package: &Package) -> Option<Install> {
    let row = frameworks::find(&package.name)?;
    let (extra, has_extra) = (row.extra.as_ref()?, package.release() >= row.extra_since);
    let torch_has_wheels = case.torch().is_some_and(|torch| !torch.requires_wheels.is_empty());
    let with_extra = format!("{}[{extra}]=={}", package.name, package.version);
    let older_cudnn = package.cuda.value().and_then(|cuda| cudnn::requirement(case, cuda.major));
    (has_extra && !torch_has_wheels)
        .then(|| Install::of([with_extra].into_iter().chain(older_cudnn)))
}
