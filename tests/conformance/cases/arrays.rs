//! Making, copying, slicing and printing arrays.

use super::prelude::*;

cases! {
    Device: [
        constructors_fill_every_element,
        arrays_may_have_no_elements_or_no_axes,
        copies_go_through_any_view_in_row_major_order,
        impossible_shapes_and_indices_are_errors_with_their_values,
        a_failed_assignment_changes_nothing,
        any_nonzero_byte_is_a_valid_true,
        arrays_print_like_numpy,
        public_types_can_cross_threads,
    ],
}

fn constructors_fill_every_element(device: &Device) -> Outcome {
    assert_holds(&Array::full(device, [3, 333], 7u8)?, [7; 999], "full");
    // This reuses the memory of the sevens.
    assert_holds(&Array::<u8>::zeros(device, [999])?, [0; 999], "zeros");
    assert_holds(&Array::arange(device, -128i8..127)?, -128..127, "arange");
    assert_holds(&Array::arange(device, u64::MAX - 3..u64::MAX)?, u64::MAX - 3..u64::MAX, "arange");
    assert_holds(&Array::arange(device, 0.5f32..3.0)?, [0.5, 1.5, 2.5], "arange");
    assert_error!(Array::arange(device, 0.0..f32::NAN), Invalid, "0.0..NaN");
    Ok(())
}

fn arrays_may_have_no_elements_or_no_axes(device: &Device) -> Outcome {
    let mut empty = Array::<i32>::from_slice(device, &[])?.into_shape([3, 0])?;
    empty.fill(1)?;
    assert_eq!((&empty + 1).eval()?.shape(), [3, 0]);
    assert_eq!(empty.t().to_vec()?, [0; 0]);
    assert_eq!(empty.cumsum(1)?.shape(), [3, 0]);
    assert!(Array::arange(device, 5..5)?.is_empty());

    let single = Array::full(device, [], 4)?;
    assert_eq!(
        (single.shape(), (&single * 2).eval()?.item()?, single.sum()?.item()?),
        (&[][..], 8, 4)
    );
    Ok(())
}

fn copies_go_through_any_view_in_row_major_order(device: &Device) -> Outcome {
    let mut m = Array::arange(device, 0..12)?.into_shape([3, 4])?;
    assert_eq!(m.slice(s![..;2, ..;-1])?.to_vec()?, [3, 2, 1, 0, 11, 10, 9, 8]);
    assert_eq!(m.slice(s![-1, 1])?.item()?, 9);
    m.slice_mut(s![.., 1])?.copy_from_slice(&[-1, -2, -3])?;
    m.slice_mut(s![2, 2..])?.copy_from_slice(&[-4, -5])?;
    let mut out = [0; 12];
    m.t().copy_to_slice(&mut out)?;
    assert_eq!(out, [0, 4, 8, -1, -2, -3, 2, 6, -4, 3, 7, -5]);
    assert_eq!(m.t().to_device(device)?.to_vec()?, out);
    Ok(())
}

fn impossible_shapes_and_indices_are_errors_with_their_values(device: &Device) -> Outcome {
    let mut m = Array::<i32>::zeros(device, [3, 4])?;
    assert_error!(
        Array::<u8>::zeros(device, [1 << 40, 1 << 40]),
        Shape,
        "[1099511627776, 1099511627776]"
    );
    assert_error!(Array::<u8>::zeros(device, [0, usize::MAX, 2]), Shape, "overflows");
    assert_error!(Array::<u8>::zeros(device, [1; 33]), Shape, "not 33");
    assert_error!(m.slice(s![3]), Index, "index 3 is out of range for axis 0 of the shape [3, 4]");
    assert_error!(m.slice(s![.., -5..]), Index, "index -5 is out of range for axis 1");
    assert_error!(m.slice(s![..usize::MAX]), Index, "18446744073709551615");
    assert_error!(m.slice(s![..;0]), Index, "step along axis 0 is zero");
    assert_error!(m.slice(s![0, 0, 0]), Index, "cannot slice 3 axes");
    assert_error!(m.reshape([5]), Shape, "12 elements against 5");
    assert_error!(m.cumsum(2), Index, "no axis 2 in the shape [3, 4]");
    assert_error!(m.item(), Shape, "[3, 4]");
    assert_error!(m.copy_from_slice(&[1]), Shape, "1 elements does not match the 12");
    assert_error!(m.copy_to_slice(&mut [0; 13]), Shape, "13 elements");
    let five = Array::zeros(device, [5])?;
    assert_error!(
        ((&m + &five) * 2).sum(),
        Shape,
        "cannot broadcast [3, 4] with [5]: axis 1 has 4 against 5"
    );
    assert_error!((Expr::from(1) + 2).eval(), Invalid, "no device");
    Ok(())
}

