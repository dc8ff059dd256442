//! Checks a launch's grid, block, cluster and shared memory. [`Bounds::check`] turns the caller's
//! [`Request`] into a [`Shape`] that both the device and the kernel accept.

use crate::driver::{Limits, Shape};

/// What the caller asked for, not yet checked.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request {
    pub grid: [i64; 3],
    pub block: Option<[i64; 3]>,
    pub num_warps: Option<i64>,
    pub shared: Option<i64>,
    pub cluster: Option<[i64; 3]>,
    pub cooperative: Option<bool>,
}

/// Which clusters of blocks a kernel accepts.
#[derive(Debug, Clone, Copy)]
pub enum Clusters {
    /// The GPU has no clusters.
    Unsupported,
    Optional,
    /// The kernel was compiled for this size, which is also the default.
    Required([u32; 3]),
    /// Like `Required`, but the caller's grid counts clusters, as Triton's does.
    OnePerProgram([u32; 3]),
}

/// What one kernel accepts on one device.
#[derive(Debug, Clone)]
pub struct Bounds {
    pub device: Limits,
    pub warp_size: u32,
    pub max_threads: u32,
    /// The only block shape that the kernel accepts, if it has one. It is also the default.
    pub required_block: Option<[u32; 3]>,
    pub static_shared: u32,
    /// The least dynamic shared memory that the kernel needs, in bytes. It is also the default.
    pub needed_shared: u32,
    pub clusters: Clusters,
    /// True if the kernel needs a cooperative launch.
    pub is_cooperative: bool,
}

impl Bounds {
    pub fn check(&self, request: &Request) -> Result<Shape, String> {
        let block = match (request.block, request.num_warps, self.required_block) {
            (Some(_), Some(_), _) => return Err("give block or num_warps, not both".into()),
            (Some(block), ..) => block,
            (_, Some(warps), _) => [warps.saturating_mul(self.warp_size.into()), 1, 1],
            (.., Some(required)) => required.map(i64::from),
            _ => return Err("give block or num_warps".into()),
        };
        let (grid, cluster) = self.grid_and_cluster(request)?;
        let is_cooperative = request.cooperative.unwrap_or(self.is_cooperative);
        if self.is_cooperative && !is_cooperative {
            return Err("it was compiled for a cooperative launch".into());
        }
        let block = within("block", block, self.device.block)?;

        if let Some(required) = self.required_block.filter(|&required| required != block) {
            return Err(format!("it was compiled for a block of {required:?}, not {block:?}"));
        }
        let threads = block.iter().fold(1u32, |product, &size| product.saturating_mul(size));
        let most = self.max_threads.min(self.device.threads);
        if threads > most {
            return Err(format!("a block has {threads} threads, and may have {most} at most"));
        }
        let along = |axis: usize| u64::from(grid[axis]) * u64::from(block[axis]);
        let most = self.device.threads_per_axis;
        if let Some(threads) = (0..3).map(along).find(|&threads| threads > most) {
            return Err(format!("the grid has {threads} threads along one axis, above {most}"));
        }

        let (least, most) =
            (self.needed_shared, self.device.shared.saturating_sub(self.static_shared));
        let asked = request.shared.unwrap_or(least.into());
        match u32::try_from(asked) {
            Ok(shared) if (least..=most).contains(&shared) => {
                Ok(Shape { grid, block, shared, cluster, is_cooperative })
            }
            _ if asked < least.into() => {
                Err(format!("shared is {asked}, and must be {least} or more"))
            }
            _ => Err(format!(
                "it needs {asked} bytes of dynamic shared memory; this GPU leaves {most}"
            )),
        }
    }

