//! Reads `GPUCOMPAT_TORCH_INDEX`.

use crate::model::address;

const TORCH_INDEX_VARIABLE: &str = "GPUCOMPAT_TORCH_INDEX";

/// The mirror of PyTorch's index that the user has set, without its credentials.
pub fn torch_index() -> Option<String> {
    let given = std::env::var(TORCH_INDEX_VARIABLE).ok()?;
    let mirror = address::without_credentials(given.trim());
    let is_address = ["https://", "http://", "file://"].iter().any(|it| mirror.starts_with(it));
    // A query may hold a token, and no path can follow it.
    let is_base = !given.trim().contains(|c: char| "?#".contains(c) || !c.is_ascii_graphic());
    (is_address && is_base).then(|| mirror.trim_end_matches('/').to_owned())
}
