//! Which distributions matter for GPUs, as far as their names tell. A file of requirements gives
//! names alone, and the packages that are not listed here are taken to hold no GPU code.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{catalogue, frameworks};

#[derive(Deserialize)]
struct Names {
    /// A first or final `*` matches anything.
    names: Vec<String>,
}

#[derive(Deserialize)]
struct Carrier {
    names: Vec<String>,
    brings: String,
}

#[derive(Deserialize)]
struct Table {
    /// Their wheels hold GPU code, or may.
    with_code: Vec<Names>,
    /// Their names suggest GPU code, but no library of theirs gets a verdict.
    without_code: Vec<Names>,
    /// They are compiled when they are installed.
    from_source: Vec<Names>,
    /// They are plain Python, but much-used releases have no wheel. A resolver that may not build
    /// would step back by years to avoid them.
    pure_source: Vec<Names>,
    carriers: Vec<Carrier>,
}

static TABLE: LazyLock<Table> = super::table!("gpu_packages");

fn is_listed(rows: &[Names], name: &str) -> bool {
    rows.iter().flat_map(|row| &row.names).any(|pattern| {
        match pattern.strip_prefix('*').map(|rest| (rest, rest.strip_suffix('*'))) {
            Some((_, Some(middle))) => name.contains(middle),
            Some((end, None)) => name.ends_with(end),
            None => frameworks::matches(pattern, name),
        }
    })
}

pub fn matters(name: &str) -> bool {
    catalogue::has(name)
        || frameworks::is_of_interest(name)
        || is_from_source(name)
        || is_listed(&TABLE.with_code, name) && !has_no_code(name)
}

pub fn has_no_code(name: &str) -> bool {
    is_listed(&TABLE.without_code, name)
}

pub fn is_from_source(name: &str) -> bool {
    is_listed(&TABLE.from_source, name)
}

/// The names that PyPI has only as source.
pub fn all_from_source<'a>() -> impl Iterator<Item = &'a String> {
    TABLE.from_source.iter().flat_map(|row| &row.names)
}

pub fn all_pure_source<'a>() -> impl Iterator<Item = &'a String> {
    TABLE.pure_source.iter().flat_map(|row| &row.names)
}

/// The GPU packages that this distribution always needs, if it holds no GPU code itself.
pub fn brought_by(name: &str) -> impl Iterator<Item = &'static str> {
    let rows = TABLE.carriers.iter().filter(move |row| row.names.iter().any(|it| it == name));
    rows.map(|row| row.brings.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_which_packages_matter() {
        for name in ["torch", "flash-attn", "cudf-cu12", "faiss-gpu", "paddlepaddle-gpu"] {
            assert!(matters(name), "{name}");
        }
        for name in ["numpy", "nvidia-ml-py", "cuda-pathfinder", "torchmetrics", "gpustat"] {
            assert!(!matters(name), "{name}");
        }
        assert_eq!(brought_by("faster-whisper").collect::<Vec<_>>(), ["ctranslate2"]);
    }
}
