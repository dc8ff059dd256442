//! Reads torch's rules for extensions from its own files, since they change with each release.

use std::{collections::BTreeMap, path::Path};

use regex::Regex;

use super::finder::text;
use crate::collect::metadata;
use crate::model::{
    Toolkit,
    toolchain::{Family, TorchBuilder},
};

pub fn read(site: &Path) -> TorchBuilder {
    let folder = site.join("torch");
    let file = |path: &str| metadata::read(&folder.join(path));
    let oldest = file("include/ATen/ATen.h").and_then(|it| number(&it, r"#error C\+\+(\d+) "));
    // Releases that have only the new ABI no longer name it.
    let config = file("share/cmake/Torch/TorchConfig.cmake").filter(|_| cfg!(target_os = "linux"));
    TorchBuilder {
        folder: text(&folder),
        oldest_standard: oldest,
        cxx11_abi: config.map(|it| !it.contains("_GLIBCXX_USE_CXX11_ABI=0")),
        ..parse_builder(&file("utils/cpp_extension.py").unwrap_or_default())
    }
}

pub(super) fn parse_builder(source: &str) -> TorchBuilder {
    let list = |name: &str| quoted(between(source, &format!("{name} = ["), "]"));
    let named = quoted(between(source, "named_arches = collections.OrderedDict([", "])"));
    let limits = [(Family::Gcc, "CUDA_GCC_VERSIONS"), (Family::Clang, "CUDA_CLANG_VERSIONS")];
    TorchBuilder {
        standard: number(source, r"cpp_flag_prefix \+ .c\+\+(\d+)"),
        nvcc_flags: list("\nCOMMON_NVCC_FLAGS"),
        hipcc_flags: [list("\nCOMMON_HIP_FLAGS"), list("\nCOMMON_HIPCC_FLAGS")].concat(),
        architectures: list(" supported_arches"),
        named_architectures: named
            .chunks_exact(2)
            .map(|it| (it[0].clone(), it[1].clone()))
            .collect(),
        newest_compilers: limits.into_iter().flat_map(|it| newest_compilers(source, it)).collect(),
        ..TorchBuilder::default()
    }
}

/// `'12.8': ((6, 0, 0), (15, 0)),` allows versions below 15.
fn newest_compilers(
    source: &str,
    (family, table): (Family, &str),
) -> BTreeMap<(Family, Toolkit), u32> {
    let row = pattern(r#"['"](\d+\.\d+)['"]: \(.*, \((\d+), 0\)\)"#);
    let rows = row.captures_iter(between(source, &format!("\n{table}"), "}"));
    rows.filter_map(|it| {
        Some(((family, it[1].parse().ok()?), it[2].parse::<u32>().ok()?.checked_sub(1)?))
    })
    .collect()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

fn number(source: &str, with_group: &str) -> Option<u32> {
    pattern(with_group).captures(source)?[1].parse().ok()
}

fn between<'a>(source: &'a str, start: &str, end: &str) -> &'a str {
    source.split_once(start).and_then(|(_, rest)| rest.split_once(end)).map_or("", |(it, _)| it)
}

/// The strings in a piece of Python, apart from any in comments.
fn quoted(source: &str) -> Vec<String> {
    let code = source.lines().filter_map(|line| line.split('#').next());
    code.flat_map(|line| line.split(['\'', '"']).skip(1).step_by(2)).map(str::to_owned).collect()
}
