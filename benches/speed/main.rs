//! Times what a user calls, after checking its result. `scripts/bench` runs this beside `peers/`, which does the same
//! work under the same names.
//!
//! The device is the configured one. `CLUDA_BENCH_SIZES=20,24` sets the sizes, as powers of two, and
//! `CLUDA_BENCH_SUITE=products` runs only one of the [`SUITES`].

mod algorithms;
mod arrays;
mod bench;
mod composites;
mod everyday;
mod factorisations;
mod graphics;
mod overheads;
mod products;
mod programs;
mod selection;
mod sparse;
mod steps;
mod transfers;
mod transforms;

use bench::Bench;
use cluda::{Device, DeviceKind, Error, Result};
use criterion::Criterion;
use std::env;
use std::time::Duration;

type Suite = fn(&mut Bench<'_>) -> Result<()>;

/// Transfers come last, because a device that has had several queues records an event for each call.
const SUITES: [(&str, Suite); 12] = [
    ("programs", programs::run_all),
    ("steps", steps::run_all),
    ("everyday", everyday::run_all),
    ("arrays", arrays::run_all),
    ("algorithms", algorithms::run_all),
    ("composites", composites::run_all),
    ("selection", selection::run_all),
    ("products", products::run_all),
    ("transforms", transforms::run_all),
    ("factorisations", factorisations::run_all),
    ("sparse", sparse::run_all),
    ("transfers", transfers::run_all),
];

fn main() -> Result<()> {
    let device = Device::from_config()?;
    if env::args().any(|argument| argument == "--device-name") {
        println!("{}", device.info().name);
        return Ok(());
    }
    if env::args().any(|argument| argument == "--first-scan") {
        return overheads::first_scan(&device);
    }

    let usual = if device.info().kind == DeviceKind::Gpu { "12,20,24,28" } else { "24" };
    let sizes = env::var("CLUDA_BENCH_SIZES").unwrap_or(usual.into());
    let only_suite = env::var("CLUDA_BENCH_SUITE").ok();
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(1001)
        .warm_up_time(Duration::from_millis(30))
        .measurement_time(Duration::from_millis(150))
        .configure_from_args();

    let mut failed = Vec::new();
    for (name, suite) in SUITES {
        if only_suite.as_ref().is_some_and(|only| only != name) {
            continue;
        }
        for bits in sizes.split(',') {
            let mut bench =
                Bench::new(&mut criterion, &device, bits.parse().map_err(Error::other)?);
            suite(&mut bench)?;
            failed.append(&mut bench.failed);
        }
    }
    match failed.is_empty() {
        true => Ok(()),
        false => Err(Error::other(format!("these failed: {}", failed.join(", ")))),
    }
}