    /// The grid in blocks, and the size of its clusters.
    fn grid_and_cluster(&self, request: &Request) -> Result<([u32; 3], Option<[u32; 3]>), String> {
        let most = self.device.grid;
        let mut grid = within("grid", request.grid, most)?;
        let asked = request.cluster.map(|asked| within("cluster", asked, most)).transpose()?;
        let cluster = match (self.clusters, asked) {
            (Clusters::Required(size) | Clusters::OnePerProgram(size), asked) => {
                if let Some(asked) = asked.filter(|&asked| asked != size) {
                    return Err(format!(
                        "it was compiled for a cluster of {size:?}, not {asked:?}"
                    ));
                }
                size
            }
            (_, None) | (Clusters::Unsupported, Some([1, 1, 1])) => return Ok((grid, None)),
            (Clusters::Unsupported, _) => return Err("this GPU has no clusters".into()),
            (Clusters::Optional, Some(size)) => size,
        };
        if matches!(self.clusters, Clusters::OnePerProgram(_)) {
            let blocks = |axis: usize| i64::from(grid[axis]) * i64::from(cluster[axis]);
            grid = within("counted in blocks, grid", std::array::from_fn(blocks), most)?;
        }
        // With `__block_size__`, the grid counts clusters. Only the driver knows such a kernel.
        let is_compiled_in = matches!(self.clusters, Clusters::Required(_)) && asked.is_none();
        if !is_compiled_in && (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
            return Err(format!("the grid {grid:?} is not a multiple of the cluster {cluster:?}"));
        }
        Ok((grid, Some(cluster)))
    }
}

fn within(what: &str, asked: [i64; 3], most: [u32; 3]) -> Result<[u32; 3], String> {
    let mut sizes = [0; 3];
    for (axis, name) in ['x', 'y', 'z'].into_iter().enumerate() {
        let (asked, most) = (asked[axis], most[axis]);
        sizes[axis] = u32::try_from(asked)
            .ok()
            .filter(|size| (1..=most).contains(size))
            .ok_or_else(|| format!("{what} {name} is {asked}, and must be from 1 to {most}"))?;
    }
    Ok(sizes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUNDS: Bounds = Bounds {
        device: Limits {
            grid: [0x7fff_ffff, 65535, 65535],
            block: [1024, 1024, 64],
            threads: 1024,
            threads_per_axis: u32::MAX as u64,
            default_shared: 49152,
            shared: 65536,
        },
        warp_size: 64,
        max_threads: 512,
        required_block: None,
        static_shared: 512,
        needed_shared: 0,
        clusters: Clusters::Optional,
        is_cooperative: false,
    };
    const ASKED: Request = Request {
        grid: [4, 1, 1],
        block: Some([256, 1, 1]),
        num_warps: None,
        shared: None,
        cluster: None,
        cooperative: None,
    };

    #[test]
    fn each_limit_is_reached_but_not_passed() {
        let block = |block| Request { block: Some(block), ..ASKED };
        let grid = |grid| Request { grid, ..ASKED };
        let shared = |bytes| Request { shared: Some(bytes), ..ASKED };
        let cluster = |cluster| Request { cluster: Some(cluster), ..ASKED };
        let warps = |count| Request { block: None, num_warps: Some(count), ..ASKED };
        for (good, bad, word) in [
            (block([8, 8, 8]), block([8, 8, 9]), "512 at most"),
            (block([1, 1, 64]), block([1, 1, 65]), "block z"),
            (grid([1, 65535, 1]), grid([1, 65536, 1]), "grid y"),
            (grid([1, 1, 1]), grid([0, 1, 1]), "grid x is 0"),
            (grid([1, 1, 1]), grid([(1 << 32) + 1, 1, 1]), "grid x"),
            (grid([(1 << 24) - 1, 1, 1]), grid([1 << 24, 1, 1]), "one axis"),
            (shared(65024), shared(65025), "leaves 65024"),
            (shared(0), shared(-1), "0 or more"),
            (cluster([4, 1, 1]), cluster([3, 1, 1]), "not a multiple"),
            (cluster([1, 1, 1]), cluster([1, 0, 1]), "cluster y is 0"),
            (warps(8), warps(9), "576 threads"),
            (warps(1), warps(i64::MAX), "block x"),
            (ASKED, Request { num_warps: Some(4), ..ASKED }, "not both"),
            (ASKED, Request { block: None, ..ASKED }, "give block"),
        ] {
            assert!(BOUNDS.check(&good).is_ok(), "{good:?}");
            assert!(BOUNDS.check(&bad).unwrap_err().contains(word), "{bad:?}");
        }
    }

    #[test]
    fn what_a_kernel_requires_is_its_default() {
        let bounds = Bounds { required_block: Some([128, 1, 1]), needed_shared: 64, ..BOUNDS };
        let shape = bounds.check(&Request { block: None, ..ASKED });
        assert_eq!(shape.map(|shape| (shape.block, shape.shared)), Ok(([128, 1, 1], 64)));
        assert!(bounds.check(&ASKED).unwrap_err().contains("compiled for"));
        assert!(bounds.check(&Request { block: None, shared: Some(63), ..ASKED }).is_err());
    }
}
