//! Chooses, from the catalogue, another release or CUDA build of a package that fits the machine.

use std::{cmp::Reverse, collections::BTreeSet};

use super::{
    cudnn,
    remedy::PackageRemedy,
    simulation::Simulation,
    step::{Effect, Step},
};
use crate::assess::{Case, fitness::Fitness};
use crate::fit::{
    package::{imports_torch, links_to_torch, plug_ins},
    wheel::package_of,
};
use crate::model::{Action, Install, Package, Provenance, Release};
use crate::tables::{catalogue, frameworks};

/// One release of a package, as the catalogue has it.
pub struct Candidate {
    /// The requirement without its version, such as `jax[cuda12]`.
    requirement: String,
    brings_cudnn: bool,
    build: &'static catalogue::Build,
}

impl Candidate {
    fn distribution(&self) -> &str {
        self.requirement.split('[').next().unwrap_or_default()
    }

    fn brings_wheels(&self) -> bool {
        self.requirement.contains('[')
    }

    /// The package as it would be installed. The code of a plug-in counts as the framework's own.
    pub fn package(&self, case: Case) -> Package {
        let package = package_of(self.build.contents(), &case.snapshot.platform().markers());
        Package { name: self.distribution().to_owned(), provenance: Provenance::Plan, ..package }
    }
}

/// The releases that this Python and glibc can install in place of `package`, the nearest first.
pub fn candidates(case: Case, package: &Package) -> Vec<Candidate> {
    let platform = case.snapshot.platform();
    let mut found = Vec::new();
    let mut add = |requirement: &str, code_in: &str, since: Option<Release>, brings_cudnn| {
        let mut builds = catalogue::installable(code_in, &platform);
        builds.retain(|build| build.version.parse().ok() >= since);
        catalogue::load_contents(&builds);
        let requirement = requirement.to_owned();
        found.extend(builds.into_iter().map(|build| Candidate {
            requirement: requirement.clone(),
            brings_cudnn,
            build,
        }));
    };
    let rows = frameworks::find(&package.name).map_or(&[][..], |row| &row.builds);
    for row in rows {
        let code_in = row.code_in.as_deref().unwrap_or(row.distribution());
        add(&row.requirement, code_in, Some(row.since), row.brings_cudnn);
    }
    if rows.is_empty() {
        add(&package.name, &package.name, None, false);
    }
    found.retain(|it| {
        let is_this =
            |part: &Package| part.name == it.build.name && it.build.is_version(&part.version);
        !case.with_plug_ins(package).any(is_this)
    });
    // The same version first, then the nearest series. A package of unknown version gets the newest.
    let series_of = |it: &Candidate| it.build.version.parse().ok().map(Release::series);
    let installed = package.release().map(Release::series);
    let series: BTreeSet<_> = found.iter().map(series_of).chain([installed]).flatten().collect();
    let position =
        |one: Option<(u32, u32)>| one.map_or(series.len(), |it| series.range(..it).count());
    found.sort_by_cached_key(|it| {
        let distance = position(series_of(it)).abs_diff(position(installed));
        (!it.build.is_version(&package.version), distance, Reverse(it.build.parsed_version()))
    });
    found
}

