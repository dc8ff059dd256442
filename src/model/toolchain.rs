//! What was observed for `can-build`: a [`Toolchain`], the [`Site`] where it would run, and the
//! result of a [`TrialBuild`]. None of it is saved.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::RangeInclusive,
};

use super::{ComputeCapability, Fact, Release, Toolkit, Vendor};

/// The programs of one build. Each fact's source says why that one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Toolchain {
    pub kit: Fact<Kit>,
    /// The compiler to which nvcc hands the CPU's code. hipcc has none.
    pub host: Fact<Compiler>,
    /// The compiler for `.cpp` files, which also links.
    pub cxx: Fact<Compiler>,
}

impl Toolchain {
    /// True if both run the same two commands as their C++ compilers.
    pub fn has_compilers_of(&self, other: &Self) -> bool {
        [(&self.host, &other.host), (&self.cxx, &other.cxx)].iter().all(|(own, other)| {
            own.value().map(|it| &it.command) == other.value().map(|it| &it.command)
        })
    }
}

/// A CUDA toolkit, or an installation of ROCm.
#[derive(Debug, Clone, PartialEq)]
pub struct Kit {
    pub vendor: Vendor,
    pub root: String,
    /// The path of nvcc or hipcc.
    pub compiler: String,
    /// CUDA's or HIP's version, or what the compiler printed in place of it.
    pub version: Result<Toolkit, String>,
    /// The architectures that nvcc lists. `None` if it gave no list.
    pub capabilities: Option<Vec<ComputeCapability>>,
    /// The versions of each host compiler that its `host_config.h` accepts.
    pub host_limits: BTreeMap<Family, RangeInclusive<u32>>,
    /// The folders with needed headers that a build does not search by itself.
    pub extra_includes: Vec<String>,
    /// The needed headers that are nowhere to be found.
    pub missing_headers: Vec<String>,
    pub library_folder: String,
    /// Each needed library that is there only under a name with a version, which `-l` cannot find.
    /// It holds that file's name, and the path that the linker looks for.
    pub unlinkable: Vec<(String, String)>,
    /// False for one that a fix would install.
    pub is_installed: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Compiler {
    /// A path, or the value of `CC` or `CXX`, which may have several words.
    pub command: String,
    /// What it is, or what it printed when it could not preprocess C++.
    pub identity: Result<Identity, String>,
    /// True if a build finds it without any variable.
    pub is_default: bool,
    /// False for one that a fix would install.
    pub is_installed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    pub family: Family,
    /// For Visual C++, the major number is `_MSC_VER`.
    pub version: Release,
    /// The glibc whose headers it uses. conda's compilers bring their own.
    pub glibc: Option<Release>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Gcc,
    Clang,
    Msvc,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gcc => "gcc",
            Self::Clang => "clang",
            Self::Msvc => "MSVC",
        })
    }
}

/// The facts of a build that do not depend on the toolchain.
#[derive(Debug, Clone, Default)]
pub struct Site {
    pub torch: Option<TorchBuilder>,
    /// The folder of `Python.h`.
    pub python_headers: Fact<String>,
    /// The names of the installed distributions.
    pub installed: BTreeSet<String>,
    /// The folders of the wheels that hold the math libraries' headers. `None` if one is lacking.
    pub wheel_includes: Option<Vec<String>>,
    pub ninja_on_path: Option<String>,
    /// The values of those variables that the build reads, and that are set and not empty.
    pub variables: BTreeMap<String, String>,
    /// The bytes of memory that are free, within the limit of the container or job.
    pub memory: Option<u64>,
    pub cores: u64,
    pub home: Option<String>,
    /// The names in the home folder.
    pub taken_names: BTreeSet<String>,
    /// The name of a conda program on `PATH`.
    pub conda: Option<&'static str>,
}

/// What the installed torch's `cpp_extension.py` and headers ask of a build.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TorchBuilder {
    pub folder: String,
    /// The C++ standard that it passes, unless the package passes another.
    pub standard: Option<u32>,
    /// The oldest standard that `ATen.h` accepts.
    pub oldest_standard: Option<u32>,
    pub cxx11_abi: Option<bool>,
    pub nvcc_flags: Vec<String>,
    pub hipcc_flags: Vec<String>,
    /// The entries that `TORCH_CUDA_ARCH_LIST` may have, without `+PTX`. Empty if not found.
    pub architectures: Vec<String>,
    /// Names such as `Ampere` with what they stand for, in the order in which torch replaces them.
    pub named_architectures: Vec<(String, String)>,
    /// The newest compiler that its own table allows with each toolkit.
    pub newest_compilers: BTreeMap<(Family, Toolkit), u32>,
}

/// The parts of a trial build, in the order in which they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The GPU compiler compiles a tiny kernel.
    Kernel,
    /// The C++ compiler links that kernel to the toolkit's libraries.
    Link,
    /// The C++ compiler preprocesses the headers that every extension includes.
    Headers,
    /// It preprocesses those that need the math libraries' headers.
    MathHeaders,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StageResult {
    Passed,
    /// Holds the compiler's first error.
    Failed(String),
    /// Holds why there is no result.
    Unfinished(String),
}

/// A stage is left out if it does not apply, or if one that it depends on did not pass.
pub type TrialBuild = BTreeMap<Stage, StageResult>;
