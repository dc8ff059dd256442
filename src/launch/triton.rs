//! [`Triton`] is the JSON metadata that Triton writes beside a compiled kernel. It gives a launch
//! its block size, cluster, shared memory and scratch buffers.

use std::{fs, io::Read, path::Path};

use serde::Deserialize;

use super::{LaunchError, Result};

/// The most bytes that are read from a metadata file. Real files are about a kilobyte.
const MOST_BYTES: u64 = 1 << 20;
/// The first Triton that appends a global scratch pointer for AMD. The metadata of 3.3 and 3.4 does
/// not mention that pointer, so the version has to be checked.
const FIRST_WITH_GLOBAL_SCRATCH: (u32, u32) = (3, 3);

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Triton {
    pub name: String,
    pub num_warps: u32,
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
    /// Tells apart specialisations of one kernel.
    pub hash: Option<String>,
    #[serde(rename = "triton_version")]
    version: Option<String>,
    num_ctas: Option<u32>,
    cluster_dims: Option<[u32; 3]>,
    launch_cooperative_grid: Option<bool>,
    global_scratch_size: Option<u64>,
    profile_scratch_size: Option<u64>,
}

impl Triton {
    /// Parses the metadata. The error continues a sentence that starts with the file's name.
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("is not Triton's metadata: {error}"))
    }

    /// Reads `NAME.json` beside `NAME.cubin`. Returns `None` if it is missing or is not Triton's.
    pub fn beside(binary: &Path) -> Result<Option<Self>> {
        let path = binary.with_extension("json");
        if !path.is_file() {
            return Ok(None);
        }
        let unreadable = |why: String| LaunchError::unreadable(&path.display().to_string(), &why);
        let mut bytes = Vec::new();
        fs::File::open(&path)
            .and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
            .map_err(|cause| unreadable(format!("cannot be read: {cause}")))?;
        let text = String::from_utf8_lossy(&bytes);
        let is_tritons = text.contains("\"num_warps\"");
        is_tritons.then(|| Self::parse(&text)).transpose().map_err(unreadable)
    }

    /// The bytes per block of each scratch buffer. Triton appends a pointer parameter for each.
    pub fn scratch(&self) -> Vec<u64> {
        match (self.global_scratch_size, self.profile_scratch_size) {
            (global, Some(profile)) => vec![global.unwrap_or(0), profile],
            (Some(global), None) => vec![global],
            (None, None) if self.release() >= Some(FIRST_WITH_GLOBAL_SCRATCH) => vec![0],
            (None, None) => Vec::new(),
        }
    }

    fn release(&self) -> Option<(u32, u32)> {
        let mut numbers = self.version.as_deref()?.split('.').map(|part| part.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    }

    /// The size of the cluster that runs one program, if that has more than one block.
    pub fn cluster(&self) -> Option<[u32; 3]> {
        let blocks = self.num_ctas.filter(|&count| count > 1)?;
        // Newer releases record no shape, and always lay the blocks out along x.
        Some(self.cluster_dims.unwrap_or([blocks, 1, 1]))
    }

    pub fn is_cooperative(&self) -> bool {
        self.launch_cooperative_grid == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(keys: &str) -> Triton {
        Triton::parse(&format!(r#"{{"name": "k", "num_warps": 4, "shared": 0{keys}}}"#)).unwrap()
    }

    #[test]
    fn the_keys_tell_how_many_pointers_trail() {
        assert!(with("").scratch().is_empty());
        assert_eq!(with(r#", "global_scratch_size": 128"#).scratch(), [128]);
        assert_eq!(with(r#", "profile_scratch_size": 8"#).scratch(), [0, 8]);
        assert_eq!(with(r#", "triton_version": "3.4.0+git1""#).scratch(), [0]);
        assert!(with(r#", "triton_version": "3.2.0""#).scratch().is_empty());
    }

    #[test]
    fn a_cluster_has_the_recorded_shape_or_lies_along_x() {
        assert_eq!(with(r#", "num_ctas": 1, "cluster_dims": [2, 1, 1]"#).cluster(), None);
        assert_eq!(with(r#", "num_ctas": 4"#).cluster(), Some([4, 1, 1]));
        assert_eq!(
            with(r#", "num_ctas": 4, "cluster_dims": [2, 2, 1]"#).cluster(),
            Some([2, 2, 1])
        );
    }
}
