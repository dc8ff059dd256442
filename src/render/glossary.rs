//! Shows the glossary. [`text`] formats a [`Definition`] for a terminal, and [`here`] finds the
//! term's value on this machine. [`terms_page`] and [`findings_page`] generate two pages of the
//! manual.

use super::{
    markdown::escape,
    parts,
    style::{Paint, Style, wrap},
};
use crate::fit::package::{baseline, builds};
use crate::model::{Code, Device, Layer, LayerStatus, Report, Snapshot, Target, group_alike};
use crate::tables::{
    frameworks,
    glossary::{self, Definition, Entry, Here, Kind},
};

const GENERATED: &str =
    "<!-- Generated from python/gpucompat/data by tests/test_glossary.py: do not edit. -->";

pub fn text(definition: &Definition, style: Style) -> String {
    let Definition { term, aliases, text, here, see_also, .. } = definition;
    let mut lines = vec![style.paint(Paint::Bold, term)];
    let mut add = |label: &str, text: &str| {
        if !text.is_empty() {
            lines.push(format!("  {}", wrap(&format!("{label}{text}"), 2)));
        }
    };
    add("", text);
    add("On this machine: ", here.as_deref().unwrap_or_default());
    add("Also called: ", &aliases.join(", "));
    add("See also: ", &see_also.join(", "));
    lines.join("\n")
}

/// The value of a term on this machine, or `None` if the machine has no such thing or it is
/// unknown.
pub fn here(entry: &Entry, snapshot: &Snapshot, report: &Report) -> Option<String> {
    let Snapshot { machine, software, .. } = snapshot;
    let known_layers = || {
        report
            .layers
            .iter()
            .filter(|row| !matches!(row.status, LayerStatus::None | LayerStatus::Unknown))
    };
    let layer = |layer| {
        known_layers().filter(|row| row.layer == layer).map(|row| row.detail.clone()).collect()
    };
    let each_gpu = |describe: fn(&Device) -> Option<String>| {
        let models = group_alike(machine.gpus()).into_iter().map(|alike| alike[0]);
        models
            .filter_map(|gpu| Some(format!("{} ({})", describe(gpu)?, gpu.short_name())))
            .collect()
    };
    let one = |value: Option<String>| value.into_iter().collect();
    let values: Vec<String> = match entry.here? {
        Here::Cuda => {
            let versions =
                parts::cuda_versions(report).into_iter().filter(|(version, ..)| version != "-");
            versions.map(|(version, name, _)| format!("{version} ({name})")).collect()
        }
        Here::Layers => {
            known_layers().map(|row| format!("{}: {}", row.layer.title(), row.detail)).collect()
        }
        Here::Framework => layer(Layer::Framework),
        Here::Libraries => layer(Layer::Libraries),
        Here::Runtime => layer(Layer::Runtime),
        Here::Driver => layer(Layer::Driver),
        Here::Gpus => each_gpu(|gpu| Some(gpu.arch.to_string())),
        Here::Warp => each_gpu(|gpu| Some(format!("{} threads", gpu.warp_size))),
        Here::Memory => each_gpu(|gpu| Some(format!("{} MiB", gpu.memory? >> 20))),
        Here::KernelModule => {
            one(machine.nvidia.kernel_module.value().map(|module| module.release.to_string()))
        }
        Here::Libcuda => one(machine.nvidia.stack.library.value().cloned()),
        Here::Nvcc => one(machine.host.nvcc.value().map(|toolkit| format!("CUDA {toolkit}"))),
        Here::Hip => one(machine.amd.hip.value().map(|version| format!("HIP {version}"))),
        Here::FlashAttn => one(software
            .package("flash-attn")
            .map(|package| format!("flash-attn {}", package.version))),
        Here::Library => packages_with_library(snapshot, &entry.definition.term),
        Here::Sass => one(torch_targets(snapshot, |target| matches!(target, Target::Sass(_)))),
        Here::Ptx => one(torch_targets(snapshot, |target| matches!(target, Target::Ptx(_)))),
    };
    (!values.is_empty()).then(|| values.join("; "))
}

fn packages_with_library(snapshot: &Snapshot, title: &str) -> Vec<String> {
    let packages = snapshot.software.packages.items().iter().filter(|package| {
        let mut rows = package
            .libraries
            .iter()
            .filter_map(|library| frameworks::vendor_library(library.file_name()));
        rows.any(|row| row.title == title)
    });
    packages.map(|package| format!("in {} {}", package.name, package.version)).collect()
}

fn torch_targets(snapshot: &Snapshot, is_meant: fn(&Target) -> bool) -> Option<String> {
    let torch = snapshot.software.package("torch")?;
    let build = builds(torch, &snapshot.software).into_iter().find(|build| build.cuda.is_some())?;
    let targets = baseline(build.main?, build.vendor)?.images.iter().map(|image| &image.target);
    let names: Vec<_> =
        targets.filter(|target| is_meant(target)).map(ToString::to_string).collect();
    Some(format!(
        "torch has {}",
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    ))
}

fn link(name: &str) -> String {
    let is_finding = Code::ALL.iter().any(|code| code.as_str() == name);
    let anchor = name.to_lowercase().replace(' ', "-").replace(['.', '+'], "");
    format!("[{name}]({}#{anchor})", if is_finding { "findings.md" } else { "" })
}

/// The manual's glossary page, as Markdown.
pub fn terms_page() -> String {
    let mut blocks = vec![
        GENERATED.to_owned(),
        "# Glossary".to_owned(),
        "`gpucompat define TERM`, or `gpucompat.define(term)`, gives any entry here with this machine's value where there is one. It also takes a [finding's code](findings.md), an [error's number or name](#errors), and an architecture such as `sm_86` or `gfx1100`. Case and punctuation do not matter, and a misspelling gets suggestions. With `--json`, the keys are `schema`, `term`, `kind`, `aliases`, `text`, `here` and `see_also`.".to_owned(),
    ];
    let mut errors =
        vec!["| Number | Names | Meaning | Usual finding |\n|---|---|---|---|".to_owned()];
    for Entry {
        definition: Definition { term, kind, aliases, text, see_also, .. }, topic, ..
    } in glossary::all()
    {
        let see = see_also.iter().map(|name| link(name)).collect::<Vec<_>>().join(", ");
        match kind {
            Kind::Term => {
                blocks.extend(topic.map(|topic| format!("## {topic}")));
                blocks.extend([format!("### {term}"), format!("{} See {see}.", escape(&text))]);
            }
            Kind::Error => {
                let names = [&[term], &aliases[1..]].concat().join("`, `");
                errors.push(format!("| {} | `{names}` | {} | {see} |", aliases[0], escape(&text)));
            }
            Kind::Finding => {}
        }
    }
    blocks.extend(["## Errors".to_owned(), errors.join("\n")]);
    blocks.join("\n\n") + "\n"
}

/// The manual's page of finding codes, as Markdown.
pub fn findings_page() -> String {
    let mut blocks = vec![
        GENERATED.to_owned(),
        "# Findings".to_owned(),
        "Every finding has one of these codes, which never change. A finding is an error unless its entry says otherwise, and a fault that no installed package suffers from is only info. Causes come before what they can lead to, here as in a report. `gpucompat define CODE` prints an entry.".to_owned(),
    ];
    for code in Code::ALL {
        let text =
            glossary::find(code.as_str()).map(|entry| entry.definition.text).unwrap_or_default();
        blocks.extend([
            format!("## {code}"),
            format!("{} Layer: {}.", escape(&text), code.layer().title()),
        ]);
    }
    blocks.join("\n\n") + "\n"
}
