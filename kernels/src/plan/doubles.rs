//! Which of NVIDIA's GPUs are slow at `f64`.
//!
//! A compute unit of a GPU for graphics or inference does 2 to 4 `f64` multiply-adds in a cycle. A compute unit of a GPU for
//! scientific computing does 32 or more.

use cluda_hal::DeviceInfo;

/// Whether a device is an NVIDIA GPU that is not known to be fast at `f64`. Unknown GPUs count as slow, because a plan for a
/// slow GPU loses little on a fast GPU, whereas a plan for a fast GPU can take many times as long on a slow GPU.
pub(super) fn is_slow_at_f64(info: &DeviceInfo) -> bool {
    info.compute_capability.is_some_and(|capability| match capability {
        60 | 70 | 80 | 100 => false,
        // Only its name tells a full Hopper from an H20 or an H800, whose `f64` is cut down. `H200` covers the GH200.
        90 => !["H100", "H200"].iter().any(|model| info.name.contains(model)),
        _ => true,
    })
}
