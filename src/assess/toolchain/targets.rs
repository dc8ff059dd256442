//! Rules for the architectures to build for: the user's list if it serves, or else the GPUs' own.

use super::{job::Job, obstacle::Obstacle};
use crate::assess::environment::toolkit_needed;
use crate::fit::{self, Fit, Loader};
use crate::model::{
    Arch, ComputeCapability, CudaTarget, Device, GfxTarget, Image, Suffix, Target, Vendor,
    group_alike, toolchain::Kit,
};
use crate::tables::{
    cuda_releases, nvidia_gpus,
    source_builds::{Spelling, VendorBuild},
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Targets {
    pub images: Vec<Image>,
    /// The list as the build's variable takes it. Empty if there is no target.
    pub list: String,
}

pub fn judge<'a>(job: Job<'a>, kit: Option<&Kit>, found: &mut Vec<Obstacle<'a>>) -> Targets {
    let Some(how) = job.how() else { return Targets::default() };
    // A toolkit that torch refuses will be replaced, so its limits are beside the point.
    let kit =
        kit.filter(|_| !found.iter().any(|it| matches!(it, Obstacle::KitForOtherTorch { .. })));
    let choice = Choice { job, how, kit };
    let given = job.variable(how.variable.as_ref());
    let given = given.filter(|it| how.after.is_none() && *it != "native");
    let mut of_own = Vec::new();
    let own = choice.for_gpus(&mut of_own);
    let Some(given) = given else {
        found.extend(of_own);
        if job.gpus().is_empty() {
            let has_default = !job.row().uses_torch
                || !how.targets.is_empty() && how.spelling == Spelling::Digits;
            found.push(if has_default { Obstacle::NoGpuToLoadOn } else { Obstacle::NoTargets });
        }
        return own;
    };
    found.extend(job.gpus().is_empty().then_some(Obstacle::NoGpuToLoadOn));
    match choice.read(given).and_then(|images| choice.check(images)) {
        Ok(images) => Targets { images, list: given.to_owned() },
        Err(obstacle) => {
            // If no list would serve, the user's is not what is at fault.
            found.extend(if of_own.is_empty() { vec![obstacle] } else { of_own });
            own
        }
    }
}

#[derive(Clone, Copy)]
struct Choice<'a, 'b> {
    job: Job<'a>,
    how: &'static VendorBuild,
    kit: Option<&'b Kit>,
}

