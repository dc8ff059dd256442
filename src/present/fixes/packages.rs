//! The words for changes to the installed packages.

use crate::assess::Case;
use crate::model::{Setting, Vendor};
use crate::plan::{
    Leftover,
    remedy::{Harmless, PackageRemedy, SpecialTorch, ToolkitChoice, TorchChange},
};
use crate::present::tools;
use crate::present::words::{Words, list, list_some};
use crate::tables::{flags, jetpack::JetPack};

const MOST_PACKAGES_NAMED: usize = 4;

pub fn phrase(words: Words, remedy: &PackageRemedy) -> String {
    let case = words.case;
    let torch = case.torch().map(|torch| (torch.version.as_str(), torch.full_version()));
    let (torch_release, torch_build) = torch.unwrap_or_default();
    match remedy {
        PackageRemedy::InstallTorch(change) => {
            let names: Vec<_> =
                change.versions.iter().map(|(name, it)| format!("{name} {it}")).collect();
            let with = if names.len() > 1 {
                format!(" with {}", list(&names[1..]))
            } else {
                String::new()
            };
            let torch = format!("the {} build of {}{with}", change.label, names[0]);
            match &change.brought_by {
                Some((name, version)) => format!("install {name} {version}, and {torch}"),
                None => format!("install {torch}"),
            }
        }
        PackageRemedy::InstallDriverBeforeTorch(vendor) => format!(
            "install the {vendor} driver, then run gpucompat again to learn which {} build of torch fits",
            vendor.platform()
        ),
        PackageRemedy::KeepSpecialTorch(special) => special_torch(*special),
        PackageRemedy::UseBuildForJetPack { package, jetpack } => for_jetpack(package, jetpack),
        PackageRemedy::BuildTorchFromSource { package, vendor } => {
            from_source(case, package, *vendor)
        }
        PackageRemedy::InstallCompanion { package, version } => {
            format!("install {package} {version}, which goes with torch {torch_build}")
        }
        PackageRemedy::InstallMissingTorch { specifier } => format!("install torch{specifier}"),
        PackageRemedy::InstallCudaBuild { package, version, cuda } => {
            format!("install {package} {version} for CUDA {cuda}")
        }
        PackageRemedy::NoPublishedBuild(package) => {
            format!("no published build of {package} that we know fits this machine")
        }
        PackageRemedy::InstallApartFromTorch { requirement } => {
            format!(
                "install {requirement} in an environment of its own: here it would replace torch's libraries"
            )
        }
        PackageRemedy::UseBuildForVendor { package, vendor, driver } => {
            let version = driver.map(|api| format!(" {}.x", api.major)).unwrap_or_default();
            format!("use a build of {package} for {}{version}", vendor.platform())
        }
        PackageRemedy::UseBuildForGpu { package, arch, builds_with_torch } => {
            let flag = if *builds_with_torch {
                flags::torch_variable([arch])
            } else {
                flags::compiler_flag(arch)
            };
            format!("use a build of {package} with code for this GPU, or build it with {flag}")
        }
        PackageRemedy::UseBuildForTorch(package) => format!(
            "install a build of {package} for torch {torch_build}, compile it here, or give it an \
             environment of its own"
        ),
        PackageRemedy::UseBuildForNewTorch(package) => {
            format!("replace torch first, then install a build of {package} for the new torch")
        }
        PackageRemedy::InstallReleaseForTorch(package) => {
            format!("install the release of {package} for torch {torch_release}, if there is one")
        }
        PackageRemedy::Upgrade { package, release } => {
            format!("upgrade {package} to {release} or later")
        }
        PackageRemedy::CompileWithCuda(package) => {
            format!("compile {package} with CUDA, which needs the toolkit")
        }
        PackageRemedy::CompileForTorch(package) => {
            format!("compile {package} for this torch, which needs the CUDA toolkit")
        }
        PackageRemedy::MatchPlugIn { plug_in, core } => {
            format!("install {plug_in} in the version of {core}")
        }
        PackageRemedy::ReinstallDamaged => {
            "check that this user may read it; if so, it is damaged: install it again".to_owned()
        }
        PackageRemedy::Reinstall(package) => format!("install {package} again"),
        PackageRemedy::KeepOneRival { rivals, kept } => match kept {
            Some(kept) => format!("remove {}, then install {kept} alone", list(rivals)),
            None => "remove both, then install the one that you use".to_owned(),
        },
        PackageRemedy::SeparateEnvironments(users) => {
            format!("give {} an environment each", list(users))
        }
        PackageRemedy::UseToolkit(choice) => {
            let toolkit = toolkit(*choice);
            format!("set CUDA_HOME to the toolkit of {toolkit}; {}", tools::CAN_BUILD_HINT)
        }
        PackageRemedy::ReplacePtxas { variable, needs } => {
            format!("set {variable} to the ptxas of {}", toolkit(*needs))
        }
        PackageRemedy::RestartPython => restart_python(case).to_owned(),
        PackageRemedy::NothingToDo(harmless) => nothing_to_do(*harmless).to_owned(),
    }
}

