//! Work that several parts of an expression need is done once, and a kept schedule serves only calls of its own structure.

use super::prelude::*;

cases! {
    Device: [
        a_factor_of_two_products_is_computed_once,
        a_cheap_gather_that_many_terms_share_stays_in_registers,
        a_kept_schedule_runs_on_each_calls_own_arrays_and_scalars,
        parts_that_share_work_come_from_one_kernel,
        a_value_that_many_views_need_is_materialised_once,
        a_tuple_of_reductions_is_one_pass_wherever_it_is_read,
    ],
    Shapes: [splitting_heads_joins_the_product],
    Shapes(Full): [
        any_split_and_permutation_joins_a_product,
        short_reductions_of_large_arrays_are_written_out,
    ],
}

fn noise(device: &Device, shape: &[usize]) -> Array<f32> {
    random_array(device, shape, |rng| rng.i32(-4..5) as f32).1
}

fn launches(value: &Expr<'_, f32>) -> usize {
    value.explain().expect("it has a schedule").launches()
}

fn splitting_heads_joins_the_product(device: &Device) -> Outcome {
    let (x, w) = (noise(device, &[256, 128]), noise(device, &[128, 128]));
    let heads = x.matmul(&w).reshape([256, 4, 32]).permute([1, 0, 2]);
    assert_eq!(launches(&heads), launches(&x.matmul(&w)));
    let stored = x.matmul(&w).eval()?.into_shape([256, 4, 32])?;
    assert_gives(heads, stored.permute([1, 0, 2])?.to_vec()?, "the heads");
    Ok(())
}

fn any_split_and_permutation_joins_a_product(device: &Device) -> Outcome {
    // The last is deep enough for split-K, so that a reduction has the epilogue.
    for (batch, rows, depth) in [(1, 150, 33), (3, 50, 70), (1, 150, 5000)] {
        let (x, w) = (noise(device, &[batch, rows, depth]), noise(device, &[depth, 168]));
        let stored = x.matmul(&w).eval()?;
        let views = [
            ([3, 50, 7, 24], [0, 2, 1, 3]),
            ([3, 50, 24, 7], [2, 0, 3, 1]),
            ([3, 5, 10, 168], [2, 1, 0, 3]),
            // This one cuts across the product's axes, so it cannot be joined.
            ([1, 4, 9, 700], [3, 0, 2, 1]),
        ];
        for (shape, order) in views {
            let turned = order.map(|axis| shape[axis]);
            let (bias, means) = (noise(device, &turned), noise(device, &[turned[0], 1, 1, 40]));
            let moved = |product: Expr<'_, f32>| {
                let value =
                    product.reshape(shape).permute(order) * 2.0 + &bias - means.over(3).max();
                (launches(&value), value.to_vec())
            };
            let ((fused_launches, fused), (_, expected)) =
                (moved(x.matmul(&w)), moved((&stored).into()));
            assert_eq!(fused?, expected?, "{shape:?} of a depth of {depth}");
            let apart = launches(&x.matmul(&w)) + launches(&means.over(3).max());
            let most = apart + usize::from(shape[3] == 700);
            assert!(fused_launches <= most, "{fused_launches} for {shape:?} of a depth of {depth}");
        }
    }
    Ok(())
}

fn a_factor_of_two_products_is_computed_once(device: &Device) -> Outcome {
    let (x, up, gate) =
        (noise(device, &[256, 64]), noise(device, &[64, 64]), noise(device, &[64, 65]));
    let gate = gate.slice(s![.., 1..])?;
    let normed = || &x * (x.square().over(1).mean() + 1e-5).rsqrt();
    let stored = normed().eval()?;
    let expected = stored.matmul(&up) * stored.matmul(&gate);
    let shared = normed();
    for gated in
        [shared.matmul(&up) * shared.matmul(&gate), normed().matmul(&up) * normed().matmul(&gate)]
    {
        assert_eq!(launches(&gated), 1 + launches(&expected));
        assert_gives(gated, expected.to_vec()?, "the products");
    }
    Ok(())
}

/// The steps across and down of the D2Q9 lattice.
const MOVES: [(isize, isize); 9] =
    [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)];

/// The populations after a collision, given those before. `then` is given each value that several share.
fn collided<'a>(
    before: &[Expr<'a, f32>],
    then: fn(Expr<'a, f32>) -> Expr<'a, f32>,
) -> Vec<Expr<'a, f32>> {
    let moment = |weight: fn((isize, isize)) -> isize| {
        (0..9).map(|q| &before[q] * weight(MOVES[q]) as f32).reduce(|a, b| a + b).expect("nine")
    };
    let density = then(moment(|_| 1));
    let (u, v) = (then(moment(|step| step.0) / &density), then(moment(|step| step.1) / &density));
    let relaxed = |(f, (x, y)): (&Expr<'a, f32>, (isize, isize))| {
        let along = x as f32 * &u + y as f32 * &v;
        let shape = 1.0 + 3.0 * &along + 4.5 * along.square() - 1.5 * (u.square() + v.square());
        f + 1.2 * (0.1 * &density * shape - f)
    };
    before.iter().zip(MOVES).map(relaxed).collect()
}

