//! Selecting, sorting rows, searching, grouping and shuffling.

use crate::bench::{Bench, noise, unit};
use cluda::Result;
use cluda::prelude::*;
use std::cell::LazyCell;

const LEN: usize = 50_000_000;

pub fn run_all(bench: &mut Bench<'_>) -> Result<()> {
    if bench.len < 1 << 24 {
        return Ok(());
    }
    whole(bench)?;
    rows(bench)?;
    lookups(bench)?;
    groups(bench)?;
    joins(bench)?;
    random(bench);
    Ok(())
}

/// The indices of one row of input number 1, in ascending order of their values.
fn row_order(row: usize, length: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..length);
    order.sort_by_key(|index| noise(1, row * length + index));
    order
}

/// What is at a place of one such row, once it is sorted.
fn nth(row: usize, length: usize, place: usize) -> f64 {
    unit(1, row * length + row_order(row, length)[place])
}

/// One long vector, in distributions that could slow a selection down.
fn whole(b: &mut Bench<'_>) -> Result<()> {
    let len = b.scaled(LEN);
    let uniform = b.unit::<f32>(1, len)?;
    let inputs = [
        ("", Expr::from(&uniform)),
        ("_constant", &uniform * 0.0),
        ("_few", (&uniform * 4.0).floor()),
        ("_sorted", Expr::coordinate(b.device, [len], 0)),
        ("_narrow", &uniform * 1e-5 + 1.0),
        ("_wide", ((&uniform - 0.5) * 160.0).exp()),
    ];
    for (kind, values) in inputs {
        let x = values.eval()?;
        let sorted = LazyCell::new(|| x.sorted(0).expect("a sort"));
        let at = |place: usize| {
            f64::from(sorted.slice(s![place]).and_then(|one| one.item()).expect("an element"))
        };
        b.time(
            &format!("median{kind}_f32"),
            1e-6,
            || x.median(),
            |_| (at(len / 2 - 1) + at(len / 2)) / 2.0,
        );
        for k in [100, 1_000_000] {
            let call = || Ok(x.top_k(0, k)?.0);
            b.time(&format!("top_{k}{kind}_f32"), 0.0, call, |place| at(len - 1 - place));
        }
    }
    Ok(())
}

fn rows(b: &mut Bench<'_>) -> Result<()> {
    let x = b.matrix::<f32>(2048 * 32_000, 32_000)?;
    b.time(
        "top_50_of_32000_f32",
        0.0,
        || Ok(x.top_k(1, 50)?.0),
        |at| nth(at / 50, 32_000, 31_999 - at % 50),
    );
    for length in [9, 25, 1001, 32_001] {
        let x = b.matrix::<f32>(LEN, length)?;
        b.time(
            &format!("median_of_{length}_f32"),
            0.0,
            || x.median_axis(1),
            |row| nth(row, length, length / 2),
        );
    }
    let x = b.matrix::<f32>(LEN, 100)?;
    b.time("sort_rows_of_100_f32", 0.0, || x.sorted(1), |at| nth(at / 100, 100, at % 100));
    let x = b.matrix::<f32>(LEN, 768)?;
    b.time(
        "argsort_rows_of_768_f32",
        0.0,
        || x.argsort(1),
        |at| row_order(at / 768, 768)[at % 768] as f64,
    );
    Ok(())
}

fn lookups(b: &mut Bench<'_>) -> Result<()> {
    let (table, values) =
        (b.unit::<f32>(2, 1_000_000)?.sorted(0)?, b.unit::<f32>(1, b.scaled(LEN))?);
    let below = |at| (0..1_000_000).filter(|&other| noise(2, other) < noise(1, at)).count() as f64;
    b.time("searchsorted_f32", 0.0, || table.searchsorted(&values, Side::Left).eval(), below);

    let x = b.matrix::<f32>(65_536 * 768, 768)?;
    let rows = x.shape()[0];
    let indices = (b.noise(2, rows) % rows as u32).cast::<i64>().eval()?;
    let taken = |at: usize| unit(1, noise(2, at / 768) as usize % rows * 768 + at % 768);
    b.time("take_rows_f32", 0.0, || x.take(0, &indices)?.eval(), taken);
    b.time(
        "take_rows_unchecked_f32",
        0.0,
        || x.take_with(0, &indices, Boundary::Edge).eval(),
        taken,
    );
    Ok(())
}

/// Sums of each 100 rows of a table. Each call finds the segments from their keys again.
fn groups(b: &mut Bench<'_>) -> Result<()> {
    for width in [2, 32, 1000] {
        let x = b.matrix::<f32>(LEN, width)?;
        let rows = x.shape()[0];
        let keys = (Expr::<i32>::coordinate(b.device, [rows], 0) / 100).eval()?;
        let sum = |at: usize| {
            let first = at / width * 100;
            (first..rows.min(first + 100)).map(|row| unit(1, row * width + at % width)).sum()
        };
        let call = || x.segmented_by_key(&keys).sum();
        b.time(&format!("group_sums_of_{width}_columns_f32"), 1e-5, call, sum);
    }
    Ok(())
}

/// Each order has one customer, and the customers are in no order.
fn joins(b: &mut Bench<'_>) -> Result<()> {
    let count = b.scaled(1_000_000);
    let customers = b.unit::<f32>(2, count)?.argsort(0)?.cast::<i32>().eval()?;
    let orders = (b.noise(1, b.scaled(LEN)) % count as u32).cast::<i32>().eval()?;
    let keys = customers.to_vec()?;
    let customer_of = |order| {
        let wanted = noise(1, order) % count as u32;
        keys.iter().position(|&key| key as u32 == wanted).expect("every key") as f64
    };
    b.time("matches_i32", 0.0, || Ok(cluda::matches(&orders, &customers)?.1), customer_of);
    Ok(())
}

fn random(b: &mut Bench<'_>) {
    let random = Random::new(b.device, 0);
    normal::<f32>(b, &random, "normal_values_f32");
    normal::<f64>(b, &random, "normal_values_f64");
    let len = b.scaled(10_000_000);
    let check = || {
        let keys = random.clone().integers::<u64>([len], ..);
        assert!(random.clone().permutation(len)?.eq(keys.argsort(0)?).all()?.item()?);
        Ok(())
    };
    b.time_checked("permutation", check, || random.clone().permutation(len).map(drop));
}

fn normal<T: Float>(b: &mut Bench<'_>, random: &Random, name: &str) {
    let len = b.scaled(LEN);
    let values = || random.clone().normal::<T>([len]).eval();
    let check = || {
        assert!((values()?.cast::<f64>().std(0)?.item()? - 1.0).abs() < 0.01);
        Ok(())
    };
    b.time_checked(name, check, || values().map(drop));
}
