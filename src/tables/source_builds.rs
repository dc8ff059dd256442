//! How packages are built from source. A [`SourceBuild`] gives the variables and limits of some
//! releases of one package. A field that a row leaves out is as for any torch extension.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use crate::model::{ComputeCapability, Image, Release, Toolkit, Vendor, requirement::excludes};

#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct SourceBuild {
    pub name: String,
    /// The releases whose source was read, as a version specifier.
    pub versions: String,
    pub newest: String,
    /// False if there is nothing to compile.
    pub compiles: bool,
    pub uses_torch: bool,
    /// The releases of torch that it builds against. Empty means any.
    pub torch: String,
    /// True if it includes only the headers of torch's stable ABI.
    pub stable_abi: bool,
    /// The C++ standard that it passes in place of torch's.
    pub standard: Option<u32>,
    pub oldest_cuda: Option<Toolkit>,
    /// The oldest nvcc that it accepts for a GPU.
    pub cuda_for: BTreeMap<ComputeCapability, Toolkit>,
    /// `None` if we know of no build for that vendor.
    nvidia: Option<VendorBuild>,
    amd: Option<VendorBuild>,
    pub jobs_variable: Option<String>,
    pub gigabytes_per_job: u64,
    pub variables: BTreeMap<String, String>,
    /// The options for `pip install`.
    pub options: Vec<String>,
    /// The Python packages that its build imports or runs.
    pub needs: Vec<String>,
    /// Where to install it from, if not from PyPI.
    pub address: Option<String>,
    pub note: Option<String>,
}

/// How a build is told its GPUs and compilers.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct VendorBuild {
    /// The variable that lists the targets.
    pub variable: Option<String>,
    pub spelling: Spelling,
    /// Set if the variable holds options. The targets follow this text.
    pub after: Option<String>,
    /// All that it can be built for. Empty if it has no list of its own.
    pub targets: Vec<Image>,
    /// The generations of GPU for which it turns a target such as `120` into `120a`.
    pub exact_majors: Vec<u32>,
    /// The variables for the toolkit's root, its compiler and nvcc's host compiler, if not torch's.
    pub root_variable: Option<String>,
    pub compiler_variable: Option<String>,
    host_variable: Option<String>,
    /// The math libraries' headers that it includes, and the libraries that it links to.
    pub headers: Vec<String>,
    pub libraries: Vec<String>,
}

impl VendorBuild {
    /// The variable that names nvcc's host compiler.
    pub fn host_variable(&self) -> &str {
        self.host_variable.as_deref().unwrap_or("CC")
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spelling {
    /// `8.6`.
    #[default]
    Dotted,
    /// `86`.
    Digits,
}

impl Default for SourceBuild {
    fn default() -> Self {
        let with = |variable: &str| {
            Some(VendorBuild { variable: Some(variable.to_owned()), ..VendorBuild::default() })
        };
        Self {
            name: String::new(),
            versions: String::new(),
            newest: String::new(),
            compiles: true,
            uses_torch: true,
            torch: String::new(),
            stable_abi: false,
            standard: None,
            oldest_cuda: None,
            cuda_for: BTreeMap::new(),
            nvidia: with("TORCH_CUDA_ARCH_LIST"),
            amd: with("PYTORCH_ROCM_ARCH"),
            jobs_variable: Some("MAX_JOBS".to_owned()),
            // nvcc on one file that includes torch/extension.h, rounded up.
            gigabytes_per_job: 3,
            variables: BTreeMap::new(),
            options: vec!["--no-build-isolation".to_owned()],
            needs: vec!["setuptools".to_owned(), "ninja".to_owned()],
            address: None,
            note: None,
        }
    }
}

impl SourceBuild {
    pub fn for_vendor(&self, vendor: Vendor) -> Option<&VendorBuild> {
        match vendor {
            Vendor::Nvidia => self.nvidia.as_ref(),
            Vendor::Amd => self.amd.as_ref(),
        }
    }
}

/// The wheels that a package publishes outside PyPI.
#[derive(Debug, Deserialize)]
pub struct Prebuilt {
    name: String,
    /// The templates of a wheel's name and of the address of its folder.
    file: String,
    folder: String,
    batches: Vec<Batch>,
}

#[derive(Debug, Deserialize)]
struct Batch {
    versions: Vec<String>,
    cuda: u32,
    torch: String,
    python: String,
    /// True if there are wheels for the old C++ ABI too.
    #[serde(default)]
    old_abi: bool,
    cpus: Vec<String>,
}

/// What a prebuilt wheel has to match.
#[derive(Debug, Clone, Copy)]
pub struct WheelKey<'a> {
    pub cuda: u32,
    pub torch: Release,
    pub python: Release,
    pub cxx11_abi: bool,
    pub cpu: &'a str,
}

impl Prebuilt {
    pub fn file_name(&self, version: &str, key: WheelKey) -> String {
        let values = [
            ("{version}", version.to_owned()),
            ("{cuda}", key.cuda.to_string()),
            ("{torch}", format!("{}.{}", key.torch.major, key.torch.minor)),
            ("{abi}", key.cxx11_abi.to_string().to_uppercase()),
            ("{python}", format!("cp{}{}", key.python.major, key.python.minor)),
            ("{cpu}", key.cpu.to_owned()),
        ];
        values.iter().fold(self.file.clone(), |text, (name, value)| text.replace(name, value))
    }

    pub fn address(&self, version: &str, key: WheelKey) -> String {
        format!("{}/{}", self.folder.replace("{version}", version), self.file_name(version, key))
    }

    /// The releases that are known to have a fitting wheel, newest first.
    pub fn releases_with(&self, key: WheelKey) -> Vec<&str> {
        let fits = |batch: &&Batch| {
            batch.cuda == key.cuda
                && (key.cxx11_abi || batch.old_abi)
                && batch.cpus.iter().any(|cpu| cpu == key.cpu)
                && !excludes(&batch.torch, &key.torch.to_string())
                && !excludes(&batch.python, &key.python.to_string())
        };
        self.batches.iter().filter(fits).flat_map(|it| &it.versions).map(String::as_str).collect()
    }
}

#[derive(Deserialize)]
struct Table {
    torch_extension: SourceBuild,
    plain_code: SourceBuild,
    packages: Vec<SourceBuild>,
    prebuilt: Vec<Prebuilt>,
}

static TABLE: LazyLock<Table> = super::table!("source_builds");

/// The row for code that we know nothing else about.
pub fn generic(with_torch: bool) -> &'static SourceBuild {
    if with_torch { &TABLE.torch_extension } else { &TABLE.plain_code }
}

/// A package's rows, newest first.
pub fn of_package(name: &str) -> impl Iterator<Item = &'static SourceBuild> {
    TABLE.packages.iter().filter(move |row| row.name == name)
}

pub fn prebuilt(name: &str) -> Option<&'static Prebuilt> {
    TABLE.prebuilt.iter().find(|row| row.name == name)
}
