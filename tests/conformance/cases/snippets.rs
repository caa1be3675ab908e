//! `Elementwise`, `Reduction` and `Scan`.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each snippet stays within its arrays")]

use super::prelude::*;
use super::scans::running;

cases! {
    Shapes: [
        elementwise_takes_any_view_and_broadcasts,
        reductions_run_their_input_once_along_any_axes,
        a_scan_compacts_in_place,
        segments_restart_and_fetches_look_behind,
        an_operator_sees_only_real_neighbours,
    ],
    Device: [
        other_indexing_conditions_and_ranges_reach_memory,
        mistakes_name_their_cause,
        last_item_is_the_total,
    ],
}

fn elementwise_takes_any_view_and_broadcasts(device: &Device) -> Outcome {
    let kernel = Elementwise::new(
        "long *out, int *row, const int *turned, unsigned char by",
        "out[i] += twice(row[i]) * turned[i] + i * by + n",
    )?
    .preamble("WITHIN_KERNEL long twice(long x) { return x << 33 >> 32; }");
    let (r, row) = random_array(device, &[50], |rng| rng.i32(..999));
    let (t, turned) = random_array(device, &[50, 30], |rng| rng.i32(0..999));
    let mut out = Array::full(device, [30, 100], 1i64)?;
    unsafe {
        kernel.run((out.slice_mut(s![.., ..;2])?, (&row / 4).eval()?.view(), turned.t(), 3u8))
    }?;
    let expected = (0..3000).map(|at| match (at / 100, at % 100 / 2, at % 2) {
        (y, x, 0) => {
            1 + 2 * i64::from(r[x] / 4) * i64::from(t[[x, y]]) + 3 * (50 * y + x) as i64 + 1500
        }
        _ => 1,
    });
    assert_holds(&out, expected, "out");
    Ok(())
}

fn other_indexing_conditions_and_ranges_reach_memory(device: &Device) -> Outcome {
    let (x, mut y) = (Array::arange(device, 0..6)?, Array::full(device, [6], -1)?);
    let reverse = Elementwise::new(
        "int *y, int *x",
        "if (i == 2) PYOPENCL_ELWISE_CONTINUE; y[i] = x[n - 1 - i]",
    )?;
    unsafe { reverse.run_over(1..4, (&mut y, x.slice(s![2..])?)) }?;
    assert_holds(&y, [-1, 4, -1, 2, -1, -1], "a range");
    assert_error!(unsafe { reverse.run((&mut y, x.flip(0)?)) }, Invalid, "`x` must be contiguous");

    let guarded = Elementwise::new(
        "int *x, int *short_one, int *count",
        "if (i < 2) short_one[i] = x[i]; atom_add_ig(&count[0], 1)",
    )?;
    let mut count = Array::full(device, [1], 0)?;
    unsafe { guarded.run((&x, y.slice_mut(s![4..])?, &mut count)) }?;
    assert_holds(&y, [-1, 4, -1, 2, 0, 1], "a shorter array");
    assert_eq!(count.item()?, 6);

    let through_macro =
        Elementwise::new("int *y, int *x", "y[i] = NEXT")?.preamble("#define NEXT x[(i + 1) % n]");
    unsafe { through_macro.run((&mut y, &x)) }?;
    assert_holds(&y, [1, 2, 3, 4, 5, 0], "a macro");
    Ok(())
}

fn mistakes_name_their_cause(device: &Device) -> Outcome {
    let (x, mut y) = (Array::<f32>::zeros(device, [4])?, Array::<f32>::zeros(device, [4])?);
    let run = |operation, y: &mut Array<f32>| unsafe {
        Elementwise::new("float *x, float *y", operation)?.run((&x, y))
    };
    assert_error!(
        Elementwise::new("float *x float *y", ""),
        Invalid,
        "entry 1 of the argument list"
    );
    assert_error!(
        run("x[i] = y[i]", &mut y),
        Invalid,
        "writes to `x`, but that array was passed by `&`"
    );
    assert_error!(
        run("*(x + i) = y[i]", &mut y),
        Compile,
        "line 1 of the operation: *(x + i) = y[i]"
    );
    assert_error!(
        run("y[i] = 1;\ny[i] = z[i]", &mut y),
        Compile,
        "line 2 of the operation: y[i] = z[i]"
    );
    assert_error!(
        run("y[i] = x[i]", &mut Array::zeros(device, [3])?),
        Shape,
        "`y` has the shape [3], which does not cover [4]"
    );

    let copy = Elementwise::new("float *x, double a", "x[i] = a")?;
    assert_error!(
        unsafe { copy.run((&mut y,)) },
        Invalid,
        "takes 2 arguments (x, a), but was given 1"
    );
    assert_error!(
        unsafe { copy.run((&mut y, 1f32)) },
        Invalid,
        "`a` is double, but was given a value of f32"
    );
    assert_error!(
        unsafe { Reduction::<f32>::new("float *x", "a + c", "0")?.run((&x,)) },
        Compile,
        "line 1 of the operator: a + c"
    );
    let scan = || Scan::<f32>::new("float *x", "a + b", "0");
    assert_error!(unsafe { scan()?.run((&x,)) }, Invalid, "no output");
    assert_error!(
        unsafe { scan()?.segment_start("i == 2").output("x[i] = last_item").run((&mut y,)) },
        Invalid,
        "no `last_item`"
    );
    assert_error!(
        unsafe { scan()?.fetch("next", "x", 1).output("").run((&x,)) },
        Invalid,
        "offset 0 or -1, not 1"
    );
    Ok(())
}

