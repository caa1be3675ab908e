//! Reductions inside expressions: their values, and the launches that they take.

use super::prelude::*;
use cluda::{Complex, bf16};
use ndarray::{ArrayD, Axis};

cases! {
    Shapes: [
        strided_and_several_axes_are_folded_in_one_launch,
        softmax_and_layer_norm_are_one_launch_each,
        an_operator_that_does_not_commute_keeps_its_order,
        an_update_reads_the_old_row,
        short_rows_change_nothing_beside_their_destinations,
        variance_is_one_pass_and_ignores_a_large_mean,
    ],
    Device: [
        softmax_and_its_kin_are_right_at_the_extremes,
        a_short_axis_fuses_into_another_reduction,
        reductions_side_by_side_share_a_pass,
        six_results_of_many_operands_fit_their_kernels,
        no_elements_and_wrong_axes_are_as_for_eager_forms,
        an_explanation_tells_what_evaluating_does,
    ],
    Alone: [twenty_shapes_of_softmax_compile_at_most_six_kernels],
    Device(Full): [each_reduction_gives_what_its_eager_form_does],
    Shapes(Full): [rows_of_any_length_are_folded_in_one_launch],
}

fn fold<T: Copy>(values: &ArrayD<T>, axes: &[usize], combine: impl Fn(T, T) -> T) -> ArrayD<T> {
    axes.iter().fold(values.clone(), |values, &axis| {
        let total =
            |row: ndarray::ArrayView1<'_, T>| row.iter().copied().reduce(&combine).expect("a row");
        values.map_axis(Axis(axis), total).insert_axis(Axis(axis))
    })
}

/// Checks two dependent folds, with an output at every point and with one for each row. Gives the launches of each.
fn check_two_folds(
    host: &ArrayD<i32>,
    x: Expr<'_, i32>,
    axes: &[usize],
) -> cluda::Result<[usize; 2]> {
    let below = &x - x.over(axes).max();
    let total = (&below * 3).over(axes).sum();
    let host_below = host - &fold(host, axes, i32::max);
    let host_total = fold(&(&host_below * 3), axes, |a, b| a + b);
    let (everywhere, first) = work_of(|| (&below + &total).eval())?;
    assert_holds(&everywhere, (host_below + &host_total).iter().copied(), (host.shape(), axes));
    let (once, second) = work_of(|| total.eval())?;
    assert_holds(&once, host_total.iter().copied(), (host.shape(), axes));
    Ok([first.launches.len(), second.launches.len()])
}

fn rows_of_any_length_are_folded_in_one_launch(device: &Device) -> Outcome {
    for length in boundary_sizes(14).into_iter().skip(2).chain([3, 24, 768, 1000]) {
        let rows = if length > 4096 { 270 } else { 1 + 3000 / length };
        let (host, x) = random_array(device, &[rows, length], |rng| rng.i32(-999..999));
        assert_eq!(check_two_folds(&host, (&x).into(), &[1])?, [1, 1], "{length}");
    }
    // One long row is shared among work-groups instead.
    let (host, x) = random_array(device, &[300_001], |rng| rng.i32(-99..99));
    assert!(check_two_folds(&host, (&x).into(), &[0])?[0] > 1);
    Ok(())
}

fn strided_and_several_axes_are_folded_in_one_launch(device: &Device) -> Outcome {
    for shape in [[5, 33, 16], [130, 3, 7], [2, 600, 20]] {
        let (host, x) = random_array(device, &shape, |rng| rng.i32(-999..999));
        for axes in [&[0][..], &[1], &[0, 2], &[0, 1]] {
            assert_eq!(check_two_folds(&host, (&x).into(), axes)?, [1, 1], "{shape:?} {axes:?}");
        }
        let turned = host.slice(ndarray::s![..;-1, .., ..;2]).reversed_axes().to_owned().into_dyn();
        assert_eq!(
            check_two_folds(&turned, x.slice(s![..;-1, .., ..;2])?.t().into(), &[1])?,
            [1, 1]
        );
    }
    Ok(())
}

