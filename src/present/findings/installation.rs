//! The words for damaged installations, old systems, missing compilers and headers, and bad pairs.

use crate::assess::faults::InstallationFault;
use crate::model::{
    Device, Package,
    installation::{Damage, SystemNeed},
};
use crate::present::{
    tools,
    words::{Wording, Words, list, short_version},
};

const MOST_SIGNS_SHOWN: usize = 3;

pub fn wording(
    words: Words,
    package: &Package,
    fault: &InstallationFault,
    gpus: &[&Device],
) -> Wording {
    let name = &package.name;
    let signs = |damage: &[&Damage]| {
        damage.iter().take(MOST_SIGNS_SHOWN).map(|it| sign(it)).collect::<Vec<_>>()
    };
    match fault {
        InstallationFault::Damaged(damage) => {
            let what = match damage[0] {
                Damage::UnreadableFolder { .. } => "cannot be read by this user",
                Damage::MissingFile { .. } => "has lost some of its files",
                Damage::OtherPython { .. } => "was installed for another version of Python",
                Damage::Partner { name, installed: None, .. } => {
                    &format!("needs {name}, which is not installed")
                }
                Damage::Partner { name, .. } => &format!("does not go with the installed {name}"),
                Damage::NoMetadata => "has lost its metadata",
                Damage::Remains { .. } => "was half removed",
            };
            Wording::new(format!("{name} {what}")).evidence(signs(damage))
        }
        InstallationFault::Remains(remains) => {
            Wording::new(format!("the remains of an earlier {name} lie beside it"))
                .evidence(signs(remains))
        }
        InstallationFault::SystemTooOld(need) if need.is_visual_cpp() => visual_cpp(name, need),
        InstallationFault::SystemTooOld(need) => system_too_old(name, need),
        InstallationFault::CannotCompile { need, .. } => {
            let looked_in = package.installation.as_ref().map(|it| it.compile_file.source_note());
            Wording::new(format!(
                "{name} compiles kernels at run time, and cannot find {}",
                need.title
            ))
            .evidence(looked_in.map(|places| format!("no {} in {places}", need.file)))
            .evidence([format!("you will see \"{}\"", need.symptom)])
        }
        InstallationFault::LacksTool { tool, looked_in, feature } => {
            let lack = format!("compiles at run time, and cannot find {}", tools::title(*tool));
            let is_named_wrongly = looked_in.iter().any(|place| place.contains('='));
            let symptom = tools::symptom(*tool).filter(|_| !is_named_wrongly);
            Wording::new(match feature {
                Some(feature) => format!("{} will not work: {name} {lack}", feature.title),
                None => format!("{name} {lack}"),
            })
            .evidence([format!("looked in {}", list(*looked_in))])
            .evidence(symptom.map(|it| format!("you will see \"{it}\"")))
        }
        InstallationFault::UnfitNvcc { nvcc, source, needs } => {
            let needs = tools::range(*needs);
            let why = match gpus {
                [] => format!("it supports only {needs}"),
                _ => format!("{} needs {needs}", words.gpus(gpus)),
            };
            Wording::new(format!("{name} compiles with nvcc {nvcc} at run time, but {why}"))
                .evidence([format!("nvcc {nvcc} is {source}")])
        }
        InstallationFault::NvccTooNew { nvcc, source, .. } => Wording::new(format!(
            "{name} compiles with nvcc {nvcc} at run time, which is too new for {}",
            words.driver()
        ))
        .evidence([format!("nvcc {nvcc} is {source}")]),
        InstallationFault::BadPair(row) => Wording::new(format!(
            "{name} {} is known to fail on {}",
            package.version,
            words.gpus(gpus)
        ))
        .evidence([row.why.clone(), format!("you will see \"{}\"", row.symptom)]),
    }
}

fn sign(damage: &Damage) -> String {
    match damage {
        Damage::UnreadableFolder { path, why } => format!("{path}: {why}"),
        Damage::MissingFile { path } => format!("{path} is listed in its RECORD, but is not there"),
        Damage::Partner { name, specifier, installed } => {
            let found = installed.as_ref().map(|version| format!(", and this is {version}"));
            format!("it requires {name}{specifier}{}", found.unwrap_or_default())
        }
        Damage::OtherPython { path, built_for } => format!("{path} is for Python {}", short_version(*built_for)),
        Damage::NoMetadata => {
            "it has no .dist-info folder, so pip, and packages that look for it, take it to be absent".to_owned()
        }
        Damage::Remains { path, .. } => format!("{path} is left from an interrupted pip command"),
    }
}

fn visual_cpp(package: &str, need: &SystemNeed) -> Wording {
    let (file, provider) = (&need.needed_by, &need.provider);
    if need.newest_provided == SystemNeed::ABSENT {
        return Wording::new(format!("{package} needs a Visual C++ runtime that is not installed"))
            .evidence([format!("{file} needs {provider}, which is missing")])
            .evidence(["you will see \"DLL load failed\", or error 126"]);
    }
    let (needed, found) = (short_version(need.version), short_version(need.newest_provided));
    Wording::new(format!(
        "{package} needs Visual C++ runtime {needed} or newer, but would load {found}"
    ))
    .evidence([format!("{file} crashes on {provider}")])
    .evidence(["you will see error 1114, or Python will exit with no message"])
}

fn system_too_old(package: &str, need: &SystemNeed) -> Wording {
    let (needed, newest) = (short_version(need.version), short_version(need.newest_provided));
    let message = if need.is_glibc() {
        format!("{package} needs glibc {needed} or newer, but this system has {newest}")
    } else {
        format!("{package} needs a newer libstdc++ than the one that would load")
    };
    let interface = &need.interface;
    Wording::new(message).evidence([
        format!("{} needs {interface}_{needed}", need.needed_by),
        format!("{} has up to {interface}_{newest}", need.provider),
    ])
}
