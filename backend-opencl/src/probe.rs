//! Tries a driver's compiler on tiny kernels whose results are known.

use crate::context::Context;
use crate::{Buffer, Program, Queue};
use cluda_hal::{Argument, BuildOptions, Error, ErrorKind, Launch, Region, Result};
use cluda_hal::{Program as _, Queue as _};
use std::ptr;
use std::sync::Arc;

/// Passes a struct by value in a loop, as every generated kernel does.
const PROBE: &str = "
typedef struct { float given; long result; } pair;
pair tripled(pair p) { p.result = 3 * p.given; return p; }
kernel void probe(global float* values) {
    global float* own = values + 8 * get_global_id(0);
    for (int i = 0; i < 4; i++) { pair p = {0}; p.given = own[i]; own[4 + i] = tripled(p).result; }
}";

/// Refuses a driver that silently miscompiles cluda's kernels, as Mesa does at least up to 25.0.
/// The compiler is tried rather than judged by its version, so a driver that has been mended is
/// accepted.
pub(crate) fn check_compiler(context: &Arc<Context>) -> Result<()> {
    if !context.quirks.may_miscompile_structs || passes_probe(context)? {
        return Ok(());
    }
    let message = format!(
        "this version of Mesa ({}) compiles kernels wrongly: install Mesa 26.1 or later (on Debian 13, \
         `mesa-opencl-icd` from backports), or PoCL for the CPU (`pocl-opencl-icd`)",
        context.info.driver
    );
    Err(Error::new(ErrorKind::Unavailable, message))
}

fn passes_probe(context: &Arc<Context>) -> Result<bool> {
    let program = Program::from_source(context, PROBE, &BuildOptions::default())?;
    let values = run_probe(context, &program, [1.0, 2.0, 3.0, 4.0, 0.0, 0.0, 0.0, 0.0])?;
    Ok(values == [1.0, 2.0, 3.0, 4.0, 3.0, 6.0, 9.0, 12.0])
}

/// Runs one work-item of a program's kernel `probe` on a buffer of `values`, and gives the buffer's
/// contents afterwards. The kernel is this crate's own, and was written for that many values.
pub(crate) fn run_probe<const N: usize>(
    context: &Arc<Context>,
    program: &Program,
    values: [f32; N],
) -> Result<[f32; N]> {
    let mut bytes = values.map(f32::to_le_bytes);
    let kernel = program.kernel("probe")?;
    let (queue, buffer) =
        (Queue::new(context)?, Buffer::create(context, size_of_val(&bytes), 0, ptr::null_mut())?);
    let all = Region::whole(&buffer);
    // SAFETY: nothing else has the buffer, and the work-item touches no more than its values.
    unsafe {
        queue.write(all, bytes.as_flattened())?;
        queue.launch(&kernel, &Launch::linear(1, 1), [Argument::Region(all)].into_iter())?;
        queue.read(all, bytes.as_flattened_mut())?;
    }
    Ok(bytes.map(f32::from_le_bytes))
}
