//! Times what a user calls, after checking its result. `scripts/bench` runs this beside the peers.
//!
//! The device is the configured one. `CLUDA_BENCH_SIZES=20,24` sets the sizes, as powers of two.

mod algorithms;
mod bench;
mod cases;
mod everyday;
mod graphics;
mod overheads;
mod products;
mod programs;
mod selection;
mod sparse;
mod steps;
mod transfers;
mod transforms;

use criterion::Criterion;
use std::time::Duration;

fn main() -> cluda::Result<()> {
    let device = cluda::Device::from_config()?;
    if std::env::args().any(|argument| argument == "--first-scan") {
        return overheads::first_scan(&device);
    }
    eprintln!("{device}");
    let usual = if device.info().kind == cluda::DeviceKind::Gpu { "12,20,24,28" } else { "24" };
    let sizes = std::env::var("CLUDA_BENCH_SIZES").unwrap_or(usual.into());
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(1001)
        .warm_up_time(Duration::from_millis(30))
        .measurement_time(Duration::from_millis(150))
        .configure_from_args();
    let sizes: Vec<u32> =
        sizes.split(',').map(|bits| bits.parse().expect("sizes such as 20,24")).collect();
    for &bits in &sizes {
        let mut bench = bench::Bench::new(&mut criterion, &device, bits);
        if bits <= 12 {
            overheads::raw_launch(&mut bench).expect("the back end works");
            steps::run_all(&mut bench)?;
            sparse::solves(&mut bench, 5 * 10_000, "_of_10000");
        }
        if device.info().kind == cluda::DeviceKind::Cpu && bits == 24 {
            everyday::run_all(&mut bench)?;
        }
        cases::run_all(&mut bench)?;
        algorithms::run_all(&mut bench)?;
        programs::run_all(&mut bench)?;
        selection::run_all(&mut bench)?;
        products::run_all(&mut bench)?;
        transforms::run_all(&mut bench)?;
        sparse::run_all(&mut bench)?;
    }
    // Transfers come last, because a device that has had several queues records an event for each call.
    if let Some(bits) = sizes.iter().max() {
        graphics::run_all(&mut bench::Bench::new(&mut criterion, &device, *bits));
        transfers::run_all(&mut bench::Bench::new(&mut criterion, &device, *bits))?;
    }
    Ok(())
}
