//! What a call costs apart from its work: the driver's own launch, and the first call of all.

use crate::bench::Bench;
use cluda::prelude::*;
use cluda::{Api, Result};
use cluda_hal::{
    self as hal, Argument, Backend, BuildOptions, Launch, Program as _, Queue as _, Region,
};
use std::time::Instant;

/// Times the launch of a kernel that does nothing, straight through the back end.
pub fn raw_launch(b: &mut Bench<'_>) -> hal::Result<()> {
    let id = b.device.info().id;
    if id.api == Api::Cuda {
        let cuda =
            std::env::var_os("CLUDA_NVRTC").map(cluda_cuda::Cuda::with_nvrtc).unwrap_or_default();
        time_launches(
            b,
            &cuda.open(id)?,
            "extern \"C\" __global__ void idle(float *x, float *y, float *z) {}",
        )
    } else {
        let source = "kernel void idle(global float *x, global float *y, global float *z) {}";
        time_launches(b, &cluda_opencl::OpenCl::default().open(id)?, source)
    }
}

fn time_launches(b: &mut Bench<'_>, device: &impl hal::Device, source: &str) -> hal::Result<()> {
    let kernel = device.build(source, &BuildOptions::default())?.kernel("idle")?;
    let (queue, buffer) = (device.new_queue()?, device.allocate(4)?);
    let arguments = || (0..3).map(|_| Argument::Region(Region::whole(&buffer)));
    // SAFETY: the kernel touches nothing.
    let launch = |_| unsafe { queue.launch(&kernel, &Launch::linear(1, 1), arguments()) };
    b.time_batches(
        "raw_launch",
        || (),
        |calls| (0..calls).try_for_each(launch).and_then(|()| queue.finish()).expect("a launch"),
    );
    Ok(())
}

/// Prints the microseconds that this process's first scan takes, compiling or loading included.
pub fn first_scan(device: &Device) -> Result<()> {
    let x = Array::from_slice(device, &vec![1.0f32; 1 << 20])?;
    let start = Instant::now();
    let sums = x.cumsum(0)?;
    device.finish()?;
    println!("{}", start.elapsed().as_micros());
    assert_eq!(sums.slice(s![-1])?.item()?, 1_048_576.0);
    Ok(())
}
