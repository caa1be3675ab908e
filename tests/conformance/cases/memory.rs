//! The pool.

use super::prelude::*;

cases! {
    Alone: [memory_is_reused_and_counted, the_limit_covers_idle_memory_too, fusion_needs_no_temporary],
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
