//! Steps for a damaged installation, a system that is too old, a missing compiler or file of the
//! toolkit, and a release that is known not to work on a GPU.

use super::{
    builds,
    remedy::{InstallationRemedy, PackageRemedy, ToolkitChoice, VisualCppCopy},
    step::{Effect, Repaired, Step},
};
use crate::assess::{Case, faults::InstallationFault};
use crate::model::{
    Install, Installer, Package,
    installation::{Damage, SystemNeed},
};
use crate::tables::{
    compile_needs::{CompileNeed, Wheel},
    frameworks,
};

pub fn step(case: Case, package: &Package, fault: &InstallationFault) -> Step {
    let name = package.name.clone();
    match fault {
        InstallationFault::Damaged(damage) => match damage[0] {
            Damage::UnreadableFolder { path, .. } => {
                Step::advice(InstallationRemedy::OpenFolder(path.clone()))
            }
            // Nothing says which version or build it was.
            Damage::Remains { .. } => Step::advice(InstallationRemedy::DeleteAndInstall(name)),
            // A core such as jaxlib has plug-ins that follow its version, so it stays.
            Damage::Partner { name: partner, installed: Some(version), .. }
                if is_core(package, partner) =>
            {
                install_part(case, package, format!("{name}=={version}"))
            }
            Damage::Partner { name, specifier, .. } => {
                install_part(case, package, format!("{name}{specifier}"))
            }
            _ => {
                let step = builds::reinstall(package, PackageRemedy::Reinstall(name.clone()));
                let effect =
                    (!step.actions.is_empty()).then_some(Effect::Repair(name, Repaired::Files));
                step.with_effect(effect)
            }
        },
        InstallationFault::Remains(_) => Step::advice(InstallationRemedy::DeleteRemains),
        InstallationFault::SystemTooOld(need) if need.is_glibc() => {
            Step::advice(InstallationRemedy::NewerGlibc { package: name, version: need.version })
        }
        InstallationFault::SystemTooOld(need) if need.is_visual_cpp() => {
            Step::advice(InstallationRemedy::NewerVisualCpp(visual_cpp_copy(case, need)))
        }
        InstallationFault::SystemTooOld(need) => {
            let prefix = case.snapshot.software.python.prefix.as_deref();
            let is_condas = prefix.is_some_and(|prefix| need.provider.starts_with(prefix));
            Step::advice(InstallationRemedy::NewerLibstdcxx { package: name, is_condas })
        }
        InstallationFault::CannotCompile { need, wheel } => supply_file(case, package, need, wheel),
        InstallationFault::LacksTool { tool, .. } => {
            let python = case.snapshot.software.python.version;
            Step::advice(InstallationRemedy::InstallTool { tool: *tool, python })
        }
        InstallationFault::UnfitNvcc { needs, .. } => {
            Step::advice(PackageRemedy::UseToolkit(ToolkitChoice::Range(*needs)))
        }
        InstallationFault::NvccTooNew { driver, .. } => {
            Step::advice(PackageRemedy::UseToolkit(ToolkitChoice::Major(driver.major)))
        }
        InstallationFault::BadPair(row) => Step::advice(InstallationRemedy::FromTable(&row.fix)),
    }
}

fn visual_cpp_copy(case: Case, need: &SystemNeed) -> VisualCppCopy {
    let (python, path) = (&case.snapshot.software.python, &need.provider);
    let is_in_conda = python.owner.as_ref().is_some_and(|owner| owner.conda.is_some())
        && python.prefix.as_ref().is_some_and(|prefix| path.starts_with(prefix))
        && !path.contains("site-packages");
    if need.newest_provided == SystemNeed::ABSENT || path.to_lowercase().contains("system32") {
        VisualCppCopy::System
    } else if is_in_conda {
        VisualCppCopy::Conda
    } else {
        VisualCppCopy::Private(path.clone())
    }
}

/// True if `partner` is the compiled core that the package's plug-ins must match.
fn is_core(package: &Package, partner: &str) -> bool {
    let lockstep = frameworks::find(&package.name).and_then(|row| row.lockstep.as_ref());
    lockstep.is_some_and(|lockstep| lockstep.core == partner)
}

fn install_part(case: Case, package: &Package, requirement: String) -> Step {
    let install = Install::of([&requirement]);
    let remedy = InstallationRemedy::InstallPart(requirement);
    if !builds::is_from_pypi(case, package) {
        return Step::advice(remedy);
    }
    Step::new(remedy, [install.into()])
        .with_effect(Effect::Repair(package.name.clone(), Repaired::Files))
}

fn supply_file(case: Case, package: &Package, need: &'static CompileNeed, wheel: &Wheel) -> Step {
    let with_conda = package.installer == Installer::Conda;
    let remedy = InstallationRemedy::InstallToolkitFile { title: &need.title, with_conda };
    if with_conda {
        return Step::advice(remedy);
    }
    let install =
        builds::with_extra(case, package).unwrap_or_else(|| Install::of([&wheel.requirement]));
    Step::new(remedy, [install.into()])
        .with_effect(Effect::Repair(package.name.clone(), Repaired::CompileFile))
}