fn a_failed_assignment_changes_nothing(device: &Device) -> Outcome {
    let mut x = Array::from_slice(device, &[1, 2, 3])?;
    let wide = Array::zeros(device, [2, 3])?;
    assert_error!(x.assign(&wide), Shape, "cannot broadcast [2, 3] to [3]");
    assert_error!(x.update(|x| x + &wide), Shape, "cannot broadcast [2, 3] to [3]");
    assert_error!(x.update(|x| (x + 0).flip(1)), Index, "no axis 1");
    x.update(|x| {
        assert_error!(x.sum(), Invalid, "elementwise");
        assert_error!(x.cumsum(0), Invalid, "elementwise");
        assert_error!(x.eval(), Invalid, "elementwise");
        x.into()
    })?;
    assert_holds(&x, [1, 2, 3], "x");
    Ok(())
}

fn any_nonzero_byte_is_a_valid_true(device: &Device) -> Outcome {
    let bytes = Array::from_slice(device, &[0u8, 1, 2, 128, 255])?;
    let flags = bytes.reinterpret::<bool>()?;
    assert_eq!(bytemuck::cast_slice::<bool, u8>(&flags.to_vec()?), [0, 1, 1, 1, 1]);
    assert_gives(
        (&flags & true).cast::<u8>() + flags.eq(true).cast::<u8>(),
        [0, 2, 2, 2, 2],
        "true",
    );
    assert_eq!(flags.count_nonzero()?.item()?, 4);
    Ok(())
}

fn arrays_print_like_numpy(device: &Device) -> Outcome {
    let floats = |values: &[f32]| Array::from_slice(device, values);
    assert_eq!(floats(&[1.0, -2.5, 0.1])?.to_string(), "[ 1.  -2.5  0.1]");
    assert_eq!(floats(&[1e-5, 1.5])?.to_string(), "[1.0e-05 1.5e+00]");
    assert_eq!(floats(&[f32::NAN, 2.0, f32::NEG_INFINITY])?.to_string(), "[ nan   2. -inf]");
    assert_eq!(format!("{:.2}", floats(&[1.0 / 3.0])?), "[0.33]");
    assert_eq!(floats(&[])?.to_string(), "[]");
    assert_eq!(Array::full(device, [], 7)?.to_string(), "7");
    assert_eq!(Array::from_slice(device, &[true, false])?.to_string(), "[ true false]");
    let cube = Array::arange(device, 4..12)?.into_shape([2, 2, 2])?;
    assert_eq!(cube.to_string(), "[[[ 4  5]\n  [ 6  7]]\n\n [[ 8  9]\n  [10 11]]]");
    // Fetching all of this would need terabytes.
    let row = Array::arange(device, 0..2000)?;
    let line = "[   0    1    2 ... 1997 1998 1999]";
    let lines = [line, line, line, "...", line, line, line].join("\n ");
    assert_eq!(row.broadcast([1 << 30, 2000])?.to_string(), format!("[{lines}]"));
    Ok(())
}

fn public_types_can_cross_threads(device: &Device) -> Outcome {
    fn shareable<T: Send + Sync>(value: T) -> T {
        value
    }
    let mut x = shareable(Array::full(shareable(device), [2], 1)?);
    shareable((x.view_mut(), device.default_queue().record()?, cluda::Config::default()));
    let doubled = shareable(x.view() * 2);
    let sum =
        std::thread::scope(|scope| scope.spawn(|| doubled.sum()?.item()).join()).expect("no panic");
    assert_eq!(sum?, 4);
    Ok(())
}
