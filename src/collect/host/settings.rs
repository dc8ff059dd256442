//! Detects each `Setting` that the machine runs in: a container, WSL, Colab, Kaggle, Jetson or
//! Slurm.

use super::{root::Root, variables::Variables};
use crate::model::Setting;

const JETSON_RELEASE: &str = "/etc/nv_tegra_release";
const BOARD: &str = "/proc/device-tree/compatible";

/// The major release of Jetson Linux: 36 for `# R36 (release), REVISION: 4.7`.
pub fn jetson_linux(root: Root<'_>) -> Option<u32> {
    root.text(JETSON_RELEASE)?.strip_prefix("# R")?.split([' ', '.']).next()?.parse().ok()
}

pub fn detect(root: Root<'_>, variables: &Variables) -> Vec<Setting> {
    let has_file = |paths: &[&str]| paths.iter().any(|path| root.has(path));
    let has_variable = |names: &[&str]| names.iter().any(|name| variables.get(name).is_some());
    let mentions = |path, words: &[&str]| {
        let text = root.text(path).unwrap_or_default().to_lowercase();
        words.iter().any(|word| text.contains(word))
    };
    let apptainer = has_file(&["/.singularity.d"])
        || has_variable(&["APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"]);
    let container = apptainer
        || has_file(&["/.dockerenv", "/run/.containerenv"])
        || has_variable(&["container", "KUBERNETES_SERVICE_HOST", "ENROOT_PID"])
        || mentions("/proc/1/cgroup", &["/docker", "/kubepods", "/lxc"]);
    let wsl = mentions("/proc/sys/kernel/osrelease", &["microsoft", "wsl"]);
    // Kaggle's image keeps Colab's variables. `/kaggle` proves nothing, since Colab can have it too.
    let kaggle = has_variable(&["KAGGLE_KERNEL_RUN_TYPE", "KAGGLE_URL_BASE"]);
    let colab =
        !kaggle && has_variable(&["COLAB_RELEASE_TAG", "COLAB_GPU", "COLAB_BACKEND_VERSION"]);
    // Grace, the processor of NVIDIA's Arm servers, is a Tegra by name.
    let jetson = (has_file(&[JETSON_RELEASE]) || mentions(BOARD, &["nvidia,tegra"]))
        && !mentions(BOARD, &["nvidia,tegra241"]);
    let slurm = has_variable(&["SLURM_JOB_ID", "SLURM_CONF"])
        || has_file(&["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf"])
        || (!wsl && variables.which("srun").is_some());
    [
        (Setting::Container, container),
        (Setting::Apptainer, apptainer),
        (Setting::Wsl, wsl),
        (Setting::Colab, colab),
        (Setting::Kaggle, kaggle),
        (Setting::Jetson, jetson),
        (Setting::Slurm, slurm),
    ]
    .into_iter()
    .filter_map(|(setting, applies)| applies.then_some(setting))
    .collect()
}
