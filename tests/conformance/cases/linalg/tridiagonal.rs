//! Tridiagonal systems, by their residuals and beside SciPy.

use super::noise;
use crate::cases::prelude::*;
use cluda::Complex;
use cluda::linalg::{Failure, no_wait, solve_tridiagonal};

cases! {
    Shapes: [
        systems_without_dominance_have_small_residuals,
        a_singular_system_is_found_however_long,
    ],
    Device: [coefficients_broadcast_or_leave_out_their_ends],
}

/// Cyclic reduction starts at 512 rows, and has a level for each factor of 8.
fn systems_without_dominance_have_small_residuals(device: &Device) -> Outcome {
    let lengths = [1, 2, 3, 8, 9, 511, 512, 513, 4097].map(|length| (vec![3, length], 1));
    for (shape, axis) in lengths.into_iter().chain([(vec![2, 17, 70], 1), (vec![600, 2], 0)]) {
        let all = noise(device, &[&[4], &shape[..]].concat());
        let [below, diagonal, above, b] = [0, 1, 2, 3].map(|part| all.slice(s![part]).unwrap());
        // Every third element of the diagonal is zero, and the rest dominate only here and there.
        let row = Expr::<u32>::coordinate(device, &shape, axis);
        let diagonal = (row % 3).eq(1).if_else(0.0, 3.0 * &diagonal).eval()?;
        let (below, above) = ((&below + 2.0).eval()?, (&above + 2.0).eval()?);
        let x = solve_tridiagonal(&below, &diagonal, &above, &b, axis)?;
        let beside = |by| x.shift(axis, by, Boundary::Constant(0.0));
        let residual = &below * beside(1) + &diagonal * &x + &above * beside(-1) - &b;
        let ratios =
            residual.abs().max_axis(axis)? / x.abs().max_axis(axis)? / (9.0 * f64::EPSILON);
        assert!(ratios.max()?.item()? < 30.0, "{shape:?}");
    }
    Ok(())
}

fn a_singular_system_is_found_however_long(device: &Device) -> Outcome {
    for length in [10, 3000] {
        // Second differences, with both ends held, with neither, and with a NaN.
        let mut diagonal = Array::full(device, [3, length], 2.0)?;
        diagonal.slice_mut(s![1, ..;length - 1])?.assign(1.0)?;
        diagonal.slice_mut(s![2, length / 2])?.assign(f64::NAN)?;
        let (x, status) = no_wait::solve_tridiagonal(-1.0, &diagonal, -1.0, 2.0, 1)?;
        assert_holds(&status, [0, Failure::Singular.code(), Failure::NonFinite.code()], length);
        let parabola = (0..length).map(|row| ((row + 1) * (length - row)) as f64);
        assert_each(x.slice(s![0])?, parabola, |got, own| (got / own - 1.0).abs() < 1e-8, length);
        assert!(x.slice(s![1..])?.is_nan().all()?.item()?);
    }
    Ok(())
}

fn coefficients_broadcast_or_leave_out_their_ends(device: &Device) -> Outcome {
    let (_, bands) = random_array(device, &[3, 9], |rng| Complex::new(rng.f32(), rng.f32()));
    let (_, b) = random_array(device, &[4, 9], |rng| Complex::new(rng.f32(), 1.0));
    let numpy = NumPy::new().with("bands", &bands).with("b", &b);
    let mut twins = Twins::new(numpy.defining("from scipy.linalg import solve_banded"));
    let (below, diagonal, above) =
        (bands.slice(s![2, ..-1])?, bands.slice(s![1])?, bands.slice(s![0, 1..])?);
    let expected = "solve_banded((1, 1), bands, b.T)";
    twins.near(solve_tridiagonal(&below, &diagonal, &above, &b, 1)?.t(), expected, 1e-5);
    let [below, diagonal, above] =
        [&below, &diagonal, &above].map(|band| band.insert_axis(1).unwrap());
    twins.near(solve_tridiagonal(&below, &diagonal, &above, b.t(), 0)?, expected, 1e-5);
    twins.check();

    assert_error!(solve_tridiagonal(&below, &diagonal, &above, &b, 2), Shape, "cannot broadcast");
    assert_error!(solve_tridiagonal(1.0, 3.0, 1.0, b.re(), 2), Index, "no axis 2");
    Ok(())
}
