//! The toolkits and compilers that can be installed without root, and what is known of their limits.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::{Release, Toolkit};

#[derive(Debug, Deserialize)]
pub struct CondaToolkit {
    pub cuda: Toolkit,
    pub newest_gcc: u32,
}

#[derive(Debug, Deserialize)]
pub struct Gcc {
    pub major: u32,
    /// The newest version of libstdc++'s interface that its code may need.
    pub glibcxx: Release,
}

/// A function that glibc declares from some version on, and that CUDA's headers declare otherwise.
#[derive(Debug, Deserialize)]
pub struct GlibcClash {
    pub glibc: Release,
    pub cured_in: Toolkit,
    pub function: String,
}

#[derive(Deserialize)]
struct Language {
    standard: u32,
    oldest_gcc: u32,
    /// The first torch whose headers need it.
    first_torch: Release,
}

#[derive(Deserialize)]
struct Table {
    conda_toolkits: Vec<CondaToolkit>,
    gcc: Vec<Gcc>,
    glibc_clashes: Vec<GlibcClash>,
    standards: Vec<Language>,
}

static TABLE: LazyLock<Table> = super::table!("toolchains");

/// Oldest first.
pub fn conda_toolkits() -> &'static [CondaToolkit] {
    &TABLE.conda_toolkits
}

/// The versions of gcc that a fix may install, oldest first.
pub fn gccs() -> &'static [Gcc] {
    &TABLE.gcc
}

/// The libstdc++ that code from this gcc may need. Past the table it is a lower bound.
pub fn glibcxx_of(gcc: u32) -> Option<Release> {
    gccs().iter().rfind(|row| row.major <= gcc).map(|row| row.glibcxx)
}

pub fn glibc_clash(cuda: Toolkit, glibc: Release) -> Option<&'static GlibcClash> {
    TABLE.glibc_clashes.iter().find(|row| glibc >= row.glibc && cuda < row.cured_in)
}

pub fn oldest_gcc_for(standard: u32) -> Option<u32> {
    TABLE.standards.iter().rfind(|row| row.standard <= standard).map(|row| row.oldest_gcc)
}

pub fn first_torch_with(standard: u32) -> Option<Release> {
    TABLE.standards.iter().find(|row| row.standard == standard).map(|row| row.first_torch)
}
