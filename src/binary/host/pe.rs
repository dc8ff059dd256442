//! Parses Windows DLLs, programs and object files. [`Pe`] lists each [`Section`] and the imports.

use crate::binary::{Region, Result, damage, source::Fields};

const SIGNATURE: &[u8] = b"PE\0\0";
const MACHINES: [u16; 2] = [0x8664, 0xAA64];
const MAGIC_64_BIT: u16 = 0x20b;
const EXECUTABLE: u32 = 0x2000_0000;
const SYMBOL_BYTES: u64 = 18;
const IMPORT_DIRECTORY: usize = 1;
const RESOURCE_DIRECTORY: usize = 2;
const RELOCATION_DIRECTORY: usize = 5;
/// The limit on imported DLLs, far above what any real file has.
const MOST_IMPORTS: u64 = 4096;

pub struct Pe<'a> {
    pub region: Region<'a>,
    pub sections: Vec<Section<'a>>,
    /// Empty in an object file.
    optional_header: Vec<u8>,
}

pub struct Section<'a> {
    pub name: Vec<u8>,
    pub data: Region<'a>,
    pub is_executable: bool,
    address: u32,
}

impl<'a> Pe<'a> {
    pub fn starts(region: Region, head: &[u8; 64]) -> Result<bool> {
        // Text can start with "MZ" too, but has no zero bytes in the field for the header's offset.
        let plausible = head.starts_with(b"MZ") && head.u16_at(62) == 0;
        let header = region.skip(head.u32_at(60).into());
        let is_cut_short = region.size() < 64 || header.size() < 4;
        Ok(plausible && (is_cut_short || header.head::<4>("PE header")? == SIGNATURE))
    }

    /// True if `head` looks like a COFF object file. That format has no magic number: it starts
    /// with the machine type and the section count.
    pub fn starts_object(head: &[u8; 64]) -> bool {
        let has_named_section = head[20] == b'.' || head[20] == b'/';
        MACHINES.contains(&head.u16_at(0)) && head.u16_at(16) == 0 && has_named_section
    }

    pub fn parse(region: Region<'a>) -> Result<Self> {
        let start = match &region.head::<2>("PE header")? {
            b"MZ" => u64::from(region.array::<64>(0, "DOS header")?.u32_at(60)) + 4,
            _ => 0,
        };
        let header = region.array::<20>(start, "PE header")?;
        let optional = region.part(start + 20, header.u16_at(16).into(), "PE header")?;
        let what = "PE section table";
        let size = u64::from(header.u16_at(2)) * 40;
        let table = region.part(start + 20 + optional.size(), size, what)?.table(what)?;
        if table.is_empty() || table.chunks_exact(40).any(|row| row == [0; 40]) {
            return Err(region.skip(start).malformed("PE header", "is overwritten with zeros"));
        }
        let long_names =
            region.skip(u64::from(header.u32_at(8)) + u64::from(header.u32_at(12)) * SYMBOL_BYTES);
        let rows = table.chunks_exact(40).filter(|row| row.u32_at(20) != 0);
        let sections = rows.map(|row| Section::parse(row, region, long_names));
        let sections = sections.collect::<Result<_>>()?;
        let file = Self { region, sections, optional_header: optional.table("PE header")? };
        if file.is_object() {
            check_symbols(region.skip(header.u32_at(8).into()), header.u32_at(12).into())?;
        }
        file.check_relocations()?;
        Ok(file)
    }

    /// Linkers put the relocations last, so they show whether the file's end was written.
    fn check_relocations(&self) -> Result<()> {
        let Some((address, size)) = self.directory(RELOCATION_DIRECTORY) else { return Ok(()) };
        let table = self.at_address(address)?.take(size.into());
        if damage::is_zeros::<8>(table)? || damage::ends_with_zeros::<16>(table)? {
            return Err(table.malformed("PE relocation table", "is overwritten with zeros"));
        }
        Ok(())
    }

    pub fn is_object(&self) -> bool {
        self.optional_header.is_empty()
    }

    /// The DLLs that are loaded together with this file. Delay-loaded DLLs are left out.
    pub fn imports(&self) -> Result<Vec<String>> {
        let Some((address, size)) = self.directory(IMPORT_DIRECTORY) else { return Ok(Vec::new()) };
        let (table, what) = (self.at_address(address)?, "PE import table");
        let wiped = || table.malformed(what, "is overwritten with zeros");
        let mut names = Vec::new();
        for index in 0..MOST_IMPORTS {
            match table.array::<20>(index * 20, what)?.u32_at(12) {
                // The table ends with one empty row, which a file with no imports may have alone.
                0 if index == 0 && size > 20 => return Err(wiped()),
                0 if names.iter().any(String::is_empty) => return Err(wiped()),
                0 => return Ok(names),
                name => {
                    names.push(self.at_address(name)?.take(1024).c_string("name of an import")?);
                }
            }
        }
        Err(table.too_large(what, MOST_IMPORTS, "imports"))
    }

