//! Decides from `__init__.py` files whether a package needs a compiled module or can do without.
//! It is used for packages that have no steps in the frameworks table.

use std::path::Path;

use super::object::file_name;
use crate::collect::files::Files;

/// Whether a top-level `__init__.py` in `site` imports `module`, outside any `try` or `if`.
pub fn is_always_imported(files: &Files, site: &Path, module: &Path) -> bool {
    let Some(folder) = module.parent().filter(|folder| folder.parent() == Some(site)) else {
        return false;
    };
    let stem = file_name(module).split('.').next().unwrap_or_default();
    files
        .read(&folder.join("__init__.py"))
        .is_some_and(|source| source.lines().any(|line| imports(line, file_name(folder), stem)))
}

/// True if `module` is in no package with an `__init__.py`, which could catch its import error.
pub fn is_imported_directly(files: &Files, site: &Path, module: &Path) -> bool {
    let mut folders = module.ancestors().skip(1).take_while(|folder| *folder != site);
    folders.all(|folder| !files.is_file(&folder.join("__init__.py")))
}

/// True if `line` is an unindented import of `package.module`.
fn imports(line: &str, package: &str, module: &str) -> bool {
    if !line.starts_with(['f', 'i']) {
        return false;
    }
    let code = line.split('#').next().unwrap_or_default();
    let words: Vec<_> = code.split([' ', ',', '(', ')']).filter(|word| !word.is_empty()).collect();
    let is_the_module =
        |path: &str| path.strip_prefix(package).unwrap_or(path).strip_prefix('.') == Some(module);
    match words.as_slice() {
        ["from", source, "import", names @ ..] => {
            is_the_module(source) || [".", package].contains(source) && names.contains(&module)
        }
        ["import", paths @ ..] => paths.iter().copied().any(is_the_module),
        _ => false,
    }
}
