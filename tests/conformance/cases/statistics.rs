//! Every reduction and scan against NumPy.

use super::prelude::*;
use cluda::{Complex, Scalar};

cases! {
    Device: [reductions_agree_with_numpy, scans_agree_with_numpy, complex_reductions_agree_with_numpy, constructors_agree_with_numpy],
}

fn values<T: Scalar>(array: cluda::Result<Array<T>>) -> cluda::Result<Vec<Complex<f64>>> {
    array?.cast::<Complex<f64>>().eval()?.to_vec()
}

fn compare(device: &Device, numpy: &NumPy, rows: &[(Vec<Complex<f64>>, &str)]) {
    let texts: Vec<_> = rows.iter().map(|row| row.1).collect();
    for ((got, text), expected) in
        rows.iter().zip(numpy.values::<Complex<f64>>(device, "c16", &texts))
    {
        let agree = |got: &Complex<f64>, exact: &Complex<f64>| {
            same(got, exact) || (got - exact).norm() <= 1e-12 * exact.norm()
        };
        assert_slices(got, expected, agree, text);
    }
}

/// Rows of ordinary values, with ties, a large mean, zeros, infinities and a NaN among them.
fn sample(device: &Device) -> cluda::Result<Array<f64>> {
    let mut x = random(8 * 45, |rng| f64::from(rng.u8(1..20)) / 8.0);
    x[45..90].iter_mut().for_each(|x| *x += 1e6);
    x[90..135].fill(0.0);
    (x[140], x[190], x[230], x[231], x[300], x[320]) =
        (f64::INFINITY, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -7.0);
    Array::from_slice(device, &x)?.into_shape([8, 45])
}

fn reductions_agree_with_numpy(device: &Device) -> Outcome {
    let x = sample(device)?;
    let (first, last) = (x.slice(s![0])?, x.slice(s![-1])?);
    let rows = [
        (values(x.sum_axis(1))?, "x.sum(1)"),
        (values(x.prod_axis(1))?, "x.prod(1)"),
        (values(x.min_axis(1))?, "x.min(1)"),
        (values(x.max_axis(0))?, "x.max(0)"),
        (values(x.argmin_axis(1))?, "x.argmin(1)"),
        (values(x.argmax_axis(0))?, "x.argmax(0)"),
        (values(x.gt(100.0).any_axis(1))?, "(x > 100).any(1)"),
        (values(x.gt(0.0).all_axis(1))?, "(x > 0).all(1)"),
        (values(x.count_nonzero_axis(1))?, "count_nonzero(x, 1)"),
        (values(x.mean_axis(1))?, "x.mean(1)"),
        (values(x.var_axis(1, 0))?, "x.var(1)"),
        (values(x.var_axis(1, 45))?, "x.var(1, ddof=45)"),
        (values(x.std_axis(1, 1))?, "x.std(1, ddof=1)"),
        (values(x.norm_axis(1))?, "linalg.norm(x, axis=1)"),
        (values(first.dot(&last))?, "dot(x[0], x[-1])"),
        (
            values(first.all_close(&first * 1.001, 2e-3, 0.0))?,
            "allclose(x[0], x[0] * 1.001, 2e-3, 0)",
        ),
        (
            values(first.all_close(&first * 1.001, 5e-4, 0.0))?,
            "allclose(x[0], x[0] * 1.001, 5e-4, 0)",
        ),
    ];
    compare(device, &NumPy::new().with("x", &x), &rows);
    assert_error!(x.dot(&x), Shape, "two vectors of one length");
    Ok(())
}

fn scans_agree_with_numpy(device: &Device) -> Outcome {
    let x = sample(device)?;
    let rows = [
        (values(x.cumsum(1))?, "x.cumsum(1)"),
        (values(x.cumprod(0))?, "x.cumprod(0)"),
        (values(x.cummin(1))?, "minimum.accumulate(x, 1)"),
        (values(x.cummax(Along::axis(0).backwards()))?, "maximum.accumulate(x[::-1], 0)[::-1]"),
        (values(x.diff(1).eval())?, "diff(x, axis=1)"),
    ];
    compare(device, &NumPy::new().with("x", &x), &rows);
    Ok(())
}

fn complex_reductions_agree_with_numpy(device: &Device) -> Outcome {
    let (_, z) = random_array(device, &[300], |rng| Complex::new(rng.f64() + 0.5, rng.f64() - 0.4));
    let rows = [
        (values(z.mean())?, "z.mean()"),
        (values(z.prod())?, "z.prod()"),
        (values(z.var(0))?, "z.var()"),
        (values(z.norm())?, "linalg.norm(z)"),
        (values(z.conj().dot(&z))?, "vdot(z, z)"),
        (values(z.cumsum(0))?, "z.cumsum()"),
    ];
    compare(device, &NumPy::new().with("z", &z), &rows);
    Ok(())
}

fn constructors_agree_with_numpy(device: &Device) -> Outcome {
    let m = Array::arange(device, 0.0..6.0)?.into_shape([2, 3])?;
    let rows = [
        (values(Array::linspace(device, 0.1, 7.3, 50))?, "linspace(0.1, 7.3, 50)"),
        (values(Array::linspace(device, 5.0, 1.0, 2))?, "linspace(5, 1, 2)"),
        (values(Array::linspace(device, 5.0, 1.0, 1))?, "linspace(5, 1, 1)"),
        (values(Array::linspace(device, 5.0, 1.0, 0))?, "linspace(5, 1, 0)"),
        (values(Array::<f64>::eye(device, 5))?, "eye(5)"),
        (
            values(cluda::concatenate(
                1,
                [m.view(), m.slice(s![.., ..0])?, m.slice(s![.., 1..])?],
            ))?,
            "hstack([m, m[:, 1:]])",
        ),
        (values(cluda::stack(1, [&m * 2.0, -&m]))?, "stack([m * 2, -m], 1)"),
    ];
    compare(device, &NumPy::new().with("m", &m), &rows);
    assert_error!(
        cluda::concatenate(0, [m.view(), m.t()]),
        Shape,
        "cannot join [2, 3] and [3, 2] along axis 0"
    );
    assert_error!(cluda::stack(0, Vec::<Array<f64>>::new()), Invalid, "nothing to join");
    Ok(())
}
