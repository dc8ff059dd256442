//! Finds the compilers and headers that packages use at run time, without running any of them.
//!
//! The environment's own `bin` counts even when it is not active, so that a miss is a sure one.

use std::path::{Path, PathBuf};

use super::{
    environment::Environment,
    host::{Variables, nvcc},
    metadata,
};
use crate::binary::folder;
use crate::driver::os;
use crate::model::{Fact, Os, tools::Tools};

pub fn find(environment: &Environment, variables: &Variables) -> Tools {
    // Triton for Windows brings a compiler, and Visual Studio's is not on `PATH`.
    if os::THIS != Os::Linux {
        return Tools::default();
    }
    let own_nvcc = environment.prefix.as_deref().map(nvcc::below).filter(|it| it.is_file());
    let is_overruled = variables.first_set(&nvcc::HOME_VARIABLES).is_some();
    let on_search_path = || {
        let mut folders = ["CPATH", "C_INCLUDE_PATH"].iter().flat_map(|it| variables.folders(it));
        folders.find(|folder| folder.join("Python.h").is_file()).map(|it| found(&it))
    };
    Tools {
        c_compiler: compiler("CC", &["gcc", "clang"], environment, variables),
        cxx_compiler: compiler("CXX", &["c++"], environment, variables),
        python_headers: on_search_path().unwrap_or_else(|| python_headers(environment)),
        own_nvcc: match own_nvcc.filter(|_| !is_overruled) {
            Some(path) => nvcc::recorded(&path)
                .map_or_else(Fact::default, |it| Fact::known(it, path.to_string_lossy())),
            None => Fact::absent(["the environment"]),
        },
    }
}

fn found(path: &Path) -> Fact<String> {
    Fact::known(path.to_string_lossy().into_owned(), "the disk")
}

fn compiler(
    variable: &str,
    names: &[&str],
    environment: &Environment,
    variables: &Variables,
) -> Fact<String> {
    let own = environment.prefix.iter().flat_map(|prefix| folder::list(&prefix.join("bin")));
    let own: Vec<_> = own.filter(|(_, path)| path.is_file()).collect();
    let in_own = |is_it: &dyn Fn(&str) -> bool| {
        own.iter().find(|(name, _)| is_it(name)).map(|(_, path)| path.clone())
    };
    let locate = |name: &str| variables.which(name).or_else(|| in_own(&|it| it == name));
    if let Some((_, value)) = variables.first_set(&[variable]) {
        let program = locate(value).or_else(|| locate(value.split_whitespace().next()?));
        return program
            .map_or_else(|| Fact::absent([format!("{variable}={value}")]), |it| found(&it));
    }
    // Activating a conda environment sets the variable to such a name.
    let of_conda = || in_own(&|it| it.ends_with(&format!("-conda-linux-gnu-{}", names[0])));
    let program = names.iter().find_map(|name| locate(name)).or_else(of_conda);
    program.map_or_else(|| Fact::absent([variable, "PATH"]), |it| found(&it))
}

/// The folder of `Python.h`, which belongs to the Python that the environment was made from.
pub fn python_headers(environment: &Environment) -> Fact<String> {
    let unknown = || Fact::unknown("Python's own folder was not found");
    let Some(version) = environment.version else { return unknown() };
    let name = format!("python{}.{}", version.major, version.minor);
    let mut expected = Vec::new();
    for base in bases(environment, &name) {
        // The suffix marks a free-threaded build.
        for name in [name.clone(), format!("{name}t")] {
            let has_library = |lib: &&str| base.join(lib).join(&name).join("os.py").is_file();
            if ["lib", "lib64"].iter().any(has_library) {
                expected.push(base.join("include").join(name));
            }
        }
    }
    match expected.iter().find(|folder| folder.join("Python.h").is_file()) {
        Some(folder) => found(folder),
        None => expected.first().map_or_else(unknown, |it| Fact::absent([it.to_string_lossy()])),
    }
}

/// The folders that may be `sys.base_prefix`.
fn bases(environment: &Environment, program: &str) -> Vec<PathBuf> {
    let config = environment.prefix.as_ref().and_then(|it| metadata::read(&it.join("pyvenv.cfg")));
    let home = config.iter().flat_map(|text| text.lines()).find_map(|line| {
        let (key, value) = line.split_once('=')?;
        (key.trim() == "home").then(|| Path::new(value.trim()).join(program))
    });
    let programs = environment.executable.iter().map(PathBuf::from).chain(home);
    let above = programs.filter_map(|it| Some(it.canonicalize().ok()?.ancestors().nth(2)?.into()));
    above.chain(environment.prefix.clone()).collect()
}
