//! `cluda doctor`.

use super::Outcome;
use crate::prelude::*;
use crate::runtime::Context;
use crate::{Api, Config, DeviceInfo, Result, backend};
use std::io::Write;
use std::time::{Duration, Instant};

pub(super) fn run(out: &mut dyn Write) -> Outcome {
    let (config, mut working, mut broken) = (Config::discover()?, 0, 0);
    for api in backend::APIS {
        let found = backend::devices(api).map_err(|cause| cause.to_string());
        let devices = match found.and_then(|all| {
            if all.is_empty() { Err("its driver has no devices".into()) } else { Ok(all) }
        }) {
            Ok(devices) => devices,
            Err(cause) => {
                writeln!(out, "{api}: missing: {cause}\n  {}", advice(api))?;
                continue;
            }
        };
        for info in devices {
            writeln!(out, "{info}")?;
            let (count, findings) = match examine(&info, &config) {
                Ok(Some(findings)) => (&mut working, findings),
                Ok(None) => (
                    &mut broken,
                    "self-test: FAILED, with wrong results. Update the driver.".into(),
                ),
                Err(cause) => (&mut broken, format!("cannot be used: {cause}")),
            };
            *count += 1;
            writeln!(out, "  {findings}")?;
        }
    }
    match (working, broken) {
        (0, _) => Err("no device works".into()),
        (_, 0) => Ok(()),
        _ => Err(format!("{broken} of {} devices cannot be used", working + broken).into()),
    }
}

fn advice(api: Api) -> &'static str {
    match api {
        Api::Cuda => {
            "It needs an NVIDIA GPU, a driver for CUDA 12 or later, and NVRTC: `pip install nvidia-cuda-nvrtc`, \
             or `nvidia-cuda-nvrtc-cu12` for a CUDA 12 driver (before 580) or a Maxwell, Pascal or Volta GPU."
        }
        _ => {
            "Install your GPU's OpenCL driver, or PoCL for the CPU: `apt install pocl-opencl-icd ocl-icd-libopencl1`."
        }
    }
}

/// None if the device gives wrong results.
fn examine(
    info: &DeviceInfo,
    config: &Config,
) -> Result<Option<String>, Box<dyn std::error::Error>> {
    let device = &Device::new(Context::open(info.id, config)?, config)?;
    if !computes_rightly(device)? {
        return Ok(None);
    }
    let len =
        (device.memory_usage().limit / 32).min(info.max_allocation_bytes / 4).min(1 << 26) as usize;
    let (mut host, mut x, mut y) =
        (vec![1u32; len], Array::zeros(device, [len])?, Array::zeros(device, [len])?);
    let up = rate(device, 4 * len, || x.copy_from_slice(&host))?;
    let within = rate(device, 8 * len, || y.assign(&x))?;
    let down = rate(device, 4 * len, || y.copy_to_slice(&mut host))?;
    let driver = &device.info().driver;
    Ok(Some(format!(
        "driver: {driver}\n  self-test: passed\n  bandwidth: {within:.1} GB/s on the device, {up:.1} up, {down:.1} down"
    )))
}

/// Compares each engine with the host, at a size that takes several work-groups.
fn computes_rightly(device: &Device) -> Result<bool> {
    let mut expected: Vec<u32> =
        (0..100_003u32).map(|i| i.wrapping_mul(0x9e37_79b1) >> 20).collect();
    let x = ((Expr::<u32>::coordinate(device, [expected.len()], 0) * 0x9e37_79b1) >> 20).eval()?;
    let sums =
        expected.iter().scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value) + value));
    let agrees = x.to_vec()? == expected
        && x.sum()?.item()? == expected.iter().sum::<u32>()
        && x.cumsum(0)?.to_vec()?.into_iter().eq(sums);
    expected.sort_unstable();
    Ok(agrees && x.sorted(0)?.to_vec()? == expected)
}

/// Gigabytes a second, in the best of some runs.
fn rate(device: &Device, bytes: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut best = Duration::MAX;
    for _ in 0..5 {
        let start = Instant::now();
        work().and_then(|()| device.finish())?;
        best = best.min(start.elapsed());
    }
    Ok(1e-9 * bytes as f64 / best.as_secs_f64())
}