    /// The names of the functions that the file takes from one DLL.
    pub fn functions_from(&self, library: &str) -> Result<Vec<String>> {
        let index = self.imports()?.iter().position(|name| name.eq_ignore_ascii_case(library));
        let Some((index, (address, _))) = index.zip(self.directory(IMPORT_DIRECTORY)) else {
            return Ok(Vec::new());
        };
        let what = "PE import table";
        let row = self.at_address(address)?.array::<20>(index as u64 * 20, what)?;
        let (table, mut names) = (self.at_address(row.u32_at(0))?, Vec::new());
        for index in 0..MOST_IMPORTS {
            let entry = table.array::<8>(index * 8, what)?;
            match (entry.u32_at(0), entry.u32_at(4)) {
                (0, 0) => return Ok(names),
                // A name follows a hint of two bytes.
                (hint, 0) => names.push(self.at_address(hint)?.skip(2).take(4096).c_string(what)?),
                // The function is taken by its number.
                _ => {}
            }
        }
        Err(table.too_large(what, MOST_IMPORTS, "functions"))
    }

    /// The first two numbers of the version that the file's properties show.
    pub fn version(&self) -> Option<(u16, u16)> {
        const FIXED_INFO: [u8; 8] = [0xbd, 0x04, 0xef, 0xfe, 0, 0, 1, 0];
        let (address, size) = self.directory(RESOURCE_DIRECTORY)?;
        let resources = self.at_address(address).ok()?.take(size.min(1 << 16).into());
        let bytes = resources.table("PE resources").ok()?;
        let start = memchr::memmem::find(&bytes, &FIXED_INFO)? + FIXED_INFO.len();
        let version = bytes.get(start..start + 4)?;
        Some((version.u16_at(2), version.u16_at(0)))
    }

    /// The address and size of a table, if the file has it.
    fn directory(&self, index: usize) -> Option<(u32, u32)> {
        let header = &self.optional_header;
        let first = if header.get(..2)?.u16_at(0) == MAGIC_64_BIT { 112 } else { 96 };
        let row = header.get(first + index * 8..first + index * 8 + 8)?;
        let (address, size) = (row.u32_at(0), row.u32_at(4));
        (address != 0 && header.u32_at(first - 4) as usize > index).then_some((address, size))
    }

    fn at_address(&self, address: u32) -> Result<Region<'a>> {
        let found = self.sections.iter().find_map(|section| {
            let offset = u64::from(address.checked_sub(section.address)?);
            (offset < section.data.size()).then(|| section.data.skip(offset))
        });
        let why = || format!("refers to address {address:#x}, which no section holds");
        found.ok_or_else(|| self.region.malformed("PE file", why()))
    }
}

/// An object file ends with its `count` symbols and their names, which show whether it is whole.
fn check_symbols(rest: Region, count: u64) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let what = "COFF symbol table";
    let names_size = rest.array::<4>(count * SYMBOL_BYTES, what)?.u32_at(0);
    let table = rest.part(0, count * SYMBOL_BYTES + u64::from(names_size), what)?;
    if damage::ends_with_zeros::<64>(table)? {
        return Err(table.malformed(what, "is overwritten with zeros"));
    }
    Ok(())
}

impl<'a> Section<'a> {
    fn parse(row: &[u8], file: Region<'a>, long_names: Region) -> Result<Self> {
        let until_nul = |bytes: &[u8]| bytes.iter().copied().take_while(|&b| b != 0).collect();
        let mut name: Vec<u8> = until_nul(&row[..8]);
        let digits = name.strip_prefix(b"/").and_then(|digits| str::from_utf8(digits).ok());
        if let Some(offset) = digits.and_then(|digits| digits.parse().ok()) {
            name = until_nul(&long_names.skip(offset).head::<128>("section name")?);
        }
        let data = file.part(row.u32_at(20).into(), row.u32_at(16).into(), "PE section")?;
        // The stored size is rounded up, so cut it to the virtual size. That field is 0 in object
        // files.
        let data = if row.u32_at(8) == 0 { data } else { data.take(row.u32_at(8).into()) };
        let is_executable = row.u32_at(36) & EXECUTABLE != 0;
        Ok(Self { name, data, is_executable, address: row.u32_at(12) })
    }
}
