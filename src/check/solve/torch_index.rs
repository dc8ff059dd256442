//! Looks on PyTorch's indexes for a newer torch than PyPI has for these machines.

use super::{
    attempt::{Attempt, Found},
    misfits::why_unfit,
};
use crate::collect::manifest::{Entry, Index, IndexRole, Source};
use crate::fit::wheel::package_of;
use crate::model::{Package, Release, Snapshot, Toolkit, Vendor, requirement};
use crate::tables::{frameworks::is_companion, torch_builds};

/// The builds of one index that suit the machines.
pub struct Offers {
    pub label: &'static str,
    /// The releases of torch, the newest first.
    releases: Vec<Release>,
}

/// The indexes that have a torch for these machines newer than `than`, the most promising first.
pub fn better_indexes(attempt: &Attempt, than: Option<Release>) -> Vec<Offers> {
    let platform = &attempt.platform;
    let asked: Vec<_> = attempt.manifest.entries.iter().filter(|it| it.name == "torch").collect();
    let is_allowed = |release: &Release| {
        Some(*release) > than
            && !asked.iter().any(|it| requirement::excludes(&it.specifier, &release.to_string()))
    };
    let mut snapshot =
        Snapshot { machine: attempt.machines[0].machine.clone(), ..Snapshot::default() };
    (snapshot.machine.host.glibc, snapshot.software.python.version) =
        (platform.glibc, platform.python);
    let mut found: Vec<(Offers, Option<Toolkit>)> = Vec::new();
    let offers = Vendor::ALL
        .into_iter()
        .flat_map(|vendor| torch_builds::installable(&snapshot, vendor).into_iter().rev());
    for offer in offers {
        let label = offer.build.label.as_str();
        let releases: Vec<_> =
            offer.series.releases.iter().rev().map(|it| it["torch"]).filter(is_allowed).collect();
        if releases.is_empty()
            || !offer.is_sound_for(attempt.machines.iter().flat_map(|it| it.machine.gpus()))
        {
            continue;
        }
        let contents = crate::collect::planned::table_build(&offer, platform);
        let torch: Package = package_of(&contents, &platform.markers());
        if why_unfit(torch, &attempt.machines).is_some() {
            continue;
        }
        match found.iter_mut().find(|(it, _)| it.label == label) {
            Some((known, _)) => known.releases.extend(releases),
            None => found.push((Offers { label, releases }, offer.build.cuda())),
        }
    }
    // Of two indexes with one release, take the newest CUDA that every driver fully supports.
    let driver = attempt.machines.iter().filter_map(|it| it.machine.nvidia.api.value()).min();
    found.sort_by_key(|(offers, cuda)| {
        let beyond_driver = cuda.filter(|cuda| driver.is_some_and(|it| cuda.own_driver() > *it));
        (std::cmp::Reverse(offers.releases[0]), beyond_driver, std::cmp::Reverse(*cuda))
    });
    found.into_iter().map(|(offers, _)| offers).collect()
}

/// True if another package's pin, and not the machine, keeps torch where it is.
pub fn is_pinned_by_another(attempt: &Attempt, found: &Found) -> bool {
    let Some(torch) = found.version_of("torch") else { return true };
    let pins = |it: &&Package| !is_companion(&it.name) && it.is_pinned_to_torch(torch);
    found.software.packages.items().iter().filter(pins).any(|it| {
        let newer = crate::tables::catalogue::installable(&it.name, &attempt.platform).into_iter();
        let mut newer = newer.take_while(|build| !build.is_version(&it.version));
        newer.all(|build| attempt.misfits.why(&it.name, &build.version).is_some())
    })
}

/// The same search, with torch and its companions from this index.
pub fn on_index<'a>(
    attempt: &Attempt<'a>,
    offers: &Offers,
    url: &str,
    on_pypi: Option<&Found>,
) -> Attempt<'a> {
    let mut next = attempt.clone();
    let is_of_torch = |name: &str| name == "torch" || is_companion(name);
    let indirect =
        on_pypi.into_iter().flat_map(|it| &it.resolved.entries).map(|it| it.name.as_str());
    for name in indirect.chain(["torch"]).filter(|name| is_of_torch(name)) {
        if next.manifest.entries.iter().all(|entry| entry.name != name) {
            next.manifest.entries.push(Entry { name: name.to_owned(), ..Entry::default() });
        }
    }
    for entry in next.manifest.entries.iter_mut().filter(|it| is_of_torch(&it.name)) {
        entry.source = Source::Index(url.to_owned());
        next.misfits.forget(&entry.name);
    }
    let all = torch_builds::all().iter().flat_map(|series| &series.releases).map(|it| it["torch"]);
    let (newest, oldest) = (offers.releases[0], offers.releases[offers.releases.len() - 1]);
    let gaps = all.filter(|it| (oldest..newest).contains(it) && !offers.releases.contains(it));
    let gaps: String = gaps.flat_map(|release| [",!=".to_owned(), release.to_string()]).collect();
    next.manifest.constraints.push(format!("torch>={oldest},<={newest}{gaps}"));
    // ROCm's torch needs a Triton that only its index has.
    if offers.label.starts_with("rocm") {
        next.manifest.indexes.push(Index { url: url.to_owned(), role: IndexRole::Extra });
    }
    next
}
