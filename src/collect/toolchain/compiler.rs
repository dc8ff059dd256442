//! Finds C++ compilers, and asks each what it is.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    finder::{Finder, named, text},
    output::first_error,
};
use crate::driver::os;
use crate::model::{
    Fact, Os, Release, Vendor,
    toolchain::{Compiler, Family, Identity, Kit},
};

/// Prints the predefined macros, and glibc's. It fails where the C++ compiler is not installed.
const LIST_MACROS: [&str; 7] = ["-x", "c++", "-E", "-dM", "-include", "limits.h", "/dev/null"];
/// Asking more would take long on a machine with every version of gcc and clang.
const MOST_COMPILERS: usize = 12;

impl Finder<'_> {
    pub(super) fn cxx_in_use(self) -> Fact<Compiler> {
        if os::THIS == Os::Windows {
            return self.visual_cxx();
        }
        match self.variables.first_set(&["CXX"]) {
            Some((name, value)) => self.named_compiler(name, value),
            None => self.default_compiler(self.variables.which("c++"), "c++", "CXX"),
        }
    }

    pub(super) fn host_in_use(self, kit: Option<&Kit>) -> Fact<Compiler> {
        if self.vendor == Vendor::Amd {
            return Fact::default();
        }
        if os::THIS == Os::Windows {
            return self.visual_cxx();
        }
        // torch passes `CC` to nvcc. Activating a conda environment sets `-ccbin` in the flags.
        let own = self.how.host_variable();
        let in_flags = |name: &'static str| {
            let after = self.variables.get(name)?.rsplit_once("-ccbin")?.1;
            Some((name, after.trim_start_matches('=').split_whitespace().next()?))
        };
        let named = in_flags("NVCC_APPEND_FLAGS")
            .or_else(|| self.variables.first_set(&[own]))
            .or_else(|| in_flags("NVCC_PREPEND_FLAGS"))
            .or_else(|| self.variables.first_set(&["NVCC_CCBIN"]));
        if let Some((name, value)) = named {
            let in_folder = Path::new(value).join("gcc");
            let value = if in_folder.is_file() { text(&in_folder) } else { value.to_owned() };
            if value.contains(' ') && self.variables.which(&value).is_none() {
                return Fact::absent([format!("{name}={value}, which must be one program")]);
            }
            return self.named_compiler(name, &value);
        }
        // nvcc compiles with a gcc in its own folder, but asks the gcc on `PATH` for the version.
        // Naming it keeps the two the same.
        let beside = kit.map(|kit| Path::new(&kit.compiler).with_file_name("gcc"));
        let on_path = self.variables.which("gcc");
        match beside.filter(|it| it.is_file() && Some(it) != on_path.as_ref()) {
            Some(gcc) => self.identify(&text(&gcc), "the toolkit"),
            None => self.default_compiler(on_path, "gcc", own),
        }
    }

    fn named_compiler(self, variable: &str, value: &str) -> Fact<Compiler> {
        let exists = |program| self.variables.which(program).is_some();
        if exists(value) || value.split_whitespace().next().is_some_and(exists) {
            self.identify(value, variable)
        } else {
            Fact::absent([format!("{variable}={value}")])
        }
    }

    fn default_compiler(self, path: Option<PathBuf>, name: &str, variable: &str) -> Fact<Compiler> {
        let Some(path) = path else {
            return Fact::absent([variable.to_owned(), format!("PATH, for {name}")]);
        };
        let mut compiler = self.identify(&text(&path), "default");
        if let Fact::Known { value, .. } = &mut compiler {
            value.is_default = true;
        }
        compiler
    }

    /// Visual Studio's command prompt sets this variable. `14.38.33130` is `_MSC_VER` 1938.
    fn visual_cxx(self) -> Fact<Compiler> {
        let tools = self.variables.get("VCTOOLSVERSION").and_then(|it| it.parse::<Release>().ok());
        let Some(tools) = tools else { return Fact::unknown("this is not Visual Studio's prompt") };
        let version = Release::new(tools.minor.saturating_add(1900), 0, 0);
        let identity = Ok(Identity { family: Family::Msvc, version, glibc: None });
        let command = "cl".to_owned();
        Fact::known(Compiler { command, identity, is_default: true, is_installed: true }, "default")
    }

    fn identify(self, command: &str, named_by: &str) -> Fact<Compiler> {
        let mut question = program(command);
        question.args(LIST_MACROS);
        let identity = match self.asker().run(question) {
            Ok(ended) if ended.succeeded => {
                parse_macros(&ended.output).ok_or_else(|| "it is neither gcc nor clang".to_owned())
            }
            Ok(ended) => Err(first_error(&ended.output)),
            Err(why) => return Fact::unknown(why),
        };
        let command = command.to_owned();
        Fact::known(Compiler { command, identity, is_default: false, is_installed: true }, named_by)
    }

    /// Each gcc in the usual places, as its C driver and its C++ driver.
    pub fn all_compilers(self) -> Vec<(Compiler, Compiler)> {
        let of_home = self.home().into_iter().flat_map(|home| named(&home, "gcc-"));
        let toolsets = named(Path::new("/opt/rh"), "").into_iter().map(|it| it.join("root/usr"));
        let roots = self.prefixes().chain(of_home).chain(toolsets);
        let folders = self.variables.folders("PATH").chain(roots.map(|root| root.join("bin")));
        let is_gxx = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
            bare == "g++" || bare.ends_with("-conda-linux-gnu-g++")
        };
        let (mut seen, mut pairs) = (Vec::new(), Vec::new());
        for path in folders.flat_map(|it| named(&it, "").into_iter().rev()).filter(is_gxx) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().replace("g++", "gcc");
            let (gcc, Ok(real)) = (path.with_file_name(name), path.canonicalize()) else {
                continue;
            };
            if seen.len() == MOST_COMPILERS || seen.contains(&real) || !gcc.is_file() {
                continue;
            }
            seen.push(real);
            if let Some(cxx) = self.identify(&text(&path), "").value() {
                pairs.push((Compiler { command: text(&gcc), ..cxx.clone() }, cxx.clone()));
            }
        }
        pairs
    }
}

/// The command for a value of `CC` or `CXX`, which may be `ccache g++` or a path with spaces.
pub(super) fn program(command: &str) -> Command {
    if Path::new(command).is_file() {
        return Command::new(command);
    }
    let mut words = command.split_whitespace();
    let mut program = Command::new(words.next().unwrap_or_default());
    program.args(words);
    program
}

/// `#define __GNUC__ 12`, one on each line. clang defines gcc's macros too.
pub(super) fn parse_macros(macros: &str) -> Option<Identity> {
    let number = |name: &str| {
        let definition = format!("#define {name} ");
        macros.lines().find_map(|line| line.strip_prefix(&definition)?.trim().parse::<u32>().ok())
    };
    let version = |[major, minor, patch]: [&str; 3]| {
        Some(Release::new(number(major)?, number(minor)?, number(patch).unwrap_or(0)))
    };
    let (family, version_of_it) =
        match version(["__clang_major__", "__clang_minor__", "__clang_patchlevel__"]) {
            Some(clang) => (Family::Clang, clang),
            None => (Family::Gcc, version(["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"])?),
        };
    let glibc = number("__GLIBC__").zip(number("__GLIBC_MINOR__"));
    let glibc = glibc.map(|(major, minor)| Release::new(major, minor, 0));
    Some(Identity { family, version: version_of_it, glibc })
}
