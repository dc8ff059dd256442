//! Reads the members of a wheel or another zip file.
//!
//! A [`Wheel`] inflates one member at a time. Large members go to a temporary file, to bound
//! memory.

use std::io::{self, Read, Seek, Write};

use zip::ZipArchive;

use crate::binary::{self, FileSource, ReadAt, ReadError, Region, limits};

const WHAT: &str = "zip directory";
const MEMBER: &str = "zip member";
/// The bytes inflated before a member's format is detected. They are enough for any format.
const START_BYTES: u64 = 64 * 1024;
/// The least that a member is charged, so that the budget also bounds the number of members.
const LEAST_COST: u64 = 16 * 1024;
const COPY_BYTES: usize = 256 * 1024;

pub struct Wheel<'a, R> {
    region: Region<'a>,
    archive: ZipArchive<R>,
}

/// What one zip file may still unpack to. The zip files inside it share its budget.
#[derive(Default)]
pub struct Budget {
    limit: u64,
    used: u64,
}

impl Budget {
    /// The budget of an outermost zip file of `size` bytes.
    pub fn for_size(size: u64) -> Self {
        let share = size.saturating_mul(limits::UNPACKED_RATIO);
        Self { limit: share.saturating_add(limits::UNPACKED_BYTES), used: 0 }
    }

    pub fn is_exceeded(&self) -> bool {
        self.used > self.limit
    }

    pub fn check(&self) -> Result<(), ReadError> {
        if self.is_exceeded() {
            Err(ReadError::UnpacksTooFar { limit: self.limit })
        } else {
            Ok(())
        }
    }
}

/// Opens a zip file, and charges all its members to `budget` before any is inflated.
pub fn open<'a>(
    region: Region<'a>,
    budget: &mut Budget,
) -> Result<Wheel<'a, impl Read + Seek + use<'a>>, ReadError> {
    let archive = ZipArchive::new(region.reader()).map_err(|cause| ReadError::Malformed {
        what: WHAT,
        offset: region.size(),
        why: format!("cannot be read, as when a download is truncated: {cause}"),
    })?;
    if archive.len() > limits::ENTRIES {
        return Err(region.too_large(WHAT, limits::ENTRIES as u64, "members"));
    }
    for index in 0..archive.len() {
        // Members may overlap, so a member's stored bytes can cost more than what they inflate to.
        let member = archive.by_index_data(index);
        let size = member.map_or(0, |member| member.size().max(member.compressed_size()));
        budget.used = budget.used.saturating_add(size.max(LEAST_COST));
    }
    budget.check()?;
    Ok(Wheel { region, archive })
}

impl<R: Read + Seek> Wheel<'_, R> {
    pub fn names(&self) -> Vec<String> {
        let names = self.archive.file_names().map(|name| name.unwrap_or("(bad name)".into()));
        names.map(|name| name.replace('\\', "/")).collect()
    }

    /// The first `limit` bytes of a member, as text.
    pub fn text(&mut self, index: usize, limit: u64) -> Result<String, ReadError> {
        let (mut bytes, region) = (Vec::new(), self.region);
        let member = self.archive.by_index(index).map_err(io::Error::other);
        let read = member.and_then(|member| member.take(limit).read_to_end(&mut bytes));
        read.map_err(|cause| region.malformed(MEMBER, format!("does not inflate: {cause}")))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Inflates a member. Only the start is returned of a large member whose format we do not read.
    pub fn inflate(&mut self, index: usize) -> Result<Box<dyn ReadAt>, ReadError> {
        let offset = self.archive.by_index_raw(index).map_or(0, |member| member.header_start());
        let place = self.region.skip(offset);
        let damaged = |cause: &dyn std::fmt::Display| {
            place.malformed(MEMBER, format!("does not inflate: {cause}"))
        };
        let member = self.archive.by_index(index).map_err(|cause| damaged(&cause))?;
        let size = member.size();
        // Reading one byte past the declared size verifies the checksum and exposes a false size.
        let mut member = member.take(size.saturating_add(1));
        let mut start = Vec::new();
        member
            .by_ref()
            .take(START_BYTES)
            .read_to_end(&mut start)
            .map_err(|cause| damaged(&cause))?;
        if (start.len() as u64) < START_BYTES || binary::detect(Region::of(&start))?.is_none() {
            return Ok(Box::new(start));
        }
        if size > limits::MEMBER_BYTES {
            return Err(place.too_large(MEMBER, limits::MEMBER_BYTES, "bytes"));
        }
        // The binary readers need random access, which a deflate stream does not give.
        let no_room = |cause: io::Error| ReadError::Io {
            what: "temporary copy of this member",
            offset,
            cause,
        };
        let mut copy = tempfile::tempfile().map_err(no_room)?;
        let mut chunk = start;
        while !chunk.is_empty() {
            copy.write_all(&chunk).map_err(no_room)?;
            chunk.resize(COPY_BYTES, 0);
            let length = fill(&mut member, &mut chunk).map_err(|cause| damaged(&cause))?;
            chunk.truncate(length);
        }
        let copy = FileSource::new(copy)?;
        if copy.size() != size {
            return Err(damaged(&format!("it does not hold the {size} bytes that it declares")));
        }
        Ok(Box::new(copy))
    }
}

/// Reads until `buffer` is full or the input ends, so that writes are few and large.
fn fill(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..])? {
            0 => break,
            length => filled += length,
        }
    }
    Ok(filled)
}
