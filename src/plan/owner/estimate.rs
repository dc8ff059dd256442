//! A rough size for a plan's download, for use before anything is resolved.

use super::{route::Route, wish::Wish};
use crate::model::{Platform, Toolkit};
use crate::plan::{search::Plan, step::Effect};
use crate::tables::catalogue;

/// The megabytes of a framework with all that it requires, from the first version of CUDA that each
/// row names. Summed from PyPI's wheels for Linux on x86-64, on 2026-12-29.
const MEGABYTES: [(&str, Toolkit, u64); 11] = [
    ("torch", Toolkit::new(11, 0), 2300),
    ("torch", Toolkit::new(12, 0), 3000),
    ("torch", Toolkit::new(12, 8), 4100),
    ("torch", Toolkit::new(13, 0), 3100),
    ("jax", Toolkit::new(12, 0), 3700),
    ("jax", Toolkit::new(13, 0), 2600),
    ("tensorflow", Toolkit::new(12, 0), 4200),
    ("cupy", Toolkit::new(12, 0), 1900),
    ("cupy", Toolkit::new(13, 0), 1200),
    ("onnxruntime", Toolkit::new(12, 0), 2000),
    ("onnxruntime", Toolkit::new(13, 0), 1500),
];

/// The bytes of the largest framework that the plan installs, since frameworks share most of their
/// libraries. Without one, the bytes of the plan's own wheels, if the catalogue has them all.
pub fn download_estimate(plan: &Plan, route: &Route) -> Option<u64> {
    if route.installs.is_empty() || !route.conda.is_empty() {
        return None;
    }
    let with_libraries = |name: &str, cuda: Toolkit| {
        let row = MEGABYTES.iter().rfind(|row| name.starts_with(row.0) && row.1 <= cuda)?;
        Some(row.2 * 1_000_000)
    };
    let frameworks = plan.effects().filter_map(|effect| match effect {
        Effect::Torch(offer, _) => with_libraries("torch", offer.build.cuda()?),
        Effect::Replace { added, cuda, .. } => {
            with_libraries(&added.name, Toolkit::new((*cuda)?, 0))
        }
        _ => None,
    });
    let platform =
        Platform::of(&route.snapshot.machine.host, route.snapshot.software.python.version);
    let of_wheel = |wish: Wish| {
        let version = wish.specifier.strip_prefix("==").filter(|_| wish.extras.is_empty())?;
        Some(catalogue::find(&wish.name, version, &platform)?.file_for(&platform)?.size)
    };
    frameworks.max().or_else(|| route.fetched().map(of_wheel).sum())
}
