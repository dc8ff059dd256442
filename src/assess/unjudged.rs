//! Lists what was named or found and cannot be judged, so that silence is not taken for `runs`.

use super::{
    assessment::Assessment,
    doubt::{Doubt, Reason},
    faults::Unjudged,
    problem::{Fault, Impact, Problem},
};
use crate::model::{Maker, OtherGpu, group_alike, prospect::Unread};
use crate::tables::cuda_wheels;

pub fn judge(assessment: &mut Assessment) {
    let case = assessment.case;
    let mut found = Vec::new();
    for judged in &assessment.packages {
        if let Some(accelerator) = &judged.package.accelerator {
            found.push((Unjudged::Build { package: judged.package, accelerator }, Vec::new()));
        }
    }
    // On a real machine, a GPU that no package is for is simply unused. A named GPU is a question.
    let uses_a_gpu = assessment.packages.iter().any(|judged| !judged.cells.is_empty());
    if case.snapshot.assumed.gpus && uses_a_gpu {
        for gpus in group_alike(case.snapshot.machine.gpus()) {
            if assessment.packages.iter().all(|judged| judged.cell_on(gpus[0]).is_none()) {
                found.push((Unjudged::NoBuildForGpu, gpus));
            }
        }
    }
    found.extend(other_gpus(assessment).map(|gpu| (Unjudged::OtherGpu(gpu), Vec::new())));
    let folders = &case.snapshot.software.unreadable_folders;
    found.extend(folders.iter().map(|folder| (Unjudged::Folder(folder), Vec::new())));
    let unread = case.prospect().into_iter().flat_map(|it| &it.unjudged);
    let is_asked = |it: &&Unread| {
        case.asked.is_empty()
            || case.asked.contains(&it.name)
            || cuda_wheels::by_wheel(&it.name).is_some()
    };
    found.extend(unread.filter(is_asked).map(|it| (Unjudged::Unread(it), Vec::new())));

    for (what, gpus) in found {
        let package = match what {
            Unjudged::Unread(unread) => case.packages().find(|it| it.name == unread.name),
            _ => what.package(),
        };
        let problem = Problem::new(Fault::Unjudged(what), Impact::Limits).on(&gpus);
        let reason = Reason::from(&problem);
        assessment.doubts.push(match package {
            Some(package) => Doubt::about(package, reason),
            None => Doubt::general(reason),
        });
        assessment.problems.push(problem);
    }
}

/// The Intel and Apple GPUs that the user named, or that are all that a package could use.
fn other_gpus<'a>(assessment: &Assessment<'a>) -> impl Iterator<Item = &'a OtherGpu> + use<'a> {
    let case = assessment.case;
    let is_only_choice = !assessment.packages.is_empty() && case.vendors_present().next().is_none();
    let mut names = std::collections::HashSet::new();
    case.snapshot.machine.host.other_gpus.iter().filter(move |gpu| {
        // Most computers with no GPU to speak of have Intel's integrated graphics.
        let is_for_compute = gpu.maker == Maker::Apple || !gpu.integrated;
        (case.snapshot.assumed.gpus || is_only_choice && is_for_compute) && names.insert(&gpu.name)
    })
}
