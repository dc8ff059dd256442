//! [`Ranges`]: a remote file that is read piece by piece, with as few requests as the reads allow.

use std::{cell::RefCell, io};

use crate::binary::ReadAt;

/// The size of a request after a jump. It doubles while reads follow one another.
const FIRST_BYTES: u64 = 256 << 10;
const MOST_BYTES: u64 = 16 << 20;

/// `fetch(offset, length)` returns exactly those bytes of the file.
pub struct Ranges<F, B> {
    fetch: F,
    size: u64,
    /// The last piece, and its offset.
    piece: RefCell<Option<(u64, B)>>,
}

impl<F: Fn(u64, u64) -> io::Result<B>, B: AsRef<[u8]>> Ranges<F, B> {
    pub fn new(size: u64, fetch: F) -> Self {
        Self { fetch, size, piece: RefCell::new(None) }
    }

    /// Copies what the last piece holds from `offset` on, after fetching one if it holds nothing.
    fn read_some(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut held = self.piece.borrow_mut();
        let span = held.as_ref().map_or(0..0, |(start, bytes)| *start..start + bytes.size());
        if !span.contains(&offset) {
            let follows = (span.end..span.end + FIRST_BYTES).contains(&offset);
            let doubled = if follows { 2 * (span.end - span.start) } else { 0 };
            // A zip file is read from its end, backwards.
            let start = offset.min(self.size.saturating_sub(FIRST_BYTES));
            let length = doubled.clamp(FIRST_BYTES, MOST_BYTES).min(self.size - start);
            *held = None;
            let bytes = (self.fetch)(start, length)?;
            if bytes.size() != length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            *held = Some((start, bytes));
        }
        let Some((start, bytes)) = held.as_ref() else { unreachable!("a piece was just fetched") };
        let skipped = usize::try_from(offset - start).map_err(io::Error::other)?;
        io::Read::read(&mut &bytes.as_ref()[skipped..], buffer)
    }
}

impl<F: Fn(u64, u64) -> io::Result<B>, B: AsRef<[u8]>> ReadAt for Ranges<F, B> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut filled = 0;
        while filled < buffer.len() {
            filled += self.read_some(&mut buffer[filled..], offset + filled as u64)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;

    use super::*;

    fn served<'a>(
        file: &'a [u8],
        requests: &'a Cell<u32>,
    ) -> Ranges<impl Fn(u64, u64) -> io::Result<&'a [u8]>, &'a [u8]> {
        Ranges::new(file.len() as u64, move |start, length| {
            requests.set(requests.get() + 1);
            Ok(&file[usize::try_from(start).unwrap()..][..usize::try_from(length).unwrap()])
        })
    }

    #[test]
    fn reading_on_takes_few_requests() {
        let (file, requests) = (vec![7; 7 << 20], Cell::new(0));
        let remote = served(&file, &requests);
        for offset in (0..file.len() as u64).step_by(8192) {
            remote.read_at(&mut [0; 8192], offset).unwrap();
        }
        assert_eq!(requests.get(), 5);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20, ..crate::seeded_properties() })]

        #[test]
        fn any_reads_give_the_files_bytes(reads in prop::collection::vec((0..500_000_usize, 0..400_000_usize), 1..6)) {
            let (file, requests) = ((0..251).collect::<Vec<u8>>().repeat(3600), Cell::new(0));
            let remote = served(&file, &requests);
            for (offset, length) in reads {
                let mut buffer = vec![0; length];
                remote.read_at(&mut buffer, offset as u64).unwrap();
                prop_assert!(buffer == file[offset..][..length]);
            }
        }
    }
}
