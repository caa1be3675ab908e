//! The scan engine.

use super::prelude::*;
use ndarray::Axis;

cases! {
    Shapes: [
        every_size_is_covered,
        exclusive_scan_in_place_matches_out_of_place,
        wide_and_narrow_types_scan_any_view,
        float_scans_are_accurate_and_repeat_exactly,
        every_axis_of_tall_wide_and_tiny_shapes,
    ],
    Device: [nan_wins_a_running_maximum, an_exclusive_scan_starts_from_the_neutral_value],
}

pub fn running<T: Copy>(
    values: impl IntoIterator<Item = T>,
    combine: impl Fn(T, T) -> T,
) -> Vec<T> {
    let mut state = None;
    values
        .into_iter()
        .map(|value| *state.insert(state.map_or(value, |state| combine(state, value))))
        .collect()
}

fn every_size_is_covered(device: &Device) -> Outcome {
    // The last has enough points for the largest tiles, and more of them than look-back watches.
    for len in boundary_sizes(17).into_iter().chain([(1 << 21) - 1, 1 << 21, (1 << 21) + 1]) {
        let (x, array) = random_array(device, &[len], |rng| rng.i32(..));
        assert_holds(&array.cumsum(0)?, running(x, i32::wrapping_add), len);
    }
    Ok(())
}

fn exclusive_scan_in_place_matches_out_of_place(device: &Device) -> Outcome {
    let exclusive = Along::axis(0).exclusive();
    let mut digits = Array::from_slice(device, &[3, 1, 4, 1, 5, 9, 2, 6])?;
    digits.cumsum_in_place(exclusive)?;
    assert_holds(&digits, [0, 3, 4, 8, 9, 14, 23, 25], "digits");
    for len in [1, 4096, 4097, 200_001] {
        let (x, mut array) = random_array(device, &[len], |rng| rng.i32(-9..99));
        let expected = running([0].into_iter().chain(x).take(len), |a, b| a + b);
        assert_holds(&array.cumsum(exclusive)?, expected.clone(), len);
        array.cumsum_in_place(exclusive)?;
        assert_holds(&array, expected, len);
    }
    Ok(())
}

fn wide_and_narrow_types_scan_any_view(device: &Device) -> Outcome {
    let (x, mut bytes) = random_array(device, &[150_000], |rng| rng.u8(..));
    let widened = (bytes.slice(s![3..])?.cast::<u64>() << 30).cumsum(0)?;
    assert_holds(
        &widened,
        running(x.iter().skip(3).map(|&x| u64::from(x) << 30), |a, b| a + b),
        "u64",
    );
    assert_holds(&bytes.cumsum(0)?, running(x.iter().copied(), u8::wrapping_add), "u8");

    bytes.slice_mut(s![..;2])?.cumsum_in_place(0)?;
    let mut even = running(x.iter().copied().step_by(2), u8::wrapping_add).into_iter();
    assert_holds(
        &bytes,
        (0..x.len()).map(|i| if i % 2 == 0 { even.next().unwrap() } else { x[i] }),
        "stepped",
    );
    Ok(())
}

fn float_scans_are_accurate_and_repeat_exactly(device: &Device) -> Outcome {
    let len = if device.info().kind == cluda::DeviceKind::Gpu { 30_000_001 } else { 600_001 };
    let (x, array) = random_array(device, &[len], |rng| rng.f32());
    let exact = running(x.iter().map(|&x| f64::from(x)), |a, b| a + b);
    let worst = |sums: &[f32]| {
        sums.iter().zip(&exact).map(|(&a, b)| (f64::from(a) - b).abs()).fold(0.0, f64::max)
    };
    let first = array.cumsum(0)?.to_vec()?;
    assert!(worst(&first) <= worst(&running(x, |a, b| a + b)));
    for _ in 0..4 {
        assert!(array.cumsum(0)?.to_vec()? == first, "a second run gave other bits");
    }
    Ok(())
}

fn every_axis_of_tall_wide_and_tiny_shapes(device: &Device) -> Outcome {
    for shape in [[1, 70_000, 4], [1, 3, 70_001], [5, 130, 96], [33, 1, 7]] {
        let (x, array) = random_array(device, &shape, |rng| rng.i32(-999..999));
        for axis in 0..3 {
            let mut expected = x.clone();
            expected.accumulate_axis_inplace(Axis(axis), |before, value| *value += before);
            assert_holds(&array.cumsum(axis)?, expected.iter().copied(), (shape, axis));

            if shape[0] == 5 {
                let after = &x.sum_axis(Axis(axis)).insert_axis(Axis(axis)) - &expected;
                assert_holds(
                    &array.cumsum(Along::axis(axis).backwards().exclusive())?,
                    after.iter().copied(),
                    axis,
                );
            }
        }
    }
    Ok(())
}

fn nan_wins_a_running_maximum(device: &Device) -> Outcome {
    let x = Array::from_slice(device, &[-3.0, -5.0, 2.0, f32::NAN, 9.0])?;
    assert_holds(&x.cummax(0)?, [-3.0, -3.0, 2.0, f32::NAN, f32::NAN], "maximum");
    assert_holds(&x.cummin(0)?, [-3.0, -5.0, -5.0, f32::NAN, f32::NAN], "minimum");
    Ok(())
}

fn an_exclusive_scan_starts_from_the_neutral_value(device: &Device) -> Outcome {
    let (x, along) = (Array::from_slice(device, &[-3i64, 2, 5])?, Along::axis(0).exclusive());
    assert_holds(&x.cummax(along)?, [i64::MIN, -3, 2], "maximum");
    assert_holds(&x.cummin(along)?, [i64::MAX, -3, -3], "minimum");
    assert_holds(&x.cumprod(along)?, [1, -3, -6], "product");
    assert_holds(&x.cast::<f64>().cummax(along)?, [f64::NEG_INFINITY, -3.0, 2.0], "floats");
    assert_error!(
        x.cumsum_into(0, &mut Array::zeros(device, [4])?),
        Shape,
        "the shape [3] into [4]"
    );
    Ok(())
}