impl<'a> Choice<'a, '_> {
    /// For each model of GPU, the newest machine code that the package, torch and nvcc all allow.
    fn for_gpus(self, found: &mut Vec<Obstacle<'a>>) -> Targets {
        let mut images = Vec::new();
        for gpus in group_alike(self.job.gpus()) {
            let loader = Loader::of(&self.job.snapshot.machine);
            let mut allowed = self.candidates(gpus[0]);
            allowed.retain(|it| {
                fit::fit(it, &gpus[0].arch, Loader { force_ptx: false, ..loader }) == Fit::Native
            });
            let kit = self.kit.and_then(|kit| kit.version.clone().ok());
            match (allowed.iter().filter(|it| self.kit_knows(it)).max(), kit) {
                (Some(image), _) => images.push(image.clone()),
                (None, Some(kit)) if !allowed.is_empty() => {
                    let needs = toolkit_needed(gpus[0], kit);
                    found.push(Obstacle::KitLacksGpu { kit, gpus, needs });
                }
                _ => found
                    .push(Obstacle::NoTargetFor { gpus, by_torch: self.how.targets.is_empty() }),
            }
        }
        images.sort();
        images.dedup();
        let list = images.iter().map(|it| self.spell(it)).collect::<Vec<_>>().join(";");
        Targets { images, list }
    }

    fn candidates(self, gpu: &Device) -> Vec<Image> {
        if !self.how.targets.is_empty() {
            return self.how.targets.clone();
        }
        match &gpu.arch {
            Arch::Gfx(it) => vec![Target::Amdgpu(GfxTarget::new(&it.processor)).into()],
            Arch::Cuda(own) => {
                let known =
                    nvidia_gpus::all().iter().filter(|it| !it.tegra).map(|it| it.capability);
                let all = known.chain([*own]).filter(|it| self.torch_knows(&it.to_string()));
                let image = |capability: ComputeCapability| {
                    let is_exact = self.how.exact_majors.contains(&capability.major);
                    let suffix = if is_exact { Suffix::Exact } else { Suffix::None };
                    Target::Sass(CudaTarget { capability, suffix }).into()
                };
                all.map(image).collect()
            }
        }
    }

    fn torch_knows(self, entry: &str) -> bool {
        let known = self.job.builder().map_or(&[][..], |it| &it.architectures);
        known.is_empty() || known.iter().any(|it| it == entry)
    }

    fn kit_knows(self, image: &Image) -> bool {
        let Some((kit, target)) = self.kit.zip(image.target.cuda()) else { return true };
        let by_table = || {
            let gpu = Device::new(0, "", Arch::Cuda(target.capability));
            kit.version.as_ref().ok().and_then(|it| toolkit_needed(&gpu, *it)).is_none()
        };
        kit.capabilities.as_ref().map_or_else(by_table, |it| it.contains(&target.capability))
    }

    fn spell(self, image: &Image) -> String {
        match (image.target.cuda().map(|it| it.capability), self.how.spelling) {
            (Some(it), Spelling::Dotted) => it.to_string(),
            (Some(it), Spelling::Digits) => format!("{}{}", it.major, it.minor),
            (None, _) => image.target.to_string(),
        }
    }

    /// The code that the user's list would give.
    fn read(self, list: &str) -> Result<Vec<Image>, Obstacle<'a>> {
        if !self.how.targets.is_empty() {
            // Such a package picks out the entries that it and nvcc know, and ignores the rest.
            let entries: Vec<_> = list
                .split(';')
                .map(|it| it.trim_end_matches("+PTX").trim_end_matches('a'))
                .collect();
            let is_named = |it: &&Image| entries.contains(&self.spell(it).trim_end_matches('a'));
            return Ok(self
                .how
                .targets
                .iter()
                .filter(is_named)
                .filter(|it| self.kit_knows(it))
                .cloned()
                .collect());
        }
        let names = self.job.builder().into_iter().flat_map(|it| &it.named_architectures);
        let list =
            names.fold(list.replace(' ', ";"), |list, (name, value)| list.replace(name, value));
        let mut images = Vec::new();
        for entry in list.split(';') {
            let unknown = |by_torch| Obstacle::UnknownTarget { entry: entry.to_owned(), by_torch };
            let of_entry = self.read_entry(entry).ok_or_else(|| unknown(true))?;
            if !of_entry.iter().all(|it| self.kit_knows(it)) {
                return Err(unknown(false));
            }
            images.extend(of_entry);
        }
        Ok(images)
    }

    /// `8.6`, `9.0a+PTX` or `gfx942`.
    fn read_entry(self, entry: &str) -> Option<Vec<Image>> {
        if self.job.vendor() == Vendor::Amd {
            return Some(vec![Target::Amdgpu(entry.parse().ok()?).into()]);
        }
        let name = entry.strip_suffix("+PTX").unwrap_or(entry);
        let number = name.trim_end_matches(['a', 'f']);
        let suffix = match &name[number.len()..] {
            "" => Suffix::None,
            "f" => Suffix::Family,
            _ => Suffix::Exact,
        };
        let capability: ComputeCapability =
            number.parse().ok().filter(|_| self.torch_knows(name))?;
        let target = CudaTarget { capability, suffix };
        let version = self.kit.and_then(|kit| kit.version.as_ref().ok());
        let isa = cuda_releases::all().iter().find(|it| Some(&it.cuda) == version).map(|it| it.ptx);
        let ptx = (name != entry).then_some(Image { isa, ..Target::Ptx(target).into() });
        Some([Target::Sass(target).into()].into_iter().chain(ptx).collect())
    }

    fn check(self, images: Vec<Image>) -> Result<Vec<Image>, Obstacle<'a>> {
        let loader = Loader::of(&self.job.snapshot.machine);
        for gpus in group_alike(self.job.gpus()) {
            let fit = fit::predict(&images, &gpus[0].arch, loader);
            if !fit.runs() {
                return Err(Obstacle::TargetsMiss { gpus, fit });
            }
        }
        Ok(images)
    }
}
