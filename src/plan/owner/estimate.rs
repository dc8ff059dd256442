//! A rough size for a plan's download, for use before anything is resolved.

use crate::model::{Action, Toolkit};
use crate::plan::{search::Plan, step::Effect};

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

/// The bytes of the largest framework that the plan installs as wheels. Frameworks share most of
/// their libraries. `None` if the plan installs none of them.
pub fn download_estimate(plan: &Plan) -> Option<u64> {
    let megabytes = |name: &str, cuda: Toolkit| {
        let row = MEGABYTES.iter().rfind(|row| name.starts_with(row.0) && row.1 <= cuda)?;
        Some(row.2)
    };
    let is_of_wheels = |action: &Action| matches!(action, Action::Install(_));
    let steps = plan.steps.iter().filter(|step| step.actions.iter().any(is_of_wheels));
    let sizes = steps.filter_map(|step| match step.effect.as_ref()? {
        Effect::Torch(offer) => megabytes("torch", offer.build.cuda()?),
        Effect::Replace { added, cuda, .. } => megabytes(&added.name, Toolkit::new((*cuda)?, 0)),
        _ => None,
    });
    Some(sizes.max()? * 1_000_000)
}
