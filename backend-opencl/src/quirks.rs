//! The only place that recognises drivers by name.
//!
//! What planners and kernels must allow for becomes a capability in the `DeviceInfo`. What this
//! back end works around by itself becomes one of its [`Quirks`].

use cluda_hal::DeviceInfo;
use opencl3::device::{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device as ClDevice};

// The names that drivers give their platforms.
const POCL: &str = "Portable Computing Language";
const MESA: &str = "rusticl";
const OCLGRIND: &str = "Oclgrind";

/// How the name of Mesa's CPU device starts.
const MESA_CPU: &str = "llvmpipe";

/// The behaviour of a driver that no other crate needs to know of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quirks {
    /// Whether the compiler can round `f32` division and square roots correctly, with subnormals or
    /// without.
    pub(crate) rounds_division: bool,
    /// Whether a kernel may not start until its queue is flushed. OpenCL allows that, and Mesa does it.
    pub(crate) needs_flush: bool,
    /// Whether the driver finishes compiling a kernel on a thread of its own, after the launch has
    /// returned.
    pub(crate) compiles_late: bool,
    /// Whether the compiler parses Clang's whole OpenCL header for each program, which takes longer
    /// than compiling a small kernel.
    pub(crate) parses_header: bool,
    /// Whether two threads that make programs or kernels at once can crash the driver, though
    /// OpenCL allows them to.
    pub(crate) has_unguarded_compiler: bool,
    /// Whether kernels misread an image with one channel of `f16`, though the driver lists that
    /// format.
    pub(crate) misreads_lone_halves: bool,
    /// Whether some versions of the compiler silently miscompile structs that are passed by value.
    pub(crate) may_miscompile_structs: bool,
}

impl Quirks {
    pub(crate) fn of(device: ClDevice, info: &DeviceInfo) -> Self {
        let floats = device.single_fp_config().unwrap_or_default();
        let is_nvidia = info.compute_capability.is_some();
        Self {
            rounds_division: floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            needs_flush: !is_nvidia && info.platform != POCL,
            compiles_late: [POCL, MESA].contains(&info.platform.as_str()),
            parses_header: pocl_version(info).is_some_and(|major| (3..=5).contains(&major)),
            has_unguarded_compiler: info.platform == OCLGRIND,
            misreads_lone_halves: pocl_version(info).is_some_and(|major| major < 7),
            may_miscompile_structs: info.platform == MESA,
        }
    }
}

fn pocl_version(info: &DeviceInfo) -> Option<u32> {
    let (_, version) = info.driver.rsplit_once("driver ").filter(|_| info.platform == POCL)?;
    version.split('.').next()?.parse().ok()
}

/// Sets the capabilities that no query of OpenCL's reports, and withdraws extensions that are
/// broken. `info` already has its names and its extensions.
pub(crate) fn adjust_capabilities(info: &mut DeviceInfo) {
    if info.platform == POCL {
        // Asking for a binary makes PoCL compile each kernel a second time, for any work-group
        // size.
        info.caches_programs = true;
        // Each such barrier doubles its time to compile.
        info.quick_conditional_barriers = false;
    }
    // PoCL 5 aborts as it compiles a kernel that has both subgroup shuffles and barriers.
    if pocl_version(info).is_some_and(|major| major < 7) {
        info.extensions.retain(|extension| !extension.contains("subgroup"));
    }
    if info.platform == MESA {
        info.rounds_conversions = false;
        // Mesa's `tgamma(a)` is `exp(lgamma(a))`.
        info.accurate_gamma = false;
    }
    info.vectorizes_work_items = info.name.starts_with(MESA_CPU);
}

#[cfg(test)]
mod tests {
    use super::*;
    use cluda_hal::{Api, DeviceId, DeviceKind};

    fn cpu(platform: &str, name: &str) -> DeviceInfo {
        let mut info = DeviceInfo::new(DeviceId::new(Api::OpenCl, 0, 0), name, DeviceKind::Cpu);
        info.platform = platform.into();
        adjust_capabilities(&mut info);
        info
    }

    #[test]
    fn each_driver_loses_only_the_capabilities_that_it_gets_wrong() {
        let mesa = cpu(MESA, "llvmpipe (LLVM 19.1.7, 256 bits)");
        assert!(mesa.vectorizes_work_items && !mesa.rounds_conversions && !mesa.accurate_gamma);
        assert!(mesa.quick_conditional_barriers && !mesa.caches_programs);

        let pocl = cpu(POCL, "cpu-haswell");
        assert!(!pocl.vectorizes_work_items && pocl.rounds_conversions && pocl.accurate_gamma);
        assert!(!pocl.quick_conditional_barriers && pocl.caches_programs);

        let other = cpu("Intel(R) OpenCL", "Xeon");
        assert!(!other.vectorizes_work_items && other.rounds_conversions && other.accurate_gamma);
        assert!(other.quick_conditional_barriers && !other.caches_programs);
    }
}