/// The step to the nearest release that runs here. `None` if the catalogue does not know the
/// package, or if its releases for this torch do not fit.
pub fn other_release(case: Case, package: &Package) -> Option<Step> {
    let torch = case.torch().filter(|torch| torch.cuda.is_known());
    let cuda_major = |it: &Package| it.cuda.value().map(|cuda| cuda.major);
    let mut alone = Simulation::of_torch_alone(case);
    if let Some(torch) = torch {
        alone.add(torch.clone());
    }
    // A release for a torch that has to go would be wrong tomorrow.
    if imports_torch(package)
        && torch.is_some_and(|torch| alone.fitness_of(torch) == Fitness::Unfit)
    {
        return None;
    }
    let all = candidates(case, package);
    let is_tied_to_torch = links_to_torch(package);
    let (mut best, mut apart) = (None, None);
    for candidate in &all {
        let added = candidate.package(case);
        // A build for another CUDA needs other libraries, which only an extra or torch would bring.
        let has_libraries = candidate.brings_wheels()
            || imports_torch(&added)
            || cuda_major(&added) == cuda_major(package);
        if !added.cuda.is_known() || !has_libraries || !suits_torch(&added, case.torch()) {
            continue;
        }
        let fitness = alone.fitness_of(&added);
        log::debug!("{} {} on this machine: {fitness:?}", candidate.requirement, added.version);
        // The cuDNN and NCCL wheels for two versions of CUDA overwrite one another.
        let clashes = candidate.brings_wheels()
            && torch.is_some_and(|torch| cuda_major(torch) != cuda_major(&added));
        match fitness {
            Fitness::Unfit => {}
            _ if candidate.brings_cudnn && cudnn::is_refused_by(case, &added) => {}
            _ if clashes => drop(apart.get_or_insert(candidate)),
            Fitness::Whole => return Some(install(case, package, candidate, added)),
            Fitness::InPart => drop(best.get_or_insert((candidate, added))),
        }
    }
    if let Some((candidate, added)) = best {
        return Some(install(case, package, candidate, added));
    }
    let has_builds = frameworks::find(&package.name).is_some_and(|row| !row.builds.is_empty());
    match apart {
        Some(Candidate { requirement, build, .. }) => {
            let requirement = format!("{requirement}=={}", build.version);
            Some(Step::advice(PackageRemedy::InstallApartFromTorch { requirement }))
        }
        None => (has_builds && !is_tied_to_torch)
            .then(|| Step::advice(PackageRemedy::NoPublishedBuild(package.name.clone()))),
    }
}

/// True unless the release needs another torch, or does not say which torch it was built for.
fn suits_torch(release: &Package, torch: Option<&Package>) -> bool {
    let Some(torch) = torch else { return true };
    let states_its_torch = release.requires_torch.as_ref().is_some_and(|it| !it.is_empty());
    let major = |it: &Package| it.cuda.value().map(|cuda| cuda.major);
    release.pin_against(torch.full_version()).is_none()
        && (!links_to_torch(release) || states_its_torch && major(release) == major(torch))
}

fn install(case: Case, package: &Package, candidate: &Candidate, added: Package) -> Step {
    let cuda = added.cuda.value().map_or(0, |cuda| cuda.major);
    let requirement = format!("{}=={}", candidate.requirement, added.version);
    // Naming torch makes the installer keep it, and the versions of the libraries that it pins.
    let torch = case.torch().filter(|torch| torch.cuda.is_known());
    let keep_torch = torch.map(|torch| format!("torch=={}", torch.version));
    let mut after = Simulation::of(case);
    after.add(added.clone());
    let keep_cudnn = cudnn::requirement(after.case(), cuda).filter(|_| candidate.brings_cudnn);
    let install = Install::of([requirement].into_iter().chain(keep_torch).chain(keep_cudnn));

    let old_plug_ins = plug_ins(package, &case.snapshot.software).filter(|it| it.name != "jaxlib");
    let mut removed: Vec<_> = old_plug_ins.map(|plug_in| plug_in.name.clone()).collect();
    if added.name != package.name {
        removed.push(package.name.clone());
    }
    let installer = case.snapshot.installer();
    let uninstall =
        (!removed.is_empty()).then(|| Action::Uninstall { packages: removed.clone(), installer });
    removed.push(package.name.clone());

    let remedy = PackageRemedy::InstallCudaBuild {
        package: added.name.clone(),
        version: added.version.clone(),
        cuda,
    };
    let brings_wheels = candidate.brings_wheels();
    // Without an extra, the release finds no library that its predecessor lacked.
    let loading = if brings_wheels { Vec::new() } else { lacking_libraries(package, cuda) };
    let added = Box::new(Package { loading, location: package.location.clone(), ..added });
    let effect = Effect::Replace { removed, added, cuda: brings_wheels.then_some(cuda) };
    Step::new(remedy, uninstall.into_iter().chain([install.into()])).with_effect(effect)
}

/// The package's prediction of what it loads, as far as another release for `cuda` shares it.
fn lacking_libraries(package: &Package, cuda: u32) -> Vec<crate::model::loading::Loading> {
    let is_alike =
        package.cuda.value().is_some_and(|it| it.major == cuda) && !links_to_torch(package);
    if is_alike { package.loading.clone() } else { Vec::new() }
}
