//! The sentence of `diff`.

use super::words::list_some;
use crate::model::{Arch, Verdict, diff::Diff};
use crate::tables::nvidia_gpus;

const MOST_GPUS_NAMED: usize = 6;

/// "drops ...; needs driver 580, was 525". `kept` counts the architectures that both sides run on.
pub fn summary(diff: &Diff, kept: usize) -> String {
    let mut clauses = Vec::new();
    if !diff.dropped.is_empty() {
        let is_everything =
            kept == 0 && diff.added.is_empty() && diff.dropped.len() > MOST_GPUS_NAMED;
        let gpus = if is_everything { "every GPU".to_owned() } else { cards(diff.dropped.iter()) };
        clauses.push(format!("drops {gpus}"));
    }
    let rises = &diff.newer_drivers;
    if let (Some(new), Some(old)) =
        (rises.iter().map(|it| it.new).max(), rises.iter().map(|it| it.old).min())
    {
        let on = if rises.len() < kept {
            format!(" on {}", cards(rises.iter().map(|it| &it.arch)))
        } else {
            String::new()
        };
        let least = rises.iter().map(|it| it.new).min().unwrap_or(new);
        let needed = if least == new { new.to_string() } else { format!("{least} to {new}") };
        clauses.push(format!("needs driver {needed}{on}, was {old}"));
    }
    if clauses.is_empty() {
        clauses.push(
            match diff.verdict {
                Verdict::Unknown => {
                    "drops no GPU or driver that we can tell, but not all of it could be judged"
                }
                _ => "drops no GPU and no driver",
            }
            .to_owned(),
        );
    }
    if !diff.added.is_empty() {
        clauses.push(format!("adds {}", cards(diff.added.iter())));
    }
    format!("The change {}.", clauses.join("; "))
}

pub fn no_gpu_build(package: &str) -> String {
    format!("{package} now runs only on the CPU")
}

/// "GTX 1080 (sm_61) and V100 (sm_70)": one well-known product for each architecture.
fn cards<'a>(architectures: impl DoubleEndedIterator<Item = &'a Arch>) -> String {
    let card = |arch: &Arch| match arch {
        Arch::Cuda(capability) => nvidia_gpus::find(*capability)
            .and_then(|row| row.products.first())
            .map_or_else(|| arch.to_string(), |product| format!("{product} ({arch})")),
        Arch::Gfx(_) => arch.to_string(),
    };
    // The newest are the likeliest to be in use.
    list_some(&architectures.rev().map(card).collect::<Vec<_>>(), MOST_GPUS_NAMED)
}
