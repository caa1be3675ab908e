//! What sets one driver apart from another, beyond what a `DeviceInfo` says.

use crate::{Device, Program};
use cluda_hal::{Argument, BuildOptions, DeviceInfo, Error, ErrorKind, Launch, Region, Result};
use cluda_hal::{Device as _, Program as _, Queue as _};
use opencl3::device::{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device as ClDevice};

/// The names of platforms.
pub(crate) const POCL: &str = "Portable Computing Language";
const MESA: &str = "rusticl";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quirks {
    /// Whether it can round `f32` division and square roots correctly, with subnormals or without.
    pub(crate) rounds_division: bool,
    /// Whether a kernel may not start until its queue is flushed. OpenCL allows that, and Mesa does it.
    pub(crate) needs_flush: bool,
    /// Whether it finishes compiling a kernel on a thread of its own, after the launch has returned.
    pub(crate) compiles_late: bool,
    /// Whether it parses Clang's whole header for each program, which takes longer than a small kernel does.
    pub(crate) parses_header: bool,
    /// Whether two threads that make programs or kernels at once can crash it, though OpenCL allows that.
    pub(crate) has_unguarded_compiler: bool,
    /// Whether kernels misread an image with one channel of `f16`, though it lists that format.
    pub(crate) misreads_lone_halves: bool,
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
            has_unguarded_compiler: info.platform == "Oclgrind",
            misreads_lone_halves: pocl_version(info).is_some_and(|major| major < 7),
        }
    }
}

fn pocl_version(info: &DeviceInfo) -> Option<u32> {
    let (_, version) = info.driver.rsplit_once("driver ").filter(|_| info.platform == POCL)?;
    version.split('.').next()?.parse().ok()
}

/// Leaves out extensions that a driver lists but cannot be trusted with. PoCL 5 aborts as it compiles a kernel that has
/// both a subgroup's shuffles and barriers.
pub(crate) fn drop_broken_extensions(info: &mut DeviceInfo) {
    if pocl_version(info).is_some_and(|major| major < 7) {
        info.extensions.retain(|extension| !extension.contains("subgroup"));
    }
}

/// Passes a struct by value in a loop, as every generated kernel does.
const PROBE: &str = "
typedef struct { float given; long result; } pair;
pair tripled(pair p) { p.result = 3 * p.given; return p; }
kernel void probe(global float* values) {
    global float* own = values + 8 * get_global_id(0);
    for (int i = 0; i < 4; i++) { pair p = {0}; p.given = own[i]; own[4 + i] = tripled(p).result; }
}";

/// Refuses a driver that silently miscompiles cluda's kernels, as Mesa's does at least up to 25.0. It is
/// tried rather than told by its version, so one that has been mended is taken.
pub(crate) fn check_compiler(device: &Device) -> Result<()> {
    if device.info().platform != MESA || passes_probe(device)? {
        return Ok(());
    }
    let message = format!(
        "this version of Mesa ({}) compiles kernels wrongly: install Mesa 26.1 or later (on Debian 13, \
         `mesa-opencl-icd` from backports), or PoCL for the CPU (`pocl-opencl-icd`)",
        device.info().driver
    );
    Err(Error::new(ErrorKind::Unavailable, message))
}

fn passes_probe(device: &Device) -> Result<bool> {
    let program = Program::from_source(device, PROBE, &BuildOptions::default())?;
    let values = run_probe(device, &program, [1.0, 2.0, 3.0, 4.0, 0.0, 0.0, 0.0, 0.0])?;
    Ok(values == [1.0, 2.0, 3.0, 4.0, 3.0, 6.0, 9.0, 12.0])
}

/// What one work-item of this crate's own kernel `probe` makes of the values that it was written for.
pub(crate) fn run_probe<const N: usize>(
    device: &Device,
    program: &Program,
    values: [f32; N],
) -> Result<[f32; N]> {
    let mut bytes = values.map(f32::to_le_bytes);
    let kernel = program.kernel("probe")?;
    let (queue, buffer) = (device.new_queue()?, device.allocate(size_of_val(&bytes))?);
    let all = Region::whole(&buffer);
    // SAFETY: nothing else has the buffer, and the work-item touches no more than its values.
    unsafe {
        queue.write(all, bytes.as_flattened())?;
        queue.launch(&kernel, &Launch::linear(1, 1), [Argument::Region(all)].into_iter())?;
        queue.read(all, bytes.as_flattened_mut())?;
    }
    Ok(bytes.map(f32::from_le_bytes))
}
