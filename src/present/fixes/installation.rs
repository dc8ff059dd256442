//! The words for repairing an installation, and for what cannot be judged or explained.

use crate::model::prospect::WhyUnread;
use crate::plan::remedy::{InstallationRemedy, VisualCppCopy};
use crate::present::{tools, words::short_version};

const INSTALL_VISUAL_CPP: &str =
    "install Microsoft's Visual C++ Redistributable from https://aka.ms/vc14/vc_redist.x64.exe";

pub fn phrase(remedy: &InstallationRemedy) -> String {
    match remedy {
        InstallationRemedy::OpenFolder(path) => format!("have its owner let this user read {path}"),
        InstallationRemedy::ImportSite(file) => format!("add the line `import site` to {file}"),
        InstallationRemedy::InstallTool { tool, python } => tools::how_to_get(*tool, *python),
        InstallationRemedy::DeleteAndInstall(package) => {
            format!("delete those folders, then install {package} again")
        }
        InstallationRemedy::InstallPart(requirement) => format!("install {requirement}"),
        InstallationRemedy::DeleteRemains => {
            "delete those folders; nothing imports them".to_owned()
        }
        InstallationRemedy::NewerGlibc { package, version } => format!(
            "use a system or container with glibc {} or newer, or an older release of {package}, or \
             compile it here; never replace glibc by hand",
            short_version(*version)
        ),
        InstallationRemedy::NewerLibstdcxx { is_condas: true, .. } => {
            "update the environment's copy: `conda install -c conda-forge libstdcxx-ng`".to_owned()
        }
        InstallationRemedy::NewerLibstdcxx { package, is_condas: false } => {
            format!(
                "put a newer GCC's libstdc++.so.6 first on LD_LIBRARY_PATH, or compile {package} here"
            )
        }
        InstallationRemedy::NewerVisualCpp(VisualCppCopy::System) => INSTALL_VISUAL_CPP.to_owned(),
        InstallationRemedy::NewerVisualCpp(VisualCppCopy::Conda) => {
            "update the environment's copy: `conda update vc14_runtime`".to_owned()
        }
        InstallationRemedy::NewerVisualCpp(VisualCppCopy::Private(path)) => {
            format!("{INSTALL_VISUAL_CPP}, and rename {path}, which hides it")
        }
        InstallationRemedy::InstallToolkitFile { title, with_conda } => {
            format!("install {title}{}", if *with_conda { " with conda" } else { "" })
        }
        InstallationRemedy::FromTable(words) => (*words).to_owned(),
        InstallationRemedy::LearnMore(why) => learn_more(why).to_owned(),
        InstallationRemedy::ConfirmByOwnRun => {
            "run a small program of your own on that hardware".to_owned()
        }
        InstallationRemedy::JudgeGpuAlone => {
            "name that GPU alone, to learn which builds it needs".to_owned()
        }
        InstallationRemedy::ReportFailure => {
            "read the error above; if it is about the GPU, please report it to gpucompat".to_owned()
        }
    }
}

fn learn_more(why: &WhyUnread) -> &'static str {
    match why {
        WhyUnread::NotInCatalogue | WhyUnread::OtherWheel => {
            "add --resolve, which reads the wheel from its index"
        }
        WhyUnread::BringsUnpinned(_) | WhyUnread::DependenciesNotListed => {
            "add --resolve, which has uv find the dependencies, or give a lock file"
        }
        WhyUnread::NoWheelForPlatform => {
            "choose another version, or name the Python and system with --python-version and --platform"
        }
        WhyUnread::Excluded { .. } => {
            "change one of the two versions; `gpucompat solve` finds a set"
        }
        WhyUnread::ExtrasLeftOut => "name the ones that you install, with --extra or --group",
        WhyUnread::Overwrites(_) => "keep only one of the two",
        WhyUnread::Unreadable(_) => "try again, or install it and run gpucompat there",
        WhyUnread::BuiltFromSource
        | WhyUnread::FromConda
        | WhyUnread::Line(_)
        | WhyUnread::TorchSymbols => "install it, then run gpucompat in that environment",
    }
}
