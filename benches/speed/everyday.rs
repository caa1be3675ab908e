//! What a NumPy user does every day, on six million elements. It is timed on CPUs.

use crate::bench::{Bench, noise, unit};
use cluda::prelude::*;
use cluda::{DeviceKind, Real, Result, f16};

const ROWS: usize = 2400;
const COLUMNS: usize = 2560;
const LEN: usize = ROWS * COLUMNS;
/// The same elements as a batch of images, each with some channels.
const BATCH: [usize; 4] = [30, CHANNELS, 64, 64];
const CHANNELS: usize = 50;
const PIXELS: usize = 64 * 64;
/// The lengths of short rows, and of rows as long as a language model's vocabulary.
const SHORT: usize = 150;
const VOCABULARY: usize = 50_257;
const GROUPS: usize = 100_000;
const TOLERANCE: f64 = 1e-4;

pub fn run_all(bench: &mut Bench<'_>) -> Result<()> {
    if bench.device.info().kind != DeviceKind::Cpu || bench.len != 1 << 24 {
        return Ok(());
    }
    functions::<f32>(bench, "f32")?;
    functions::<f64>(bench, "f64")?;
    arithmetic(bench)?;
    reductions(bench)?;
    moves(bench)?;
    counts(bench)?;
    groups(bench)?;
    orders(bench)?;
    random(bench);
    permutation(bench);
    Ok(())
}

/// The elements of the first two inputs.
fn a(at: usize) -> f64 {
    unit(1, at)
}

fn b(at: usize) -> f64 {
    unit(2, at)
}

/// Some elements of the first input, a step apart.
fn line(first: usize, step: usize, count: usize) -> impl Iterator<Item = f64> + Clone {
    (0..count).map(move |index| a(first + index * step))
}

fn greatest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

fn place_of_greatest(mut values: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = greatest(values.clone());
    values.position(|value| value == most).unwrap_or(0) as f64
}

