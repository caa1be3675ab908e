//! The pool.

use super::prelude::*;

cases! {
    Alone: [
        memory_is_reused_and_counted,
        the_limit_covers_idle_memory_too,
        rounding_refuses_nothing_that_fits_the_limit,
        arrays_of_changing_sizes_leave_little_idle_memory,
        fusion_needs_no_temporary,
    ],
    StandIn: [a_steady_loop_soon_stops_allocating],
    Device: [exhausted_memory_is_an_error_and_the_device_still_works],
}

const MIB: usize = 1 << 20;

fn memory_is_reused_and_counted(device: &Device) -> Outcome {
    let usage = || {
        let usage = device.memory_usage();
        [usage.in_use, usage.idle, usage.peak].map(|bytes| bytes as usize / MIB)
    };
    let kept = Array::<u8>::zeros(device, [2 * MIB])?;
    for smaller_by in 0..100 {
        Array::<u8>::zeros(device, [MIB - smaller_by])?;
    }
    assert_eq!(usage(), [2, 1, 3]);
    drop(kept);
    assert_eq!(usage(), [0, 3, 3]);
    device.release_idle_memory();
    assert_eq!(usage(), [0, 0, 3]);
    Ok(())
}

fn the_limit_covers_idle_memory_too(device: &Device) -> Outcome {
    let mut config = cluda::Config::default();
    config.pool_limit = Some(10 * MIB as u64);
    assert_eq!(&Device::with_config(&config)?, device);
    let kept = Array::full(device, [MIB + 512], 5u8)?;
    for len in [4 * MIB, 6 * MIB, 8 * MIB + MIB / 2 + 1, 3 * MIB] {
        Array::<u8>::zeros(device, [len])?;
        let usage = device.memory_usage();
        assert!(usage.in_use + usage.idle <= usage.limit, "{usage:?}");
    }
    assert_error!(Array::<u8>::zeros(device, [9 * MIB]), OutOfMemory, "9437184 bytes");
    assert_eq!(kept.min()?.item()?, 5);
    Ok(())
}

fn rounding_refuses_nothing_that_fits_the_limit(device: &Device) -> Outcome {
    const LIMIT: usize = 10_000_000;
    let mut config = cluda::Config::default();
    config.pool_limit = Some(LIMIT as u64);
    Device::with_config(&config)?;
    for count in [1, 4, 10, 125, 2500] {
        let arrays = (0..count).map(|_| Array::<u8>::zeros(device, [LIMIT / count]));
        let _full = arrays.collect::<cluda::Result<Vec<_>>>()?;
        let usage = device.memory_usage();
        assert!(usage.in_use + usage.idle <= (LIMIT + LIMIT / 1000) as u64, "{usage:?}");
        assert_error!(Array::<u8>::zeros(device, [1]), OutOfMemory, "over the pool's limit");
    }
    Ok(())
}

fn arrays_of_changing_sizes_leave_little_idle_memory(device: &Device) -> Outcome {
    let growing = std::iter::successors(Some(MIB / 4), |bytes| Some(bytes + bytes / 20));
    let growing: Vec<_> = growing.take_while(|&bytes| bytes < 32 * MIB).collect();
    let shrinking = growing.iter().rev().copied().collect();
    for sizes in [growing.clone(), growing, shrinking, random(300, |rng| rng.usize(..32 * MIB))] {
        for bytes in sizes {
            // SAFETY: nothing reads it.
            unsafe { Array::<u8>::uninit(device, [bytes]) }?;
            let usage = device.memory_usage();
            assert!(usage.idle <= 3 * usage.peak, "after {bytes} bytes: {usage:?}");
        }
    }
    Ok(())
}

/// Each step has the same peak and no size in common with another, so all of them need to stay idle.
fn a_steady_loop_soon_stops_allocating(device: &Device) -> Outcome {
    let round = || {
        for count in [1, 4, 16, 64, 256] {
            let arrays = (0..count).map(|_| Array::<u8>::zeros(device, [4 * MIB / count]));
            arrays.collect::<cluda::Result<Vec<_>>>()?;
        }
        Ok::<_, cluda::Error>(crate::harness::stand_in::count("clCreateBuffer"))
    };
    let counts = [round()?, round()?, round()?, round()?, round()?];
    assert_eq!(counts[2], counts[4], "{counts:?}");
    Ok(())
}

fn fusion_needs_no_temporary(device: &Device) -> Outcome {
    let mut x = Array::full(device, [4 * MIB], 2i32)?;
    let y = Array::full(device, [4 * MIB], 5i32)?;
    assert_eq!((&x - &y).square().sum()?.item()?, 9 * 4 * MIB as i32);
    (&y * 2).cumsum_into(0, &mut x)?;
    x.update(|x| x / 10 + &y)?;
    x.cummax_in_place(0)?;
    assert_eq!(x.slice(s![-1])?.item()?, 4 * MIB as i32 + 5);
    assert!(device.memory_usage().peak < 33 * MIB as u64, "{:?}", device.memory_usage());
    Ok(())
}

fn exhausted_memory_is_an_error_and_the_device_still_works(device: &Device) -> Outcome {
    assert_error!(Array::<u8>::zeros(device, [1 << 50]), OutOfMemory, "1125899906842624 bytes");
    assert_holds(&Array::full(device, [2], 3u8)?, [3, 3], "afterwards");
    Ok(())
}
