//! Reading and writing at computed indices.

use super::prelude::*;
use cluda::{Complex, f16};
use ndarray::Axis;

cases! {
    Shapes: [
        take_reads_any_axis_of_any_expression,
        a_bad_index_is_an_error_and_nothing_is_written,
        scatter_add_sums_into_few_or_many_places,
    ],
    Device: [
        boundaries_stand_in_for_indices_out_of_range,
        shifts_and_pads_agree_with_numpy,
        put_writes_only_its_places,
        scatter_add_takes_every_kind_of_number,
        empty_axes_have_nothing_to_take,
    ],
}

fn take_reads_any_axis_of_any_expression(device: &Device) -> Outcome {
    let (x, array) = random_array(device, &[6, 7, 8], |rng| rng.i32(0..999));
    let indices = Array::from_slice(device, &[5i64, 0, -1, 2, 2, -6])?.into_shape([2, 3])?;
    for axis in 0..3 {
        let coordinate = Expr::<i32>::coordinate(device, [6, 7, 8], axis);
        let taken = (array.flip(axis)? + coordinate * 1000).take(axis, &indices)?;
        let mut expected = x.clone();
        expected.invert_axis(Axis(axis));
        expected.indexed_iter_mut().for_each(|(index, value)| *value += 1000 * index[axis] as i32);
        let len = x.shape()[axis];
        assert_eq!(taken.shape()?, [&x.shape()[..axis], &[2, 3], &x.shape()[axis + 1..]].concat());
        assert_gives(
            taken,
            expected.select(Axis(axis), &[5, 0, len - 1, 2, 2, len - 6]).iter().copied(),
            axis,
        );
    }
    Ok(())
}

fn a_bad_index_is_an_error_and_nothing_is_written(device: &Device) -> Outcome {
    let mut x = Array::from_slice(device, &[1, 2, 3])?;
    for bad in [3, -4, i64::MAX, i64::MIN] {
        let indices = Array::from_slice(device, &[0, bad, 1])?;
        let message = format!("index {bad} is out of range for axis 0 of the shape [3]");
        assert_error!(x.take(0, &indices), Index, &message);
        assert_error!(x.put(0, &indices, 9), Index, &message);
        assert_error!(x.scatter_add(0, &indices, 9), Index, &message);
    }
    assert_error!(x.take(0, u64::MAX), Index, "index 18446744073709551615 is out of range");
    assert_error!(x.put(1, 0, 9), Index, "no axis 1");
    assert_error!(x.try_update(|x| x.take(0, 3)), Index, "index 3 is out of range");
    assert_holds(&x, [1, 2, 3], "x");
    Ok(())
}

fn boundaries_stand_in_for_indices_out_of_range(device: &Device) -> Outcome {
    let x = Array::arange(device, 0..300)?;
    let signed = Array::from_slice(device, &[i64::MIN, -1, 0, 299, 300, 1 << 32, i64::MAX])?;
    assert_gives(
        x.take_with(0, &signed, Boundary::Constant(-7)),
        [-7, -7, 0, 299, -7, -7, -7],
        "constant",
    );
    assert_gives(x.take_with(0, &signed, Boundary::Edge), [0, 0, 0, 299, 299, 299, 299], "edge");
    assert_gives(
        x.take_with(0, &signed, Boundary::Wrap),
        signed.to_vec()?.iter().map(|i| i.rem_euclid(300) as i32),
        "wrap",
    );

    // A narrow index is compared with the whole length, and a table can be looked up in place.
    let mut bytes = Array::from_slice(device, &[0u8, 100, 255])?;
    bytes.update(|byte| (&x / 2).cast::<u8>().take_with(0, byte, Boundary::Edge))?;
    assert_holds(&bytes, [0, 50, 127], "looked up");
    Ok(())
}

fn shifts_and_pads_agree_with_numpy(device: &Device) -> Outcome {
    let (_, x) = random_array(device, &[4, 5], |rng| rng.i32(1..99));
    let padded = x.pad([(1, 1), (1, 1)], Boundary::Wrap);
    let rows = [
        (x.roll(0, 1).roll(1, -7), "roll(x, (1, -7), (0, 1))"),
        (x.roll(1, isize::MIN), "roll(x, -2**63 % 5, 1)"),
        (x.shift(1, 2, Boundary::Constant(0)), "pad(x, [(0, 0), (2, 0)])[:, :5]"),
        (x.shift(0, isize::MIN, Boundary::Edge), "x[[3] * 4]"),
        (
            x.pad([(2, 0), (1, 3)], Boundary::Constant(-1)),
            "pad(x, [(2, 0), (1, 3)], constant_values=-1)",
        ),
        (x.t().pad([(0, 2), (6, 1)], Boundary::Edge), "pad(x.T, [(0, 2), (6, 1)], 'edge')"),
        (x.pad([(9, 1), (0, 12)], Boundary::Wrap), "x[arange(-9, 5) % 4][:, arange(17) % 5]"),
        (
            padded.slice(s![2.., 1..-1]) - padded.slice(s![1..-1, ..-2]),
            "roll(x, -1, 0) - roll(x, 1, 1)",
        ),
    ];
    let expected =
        NumPy::new().with("x", &x).values::<i32>(device, "i4", &rows.each_ref().map(|row| row.1));
    for ((got, text), expected) in rows.into_iter().zip(expected) {
        assert_gives(got, expected, text);
    }
    assert_error!(x.pad([(1, 1)], Boundary::Edge).eval(), Shape, "one pair for each axis");
    assert_error!(x.pad([(usize::MAX, 1), (0, 0)], Boundary::Edge).eval(), Shape, "overflows");
    Ok(())
}

