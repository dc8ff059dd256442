//! The names of the package, the compilers and the stages of a trial, which several parts share.

use crate::assess::{Case, toolchain::Job};
use crate::model::{
    Vendor,
    toolchain::{Family, Identity, Stage},
};
use crate::present::words::Words;

pub fn words(job: Job<'_>) -> Words<'_> {
    Words::for_machine(Case { snapshot: job.snapshot, asked: &[] })
}

/// "flash-attn 2.8.3", or "a CUDA extension".
pub fn subject(job: Job) -> String {
    let language = if job.vendor() == Vendor::Nvidia { "CUDA" } else { "HIP" };
    match (&job.request.name, &job.request.version) {
        (Some(name), Some(version)) => format!("{name} {version}"),
        (Some(name), None) => name.clone(),
        (None, _) if job.row().uses_torch => format!("a {language} extension"),
        (None, _) => format!("plain {language} code"),
    }
}

pub fn kit_program(job: Job) -> &'static str {
    if job.vendor() == Vendor::Nvidia { "nvcc" } else { "hipcc" }
}

/// "gcc 12.2".
pub fn compiler_name(Identity { family, version, .. }: Identity) -> String {
    match family {
        Family::Msvc => format!("{family} {}", version.major),
        _ => format!("{family} {}.{}", version.major, version.minor),
    }
}

pub fn stage_failure(stage: Stage) -> &'static str {
    match stage {
        Stage::Kernel => "a tiny kernel did not compile",
        Stage::Link => "a tiny kernel did not link",
        Stage::Headers => "the C++ compiler refused the headers",
        Stage::MathHeaders => "the C++ compiler refused the math libraries' headers",
    }
}
