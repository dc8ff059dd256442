//! Reads how much memory a build may use.

use std::path::Path;

use crate::collect::metadata;

/// The bytes that are free, or the limit of the container or Slurm job if that is lower.
pub fn free(root: &Path) -> Option<u64> {
    // Files in /proc and /sys claim a length of zero, so they are read to their end.
    let read = |path: &Path| std::fs::read_to_string(path).ok();
    let info = read(&root.join("proc/meminfo"))?;
    let kilobytes = metadata::headers(&info, "MemAvailable").next()?.trim_end_matches("kB");
    let available = kilobytes.trim().parse::<u64>().ok()?.saturating_mul(1024);
    let groups = read(&root.join("proc/self/cgroup")).unwrap_or_default();
    // `0::/job/step` in version 2 of cgroups, and `4:memory:/job/step` in version 1.
    let files =
        groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
            ("", group) => Some(("sys/fs/cgroup", group, "memory.max")),
            ("memory", group) => Some(("sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
            _ => None,
        });
    let files = files.flat_map(|(mount, group, name)| {
        Path::new(group).ancestors().map(move |group| root.join(mount).join(group).join(name))
    });
    files.filter_map(|file| read(&file)?.trim().parse().ok()).chain([available]).min()
}
