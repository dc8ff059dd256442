//! Steps for a message in a log that no prediction accounts for. Most come from the table.

use super::{
    builds, machine,
    remedy::{ContainerDoubt, MachineRemedy, MessageRemedy, PackageRemedy},
    step::Step,
    torch,
};
use crate::assess::{
    Assessment, Case,
    faults::Reported,
    machine::{fault_for_status, visibility::suspect_mask},
};
use crate::model::{Action, Code, Fact, Install, Origin, Package, Toolkit, Vendor};
use crate::tables::{
    cuda_wheels, frameworks,
    messages::{self, Cause},
};

pub fn steps(assessment: &Assessment, reported: &Reported) -> Vec<Step> {
    let (case, likeliest) = (assessment.case, reported.causes[0]);
    if likeliest.is_harmless() {
        return Vec::new();
    }
    // For an exception that was raised here, running gpucompat is what the user has just done.
    let is_done = |check: &str| check == "gpucompat" && case.snapshot.origin == Origin::ThisMachine;
    let check =
        reported.row.check.as_deref().filter(|it| reported.causes.len() > 1 && !is_done(it));
    let mut steps =
        Vec::from_iter(check.map(|it| Step::advice(MessageRemedy::TellCausesApart(it))));

    let other_torch = other_torch(assessment, reported);
    let has_command = other_torch.as_ref().is_some_and(|step| !step.actions.is_empty());
    steps.extend(other_torch);
    if !has_command {
        steps.extend(usual_steps(case, reported));
    } else if likeliest.code == Code::DriverTooOld {
        steps.push(Step::advice(MessageRemedy::UpgradeDriver));
    }
    steps
}

/// Another build of torch, if torch is at fault and enough is known to choose one.
fn other_torch(assessment: &Assessment, reported: &Reported) -> Option<Step> {
    let case = assessment.case;
    let torch = assessment.torch()?;
    let knows_driver = case.snapshot.machine.nvidia.api.is_known();
    let can_choose = match reported.causes[0].code {
        // If this build's machine code is known to fit, another build is no cure.
        Code::NoKernelImage => {
            case.knows_a_gpu() && (torch.package.libraries.is_empty() || torch.runs_by_jit())
        }
        Code::DriverTooOld => knows_driver && !torch.package.cuda.is_known(),
        Code::CpuOnlyBuild | Code::WrongVendorBuild => case.knows_a_gpu() || knows_driver,
        _ => false,
    };
    let vendor = torch.vendors.first().copied().or_else(|| case.vendors_present().next());
    (can_choose && reported.culprit == Some("torch"))
        .then(|| torch::other_build(case, "torch", vendor.unwrap_or(Vendor::Nvidia)))
}

fn usual_steps(case: Case, reported: &Reported) -> Vec<Step> {
    let likeliest = reported.causes[0];
    let from_table = |words, command| MessageRemedy::FromTable {
        words,
        values: reported.sighting.values.clone(),
        command,
    };
    let for_this_cause = (likeliest.fix.as_deref()).map(|words| {
        Step::new(from_table(words, likeliest.command.as_deref()), actions(case, likeliest))
    });
    if let Some(status) = likeliest.status {
        let for_status = machine::steps(case, Vendor::Nvidia, &fault_for_status(case, status));
        return for_status.into_iter().chain(for_this_cause).collect();
    }
    if let Some(step) = for_this_cause {
        return vec![step];
    }
    let for_this_code = likeliest.usual_fix().map(|words| Step::advice(from_table(words, None)));
    let wheel = reported.sighting.value("library").and_then(messages::wheel_with);
    match (likeliest.code, suspect_mask(case), wheel) {
        (Code::NoDriver, ..) => install_driver(case, reported.row.vendor.unwrap_or(Vendor::Nvidia)),
        (Code::DevicesHidden, Some((variable, value)), _) => {
            let remedy = MessageRemedy::RemoveMask { variable, value: value.to_owned() };
            vec![Step::new(remedy, [Action::unset(variable)])]
        }
        (Code::MissingLibrary, ..) if let Some(steps) = for_older_cuda(case, reported) => steps,
        (Code::MissingLibrary, _, Some(wheel)) => {
            let install =
                Step::new(MessageRemedy::InstallLibraryWheel, [Install::of([wheel]).into()]);
            [install].into_iter().chain(for_this_code).collect()
        }
        _ => for_this_code.into_iter().collect(),
    }
}

/// The steps if the missing library belongs to a CUDA that the driver cannot start. Installing that
/// library would only lead to the next error.
fn for_older_cuda(case: Case, reported: &Reported) -> Option<Vec<Step>> {
    let (library, driver) =
        (reported.sighting.value("library")?, *case.snapshot.machine.nvidia.api.value()?);
    let needed = cuda_wheels::by_file(library)?
        .cuda_for(library, Some(driver.major))
        .filter(|it| *it > driver.major)?;
    let name = reported.culprit.or(reported.sighting.raised_in.as_deref());
    // The message names a module, and it is the module's GPU build that needs the library.
    let name = name.map(|module| frameworks::gpu_build_of(module).to_owned());
    let cuda = Fact::known(Toolkit::new(needed, 0), library);
    let named = Package {
        name: name.unwrap_or_else(|| "the package".to_owned()),
        cuda,
        ..Package::default()
    };
    let package = case.snapshot.software.package(&named.name).unwrap_or(&named);
    let other_build = builds::published_cuda_build(case, package).unwrap_or_else(|| {
        let (package, driver) = (named.name.clone(), Some(driver));
        Step::advice(PackageRemedy::UseBuildForVendor { package, vendor: Vendor::Nvidia, driver })
    });
    Some(vec![other_build, Step::advice(MessageRemedy::UpgradeDriver)])
}

/// The packages that the table says to remove and to install for a cause.
fn actions(case: Case, likeliest: &Cause) -> Vec<Action> {
    let uninstall = (!likeliest.uninstall.is_empty())
        .then(|| builds::uninstall(case, likeliest.uninstall.clone()));
    let install = Install { upgrade: likeliest.upgrade, ..Install::of(&likeliest.install) };
    uninstall.into_iter().chain((!likeliest.install.is_empty()).then(|| install.into())).collect()
}

/// A text seldom says whether it comes from a container, where the cure is a different one.
fn install_driver(case: Case, vendor: Vendor) -> Vec<Step> {
    let may_be_container = case.is_excerpt() && case.snapshot.machine.host.settings.is_empty();
    let if_container = MachineRemedy::PassGpuToContainer(vendor, ContainerDoubt::IsAContainer);
    let remedies = [machine::install_driver(case, vendor)].into_iter();
    remedies.chain(may_be_container.then_some(if_container)).map(Step::advice).collect()
}
