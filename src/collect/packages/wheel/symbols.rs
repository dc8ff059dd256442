//! Selects the symbols that pass between a wheel and other wheels: torch's, and the vendors' C
//! functions. They are all that the loader's rules compare.

use std::collections::HashSet;

use crate::binary::{Dynamic, Symbol};
use crate::collect::loader::{asked_of, is_torch_symbol};
use crate::fit::package::is_vendors_own;
use crate::model::{
    Library,
    contents::{LibrarySymbols, WheelSymbols},
};
use crate::tables::frameworks;

pub struct Exchange {
    is_torch: bool,
    symbols: WheelSymbols,
    /// What the wheel's own libraries define. No other wheel has to supply it.
    defined_here: HashSet<String>,
}

impl Exchange {
    pub fn of(package: &str) -> Self {
        Self {
            is_torch: package == "torch",
            symbols: WheelSymbols::new(),
            defined_here: HashSet::new(),
        }
    }

    pub fn add(&mut self, library: &Library, dynamic: &Dynamic) {
        let Ok(all) = dynamic.symbols() else { return };
        let (defined, mut undefined): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.defined);
        undefined.retain(|symbol| !symbol.weak);
        let is_c_name = |symbol: &Symbol| !symbol.name.starts_with("_Z");

        let vendors = library.needs.iter().filter(|it| frameworks::vendor_library(it).is_some());
        let of_vendors = vendors.flat_map(|name| asked_of(name, &undefined));
        let of_torch = undefined.iter().filter(|it| !self.is_torch && is_torch_symbol(&it.name));
        let needs = of_vendors.filter(|it| is_c_name(it)).chain(of_torch);
        let mut needs: Vec<_> = needs.map(|it| (it.name.clone(), it.library.clone())).collect();
        needs.sort();
        needs.dedup();

        let is_vendors = is_vendors_own(library);
        let is_part_of_torch = self.is_torch && frameworks::is_torch_library(library.file_name());
        let is_offered = |symbol: &&Symbol| {
            symbol.name.starts_with("PyInit_")
                || is_vendors && is_c_name(symbol)
                || is_part_of_torch && is_torch_symbol(&symbol.name)
        };
        let offered = defined.iter().filter(is_offered);
        let mut checksums: Vec<_> = offered.map(|it| LibrarySymbols::checksum(&it.name)).collect();
        checksums.sort_unstable();
        checksums.dedup();

        self.symbols.insert(library.path.clone(), LibrarySymbols { needs, defines: checksums });
        let names = defined.into_iter().map(|symbol| symbol.name);
        self.defined_here.extend(names.filter(|name| !self.is_torch && is_torch_symbol(name)));
    }

    pub fn finish(mut self) -> WheelSymbols {
        for symbols in self.symbols.values_mut() {
            symbols.needs.retain(|(name, _)| !self.defined_here.contains(name));
        }
        self.symbols.retain(|_, symbols| *symbols != LibrarySymbols::default());
        self.symbols
    }
}