fn softmax_and_layer_norm_are_one_launch_each(device: &Device) -> Outcome {
    let close =
        |got: &f32, exact: &f64| (f64::from(*got) - exact).abs() <= 2e-6 * exact.abs().max(0.5);
    for length in [3, 768] {
        let (host, x) = random_array(device, &[50, length], |rng| 10.0 * rng.f32());
        let (host_gain, gain) = random_array(device, &[length], |rng| rng.f32());
        let host = host.mapv(f64::from);
        let sum = |values: &ArrayD<f64>| fold(values, &[1], |a, b| a + b);

        let e = (&x - x.over(1).max()).exp();
        let normed = (&x - x.over(1).mean()) / (x.over(1).var(0) + 1e-5).sqrt() * &gain;
        let shares = host.exp() / sum(&host.exp());
        let centred = &host - sum(&host) / length as f64;
        let host_normed = &centred / (sum(&centred.pow2()) / length as f64 + 1e-5).sqrt()
            * host_gain.mapv(f64::from);
        for (value, exact) in [
            (&e / e.over(1).sum(), shares.clone()),
            (x.softmax(1).flatten(), shares.clone()),
            (x.log_softmax(1), shares.ln()),
            (x.logsumexp(1), sum(&host.exp()).ln()),
            (normed, host_normed),
        ] {
            let (got, work) = work_of(|| value.eval())?;
            assert_eq!(work.launches, ["fold_rows"]);
            assert_slices(&got.to_vec()?, exact.iter().copied(), close, length);
        }
    }
    Ok(())
}

fn an_operator_that_does_not_commute_keeps_its_order(device: &Device) -> Outcome {
    for (shape, axis) in [([7, 5], 1), ([7, 1001], 1), ([9, 2048], 1), ([301, 32], 0)] {
        let (host, x) =
            random_array(device, &shape, |rng| rng.i32(1..99) * i32::from(rng.u8(..4) == 0));
        let first = x.over(axis).reduce_with(0, |a, b| a.ne(0).if_else(a, b));
        let expected = &host + &fold(&host, &[axis], |a, b| if a != 0 { a } else { b });
        assert_gives(&x + &first, expected.iter().copied(), shape);
        assert_eq!((&x + &first).sum()?.item()?, expected.sum());
    }
    Ok(())
}

fn an_update_reads_the_old_row(device: &Device) -> Outcome {
    for shape in [[900, 3], [6, 700], [2, 70_000]] {
        let (host, mut x) = random_array(device, &shape, |rng| rng.i32(-9..9));
        x.update(|x| x - x.over(1).sum() + x.over(0).max() + (x * 2).over(..).min())?;
        let least = 2 * host.iter().min().expect("elements");
        let expected =
            &host - &fold(&host, &[1], |a, b| a + b) + fold(&host, &[0], i32::max) + least;
        assert_holds(&x, expected.iter().copied(), shape);
    }
    let mut x = Array::arange(device, 0..4)?.into_shape([2, 2])?;
    x.update(|x| x.over(1).sum().t())?;
    assert_holds(&x, [1, 5, 1, 5], "the sums of the old rows, in each row");
    assert_error!(x.reduce_with(0, |a, b| a.over(..).sum() + b), Invalid, "placeholder");
    Ok(())
}

fn short_rows_change_nothing_beside_their_destinations(device: &Device) -> Outcome {
    for length in [3, 45] {
        let (host, x) = random_array(device, &[700, length], |rng| rng.i32(-99..99));
        let (mut wide, mut flags) =
            (x.pad([(0, 0), (1, 1)], Boundary::Edge).eval()?, x.lt(0).eval()?);
        let mut expected = wide.to_ndarray()?;
        let below = &x - x.over(1).max();
        (wide.slice_mut(s![.., 1..-1])?, &mut flags).assign((&below, below.eq(0)))?;
        let host_below = &host - &fold(&host, &[1], i32::max);
        expected.slice_mut(ndarray::s![.., 1..=length]).assign(&host_below);
        assert_holds(&wide, expected, length);
        assert_holds(&flags, host_below.mapv(|below| below == 0), length);
    }
    Ok(())
}