/// What the user must still do after a change of torch. Packages in `leaves` are named there.
pub fn after_torch(words: Words, change: &TorchChange, leaves: &[Leftover]) -> Vec<String> {
    let still_fails = |name: &&String| leaves.iter().any(|it| it.package.as_ref() == Some(name));
    let stranded: Vec<_> = change.stranded.iter().filter(|name| !still_fails(name)).collect();
    let rebuild = (!stranded.is_empty()).then(|| {
        format!(
            "rebuild or reinstall what was built for the old torch: {}",
            list_some(&stranded, MOST_PACKAGES_NAMED)
        )
    });
    let restart = words.case.in_notebook().then(|| restart_python(words.case).to_owned());
    rebuild.into_iter().chain(restart).collect()
}

/// Clauses that complete "this": "breaks vllm's requirement torch==2.16.0".
pub fn harm_of_torch(change: &TorchChange) -> Vec<String> {
    let pins: Vec<_> = change
        .broken_pins
        .iter()
        .map(|(name, pin)| format!("{name}'s requirement torch{pin}"))
        .collect();
    let breaks =
        (!pins.is_empty()).then(|| format!("breaks {}", list_some(&pins, MOST_PACKAGES_NAMED)));
    let replaces = (!change.disturbed.is_empty()).then(|| {
        format!(
            "replaces NVIDIA libraries used by {}",
            list_some(&change.disturbed, MOST_PACKAGES_NAMED)
        )
    });
    breaks.into_iter().chain(replaces).collect()
}

pub fn restart_python(case: Case) -> &'static str {
    if case.is(Setting::Colab) {
        "restart the session (Runtime > Restart session)"
    } else if case.in_notebook() {
        "restart the kernel"
    } else {
        "restart Python"
    }
}

fn for_jetpack(package: &str, jetpack: &JetPack) -> String {
    let place = jetpack.builds_from.as_ref().map(|address| format!(" (see {address})"));
    format!(
        "install a build of {package} for JetPack {}{}; PyPI's builds for Arm are for servers",
        jetpack.name,
        place.unwrap_or_default()
    )
}

fn special_torch(special: SpecialTorch) -> String {
    match special {
        SpecialTorch::Jetson(jetpack) => return for_jetpack("torch", jetpack),
        SpecialTorch::Checkout => "rebuild this checkout of torch for this GPU and driver",
        SpecialTorch::NvidiaContainer => {
            "NVIDIA built this torch for its container image: keep it, and choose an image that \
             supports this GPU and driver"
        }
        SpecialTorch::ThirdParty => {
            "this torch is not one of PyTorch's own builds: get one for this GPU and driver from \
             whoever built it"
        }
    }
    .to_owned()
}

fn from_source(case: Case, package: &str, vendor: Vendor) -> String {
    let python = case.snapshot.software.python.version;
    let python =
        python.map(|it| format!(" and Python {}.{}", it.major, it.minor)).unwrap_or_default();
    let build = match vendor {
        Vendor::Nvidia => "build it from source",
        Vendor::Amd => "use one of AMD's own builds, or build it",
    };
    let flag = match case.gpus(vendor) {
        [] => String::new(),
        gpus => format!(" with {}", flags::torch_variable(gpus.iter().map(|gpu| &gpu.arch))),
    };
    format!("no published build of {package} that we know fits this machine{python}: {build}{flag}")
}

fn toolkit(choice: ToolkitChoice) -> String {
    match choice {
        ToolkitChoice::Exactly(cuda) => format!("CUDA {cuda}"),
        ToolkitChoice::Major(major) => format!("CUDA {major}"),
        ToolkitChoice::Range(needs) => tools::range(needs),
    }
}

fn nothing_to_do(harmless: Harmless) -> &'static str {
    match harmless {
        Harmless::DisplayGpu => "nothing to do, unless a program is to run on that GPU",
        Harmless::EitherCopy => "nothing to do: the copy on disk serves both versions of CUDA",
        Harmless::Jit => {
            "nothing to do: the driver caches the result; raise CUDA_CACHE_MAXSIZE if every start is slow"
        }
        Harmless::MinorVersion => {
            "nothing to do, unless a program asks for a feature of the newer driver (error 36 or 222)"
        }
        Harmless::MissingFeature => "nothing to do, unless a program asks for one of these",
    }
}
