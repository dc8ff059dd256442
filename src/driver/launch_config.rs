//! The configuration of an extended launch, which clusters need. `CUlaunchConfig` and
//! `HIP_LAUNCH_CONFIG` have the same layout.

use super::runtime::{Shape, Stream};

const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;

#[repr(C)]
pub(super) struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: usize,
    attributes: *const Attribute,
    count: u32,
}

#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    /// A union of 64 bytes.
    value: [u32; 16],
}

impl Attribute {
    fn new(id: u32, words: &[u32]) -> Self {
        let value = std::array::from_fn(|at| words.get(at).copied().unwrap_or(0));
        Self { id, padding: 0, value }
    }
}

/// Calls `launch` with a configuration that is valid until it returns.
pub(super) fn with_config<T>(
    shape: &Shape,
    cluster: [u32; 3],
    Stream(stream): Stream,
    launch: impl FnOnce(&Config) -> T,
) -> T {
    let attributes =
        [Attribute::new(CLUSTER_DIMENSION, &cluster), Attribute::new(COOPERATIVE, &[1])];
    let Shape { grid, block, shared, is_cooperative, .. } = *shape;
    let count = 1 + u32::from(is_cooperative);
    launch(&Config { grid, block, shared, stream, attributes: attributes.as_ptr(), count })
}