fn put_writes_only_its_places(device: &Device) -> Outcome {
    let mut m = Array::<i32>::zeros(device, [2, 5])?;
    let values = Array::from_slice(device, &[1, 2, 3, 4])?.into_shape([2, 2])?;
    m.slice_mut(s![.., 1..;-1])?.put(1, &Array::from_slice(device, &[0, -1])?, &values)?;
    assert_holds(&m, [0, 2, 0, 0, 1, 0, 4, 0, 0, 3], "put");

    let strays = Array::from_slice(device, &[-2, 1, 3])?;
    for (rule, expected) in [
        (OutOfRange::Skip, [0, 0, 8, 0, 0]),
        (OutOfRange::Clamp, [0, 8, 8, 8, 0]),
        (OutOfRange::Wrap, [0, 8, 8, 0, 0]),
    ] {
        let mut x = Array::<i32>::zeros(device, [5])?;
        x.slice_mut(s![1..4])?.put_with(0, &strays, 8, rule)?;
        assert_holds(&x, expected, rule);
    }
    Ok(())
}

fn scatter_add_sums_into_few_or_many_places(device: &Device) -> Outcome {
    for places in [1, 16, 4000, 50_000] {
        let (at, indices) = random_array(device, &[100_003], |rng| rng.i32(-1..=places));
        let (amounts, values) = random_array(device, &[100_003], |rng| rng.i32(-99..99));
        let mut expected = vec![5; 2 * places as usize];
        for (&at, amount) in at.iter().zip(amounts).filter(|(at, _)| (0..places).contains(at)) {
            expected[2 * (places - at) as usize - 1] += amount;
        }
        let mut sums = Array::full(device, [expected.len()], 5)?;
        sums.slice_mut(s![..;-2])?.scatter_add_with(0, &indices, &values, OutOfRange::Skip)?;
        assert_holds(&sums, expected, places);
    }
    Ok(())
}

fn scatter_add_takes_every_kind_of_number(device: &Device) -> Outcome {
    fn check<T: Number>(device: &Device, value: T, few: T, many: T) -> cluda::Result<()> {
        for (count, expected) in [(2, few), (3000, many)] {
            let mut sums = Array::zeros(device, [2, 2])?;
            sums.scatter_add_with(1, &Array::full(device, [count], 1u8)?, value, OutOfRange::Skip)?;
            assert_eq!(sums.to_vec()?, [T::zeroed(), expected, T::zeroed(), expected]);
        }
        Ok(())
    }
    check(device, -100i8, 56, (-300_000i32) as i8)?;
    check(device, 1u64 << 40, 2 << 40, 3000 << 40)?;
    check(device, f16::ONE, f16::from_f32(2.0), f16::from_f32(3000.0))?;
    if !device.info().atomics64 {
        assert_error!(
            check(device, 0.5f64, 1.0, 1500.0),
            Unsupported,
            "no 64-bit atomic operations"
        );
        let [value, few, many] = [1f32, 2.0, 3000.0].map(|count| Complex::new(0.5, -1.0) * count);
        return Ok(check(device, value, few, many)?);
    }
    check(
        device,
        Complex::new(0.5f64, -1.0),
        Complex::new(1.0, -2.0),
        Complex::new(1500.0, -3000.0),
    )?;
    Ok(())
}

fn empty_axes_have_nothing_to_take(device: &Device) -> Outcome {
    let mut none = Array::<i32>::zeros(device, [0])?;
    let no_indices = Array::<i32>::zeros(device, [0])?;
    assert_gives(none.take(0, &no_indices)?.roll(0, 3).diff(0), [], "nothing");
    assert_gives(none.pad([(1, 1)], Boundary::Constant(4)), [4, 4], "only the boundary");
    assert_error!(none.pad([(1, 1)], Boundary::Wrap).eval(), Index, "it is empty");
    none.put_with(0, 0, 1, OutOfRange::Skip)?;
    assert_error!(none.scatter_add_with(0, 0, 1, OutOfRange::Clamp), Index, "it is empty");
    Ok(())
}
