//! Every kind of dense kernel, at about the smallest size that takes it. `checkers.rs` runs this under its tools.

use super::{definite, noise};
use crate::cases::prelude::*;
use cluda::{Complex, linalg};

cases! {
    Fixture: [every_kind_of_kernel],
}

/// The bytes of a row of a complex panel in local memory.
const PANEL_ROW_BYTES: usize = 33 * 16;

#[track_caller]
fn assert_rebuilds<T: Number<Real = f64>>(product: Expr<'_, T>, a: &Array<T>) {
    assert_each((product - a).abs(), vec![(); a.len()], |error, ()| *error < 1e-9, a.shape());
}

fn spectra(a: &Array<f64>) -> Outcome {
    let ((values, vectors), (u, s, vh)) = (linalg::eigh(a)?, linalg::svd(a)?);
    assert_rebuilds((&vectors * values.insert_axis(1)?).matmul(vectors.swap_axes(1, 2)?), a);
    assert_rebuilds((&u * s.insert_axis(1)?).matmul(&vh), a);
    Ok(())
}

fn every_kind_of_kernel(device: &Device) -> Outcome {
    // Teams within a subgroup, with spare ones past the batch's end, and teams that span subgroups.
    for (batch, side) in [(3, 5), (1, 33)] {
        let (a, b) = (definite(device, &[batch], side)?, noise(device, &[batch, side, 9]));
        let (lower, qr) = (linalg::cholesky(&a)?.into_lower(), linalg::qr(&a)?);
        assert_rebuilds(lower.matmul(lower.swap_axes(1, 2)?), &a);
        assert_rebuilds(qr.q().matmul(qr.r()), &a);
        assert_rebuilds(a.matmul(linalg::solve(a.flip(1)?, b.flip(1)?)?), &b);
        spectra(&a)?;
    }
    spectra(&definite(device, &[1], 49)?)?;

    let tall = noise(device, &[800, 5]);
    let qr = linalg::qr(&tall)?;
    assert_rebuilds(qr.q().matmul(qr.r()), &tall);

    let side = device.info().local_memory_bytes / PANEL_ROW_BYTES + 10;
    let a = noise(device, &[side, side]).cast::<Complex<f64>>().eval()?;
    let b = a.slice(s![.., 0])?.eval()?;
    assert_rebuilds(a.matmul(linalg::solve(&a, &b)?), &b);

    let b = noise(device, &[2, 515]);
    let x = linalg::solve_tridiagonal(1.0, 4.0, 1.0, &b, 1)?;
    let beside = |by| x.shift(1, by, Boundary::Constant(0.0));
    assert_rebuilds(beside(1) + 4.0 * &x + beside(-1), &b);
    Ok(())
}