fn stored(value: Expr<'_, f32>) -> Expr<'_, f32> {
    value.eval().expect("one step").into()
}

fn a_cheap_gather_that_many_terms_share_stays_in_registers(device: &Device) -> Outcome {
    let (f, lid) = ((&noise(device, &[9, 64, 64]) + 5.0).eval()?, noise(device, &[64, 64]));
    let solid = noise(device, &[64, 64]).gt(2.0).eval()?;
    let arrived = Vec::from_iter(MOVES.iter().zip(0..).map(|(&(x, y), q): (_, isize)| {
        let bounced = Expr::from(&f).slice(s![8 - q]) + 0.1 * lid.roll(1, x).roll(0, y);
        solid
            .roll(1, x)
            .roll(0, y)
            .if_else(bounced, Expr::from(&f).slice(s![q]).roll(1, x).roll(0, y))
    }));
    let fused = collided(&arrived, |value| value);
    assert_eq!(launches(&fused[1]), 1);

    let (next, work) = work_of(|| cluda::stack(0, &fused))?;
    // A device that takes few parameters cannot have all nine in one kernel.
    let most = if device.info().max_parameter_bytes >= 4096 { 1 } else { 4 };
    assert!(work.launches.len() <= most, "{work:?}");
    let stepwise = collided(&Vec::from_iter(arrived.into_iter().map(stored)), stored);
    assert_holds(&next, cluda::stack(0, stepwise.into_iter().map(stored))?.to_vec()?, "the step");
    Ok(())
}

fn a_value_that_many_views_need_is_materialised_once(device: &Device) -> Outcome {
    let f = (&noise(device, &[9, 30, 50]) + 5.0).eval()?;
    let before = Vec::from_iter((0..9).map(|q| Expr::from(&f).slice(s![q])));
    let streamed = |then| {
        let after = collided(&before, then).into_iter().zip(MOVES);
        cluda::stack(0, after.map(|(f, (x, y))| then(f).roll(0, y).roll(1, x)))
    };
    let (next, work) = work_of(|| streamed(|value| value))?;
    let most = if device.info().max_parameter_bytes >= 4096 { 2 } else { 3 };
    assert!(work.launches.len() <= most, "{work:?}");
    assert_holds(&next, streamed(stored)?.to_vec()?, "the step");
    Ok(())
}

fn parts_that_share_work_come_from_one_kernel(device: &Device) -> Outcome {
    const LEN: usize = 1 << 20;
    let x = Array::arange(device, 0..LEN as i32)?;
    let square = x.square();
    let (stacked, work) = work_of(|| cluda::stack(0, (0..12).map(|k| &square + k)))?;
    assert_eq!(work.launches.len(), 1);
    assert_holds(&stacked.slice(s![.., 7])?.eval()?, 49..61, "a column");

    let mut out = Array::zeros(device, [LEN, 3])?;
    let ((), work) = work_of(|| {
        cluda::concatenate_into(
            0,
            [x.slice(s![..LEN / 2])?, x.slice(s![LEN / 2..])?],
            out.slice_mut(s![..;-1, 1])?,
        )
    })?;
    assert!(work.launches.len() <= 2);
    assert_holds(
        &out.slice(s![..2])?.eval()?,
        [0, LEN as i32 - 1, 0, 0, LEN as i32 - 2, 0],
        "a view",
    );
    assert_error!(
        cluda::stack_into(0, [&x, &x, &x], &mut out),
        Shape,
        "shape [3, 1048576] into [1048576, 3]"
    );
    cluda::stack_into(1, [&x + 0, -&x, square], &mut out)?;
    assert_holds(&out.slice(s![3])?.eval()?, [3, -3, 9], "a row");
    Ok(())
}

fn a_kept_schedule_runs_on_each_calls_own_arrays_and_scalars(device: &Device) -> Outcome {
    let (x, y) =
        (Array::arange(device, 0..120)?.into_shape([3, 40])?, Array::full(device, [3, 40], 1)?);
    let sum = |array: &Array<i32>, row: usize| array.slice(s![row])?.sum()?.item();
    // The first call of each pair has equal work, which is merged.
    for (a, b, p, q) in
        [(&x, &x, 2, 2), (&x, &x, 2, 3), (&x, &y, 2, 2), (&y, &y, 5, 5), (&y, &x, 7, 1)]
    {
        for shift in [1, 2] {
            let value = (a * p).over(1).sum() - (b * q).over(1).sum().roll(0, shift);
            let expected = |row| Ok(p * sum(a, row)? - q * sum(b, (row + 3 - shift as usize) % 3)?);
            assert_gives(
                value,
                (0..3).map(expected).collect::<cluda::Result<Vec<_>>>()?,
                (p, q, shift),
            );
        }
    }
    Ok(())
}

fn a_tuple_of_reductions_is_one_pass_wherever_it_is_read(device: &Device) -> Outcome {
    let x = Array::arange(device, 0..200)?.into_shape([4, 50])?;
    let centred = &x - x.over(1).min();
    let ((sums, squares), work) = work_of(|| (&centred, centred.square()).sum())?;
    assert_eq!((sums.item()?, squares.item()?), (4 * 1225, 4 * 40_425));
    assert_eq!(work.launches.len(), 2);
    Ok(())
}

fn short_reductions_of_large_arrays_are_written_out(device: &Device) -> Outcome {
    let (host, x) = random_array(device, &[25, 113, 113], |rng| rng.i32(-999..999));
    // A GPU stages windows that overlap instead.
    let overlapping =
        if super::awkward_axes::stages_rows(device)? { "fold_windows" } else { "elementwise" };
    for (size, kernel) in [(2, "elementwise"), (3, overlapping)] {
        let (pooled, work) =
            work_of(|| x.windows([size; 2])?.slice(s![.., ..;2, ..;2])?.max_axis([3, 4]))?;
        assert_eq!(work.launches, [kernel]);
        let largest = |at: usize| {
            let (image, row, column) = (at / (56 * 56), at / 56 % 56 * 2, at % 56 * 2);
            let taps = (0..size * size).map(|tap| [image, row + tap / size, column + tap % size]);
            taps.map(|tap| host[tap]).max().expect("a window has points")
        };
        assert_holds(&pooled, (0..25 * 56 * 56).map(largest), "the pooled images");
    }
    Ok(())
}
