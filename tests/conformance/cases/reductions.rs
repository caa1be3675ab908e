//! The reduction engine.

use super::prelude::*;
use ndarray::Axis;

cases! {
    Shapes: [
        every_size_is_covered,
        narrow_types_at_odd_offsets_wrap_or_widen,
        float_sums_err_pairwise_and_repeat_exactly,
        every_axis_of_tall_wide_and_tiny_shapes,
        the_first_of_equals_wins_and_nan_beats_all,
    ],
    Device: [no_elements_give_the_neutral_value_or_an_error, infinities_are_ordinary_values, results_can_go_into_views],
}

fn every_size_is_covered(device: &Device) -> Outcome {
    for len in boundary_sizes(18) {
        let (x, array) = random_array(device, &[len], |rng| rng.i32(..));
        let sum = x.iter().fold(0i32, |sum, x| sum.wrapping_add(x ^ 5));
        assert_eq!((&array ^ 5).sum()?.item()?, sum, "{len}");
        if len > 0 {
            assert_eq!(Some(array.min()?.item()?), x.iter().copied().min(), "{len}");
        }
    }
    Ok(())
}

fn narrow_types_at_odd_offsets_wrap_or_widen(device: &Device) -> Outcome {
    let (x, array) = random_array(device, &[70_000], |rng| rng.u8(..));
    for first in [0, 1, 2, 3, 69_990] {
        let (view, values) = (array.slice(s![first..])?, || x.iter().skip(first));
        let sum: u64 = values().map(|&x| u64::from(x)).sum();
        assert_eq!((view.sum()?.item()?, view.cast::<u64>().sum()?.item()?), (sum as u8, sum));
        assert_eq!(
            view.gt(7).count_nonzero()?.item()?,
            values().filter(|&&x| x > 7).count() as u64
        );
    }
    Ok(())
}

fn float_sums_err_pairwise_and_repeat_exactly(device: &Device) -> Outcome {
    // Adding these up from left to right would be wrong by a tenth.
    let tenths = Array::full(device, [1 << 22, 2], 0.1f32)?;
    let close = |&got: &f32, exact: &f64| (f64::from(got) / exact - 1.0).abs() < 3e-6;
    let column = f64::from(0.1f32) * f64::from(1 << 22);
    assert_each(tenths.sum()?, [2.0 * column], close, "all");
    assert_each(tenths.sum_axis(0)?, [column; 2], close, "columns");

    let (_, noise) = random_array(device, &[1_000_003], |rng| rng.f32() - 0.5);
    let first = noise.sum()?.item()?;
    for _ in 0..5 {
        assert_holds(&noise.sum()?, [first], "again");
    }
    Ok(())
}

fn every_axis_of_tall_wide_and_tiny_shapes(device: &Device) -> Outcome {
    for shape in [[1, 40_000, 4], [1, 3, 70_001], [5, 130, 96], [33, 1, 7], [2, 2100, 35]] {
        let (x, array) = random_array(device, &shape, |rng| rng.i32(-999..999));
        for axis in 0..3 {
            assert_holds(&array.sum_axis(axis)?, x.sum_axis(Axis(axis)), (shape, axis));
        }
        assert_holds(&array.sum_axis([2, 0])?, x.sum_axis(Axis(2)).sum_axis(Axis(0)), shape);
        assert_eq!(array.sum_axis(Axes::keep([0, 1]))?.shape(), [1, 1, shape[2]]);
    }
    Ok(())
}

fn the_first_of_equals_wins_and_nan_beats_all(device: &Device) -> Outcome {
    let (x, mut array) = random_array(device, &[300, 400], |rng| rng.u8(..50) as f32);
    let first = |values: ndarray::ArrayViewD<f32>| {
        let most = values.fold(0.0, |most: f32, &x| most.max(x));
        values.iter().position(|&x| x == most).unwrap() as u64
    };
    assert_eq!(array.argmax()?.item()?, first(x.view()));
    assert_eq!(array.t().argmax()?.item()?, first(x.t()));
    assert_holds(&array.argmax_axis(0)?, x.axis_iter(Axis(1)).map(first), "columns");

    array.slice_mut(s![200.., 7])?.fill(f32::NAN)?;
    assert_eq!(array.argmax()?.item()?, 200 * 400 + 7);
    assert!(array.max()?.item()?.is_nan());
    Ok(())
}

fn no_elements_give_the_neutral_value_or_an_error(device: &Device) -> Outcome {
    let none = Array::<f32>::zeros(device, [0, 2])?;
    assert_holds(&none.sum_axis(0)?, [0.0, 0.0], "sum");
    assert_holds(&none.sum_axis(1)?, [], "sum");
    assert_holds(&none.prod()?, [1.0], "product");
    assert_holds(&none.mean()?, [f32::NAN], "mean");
    assert_holds(&none.var(0)?, [f32::NAN], "variance");
    assert_holds(&none.count_nonzero()?, [0], "count");
    assert_eq!((none.is_nan().any()?.item()?, none.is_nan().all()?.item()?), (false, true));
    assert_error!(none.max(), Shape, "cannot take the max of no elements: the shape is [0, 2]");
    assert_error!(none.min_axis(0), Shape, "min of no elements");
    assert_error!(none.argmax(), Shape, "argmax of no elements");
    assert_holds(&none.max_axis(1)?, [], "no rows");
    Ok(())
}

fn infinities_are_ordinary_values(device: &Device) -> Outcome {
    assert_eq!(Array::full(device, [1], f32::NEG_INFINITY)?.argmax()?.item()?, 0);
    let mut x = Array::full(device, [2], f32::INFINITY)?;
    assert_eq!((x.min()?.item()?, x.argmin()?.item()?), (f32::INFINITY, 0));
    x.slice_mut(s![1])?.fill(f32::NAN)?;
    assert!(x.min()?.item()?.is_nan() && x.argmin()?.item()? == 1);
    Ok(())
}

fn results_can_go_into_views(device: &Device) -> Outcome {
    let m = Array::arange(device, 0..6)?.into_shape([2, 3])?;
    let mut out = Array::full(device, [7], -1)?;
    m.sum_into(0, out.slice_mut(s![1..;-2])?)?;
    m.max_into(.., out.slice_mut(s![0])?)?;
    assert_holds(&out, [5, -1, 7, -1, 5, -1, 3], "out");
    assert_error!(m.sum_into(1, &mut out), Shape, "a result of the shape [2] into [7]");
    assert_error!(m.sum_axis([1, 1]), Index, "axis 1 is named twice");
    assert_error!(m.sum_axis(64), Index, "no axis 64");
    Ok(())
}
