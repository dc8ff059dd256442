//! A pasted error, log or tool output as a source of a `Snapshot`.
//!
//! A [`Reader`] takes the text in chunks, in memory that does not grow with the text:
//!
//! 1. `decode` splits bytes into lines, `clean` strips them, and `traceback` drops source lines.
//! 2. `scan` finds the messages of `tables::messages`, and `lines` finds lists and other errors.
//! 3. `guess` matches an unknown error to a known message.
//! 4. `machine` and `software` build the snapshot from what was found.

mod catalogued;
mod clean;
mod decode;
mod guess;
mod lines;
mod machine;
mod names;
mod scan;
mod smi_table;
mod software;
mod template;
#[cfg(test)]
mod tests;
mod traceback;
mod window;

pub use decode::to_text;

use super::what_if::WhatIf;
use crate::model::{Origin, Snapshot, observed::Observed};

/// Reads one text. Call `feed` for each chunk, then `into_snapshot` or `observed`.
#[derive(Debug, Default)]
pub struct Reader {
    decoder: decode::Decoder,
    cleaner: clean::Cleaner,
    scanner: scan::Scanner,
    lines: lines::Lines,
    frames: traceback::Frames,
}

impl Reader {
    /// Takes the next piece of the text, which may end anywhere.
    pub fn feed(&mut self, bytes: &[u8]) {
        let Self { decoder, cleaner, scanner, lines, frames } = self;
        decoder.feed(bytes, &mut |raw| read_line(raw, cleaner, frames, scanner, lines));
    }

    /// The snapshot that the text describes, with the GPUs or the driver of `what_if` applied.
    pub fn into_snapshot(mut self, what_if: &WhatIf) -> Snapshot {
        let observed = self.observed();
        let mut machine = machine::read(&observed, std::mem::take(&mut self.lines.variables));
        let software = software::read(&observed, &self.lines, &machine.host);
        machine::allow_for_newer_libcuda(&mut machine.nvidia, &observed, &software);
        let driver = machine.nvidia.clone();
        let mut snapshot = Snapshot {
            software,
            machine,
            origin: Origin::Pasted,
            observed: Some(observed),
            ..Snapshot::default()
        };
        what_if.apply(&mut snapshot);
        if !snapshot.assumed.driver {
            let nvidia = &mut snapshot.machine.nvidia;
            (nvidia.api, nvidia.release) = (driver.api, driver.release);
        }
        snapshot
    }

    /// The messages found in the text. Used alone for an exception raised on this machine.
    pub fn observed(&mut self) -> Observed {
        let Self { decoder, cleaner, scanner, lines, frames } = self;
        decoder.finish(&mut |raw| read_line(raw, cleaner, frames, scanner, lines));
        let listed = lines.packages.iter();
        let mut sightings = scanner.finish();
        sightings.append(&mut lines.smi_table.rows);
        let unknown_errors: Vec<_> =
            lines.errors.iter().filter(|error| !scanner.explains(error)).collect();
        Observed {
            sightings,
            named_gpu: lines.named_gpu.take(),
            listed: listed.map(|(name, row)| (name.clone(), row.version.clone())).collect(),
            strange_error: unknown_errors
                .first()
                .map(|error| error.quote())
                .or(lines.open_traceback()),
            guess: unknown_errors.into_iter().find_map(guess::resembling),
        }
    }
}

fn read_line(
    raw: &str,
    cleaner: &mut clean::Cleaner,
    frames: &mut traceback::Frames,
    scanner: &mut scan::Scanner,
    lines: &mut lines::Lines,
) {
    cleaner.clean(raw, &mut |line| {
        let part = frames.part(line);
        if part != traceback::Part::Source {
            scanner.push_line(line);
        }
        if part == traceback::Part::Message {
            lines.push_line(line);
        }
    });
}

/// Finds the known messages in the output of each trial that has some.
pub fn read_trials(snapshot: &mut Snapshot) {
    for record in snapshot.trials.iter_mut().filter(|record| !record.output.is_empty()) {
        let mut reader = Reader::default();
        reader.feed(record.output.as_bytes());
        record.observed = reader.observed();
    }
}