fn six_results_of_many_operands_fit_their_kernels(device: &Device) -> Outcome {
    // Operands of three axes that do not merge, about as many as 1 KiB of parameters has room for.
    let ones = Array::full(device, [30, 3, 4, 41], 1)?;
    for count in [15, 18] {
        let part = |number: isize| ones.slice(s![number, ..2, ..3, ..40]).map(Expr::from);
        let sum =
            (1..count).try_fold(part(0)?, |sum, number| part(number).map(|part| sum + part))?;
        let total = sum.over(2).sum() + &sum;
        let (.., last) = (&total, &total, &total, &total, &total, &total).eval()?;
        assert_holds(&last, [41 * count as i32; 240], count);
    }
    Ok(())
}

fn variance_is_one_pass_and_ignores_a_large_mean(device: &Device) -> Outcome {
    for (mean, first) in [(0.0, 0.0), (3e6, 3e6), (1e3, -1e3)] {
        let mut values = random(100_003, |rng| mean + 4.0 * rng.f32());
        values[0] = first;
        let x = Array::from_slice(device, &values)?;
        let exact = ndarray::Array1::from_iter(values.iter().copied().map(f64::from)).var(1.0);
        let got = f64::from(x.var(1)?.item()?);
        assert!((got / exact - 1.0).abs() < 2e-6, "{got} is not {exact}");
        assert!(x.over(0).var(1).explain()?.bytes_moved() < 5 * values.len());
    }
    let z = Array::from_slice(device, &[Complex::new(1e6f32, 1.0), Complex::new(1e6 + 6.0, 9.0)])?;
    assert_eq!(z.std(0)?.item()?, 5.0);
    assert!(Array::full(device, [1], f32::INFINITY)?.var(0)?.item()?.is_nan());
    Ok(())
}

fn each_reduction_gives_what_its_eager_form_does(device: &Device) -> Outcome {
    let (_, x) = random_array(device, &[4, 3, 40], |rng| rng.f32() + 0.5);
    let is_large = x.gt(0.6);
    for axis in [1, 2] {
        let (over, mask, kept) = (x.over(axis), is_large.over(axis), || Axes::keep(axis));
        let pairs = [
            (over.prod(), Expr::from(x.prod_axis(kept())?)),
            (over.min(), x.min_axis(kept())?.into()),
            (over.norm(), x.norm_axis(kept())?.into()),
            (over.std(1), x.std_axis(kept(), 1)?.into()),
            (over.argmin().cast(), x.argmin_axis(kept())?.cast::<f32>().eval()?.into()),
            (over.argmax().cast(), x.argmax_axis(kept())?.cast::<f32>().eval()?.into()),
            (mask.all().cast(), is_large.all_axis(kept())?.cast::<f32>().eval()?.into()),
            (mask.any().cast(), is_large.any_axis(kept())?.cast::<f32>().eval()?.into()),
            (
                mask.count_nonzero().cast(),
                is_large.count_nonzero_axis(kept())?.cast::<f32>().eval()?.into(),
            ),
        ];
        for (number, (lazy, eager)) in pairs.into_iter().enumerate() {
            assert_eq!(lazy.shape()?, eager.shape()?);
            assert!(lazy.all_close(eager, 1e-5, 0.0)?.item()?, "number {number} along {axis}");
        }
    }
    Ok(())
}

fn softmax_and_its_kin_are_right_at_the_extremes(device: &Device) -> Outcome {
    const INF: f32 = f32::INFINITY;
    const NAN: f32 = f32::NAN;
    let rows = [[3e38, -3e38], [-INF, -1e4], [-INF, -INF], [INF, 0.0], [NAN, 0.0], [0.0, -200.0]];
    let x = Array::from_slice(device, rows.as_flattened())?.into_shape([6, 2])?;
    assert_gives(x.softmax(1), [1., 0., 0., 1., NAN, NAN, NAN, NAN, NAN, NAN, 1., 0.], "softmax");
    let logs = [0., -INF, -INF, 0., NAN, NAN, NAN, NAN, NAN, NAN, 0., -200.];
    assert_gives(x.log_softmax(1), logs, "log_softmax");
    assert_gives(x.logsumexp(1), [3e38, -1e4, -INF, INF, NAN, 0.], "logsumexp");
    assert_eq!(x.logsumexp(Axes::keep(0)).shape()?, [1, 2]);

    // 16-bit values are rounded once.
    let halves = Array::full(device, [2, 1000], bf16::from_f32(300.0))?;
    assert_gives(halves.softmax(1), [bf16::from_f32(1e-3); 2000], "bf16");
    Ok(())
}

