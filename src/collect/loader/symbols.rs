//! Classifies the symbols that a library needs, by the library that should define them.
//! [`summarise`] turns those that are lacking into the `Symbols` of a report.

use std::path::Path;

use crate::binary::{self, Symbol};
use crate::collect::files::Files;
use crate::model::loading::Symbols;

const MOST_EXAMPLES: usize = 3;
const LONGEST_EXAMPLE: usize = 160;
/// `c10::detail::torchCheckFail(..., std::string const&)`, under the new ABI and the old.
const ABI_MARKERS: [(&str, bool); 2] = [
    (
        "_ZN3c106detail14torchCheckFailEPKcS2_jRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
        true,
    ),
    ("_ZN3c106detail14torchCheckFailEPKcS2_jRKSs", false),
];

/// Whether a symbol lies in one of torch's namespaces, or in its C interface.
pub fn is_torch_symbol(name: &str) -> bool {
    let Some(mangled) = name.strip_prefix("_Z") else {
        return ["aoti_torch_", "torch_", "THP"].iter().any(|start| name.starts_with(start));
    };
    // Capitals before the first name give the symbol's kind: method, vtable or type information.
    let path = mangled.trim_start_matches(|c: char| c.is_ascii_uppercase());
    ["2at", "3c10", "4c10d", "5torch", "6caffe2", "8pybind116detail11type_casterIN2at"]
        .iter()
        .any(|namespace| path.starts_with(namespace))
}

/// Whether the strings that an extension passes to torch are those of the C++11 ABI.
pub fn cxx11_in_extension(symbols: &[&Symbol]) -> Option<bool> {
    if symbols
        .iter()
        .any(|symbol| symbol.name.contains("St7__cxx11") || symbol.name.contains("B5cxx11"))
    {
        return Some(true);
    }
    symbols
        .iter()
        .any(|symbol| symbol.name.ends_with("Ss") || symbol.name.contains("RKSs"))
        .then_some(false)
}

/// Whether torch's `libc10` was built with the C++11 ABI.
pub fn cxx11_in_torch(files: &Files, c10: &Path) -> Option<bool> {
    ABI_MARKERS.into_iter().find(|(name, _)| files.defines(c10, name)).map(|(_, is_new)| is_new)
}

pub fn summarise(symbols: &[&Symbol]) -> Symbols {
    let readable = |symbol: &&Symbol| {
        let mut name = binary::demangle(&symbol.name);
        if let Some((end, _)) = name.char_indices().nth(LONGEST_EXAMPLE) {
            name.replace_range(end.., "...");
        }
        name
    };
    Symbols {
        count: symbols.len(),
        examples: symbols.iter().take(MOST_EXAMPLES).map(readable).collect(),
    }
}

/// The symbols in `required` that `library` should define. A versioned symbol names its library.
/// An unversioned symbol, such as NCCL's, is matched by its prefix.
pub fn asked_of<'s>(library: &str, required: &'s [Symbol]) -> Vec<&'s Symbol> {
    let stem = library.strip_prefix("lib").and_then(|name| name.split('.').next());
    let belongs_to_library = |symbol: &&Symbol| match &symbol.library {
        Some(linked) => linked == library,
        None => stem.is_some_and(|stem| symbol.name.starts_with(stem)),
    };
    required.iter().filter(belongs_to_library).collect()
}
