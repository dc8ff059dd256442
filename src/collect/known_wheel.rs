//! [`KnownWheel`]: a wheel that would be installed, and whose contents are known.

use std::{borrow::Cow, sync::OnceLock};

use crate::model::{
    Installer, Platform, Provenance, Release, Tags,
    contents::{LibrarySymbols, WheelContents, WheelSymbols},
};
use crate::tables::{catalogue, frameworks};

#[derive(Debug)]
pub struct KnownWheel {
    pub contents: Cow<'static, WheelContents>,
    /// `Wheel` if it was read, and `Table` if its contents stand for a row of a table.
    pub provenance: Provenance,
    pub installer: Installer,
    /// The oldest glibc with which an installer takes it.
    pub glibc: Option<Release>,
    /// The catalogue's build whose symbols are this wheel's. They are decompressed on first use.
    symbols_from: Option<&'static catalogue::Build>,
    symbols: OnceLock<Option<WheelSymbols>>,
}

impl KnownWheel {
    fn new(contents: Cow<'static, WheelContents>, provenance: Provenance) -> Self {
        let (installer, symbols) = (Installer::Pip, OnceLock::new());
        Self { contents, provenance, installer, glibc: None, symbols_from: None, symbols }
    }

    pub fn from_catalogue(build: &'static catalogue::Build, platform: &Platform) -> Self {
        Self {
            glibc: build.glibc(platform),
            symbols_from: Some(build),
            ..Self::new(Cow::Borrowed(build.contents()), Provenance::Wheel)
        }
    }

    pub fn from_file(name: &str, (contents, symbols): (WheelContents, WheelSymbols)) -> Self {
        Self {
            glibc: Tags::of(name).glibc(),
            symbols: OnceLock::from(Some(symbols)),
            ..Self::new(Cow::Owned(contents), Provenance::Wheel)
        }
    }

    /// `twin` is a build of the same release that defines the same symbols.
    pub fn from_table(contents: WheelContents, twin: Option<&'static catalogue::Build>) -> Self {
        Self { symbols_from: twin, ..Self::new(Cow::Owned(contents), Provenance::Table) }
    }

    pub fn knows_symbols(&self) -> bool {
        self.provenance == Provenance::Wheel || self.symbols_from.is_some()
    }

    /// `None` if the library's symbols are not known, and `Some(None)` if it has none that matter.
    #[expect(clippy::option_option, reason = "unknown and empty are different answers")]
    pub fn symbols_of(&self, path: &str) -> Option<Option<&LibrarySymbols>> {
        let is_read = self.provenance == Provenance::Wheel;
        let all = self.symbols.get_or_init(|| {
            let mut symbols = self.symbols_from?.symbols();
            // A twin was built for another CUDA, so it needs other functions of it.
            symbols.values_mut().filter(|_| !is_read).for_each(|it| it.needs.clear());
            Some(symbols)
        });
        let name = path.rsplit('/').next().unwrap_or(path);
        (is_read || frameworks::is_torch_library(name)).then_some(all.as_ref()?.get(path))
    }
}
