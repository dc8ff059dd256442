//! The engine behind the `gpucompat` Python package.
//!
//! `collect` gathers facts into a `Snapshot`. `check` then takes it through `assess` (what is
//! wrong), `plan` (what would cure it) and `present` (in words), and `render` lays out the report.
//!
//! Each module uses only those listed before it, which `tests/layering.rs` enforces.
//! `docs/contributing/architecture.md` has the map.

pub mod model;

pub mod tables;

pub mod fit;

pub mod binary;

#[allow(unsafe_code, reason = "the bindings to the vendors' C libraries")]
pub mod driver;

pub mod launch;

pub mod collect;

pub mod assess;

pub mod plan;

pub mod apply;

pub mod present;

pub mod render;

pub mod check;

#[cfg(feature = "python")]
mod python;

/// The settings of a property test that draws the same cases on every run, and writes no file.
#[cfg(test)]
fn seeded_properties() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
