//! Refuses what will not fit, before the system kills the run for it.

use std::fs::read_to_string;
use std::path::Path;

use consort_sdk::{Error, Result, byte_size};

/// Smaller requests are not worth asking the system about.
pub const UNCHECKED_BYTES: u64 = 32 << 20;

/// The bytes that this process can still take: free memory, or less under a control group's limit or a `ulimit`.
pub fn available() -> u64 {
    let free = entry(Path::new("/proc/meminfo"), "MemAvailable:").map_or(u64::MAX, |kib| kib * 1024);
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let group = Path::new("/sys/fs/cgroup").join(own);
    let headroom = group.ancestors().filter_map(|group| {
        let limit = entry(&group.join("memory.max"), "")?;
        // Cached files count as used, but give way.
        Some(limit.saturating_sub(entry(&group.join("memory.stat"), "anon ")?))
    });
    let left = [("Max address space", "VmSize:"), ("Max data size", "VmData:")].map(|(limit, used)| {
        let limit = entry(Path::new("/proc/self/limits"), limit)?;
        Some(limit.saturating_sub(1024 * entry(Path::new("/proc/self/status"), used)?))
    });
    headroom.chain(left.into_iter().flatten()).fold(free, u64::min)
}

fn entry(file: &Path, key: &str) -> Option<u64> {
    read_to_string(file)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// The error for `what`, which needs more of a kind of `memory` than is `free`.
pub fn shortage(what: &str, bytes: f64, memory: &str, free: u64) -> Error {
    Error::input(format!(
        "{what} needs {} of {memory}, and {} is free",
        byte_size(bytes),
        byte_size(free as f64)
    ))
}

/// The number of values in `shape`, if they fit in memory at `bytes_each`.
pub fn room_for(what: &str, shape: &[usize], bytes_each: usize) -> Result<usize> {
    // An empty array's other axes still count: later operations may drop the empty one.
    let bytes = shape.iter().map(|&count| count.max(1) as f64).product::<f64>() * bytes_each as f64;
    if bytes > UNCHECKED_BYTES as f64 {
        let free = available();
        if bytes > free as f64 {
            return Err(shortage(what, bytes, "memory", free));
        }
    }
    Ok(shape.iter().product())
}
