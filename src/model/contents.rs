//! [`WheelContents`]: what the readers find in a wheel, which is enough to judge it as if it were
//! installed. The catalogue stores one for each build, and a remote wheel is read into one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{BlasKernels, Library, Toolkit};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WheelContents {
    /// The normalised distribution name.
    pub name: String,
    pub version: String,
    pub requires_python: Option<String>,
    /// Its `Requires-Dist` lines.
    pub requires: Vec<String>,
    /// All its shared libraries, with or without GPU code.
    pub libraries: Vec<WheelLibrary>,
    /// The lines that the rules read, by path. A file that only has to exist has none.
    pub texts: BTreeMap<String, String>,
    pub blas_kernels: Vec<BlasKernels>,
    pub ptxas: BTreeMap<String, Toolkit>,
    pub imports_were_read: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WheelLibrary {
    /// Here `needs` lists every library that it links to.
    pub library: Library,
    pub built_with: Option<Toolkit>,
    /// `None` for a DLL.
    pub linking: Option<Linking>,
    /// The newest symbol version of each interface, as in `("libc.so.6", "GLIBC_2.28")`.
    pub system_versions: Vec<(String, String)>,
}

/// What the dynamic loader reads from an ELF file, besides the libraries that it needs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Linking {
    /// ELF's machine, and whether the file is 64-bit.
    pub machine: (u16, bool),
    pub soname: Option<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
}

/// The symbols that pass between a wheel's libraries and other wheels, by the library's path.
pub type WheelSymbols = BTreeMap<String, LibrarySymbols>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LibrarySymbols {
    /// What it needs of torch or of a vendor's library, with the library if the symbol names one.
    pub needs: Vec<(String, Option<String>)>,
    /// The checksums of the names that other wheels may need of it, sorted. The names themselves
    /// would take 464 kB for each release of torch.
    pub defines: Vec<u32>,
}

impl LibrarySymbols {
    pub fn checksum(name: &str) -> u32 {
        let mut checksum = flate2::Crc::new();
        checksum.update(name.as_bytes());
        checksum.sum()
    }

    pub fn has(&self, name: &str) -> bool {
        self.defines.binary_search(&Self::checksum(name)).is_ok()
    }
}
