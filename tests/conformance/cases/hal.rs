//! The back ends, through the HAL alone.

use super::prelude::*;
use crate::harness::{hal::with_hal, stand_in};
use cluda_hal::{self as hal, Argument, BuildOptions, ErrorKind, FloatMode, Launch, Region};
use cluda_hal::{Event as _, Program as _, Queue as _};
use cluda_kernels::emit::prelude;
use cluda_kernels::plan::{KernelShape, Target};

cases! {
    Device: [regions_kernels_and_events_work, fills_cover_exactly_their_regions],
    StandIn: [a_fill_that_the_driver_fails_is_done_by_a_kernel, memory_flags_reach_the_driver],
}

fn regions_kernels_and_events_work(device: &Device) -> Outcome {
    with_hal!(device, exercise)
}

fn fills_cover_exactly_their_regions(device: &Device) -> Outcome {
    with_hal!(device, fill)
}

fn a_fill_that_the_driver_fails_is_done_by_a_kernel(device: &Device) -> Outcome {
    stand_in::fail("clEnqueueFillBuffer", 0..u64::MAX, stand_in::INVALID_OPERATION);
    with_hal!(device, fill)?;
    assert_eq!((stand_in::count("failures"), stand_in::count("clBuildProgram")), (4, 1));
    Ok(())
}

fn memory_flags_reach_the_driver(device: &Device) -> Outcome {
    const HOST_NO_ACCESS: u64 = 1 << 9;
    // SAFETY: it is written first, and the driver checks the host's access.
    let mut x = unsafe { Array::uninit_with_flags(device, [100], HOST_NO_ACCESS) }?;
    x.fill(3)?;
    assert_eq!(x.sum()?.item()?, 300);
    assert_error!(x.to_vec(), Driver, "clEnqueueReadBuffer");
    drop(x);
    assert_eq!(device.memory_usage().in_use, 0);
    // The pool must not hand that memory out again.
    assert_holds(&Array::full(device, [100], 1)?, [1; 100], "the next array");
    Ok(())
}

fn fill(device: &impl hal::Device) -> Outcome {
    let (queue, step) = (device.new_queue()?, device.info().region_alignment.max(16));
    let buffer = device.allocate(4 * step)?;
    let part = device.sub_buffer(Region::whole(&buffer).slice(step, 2 * step)?)?;
    let inner = device.sub_buffer(Region::whole(&part).slice(step, step)?)?;
    let (whole, mut bytes) = (Region::whole(&buffer), vec![0; 4 * step]);
    // SAFETY: there is one queue, and each region is made of whole patterns.
    unsafe {
        queue.fill(whole, &[9])?;
        queue.fill(whole.slice(1, 3)?, &[1])?;
        queue.fill(whole.slice(6, 4)?, &[2, 3])?;
        queue.fill(whole.slice(12, 0)?, &[0])?;
        queue.fill(Region::whole(&inner).slice(4, 8)?, &[4, 5, 6, 7])?;
        assert!(queue.fill(whole, &[0; 3]).is_err());
        queue.read(whole, &mut bytes)?;
    }
    assert_eq!(bytes[..13], [9, 1, 1, 1, 9, 9, 2, 3, 2, 3, 9, 9, 9]);
    assert_eq!(bytes[2 * step + 3..][..10], [9, 4, 5, 6, 7, 4, 5, 6, 7, 9]);
    Ok(())
}

fn exercise(device: &impl hal::Device) -> Outcome {
    let prelude = prelude(&Target::new(device.info(), KernelShape::Portable, FloatMode::Native));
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
