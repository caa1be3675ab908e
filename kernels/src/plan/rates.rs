//! How fast a device computes, moves bytes and launches, for the scheduler to weigh one against another.

use super::doubles::is_slow_at_f64;
use crate::ir::Type;
use cluda_hal::{DeviceInfo, DeviceKind};

/// What stands in for a figure that a driver does not give. OpenCL has no query for bandwidth, so that is taken to be in
/// the same proportion to arithmetic as on the GPUs for science.
const USUAL_CLOCK_HZ: f64 = 1.5e9;
const USUAL_INSTRUCTIONS_PER_BYTE: f64 = 8.0;
/// How many times slower `f64` is than `f32` on a GPU for graphics or inference.
const SLOW_F64_FACTOR: usize = 32;

/// A device's peak rates.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    /// Operations on one `f32` each, over all its lanes.
    pub instructions_per_second: f64,
    /// The bandwidth of its memory.
    pub bytes_per_second: f64,
    /// What a launch adds to its kernel's time.
    pub launch_seconds: f64,
    is_slow_at_f64: bool,
}

impl Rates {
    pub(super) fn of(info: &DeviceInfo) -> Self {
        let lanes_per_unit = match (info.kind, info.compute_capability) {
            (DeviceKind::Cpu, _) => (info.vector_bytes / 4).max(1),
            (_, Some(60 | 70..=80) | None) => 64,
            (_, Some(_)) => 128,
        };
        let clock_hz = info.clock_hz.map_or(USUAL_CLOCK_HZ, |hertz| hertz as f64);
        let instructions_per_second =
            (info.compute_units.max(1) * lanes_per_unit) as f64 * clock_hz;
        let usual_bandwidth = instructions_per_second / USUAL_INSTRUCTIONS_PER_BYTE;
        Self {
            instructions_per_second,
            bytes_per_second: info
                .memory_bytes_per_second
                .map_or(usual_bandwidth, |rate| rate as f64),
            launch_seconds: if info.kind == DeviceKind::Cpu { 20e-6 } else { 4e-6 },
            is_slow_at_f64: is_slow_at_f64(info),
        }
    }

    /// The instructions that it runs while a byte goes to or from its memory.
    pub fn instructions_per_byte(&self) -> f64 {
        self.instructions_per_second / self.bytes_per_second
    }

    /// How many of those instructions one on a type counts as.
    pub fn slowdown(&self, ty: Type) -> usize {
        if self.is_slow_at_f64 && ty.real() == Type::F64 { SLOW_F64_FACTOR } else { 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cluda_hal::{Api, DeviceId};

    fn gpu(name: &str, capability: u32, units: usize, bandwidth: Option<u64>) -> Rates {
        let mut info = DeviceInfo::new(DeviceId::new(Api::Cuda, 0, 0), name, DeviceKind::Gpu);
        info.set_compute_capability(capability / 10, capability % 10);
        (info.compute_units, info.clock_hz) = (units, Some(2_000_000_000));
        info.memory_bytes_per_second = bandwidth;
        Rates::of(&info)
    }

    #[test]
    fn a_gpu_for_graphics_affords_more_arithmetic_for_each_byte_unless_it_is_f64() {
        let science = gpu("NVIDIA H100", 90, 125, Some(3_200_000_000_000));
        let graphics = gpu("NVIDIA GeForce RTX 4090", 89, 125, Some(1_000_000_000_000));
        assert_eq!([science, graphics].map(|rates| rates.instructions_per_byte()), [10.0, 32.0]);
        assert_eq!([science, graphics].map(|rates| rates.slowdown(Type::C64)), [1, 32]);
        assert_eq!(graphics.slowdown(Type::F32), 1);
        assert_eq!(gpu("NVIDIA H100", 90, 125, None).instructions_per_byte(), 8.0);
    }
}