fn reductions_run_their_input_once_along_any_axes(device: &Device) -> Outcome {
    let kernel = Reduction::<i64>::new("int *x, int *visits", "a + b", "-7")?
        .input("visits[i]++, (long)x[i] * i");
    let (x, array) = random_array(device, &[700, 90], |rng| rng.i32(..));
    let mut visits = Array::<i32>::zeros(device, [700, 90])?;
    let weighted = ndarray::Array::from_shape_fn([700, 90], |(r, c)| {
        i64::from(x[[r, c]]) * (90 * r + c) as i64
    });
    assert_eq!(unsafe { kernel.run((&array, &mut visits)) }?.item()?, weighted.sum());
    assert_holds(
        &unsafe { kernel.run_axis(0, (&array, &mut visits)) }?,
        weighted.sum_axis(ndarray::Axis(0)),
        "columns",
    );
    assert_holds(&visits, [2; 63_000], "visits");
    assert_eq!(
        unsafe { kernel.run((array.slice(s![..0])?, visits.slice_mut(s![..0])?)) }?.item()?,
        -7
    );
    Ok(())
}

fn a_scan_compacts_in_place(device: &Device) -> Outcome {
    let kernel = Scan::<u32>::new("int *flags, int *values, unsigned *count", "a + b", "0")?
        .input("flags[i] > 0")
        .output(
            "if (item != prev_item) flags[prev_item] = values[i]; if (i + 1 == N) *count = item;",
        );
    let (signs, mut flags) = random_array(device, &[200_001], |rng| rng.i32(-3..3));
    let (values, mut count) =
        (Array::arange(device, -200_001..0)?, Array::<u32>::zeros(device, [])?);
    unsafe { kernel.run((&mut flags, &values, &mut count)) }?;
    let kept: Vec<_> =
        (-200_001..0).zip(signs).filter(|(_, sign)| *sign > 0).map(|(value, _)| value).collect();
    assert_eq!(count.item()? as usize, kept.len());
    assert!(flags.slice(s![..kept.len()])?.to_vec()? == kept);
    Ok(())
}

fn segments_restart_and_fetches_look_behind(device: &Device) -> Outcome {
    let kernel = Scan::<i32>::new(
        "int *keys, int *x, int *before",
        "across_seg_boundary ? b : a + b",
        "-1",
    )?
    .fetch("key", "keys", 0)
    .fetch("last_key", "keys", -1)
    .input("x[i]")
    .segment_start("key != last_key")
    .output("x[i] = item; before[i] = prev_item");
    let len = 100_003;
    let keys = running(random(len, |rng| i32::from(rng.u16(..300) == 0)), |a, b| a + b);
    let (x, mut array) = random_array(device, &[len], |rng| rng.i32(0..9));
    let mut before = Array::<i32>::zeros(device, [len])?;
    let reversed = Array::from_slice(device, &keys.iter().rev().copied().collect::<Vec<_>>())?;
    unsafe { kernel.run((reversed.flip(0)?, &mut array, &mut before)) }?;
    let sums = running(keys.iter().copied().zip(x), |a, b| {
        (b.0, if a.0 == b.0 { a.1 + b.1 } else { b.1 })
    });
    assert_holds(&array, sums.iter().map(|sum| sum.1), "inclusive");
    assert_holds(
        &before,
        (0..len).map(|i| if i > 0 && keys[i - 1] == keys[i] { sums[i - 1].1 } else { -1 }),
        "exclusive",
    );
    Ok(())
}

fn last_item_is_the_total(device: &Device) -> Outcome {
    let mut x = Array::from_slice(device, &[1, 2, 3, 4])?.into_shape([2, 2])?;
    unsafe {
        Scan::<i32>::new("int *x", "a + b", "0")?
            .output("x[i] = last_item - item")
            .run((x.t_mut(),))
    }?;
    assert_holds(&x, [9, 4, 6, 0], "what is left, in the view's order");
    Ok(())
}

cluda::record! { struct Span { first: u32, end: u32 } }

fn an_operator_sees_only_real_neighbours(device: &Device) -> Outcome {
    // Joining spans that do not touch sets a flag, through an address that the operator is given.
    let preamble = "WITHIN_KERNEL Span span(uint first, uint end) { Span s = {first, end}; return s; }
        WITHIN_KERNEL Span join(Span a, Span b, GLOBAL_MEM const int *bad) {
            if (a.end != b.first || a.first == 0 || b.first >= b.end) atom_add_ig((GLOBAL_MEM int*)bad, 1);
            return span(a.first, b.end);
        }";
    let (list, operator, input) = ("uint *ends, int *bad", "join(a, b, bad)", "span(i + 1, i + 2)");
    let scan = Scan::<Span>::new(list, operator, "span(0, 0)")?
        .preamble(preamble)
        .input(input)
        .output("ends[i] = item.end - item.first");
    let reduction =
        Reduction::<Span>::new(list, operator, "span(0, 0)")?.preamble(preamble).input(input);
    for len in [1, 2, 33, 1025, 5000, 70_001] {
        let (mut ends, mut bad) =
            (Array::<u32>::zeros(device, [len])?, Array::full(device, [1], 0)?);
        unsafe { scan.run((&mut ends, &mut bad)) }?;
        let whole = unsafe { reduction.run((&ends, &mut bad)) }?.item()?;
        assert_holds(&ends, 1..=len as u32, len);
        assert_eq!((whole.first, whole.end, bad.item()?), (1, len as u32 + 1, 0));
    }
    Ok(())
}
