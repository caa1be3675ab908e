//! Bessel functions against SciPy, in expressions and in CLUDA.

use super::prelude::*;

cases! {
    Device: [
        orders_0_and_1_are_right::<f32>,
        orders_0_and_1_are_right::<f64>,
        any_order_is_right::<f32>,
        any_order_is_right::<f64>,
        special_values_are_those_of_c,
        cluda_has_them_too,
    ],
}

/// SciPy's functions of any order are the more accurate ones for large arguments.
const DEFINITIONS: &str = "from scipy.special import jv, yv\nx = x.astype(float)";

fn arguments<T: Float>(device: &Device) -> cluda::Result<Array<T>> {
    let values = random(4000, |rng| {
        rng.f64() * [1e-20, 0.01, 2.0, 10.0, 22.0, 22.0, 100.0, 1e6][rng.usize(..8)]
    });
    Array::from_slice(device, &Vec::from_iter(values.into_iter().map(T::from_f64)))
}

/// Checks each value within some epsilons of its size, or of the height of the waves where there are any.
fn assert_close<T: Float + Into<f64>>(
    got: &Array<T>,
    exact: &[f64],
    x: &[T],
    orders: &[i32],
    epsilons: f64,
) -> Outcome {
    let (epsilon, least) = match size_of::<T>() {
        4 => (f32::EPSILON.into(), 1e-37),
        _ => (f64::EPSILON, 1e-290),
    };
    for (at, (got, &exact)) in got.to_vec()?.into_iter().zip(exact).enumerate() {
        let (got, x, order): (f64, f64, _) = (got.into(), x[at].into(), orders[at % orders.len()]);
        let waves = if x > f64::from(order.abs()) { x.max(1.0).powf(-0.5) } else { least };
        let allowed =
            (epsilons + 2.0 * f64::from(order.abs())) * epsilon * exact.abs().max(waves) + least;
        let overflows = got.is_infinite() && exact.abs() > 1.0 / least;
        assert!(
            (got - exact).abs() <= allowed || overflows,
            "order {order} at {x}: {got}, not {exact}"
        );
    }
    Ok(())
}

fn orders_0_and_1_are_right<T: Float + Into<f64>>(device: &Device) -> Outcome {
    let x = arguments::<T>(device)?;
    let texts = ["jv(0, x)", "jv(1, x)", "yv(0, x)", "yv(1, x)"];
    let exact =
        NumPy::new().with("x", &x).defining(DEFINITIONS).values::<f64>(device, "f8", &texts);
    let (j0, j1, y0, y1) = ((-&x).j0(), -(-&x).j1(), x.y0(), x.y1()).eval()?;
    for ((got, order), exact) in [(j0, 0), (j1, 1), (y0, 0), (y1, 1)].iter().zip(&exact) {
        assert_close(got, exact, &x.to_vec()?, &[*order], 32.0)?;
    }
    Ok(())
}

fn any_order_is_right<T: Float + Into<f64>>(device: &Device) -> Outcome {
    // For high orders, SciPy loses digits of the phase at large arguments.
    let x = arguments::<T>(device)?.clamp(T::from_f64(1e-3), T::from_f64(300.0)).eval()?;
    let orders = random(4000, |rng| rng.i32(-5..=5) * [1, 1, 4, 20][rng.usize(..4)]);
    let n = Array::from_slice(device, &orders)?;
    let numpy = NumPy::new().with("x", &x).with("n", &n).defining(DEFINITIONS);
    let exact = numpy.values::<f64>(device, "f8", &["jv(n, x)", "nan_to_num(yv(n, x), nan=1e308)"]);
    let (j, y) = (x.jn(&n), x.yn(&n)).eval()?;
    // SciPy's own error in double precision grows with the logarithm of a tiny or huge result.
    let epsilons = if size_of::<T>() == 4 { 32.0 } else { 1000.0 };
    assert_close(&j, &exact[0], &x.to_vec()?, &orders, epsilons)?;
    assert_close(&y, &exact[1], &x.to_vec()?, &orders, epsilons)
}

fn special_values_are_those_of_c(device: &Device) -> Outcome {
    const INF: f32 = f32::INFINITY;
    const NAN: f32 = f32::NAN;
    let x = Array::from_slice(device, &[0.0, INF, NAN, -INF])?;
    // The sign of a zero at infinity is not defined.
    let (j0, j1, j2, y0, y1, y3) =
        (x.j0() + 0.0, x.j1() + 0.0, x.jn(2) + 0.0, x.y0() + 0.0, x.y1() + 0.0, x.yn(-3) + 0.0)
            .eval()?;
    assert_holds(&j0, [1.0, 0.0, NAN, 0.0], "j0");
    assert_holds(&j1, [0.0, 0.0, NAN, 0.0], "j1");
    assert_holds(&j2, [0.0, 0.0, NAN, 0.0], "jn");
    assert_holds(&y0, [-INF, 0.0, NAN, NAN], "y0");
    assert_holds(&y1, [-INF, 0.0, NAN, NAN], "y1");
    assert_holds(&y3, [INF, 0.0, NAN, NAN], "yn");

    let one = Array::full(device, [], 1f32)?;
    let (j, y) = (one.jn(i32::MIN), one.yn(i32::MAX)).eval()?;
    assert_eq!((j.item()?, y.item()?), (0.0, -INF));
    Ok(())
}

fn cluda_has_them_too(device: &Device) -> Outcome {
    let x = Array::linspace(device, 0.5f32, 40.0, 100)?;
    let mut sums = Array::<f32>::zeros(device, [100])?;
    let operation =
        "out[i] = j0(x[i]) + 2 * j1f(x[i]) + 3 * y0(x[i]) + y1(x[i]) + jn(5, x[i]) + ynf(2, x[i])";
    // SAFETY: it touches only element `i`.
    unsafe { Elementwise::new("float *out, float *x", operation)?.run((&mut sums, &x)) }?;
    let expected = x.j0() + 2.0 * x.j1() + 3.0 * x.y0() + x.y1() + x.jn(5) + x.yn(2);
    assert!(sums.all_close(expected, 1e-5, 2e-5)?.item()?);
    Ok(())
}
