//! The back ends, through the HAL alone.

use super::prelude::*;
use cluda_hal::{
    self as hal, Api, Argument, Backend, BuildOptions, ErrorKind, FloatMode, Launch, Region,
};
use cluda_hal::{Event as _, Program as _, Queue as _};
use cluda_kernels::{Shape, Target, prelude};

cases! {
    Device: [regions_kernels_and_events_work],
}

fn regions_kernels_and_events_work(device: &Device) -> Outcome {
    let id = device.info().id;
    match id.api {
        Api::Cuda => {
            let cuda = std::env::var_os("CLUDA_NVRTC").map(cluda_cuda::Cuda::with_nvrtc);
            exercise(&cuda.unwrap_or_default().open(id)?)
        }
        _ => exercise(&cluda_opencl::OpenCl::default().open(id)?),
    }
}

fn exercise(device: &impl hal::Device) -> Outcome {
    let prelude = prelude(&Target::new(device.info(), Shape::Portable, FloatMode::Native));
    let options = BuildOptions::default();
    let broken =
        device.build(&format!("{prelude} KERNEL void f() {{ undeclared; }}"), &options).err();
    assert!(broken.is_some_and(|e| e.kind() == ErrorKind::Compile && e.to_string().contains("undeclared")));
    let source =
        format!("{prelude} KERNEL void add(GLOBAL_MEM uchar* x, uchar by) {{ x[GID_0] += by; }}");
    let binary = device.build(&source, &options)?.binary()?;

    let (first, second) = (device.new_queue()?, device.new_queue()?);
    let step = device.info().region_alignment.max(16);
    let (buffer, empty) = (device.allocate(4 * step)?, device.allocate(0)?);
    let whole = Region::whole(&buffer);
    let mut bytes = vec![1; 4 * step];
    // SAFETY: the binary is the driver's own, the kernel stays within its region, and the second
    // queue waits for the first.
    unsafe {
        let kernel = device.load(&binary, &options)?.kernel("add")?;
        let start = first.record_timed()?;
        first.write(whole, &bytes)?;
        first.write(whole.slice(1, 9)?.slice(2, 3)?, &[7, 8, 9])?;
        first.copy(whole.slice(3, 3)?, whole.slice(step + 1, 3)?)?;
        for (region, groups) in [(whole.slice(step, 4)?, 4), (Region::whole(&empty), 0)] {
            let arguments = [Argument::Region(region), Argument::Value(&[10])];
            first.launch(&kernel, &Launch::linear(groups, 1), arguments.into_iter())?;
        }
        let end = first.record_timed()?;
        second.wait_for(&end)?;
        second.read(Region::whole(&empty), &mut [])?;
        second.read(whole, &mut bytes)?;
        end.wait()?;
        assert!(end.is_complete()? && !end.elapsed_since(&start)?.is_zero());
    }
    assert_eq!(bytes[..7], [1, 1, 1, 7, 8, 9, 1]);
    assert_eq!(bytes[step - 1..step + 5], [1, 11, 17, 18, 19, 1]);
    Ok(())
}
