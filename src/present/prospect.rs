//! The words for software that is not installed yet.

use super::words::list_some;
use crate::assess::Case;
use crate::model::{Platform, Provenance};
use crate::tables::catalogue;

const MOST_NAMED: usize = 3;

/// "Python 3.12 on linux-x86_64".
pub fn platform(platform: &Platform) -> String {
    let python = platform.python.map(|it| format!("Python {}.{} on ", it.major, it.minor));
    python.unwrap_or_default() + &platform.name()
}

/// What the verdict supposes about the installation.
pub fn assumptions(case: Case) -> Vec<String> {
    let Some(prospect) = case.prospect() else { return Vec::new() };
    let mut assumptions = vec![platform(&prospect.platform)];
    if !prospect.other_extras.is_empty() {
        assumptions.push(format!("{} left out", list_some(&prospect.other_extras, MOST_NAMED)));
    }
    if !prospect.not_followed.is_empty() {
        let packages = list_some(&prospect.not_followed, MOST_NAMED);
        assumptions.push(format!("no other GPU package comes with {packages} (--resolve checks)"));
    }
    let from_table = case.installed().iter().filter(|it| it.provenance == Provenance::Table);
    let from_table: Vec<_> = from_table.map(|it| format!("{} {}", it.name, it.version)).collect();
    if !from_table.is_empty() {
        let builds = list_some(&from_table, MOST_NAMED);
        assumptions.push(format!("{builds} as our table lists, not read from a wheel"));
    }
    if !prospect.assumed_newest.is_empty() {
        let mut newest: Vec<_> = prospect.assumed_newest.iter().collect();
        newest.sort_by_key(|(name, _)| (name.starts_with("nvidia-"), !name.contains("cudnn")));
        let named: Vec<_> = newest.iter().map(|(name, it)| format!("{name} {it}")).collect();
        let (packages, date) = (list_some(&named, MOST_NAMED), catalogue::date());
        assumptions.push(format!("{packages}, which nothing pins (the newest on {date})"));
    }
    assumptions
}