fn variance(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    values.map(|value| (value - mean).powi(2)).sum::<f64>() / count
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

fn row<T: Real>(
    bench: &mut Bench<'_>,
    name: &str,
    call: impl Fn() -> Result<Array<T>>,
    expected: impl Fn(usize) -> f64,
) {
    bench.time(&format!("everyday_{name}"), TOLERANCE, call, expected);
}

/// As many whole rows of some length as a vector has.
fn rows_of(x: &Array<f32>, length: usize) -> Result<Array<f32>> {
    x.slice(s![..LEN / length * length])?.eval()?.into_shape([LEN / length, length])
}

fn functions<T: Float>(bench: &mut Bench<'_>, ty: &str) -> Result<()> {
    type OnHost = fn(f64, f64) -> f64;
    let (x, y) = (bench.unit::<T>(1, LEN)?, bench.unit::<T>(2, LEN)?);
    let functions: [(_, _, OnHost); 6] = [
        ("exp", x.exp(), |x, _| x.exp()),
        ("log", x.log(), |x, _| x.ln()),
        ("sin", x.sin(), |x, _| x.sin()),
        ("tanh", x.tanh(), |x, _| x.tanh()),
        ("pow", x.pow(&y), f64::powf),
        ("atan2", x.atan2(&y), f64::atan2),
    ];
    for (name, values, f) in functions {
        row(bench, &format!("{name}_{ty}"), || values.eval(), |at| f(a(at), b(at)));
    }
    Ok(())
}

fn arithmetic(bench: &mut Bench<'_>) -> Result<()> {
    let (x, y) = (bench.unit::<f32>(1, LEN)?, bench.unit::<f32>(2, LEN)?);
    row(bench, "add", || (&x + &y).eval(), |at| a(at) + b(at));
    row(
        bench,
        "where",
        || x.gt(&y).if_else(&x, 0.0).eval(),
        |at| if a(at) > b(at) { a(at) } else { 0.0 },
    );
    row(bench, "clip", || x.clamp(0.25, 0.75).eval(), |at| a(at).clamp(0.25, 0.75));
    row(bench, "to_bytes", || (&x * 256.0).cast::<u8>().eval(), |at| (a(at) * 256.0).floor());

    let z = x.with_im(&y).eval()?;
    row(bench, "complex_abs", || z.abs().eval(), |at| a(at).hypot(b(at)));
    let check =
        || z.square().im().all_close(2.0 * &x * &y, 1e-6, 0.0)?.item().map(|is| assert!(is));
    bench.time_checked("everyday_complex_product", check, || (&z * &z).eval().map(drop));

    let whole = (bench.noise(1, LEN).cast::<i32>() - (1 << 23)).eval()?;
    let value = |at| noise(1, at) as i32 - (1 << 23);
    row(bench, "floor_div_i32", || whole.floor_div(7).eval(), |at| value(at).div_euclid(7).into());
    let wide = whole.cast::<i64>().eval()?;
    row(bench, "modulo_i64", || wide.modulo(1000).eval(), |at| value(at).rem_euclid(1000).into());

    let (batch, bias) = (x.reshape(BATCH)?, y.slice(s![..CHANNELS, NewAxis, NewAxis])?);
    row(bench, "channel_bias", || (&batch + &bias).eval(), |at| a(at) + b(at / PIXELS % CHANNELS));
    let (points, shift) = (x.reshape([LEN / 3, 3])?, y.slice(s![..3])?);
    row(bench, "shift_points", || (&points + &shift).eval(), |at| a(at) + b(at % 3));
    let (down, across) = (x.slice(s![..ROWS, NewAxis])?, y.slice(s![..COLUMNS])?);
    row(bench, "outer", || (&down * &across).eval(), |at| a(at / COLUMNS) * b(at % COLUMNS));

    let m = x.reshape([ROWS, COLUMNS])?;
    let stencil = || (m.roll(0, 1) + m.roll(1, 1) - &m).eval();
    row(bench, "stencil", stencil, |at| {
        a((at + LEN - COLUMNS) % LEN) + a(at - at % COLUMNS + (at + COLUMNS - 1) % COLUMNS) - a(at)
    });
    Ok(())
}

fn reductions(bench: &mut Bench<'_>) -> Result<()> {
    let (x, y) = (bench.unit::<f32>(1, LEN)?, bench.unit::<f32>(2, LEN)?);
    let (m, batch) = (x.reshape([ROWS, COLUMNS])?, x.reshape(BATCH)?);
    let all = || line(0, 1, LEN);
    let along = |row| line(row * COLUMNS, 1, COLUMNS);
    let down = |column| line(column, COLUMNS, ROWS);
    let channel = |number| {
        (0..BATCH[0]).flat_map(move |image| line((image * CHANNELS + number) * PIXELS, 1, PIXELS))
    };

    row(bench, "sum", || x.sum(), |_| all().sum());
    row(bench, "max", || x.max(), |_| greatest(all()));
    row(bench, "argmax", || x.argmax(), |_| place_of_greatest(all()));
    row(bench, "var", || x.var(0), |_| variance(all()));
    row(bench, "dot", || x.dot(&y), |_| (0..LEN).map(|at| a(at) * b(at)).sum());
    row(bench, "row_sums", || m.sum_axis(1), |row| along(row).sum());
    row(bench, "row_argmax", || m.argmax_axis(1), |row| place_of_greatest(along(row)));
    row(bench, "column_sums", || m.sum_axis(0), |column| down(column).sum());
    row(bench, "column_var", || m.var_axis(0, 0), |column| variance(down(column)));
    row(bench, "column_argmax", || m.argmax_axis(0), |column| place_of_greatest(down(column)));
    row(
        bench,
        "middle_max",
        || batch.max_axis(1),
        |at| greatest(line(at / PIXELS * CHANNELS * PIXELS + at % PIXELS, PIXELS, CHANNELS)),
    );
    row(
        bench,
        "channel_means",
        || batch.mean_axis([0, 2, 3]),
        |number| channel(number).sum::<f64>() / (LEN / CHANNELS) as f64,
    );
    row(bench, "channel_var", || batch.var_axis([0, 2, 3], 0), |number| variance(channel(number)));

    let points = x.reshape([LEN / 3, 3])?;
    row(
        bench,
        "centroid",
        || points.mean_axis(0),
        |at| line(at, 3, LEN / 3).sum::<f64>() / (LEN / 3) as f64,
    );
    row(
        bench,
        "lengths",
        || points.square().over(1).sum().sqrt().eval(),
        |at| line(3 * at, 1, 3).map(|x| x * x).sum::<f64>().sqrt(),
    );
    row(
        bench,
        "softmax",
        || m.softmax(1).eval(),
        |at| a(at).exp() / along(at / COLUMNS).map(f64::exp).sum::<f64>(),
    );
    row(bench, "row_cumsum", || m.cumsum(1), |at| along(at / COLUMNS).take(at % COLUMNS + 1).sum());
    row(
        bench,
        "column_cumsum",
        || m.cumsum(0),
        |at| down(at % COLUMNS).take(at / COLUMNS + 1).sum(),
    );

    let weighed =
        |values: &mut dyn Iterator<Item = f64>| values.enumerate().map(|(at, x)| x * b(at)).sum();
    let (left, right) = (y.slice(s![..ROWS])?, y.slice(s![..COLUMNS])?);
    row(
        bench,
        "vector_times_matrix",
        || left.matmul(&m).eval(),
        |column| weighed(&mut down(column)),
    );
    row(bench, "matrix_times_vector", || m.matmul(&right).eval(), |row| weighed(&mut along(row)));

    let (short, right) = (rows_of(&x, SHORT)?, y.slice(s![..SHORT])?);
    let along = |row| line(row * SHORT, 1, SHORT);
    row(
        bench,
        "argmin_rows_of_150",
        || short.argmin_axis(1),
        |row| place_of_greatest(along(row).map(|x| 1.0 - x)),
    );
    row(
        bench,
        "rows_of_150_times_vector",
        || short.matmul(&right).eval(),
        |row| weighed(&mut along(row)),
    );
    let left = y.slice(s![..LEN / SHORT])?;
    row(
        bench,
        "vector_times_rows_of_150",
        || left.matmul(&short).eval(),
        |column| weighed(&mut line(column, SHORT, LEN / SHORT)),
    );
    Ok(())
}

fn moves(bench: &mut Bench<'_>) -> Result<()> {
    let x = bench.unit::<f32>(1, LEN)?;
    let m = x.reshape([ROWS, COLUMNS])?;
    row(
        bench,
        "transpose",
        || m.t().to_order(cluda::Order::C),
        |at| a(at % ROWS * COLUMNS + at / ROWS),
    );
    let (batch, halves) = (x.reshape(BATCH)?, x.cast::<f16>().eval()?.into_shape(BATCH)?);
    let by_pixel = |at| {
        let (image, pixel) = (at / (CHANNELS * PIXELS), at / CHANNELS % PIXELS);
        a((image * CHANNELS + at % CHANNELS) * PIXELS + pixel)
    };
    let channels_last = || batch.permute([0, 2, 3, 1])?.to_order(cluda::Order::C);
    row(bench, "channels_last", channels_last, by_pixel);
    let channels_last = || halves.permute([0, 2, 3, 1])?.to_order(cluda::Order::C);
    row(bench, "channels_last_f16", channels_last, |at| f16::from_f64(by_pixel(at)).into());
    row(bench, "every_other", || x.slice(s![..;2])?.eval(), |at| a(2 * at));
    row(
        bench,
        "flip",
        || m.flip(1)?.to_order(cluda::Order::C),
        |at| a(at - at % COLUMNS + COLUMNS - 1 - at % COLUMNS),
    );
    row(
        bench,
        "pad",
        || m.pad([(1, 1); 2], Boundary::Edge).eval(),
        |at| {
            let [down, across] =
                [at / (COLUMNS + 2), at % (COLUMNS + 2)].map(|at| at.saturating_sub(1));
            a(down.min(ROWS - 1) * COLUMNS + across.min(COLUMNS - 1))
        },
    );

    let indices = |count, len: usize| (bench.noise(2, count) % len as u32).cast::<i64>().eval();
    let (rows, columns, anywhere) =
        (indices(ROWS, ROWS)?, indices(COLUMNS, COLUMNS)?, indices(LEN, LEN)?);
    let index = |at, len| noise(2, at) as usize % len;
    row(
        bench,
        "take_rows",
        || m.take(0, &rows)?.eval(),
        |at| a(index(at / COLUMNS, ROWS) * COLUMNS + at % COLUMNS),
    );
    row(
        bench,
        "take_columns",
        || m.take(1, &columns)?.eval(),
        |at| a(at - at % COLUMNS + index(at % COLUMNS, COLUMNS)),
    );
    row(bench, "take", || x.take(0, &anywhere)?.eval(), |at| a(index(at, LEN)));

    let parts = |count, len| {
        (0..count).map(|seed| bench.unit::<f32>(seed, len)).collect::<Result<Vec<_>>>()
    };
    let (long, short) = (parts(3, LEN / 3)?, parts(200, 1000)?);
    row(bench, "stack_3", || cluda::stack(1, &long), |at| unit(at as u32 % 3, at / 3));
    row(
        bench,
        "join_200",
        || cluda::concatenate(0, &short),
        |at| unit(at as u32 / 1000, at % 1000),
    );
    Ok(())
}

fn counts(bench: &mut Bench<'_>) -> Result<()> {
    let x = bench.unit::<f32>(1, LEN)?;
    let (mask, labels) = (x.lt(0.5).eval()?, (bench.noise(1, LEN) % 1000).cast::<i64>().eval()?);
    let kept = || (0..LEN).filter(|&at| a(at) < 0.5);
    let nth_kept = |place| kept().nth(place).unwrap_or(0);
    let labelled = |label| (0..LEN).filter(move |&at| noise(1, at) as usize % 1000 == label);
    row(bench, "count_nonzero", || mask.count_nonzero(), |_| kept().count() as f64);
    row(bench, "nonzero", || mask.nonzero(), |place| nth_kept(place) as f64);
    row(bench, "filter", || x.filter(&mask), |place| a(nth_kept(place)));
    row(bench, "bincount", || labels.bincount(1000), |label| labelled(label).count() as f64);
    row(
        bench,
        "weighted_bincount",
        || labels.bincount_weighted(1000, &x),
        |label| labelled(label).map(a).sum(),
    );
    row(
        bench,
        "histogram",
        || x.histogram(64, 0.0..=1.0),
        |bin| (0..LEN).filter(|&at| (a(at) * 64.0) as usize == bin).count() as f64,
    );
    row(bench, "distinct", || labels.distinct(), |place| place as f64);
    Ok(())
}

fn groups(bench: &mut Bench<'_>) -> Result<()> {
    let x = bench.unit::<f32>(1, LEN)?;
    let groups = (bench.noise(2, LEN) % GROUPS as u32).cast::<i64>().eval()?;
    let members =
        |group| (0..LEN).filter(move |&at| noise(2, at) as usize % GROUPS == group).map(a);
    row(bench, "group_counts", || groups.bincount(GROUPS), |group| members(group).count() as f64);
    row(bench, "group_sums", || groups.bincount_weighted(GROUPS, &x), |group| members(group).sum());
    let device = bench.device;
    let maxima = || {
        let mut maxima = Array::zeros(device, [GROUPS])?;
        maxima.scatter_max(0, &groups, &x).map(|()| maxima)
    };
    row(bench, "group_maxima", maxima, |group| greatest(members(group)));
    Ok(())
}

fn orders(bench: &mut Bench<'_>) -> Result<()> {
    let x = bench.unit::<f32>(1, LEN)?;
    let all = std::cell::LazyCell::new(|| sorted(line(0, 1, LEN)));
    row(bench, "sort", || x.sorted(0), |place| all[place]);
    row(bench, "median", || x.median(), |_| all[LEN / 2]);
    row(bench, "top_100", || Ok(x.top_k(0, 100)?.0), |place| all[LEN - 1 - place]);

    let in_order = |row, len| sorted(line(row * len, 1, len));
    let (short, long) = (x.reshape([LEN / 100, 100])?, x.reshape([ROWS, COLUMNS])?);
    row(bench, "sort_rows_of_100", || short.sorted(1), |at| in_order(at / 100, 100)[at % 100]);
    row(bench, "sort_rows", || long.sorted(1), |at| in_order(at / COLUMNS, COLUMNS)[at % COLUMNS]);
    for length in [SHORT, VOCABULARY] {
        let (name, rows) = (format!("sort_rows_of_{length}"), rows_of(&x, length)?);
        row(bench, &name, || rows.sorted(1), |at| in_order(at / length, length)[at % length]);
    }
    row(
        bench,
        "argsort_rows_of_100",
        || short.argsort(1),
        |at| {
            let value = in_order(at / 100, 100)[at % 100];
            line(at - at % 100, 1, 100).position(|other| other == value).unwrap_or(0) as f64
        },
    );
    row(
        bench,
        "top_10_of_rows",
        || Ok(long.top_k(1, 10)?.0),
        |at| in_order(at / 10, COLUMNS)[COLUMNS - 1 - at % 10],
    );
    row(
        bench,
        "row_medians",
        || long.median_axis(1),
        |row| in_order(row, COLUMNS)[COLUMNS / 2 - 1..][..2].iter().sum::<f64>() / 2.0,
    );

    let table = bench.unit::<f32>(2, 1000)?.sorted(0)?;
    let below = |at| (0..1000).filter(|&other| b(other) < a(at)).count() as f64;
    row(bench, "searchsorted", || table.searchsorted(&x, Side::Left).eval(), below);
    Ok(())
}

fn random(bench: &mut Bench<'_>) {
    let mut random = Random::new(bench.device, 0);
    let mut time = |name, mean: f32, values: Expr<'_, f32>| {
        let check = || values.mean()?.item().map(|got| assert!((got - mean).abs() < 0.01));
        bench.time_checked(name, check, || values.eval().map(drop));
    };
    time("everyday_uniform", 0.5, random.uniform([LEN]));
    time("everyday_normal", 0.0, random.normal([LEN]));
}

fn permutation(bench: &mut Bench<'_>) {
    let device = bench.device;
    let check = || {
        let order = Random::new(device, 0).permutation(LEN)?;
        assert!(
            !order.to_vec()?.is_sorted()
                && order.sorted(0)?.to_vec()?.into_iter().eq(0..LEN as u64)
        );
        Ok(())
    };
    let mut random = Random::new(device, 0);
    bench.time_checked("everyday_permutation", check, || random.permutation(LEN).map(drop));
}
