//! Dense factorisations. A name has the batch if there is one, and then the rows and the columns. Each call waits for its
//! matrices' statuses, as a user's does.

use crate::bench::{Bench, noise_on};
use cluda::prelude::*;
use cluda::{Complex, DeviceKind, Element, HostFloat, Result, linalg};
use std::cell::LazyCell;

/// The batch, the rows and the columns.
type Size = [usize; 3];

const DIRECT: &[&str] = &["cholesky", "solve"];
const ORTHOGONAL: &[&str] = &["qr", "eigh", "svd"];
const ALL: &[&str] = &["cholesky", "solve", "qr", "eigh", "svd"];
const LARGE: &[&str] = &["cholesky", "solve", "qr", "eigh"];

/// Some peers loop over a batch on the host for the orthogonal factorisations, so those have smaller ones.
const GPU_WORK: [(Size, &[&str]); 18] = [
    ([1_000_000, 3, 3], DIRECT),
    ([20_000, 3, 3], ORTHOGONAL),
    ([200_000, 7, 7], DIRECT),
    ([100_000, 16, 16], DIRECT),
    ([20_000, 16, 16], ORTHOGONAL),
    ([10_000, 30, 30], DIRECT),
    ([2000, 30, 30], ORTHOGONAL),
    ([2000, 64, 64], DIRECT),
    ([200, 64, 64], ORTHOGONAL),
    ([40, 110, 110], ALL),
    ([64, 256, 256], DIRECT),
    ([16, 256, 256], ORTHOGONAL),
    ([1, 700, 700], ALL),
    ([1, 2048, 2048], ALL),
    ([1, 5000, 5000], LARGE),
    ([1, 8192, 8192], LARGE),
    ([1, 1_000_000, 64], &["qr", "svd"]),
    ([1, 50_000, 300], &["qr", "svd"]),
];
/// The small matrices are not solved, since one of them is singular to the precision of `f32`.
const GPU_WORK_IN_F32: [(Size, &[&str]); 2] =
    [([100_000, 16, 16], &["cholesky"]), ([1, 2048, 2048], LARGE)];
const CPU_WORK: [(Size, &[&str]); 7] = [
    ([100_000, 3, 3], ALL),
    ([20_000, 7, 7], ALL),
    ([5000, 16, 16], ALL),
    ([200, 64, 64], ALL),
    ([1, 200, 200], ALL),
    ([1, 2048, 2048], LARGE),
    ([1, 100_000, 64], &["qr", "svd"]),
];

pub fn run_all(b: &mut Bench<'_>) -> Result<()> {
    let is_gpu = b.device.info().kind == DeviceKind::Gpu;
    if b.len < if is_gpu { 1 << 28 } else { 1 << 24 } {
        return Ok(());
    }
    for &(size, operations) in if is_gpu { &GPU_WORK[..] } else { &CPU_WORK } {
        time::<f64>(b, size, operations);
    }
    for &(size, operations) in GPU_WORK_IN_F32.iter().filter(|_| is_gpu) {
        time::<f32>(b, size, operations);
    }
    Ok(())
}

fn transposed<T: Element>(matrices: &Array<T>) -> Result<ArrayView<'_, T>> {
    matrices.permute([0, 2, 1])
}

/// Asserts that a product of factors is what they were made from, to within the root of the rounding error.
fn assert_near<T: HostFloat>(name: &str, product: Expr<'_, T>, expected: &Array<T>) -> Result<()> {
    let error = (product - expected).norm()?.item()? / expected.norm()?.item()?;
    assert!(error < T::epsilon().sqrt() * T::from_f64(30.0), "{name} is out by {error:e}");
    Ok(())
}

fn time<T: HostFloat>(bench: &mut Bench<'_>, [batch, rows, columns]: Size, operations: &[&str])
where
    Complex<T>: Element,
{
    let device = bench.device;
    let centred = move |seed, shape: Size| {
        let values =
            noise_on(device, seed, shape.iter().product()).cast::<f32>() / 8_388_608.0 - 1.0;
        values.cast::<T>().reshape(shape).eval().expect("an operand")
    };
    let a = LazyCell::new(|| centred(1, [batch, rows, columns]));
    let b = LazyCell::new(|| centred(2, [batch, rows, 1]));
    let make_definite = || {
        let ridge = Array::<T>::eye(device, rows)?;
        (a.matmul(transposed(&a)?) + &ridge * T::from_f64(rows as f64)).eval()
    };
    let definite = LazyCell::new(|| make_definite().expect("an operand"));

    let of = if batch > 1 { format!("{batch}_of_") } else { String::new() };
    for &operation in operations {
        let name = format!("{operation}_{of}{rows}x{columns}_f{}", 8 * size_of::<T>());
        let check = || match operation {
            "cholesky" => {
                let lower = linalg::cholesky(&*definite)?.into_lower();
                assert_near(&name, lower.matmul(transposed(&lower)?), &definite)
            }
            "solve" => assert_near(&name, a.matmul(&linalg::solve(&*a, &*b)?), &b),
            "qr" => {
                let factors = linalg::qr(&*a)?;
                assert_near(&name, factors.q().matmul(factors.r()), &a)
            }
            "eigh" => {
                let (values, vectors) = linalg::eigh(&*definite)?;
                let scaled = &vectors * values.slice(s![.., NewAxis])?;
                assert_near(&name, scaled.matmul(transposed(&vectors)?), &definite)
            }
            _ => {
                let (u, values, vh) = linalg::svd(&*a)?;
                assert_near(&name, (&u * values.slice(s![.., NewAxis])?).matmul(&vh), &a)
            }
        };
        bench.time_checked(&name, check, || match operation {
            "cholesky" => linalg::cholesky(&*definite).map(drop),
            "solve" => linalg::solve(&*a, &*b).map(drop),
            "qr" => linalg::qr(&*a).map(drop),
            "eigh" => linalg::eigh(&*definite).map(drop),
            _ => linalg::svd(&*a).map(drop),
        });
    }
}
