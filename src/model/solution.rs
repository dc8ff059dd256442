//! [`Solution`]: the answer of `solve`. Its JSON is public.

use serde::{Deserialize, Serialize};

use super::{Report, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    pub schema: u32,
    /// `Fails` if nothing fits.
    pub verdict: Verdict,
    pub summary: String,
    pub assumptions: Vec<String>,
    /// Every pin, as `name==version`.
    pub requirements: Vec<String>,
    /// The requirements that have no wheel, as they were given.
    pub unresolved: Vec<String>,
    /// PyTorch's index, if some pins are only there.
    pub index: Option<String>,
    pub command: Option<String>,
    /// A command for each new shell, if the libraries are not found without it.
    pub then: Option<String>,
    pub held_back: Vec<HeldBack>,
    /// If nothing fits: each change with which something would.
    pub relax: Vec<String>,
    /// What was not judged, and the indexes that were not reached.
    pub notes: Vec<String>,
    /// The report on the pins, for the first machine.
    pub report: Option<Report>,
}

/// A package that gets an older release than its newest, or none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldBack {
    pub name: String,
    pub version: Option<String>,
    pub newest: String,
    pub why: String,
}
