//! Keeps cuDNN at a release that still has code for an older GPU.

use super::{
    remedy::LibraryRemedy,
    step::{Effect, Step},
};
use crate::assess::Case;
use crate::fit::package::required_cudnn;
use crate::model::{Device, Install, Installer, Library, Package, Vendor, requirement};
use crate::tables::cuda_wheels::{self, Cutoff};

/// The release that dropped one of the machine's GPUs, if this version of CUDA has an earlier one.
fn cutoff(case: Case, cuda: u32) -> Option<&'static Cutoff> {
    let cutoff = cuda_wheels::by_stem("cudnn")?.cutoff.as_ref()?;
    let is_dropped = |gpu: &Device| gpu.capability().is_some_and(|it| cutoff.drops(it));
    let mut in_use = case.gpus(Vendor::Nvidia).iter().filter(|gpu| !case.is_display_gpu(gpu));
    (cuda == cutoff.cuda && in_use.any(is_dropped)).then_some(cutoff)
}

/// The wheel, and a specifier that suits the GPUs and every package that requires the wheel.
fn wheel_below(case: Case, cutoff: &Cutoff) -> Option<(String, String)> {
    let wheel = cuda_wheels::by_stem("cudnn")?.wheel(cutoff.cuda);
    let users = || case.installed().iter().filter(|it| it.requires_wheels.contains_key(&wheel));
    let floor = users().filter_map(|user| Some(required_cudnn(user)?.1)).max();
    if floor >= Some(cutoff.release) {
        return None;
    }
    let is_pin = |specifier: &&String| {
        requirement::is_plain(specifier)
            && requirement::exact(specifier).is_some_and(|pin| !pin.operator().is_star())
    };
    let pin = users().map(|user| &user.requires_wheels[&wheel]).find(is_pin).cloned();
    let (major, minor) = cutoff.release.series();
    let from = floor.map_or_else(|| major.to_string(), |floor| floor.to_string());
    let range = format!(">={},<{major}.{minor}", from.trim_end_matches(".0"));
    Some((wheel, pin.unwrap_or(range)))
}

/// True if the GPUs need an older cuDNN than the package allows.
pub fn is_refused_by(case: Case, package: &Package) -> bool {
    let cutoff = package.cuda.value().and_then(|cuda| cutoff(case, cuda.major));
    cutoff.zip(required_cudnn(package)).is_some_and(|(cutoff, (_, floor))| floor >= cutoff.release)
}

/// The requirement to add to an install that would otherwise bring too new a cuDNN.
pub fn requirement(case: Case, cuda: u32) -> Option<String> {
    let (wheel, specifier) = wheel_below(case, cutoff(case, cuda)?)?;
    Some(wheel + &specifier)
}

/// The step for a package whose cuDNN, of which `library` is a part, has dropped a GPU. `None` if
/// an older cuDNN is no cure.
pub fn older(case: Case, package: &Package, library: &Library) -> Option<Step> {
    let cuda = case.with_plug_ins(package).find_map(|part| part.cuda.value())?.major;
    let cutoff = cutoff(case, cuda).filter(|_| library.file_name().contains("cudnn"))?;
    let (wheel, specifier) = wheel_below(case, cutoff)?;
    let holds_it = |it: &&Package| it.libraries.iter().any(|own| std::ptr::eq(own, library));
    let remedy = LibraryRemedy::UseOlderCudnn { before: cutoff.release };
    match case.installed().iter().find(holds_it) {
        Some(owner) if owner.name == wheel && owner.installer != Installer::Conda => {
            let install = Install::of([format!("{wheel}{specifier}")]);
            Some(Step::new(remedy, [install.into()]).with_effect(Effect::OlderWheel(wheel)))
        }
        // A copy inside the package changes only with the package.
        Some(owner) if owner.name == package.name => None,
        _ => Some(Step::advice(remedy)),
    }
}
