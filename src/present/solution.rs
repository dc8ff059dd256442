//! The words of `solve`.

use super::{
    headline, prospect,
    shell::Shell,
    words::{Words, list, list_some, short_version},
};
use crate::assess::Case;
use crate::model::{Action, Platform, Release, Snapshot, Verdict, requires::Required};

const MOST_NAMED: usize = 4;

/// What keeps a package from its newest release.
pub enum Hold<'a> {
    /// The user's own specifier.
    Asked(&'a str),
    /// The newest release's fault, in words.
    Misfit(&'a str),
    NoWheel(&'a Platform),
    Glibc(Release),
    /// The newest release has this requirement.
    Needs(Required),
    RequiredBy(&'a str, Required),
    Others,
}

pub fn why_held(hold: &Hold) -> String {
    match hold {
        Hold::Asked(specifier) => format!("you asked for {specifier}"),
        Hold::Misfit(why) => (*why).to_owned(),
        Hold::NoWheel(platform) => format!("it has no wheel for {}", prospect::platform(platform)),
        Hold::Glibc(glibc) => format!("it needs glibc {}", short_version(*glibc)),
        Hold::Needs(it) => format!("it needs {}{}", it.name, it.specifier),
        Hold::RequiredBy(other, it) => format!("{other} needs {}{}", it.name, it.specifier),
        Hold::Others => {
            "the other requirements rule it out, or it needs a package that has no wheel".to_owned()
        }
    }
}

/// A change to the question.
pub enum Relaxation<'a> {
    Versions(&'a [&'a str]),
    /// Another name for the same framework, such as `cupy-cuda12x[ctk]` for `cupy`.
    Distribution(&'a str),
    Driver(u32),
    Python(Release),
    /// Holds the machine's version.
    Glibc(Release),
}

/// `gives` holds the names and versions that the change leads to.
pub fn relaxation(relaxation: &Relaxation, gives: &[(&str, &str)]) -> String {
    let change = match relaxation {
        Relaxation::Versions(names) => {
            format!("allow other versions of {}", list_some(names, MOST_NAMED))
        }
        Relaxation::Distribution(requirement) => return format!("ask for {requirement}"),
        Relaxation::Driver(branch) => format!("upgrade the driver to {branch}"),
        Relaxation::Python(python) => format!("use Python {}.{}", python.major, python.minor),
        Relaxation::Glibc(glibc) => {
            format!("use a system with a newer glibc than {}", short_version(*glibc))
        }
    };
    if gives.is_empty() { change } else { format!("{change}, which gives {}", versions(gives)) }
}

pub fn or_last_resort(relaxations: Vec<String>, machines: &[Snapshot]) -> Vec<String> {
    if !relaxations.is_empty() {
        return relaxations;
    }
    let gpus = if models(machines).len() > 1 {
        "solve for each kind of GPU alone"
    } else {
        "use another GPU"
    };
    vec![format!(
        "ask for fewer packages, {gpus}, use the vendor's own builds, or build from source; no other version, driver or Python that we tried helps"
    )]
}

fn versions(packages: &[(&str, &str)]) -> String {
    let named: Vec<_> =
        packages.iter().map(|(name, version)| format!("{name} {version}")).collect();
    list_some(&named, MOST_NAMED)
}

fn models(machines: &[Snapshot]) -> Vec<String> {
    let gpus = machines.iter().flat_map(|it| it.machine.gpus());
    let mut names: Vec<_> = gpus.map(|gpu| format!("the {}", gpu.short_name())).collect();
    names.sort();
    names.dedup();
    names
}

fn places(machines: &[Snapshot]) -> String {
    let gpus = list(models(machines));
    if machines.len() > 1 { format!("all {} machines, with {gpus}", machines.len()) } else { gpus }
}

pub fn found(verdict: Verdict, packages: &[(&str, &str)], machines: &[Snapshot]) -> String {
    let (set, places) = (versions(packages), places(machines));
    let set = if packages.is_empty() { "that of the newest releases".to_owned() } else { set };
    match verdict {
        Verdict::Runs => format!("The newest set that runs on {places} is {set}."),
        _ => format!(
            "The newest set with no known fault on {places} is {set}, but not all of it could be judged."
        ),
    }
}

pub fn nothing_fits(machines: &[Snapshot], is_index_unreached: bool) -> String {
    let places = places(machines);
    if is_index_unreached {
        format!("No set from PyPI runs on {places}, and PyTorch's own index was not reached.")
    } else {
        format!("No set of published versions that we found runs on {places}.")
    }
}

pub fn index_not_reached(label: &str, why: &str) -> String {
    format!("PyTorch's {label} index may have a newer torch that runs here, but {why}")
}

pub fn assumptions(machine: &Snapshot, platform: &Platform) -> Vec<String> {
    let words = Words::for_machine(Case { snapshot: machine, asked: &[] });
    [headline::assumptions(words), vec![prospect::platform(platform)]].concat()
}

pub fn command(snapshot: &Snapshot, actions: &[Action]) -> Option<String> {
    Shell::of(snapshot).command(actions)
}
