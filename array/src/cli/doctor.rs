//! `cluda doctor`.

use super::Outcome;
use super::devices::features;
use super::self_test::{CHECKS, Sample, native_lanes};
use crate::prelude::*;
use crate::runtime::Context;
use crate::{Api, Config, DeviceInfo, Result, backend};
use bytesize::ByteSize;
use std::env::consts::{ARCH, OS};
use std::io::Write;
use std::time::{Duration, Instant};

pub(super) fn run(out: &mut dyn Write) -> Outcome {
    let (config, mut working, mut broken) = (Config::discover()?, 0, 0);
    writeln!(out, "cluda {} on {OS} {ARCH}", env!("CARGO_PKG_VERSION"))?;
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
            match examine(out, &info, &config) {
                Ok(()) => working += 1,
                Err(cause) => {
                    broken += 1;
                    writeln!(out, "  cannot be used: {cause}")?;
                }
            }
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

/// Writes each finding as it is made, so that the report shows where a driver has hung or crashed.
fn examine(out: &mut dyn Write, info: &DeviceInfo, config: &Config) -> Outcome {
    let device = &Device::new(Context::open(info.id, config)?, config)?;
    let info = device.info();
    writeln!(out, "  driver: {}, from {}", info.driver, info.vendor)?;
    writeln!(
        out,
        "  limits: {} compute units, work-groups of {}, {} of local memory",
        info.compute_units,
        info.max_group_size,
        ByteSize(info.local_memory_bytes as u64)
    )?;
    writeln!(out, "  features: {}", features(info).join(" "))?;
    if !info.extensions.is_empty() {
        writeln!(out, "  extensions: {}", info.extensions.join(" "))?;
    }
    writeln!(out, "  kernel shape: {:?}", device.target().kernel_shape)?;

    let sample = Sample::new(device)?;
    let mut failed = Vec::new();
    for &(name, check) in CHECKS {
        write!(out, "  {name:<12}")?;
        out.flush()?;
        let start = Instant::now();
        match check(&sample) {
            Ok(true) => {
                writeln!(out, "right, in {:.1} s", start.elapsed().as_secs_f64())?;
                continue;
            }
            Ok(false) => writeln!(out, "FAILED, with wrong results")?,
            Err(cause) => writeln!(out, "FAILED: {cause}")?,
        }
        failed.push(name);
    }
    if !failed.is_empty() {
        let advice = "Update the driver. If that does not help, send this whole report to cluda's maintainers";
        return Err(format!("the self-test failed in {}. {advice}", failed.join(", ")).into());
    }
    writeln!(out, "  self-test: passed")?;
    match native_lanes(&sample) {
        Ok(lanes @ 2..) => writeln!(out, "  subgroups: {lanes} of 32 lanes shuffle in hardware")?,
        _ => writeln!(out, "  subgroups: through local memory")?,
    }

    let len =
        (device.memory_usage().limit / 32).min(info.max_allocation_bytes / 4).min(1 << 26) as usize;
    let (mut host, mut x, mut y) =
        (vec![1u32; len], Array::zeros(device, [len])?, Array::zeros(device, [len])?);
    let up = rate(device, 4 * len, || x.copy_from_slice(&host))?;
    let within = rate(device, 8 * len, || y.assign(&x))?;
    let down = rate(device, 4 * len, || y.copy_to_slice(&mut host))?;
    Ok(writeln!(out, "  bandwidth: {within:.1} GB/s on the device, {up:.1} up, {down:.1} down")?)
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