fn a_short_axis_fuses_into_another_reduction(device: &Device) -> Outcome {
    let (host_points, points) =
        random_array(device, &[500, 1, 16], |rng| rng.i32(..).rem_euclid(99));
    let (host_centres, centres) = random_array(device, &[12, 16], |rng| rng.i32(0..99));
    let distances = (&points - &centres).square().over(2).sum();
    let (nearest, work) = work_of(|| distances.argmin_axis(1))?;
    assert_eq!(work.launches.len(), 1);
    let table = (host_points - host_centres).mapv(|d| d * d).sum_axis(Axis(2));
    let best = |row: ndarray::ArrayViewD<'_, i32>| {
        (0..).zip(row).min_by_key(|(_, d)| **d).expect("a centre").0
    };
    assert_holds(&nearest, table.outer_iter().map(best), "nearest");

    let (running, work) = work_of(|| distances.cumsum(2))?;
    assert_eq!(work.launches.len(), 1);
    assert_holds(&running, table.iter().copied(), "a scan");
    Ok(())
}

fn reductions_side_by_side_share_a_pass(device: &Device) -> Outcome {
    let (host, x) = random_array(device, &[20, 300], |rng| rng.i32(-99..99));
    let (low, high) = (x.over(1).min(), x.over(1).max());
    let ((range, top), work) = work_of(|| (&high - &low, &high).eval())?;
    assert_eq!(work.launches, ["reduce_rows"]);
    let most = fold(&host, &[1], i32::max);
    assert_holds(&range, (&most - fold(&host, &[1], i32::min)).iter().copied(), "the range");
    assert_holds(&top, most.iter().copied(), "the top");
    Ok(())
}

fn no_elements_and_wrong_axes_are_as_for_eager_forms(device: &Device) -> Outcome {
    let x = Array::<f32>::zeros(device, [2, 0])?;
    assert_gives(x.over(1).prod() + x.over(1).reduce_with(5.0, |a, b| a + b), [6.0; 2], "neutral");
    assert_gives(x.logsumexp(1), [f32::NEG_INFINITY; 2], "logsumexp");
    assert_eq!(x.softmax(1).eval()?.shape(), [2, 0]);
    assert_eq!(x.over(0).max().eval()?.shape(), [1, 0]);
    assert_error!(x.over(1).max().eval(), Shape, "the max of no elements");
    assert_error!(x.over(2).sum().eval(), Index, "there is no axis 2");
    assert_error!(x.softmax([0, 0]).eval(), Index, "named twice");
    Ok(())
}

fn an_explanation_tells_what_evaluating_does(device: &Device) -> Outcome {
    let x = Array::full(device, [100, 200], 1f32)?;
    let value = &x - x.over(0).mean().flip(1) - x.over(1).mean();
    let (told, work) = work_of(|| value.explain())?;
    assert_eq!((work.launches.len(), work.compiles), (0, 0));
    let (_, work) = work_of(|| value.eval())?;
    assert_eq!(told.launches(), work.launches.len());
    assert_eq!(told.temporaries(), told.launches() - 1);
    assert!((240_000..270_000).contains(&told.bytes_moved()), "{told}");
    assert!(told.to_string().contains("launch `fold_rows` at 20000 points"), "{told}");

    let vast = Expr::<f32>::coordinate(device, [1 << 40, 1024], 1).softmax(1);
    assert_eq!(vast.explain()?.bytes_moved(), 4 << 50);
    Ok(())
}

fn twenty_shapes_of_softmax_compile_at_most_six_kernels(device: &Device) -> Outcome {
    let shapes = random(20, |rng| [rng.usize(10..200), 2 + (rng.usize(..16_000) >> rng.u32(..12))]);
    let inputs = shapes
        .iter()
        .map(|shape| Array::<f32>::zeros(device, shape))
        .collect::<Result<Vec<_>, _>>()?;
    let ((), work) = work_of(|| inputs.iter().try_for_each(|x| x.softmax(1).eval().map(drop)))?;
    assert_eq!(work.launches.len(), 20);
    assert!((1..=6).contains(&work.compiles), "{}", work.compiles);
    Ok(())
}
