//! Filters, segments, sorts and histograms, on uniform data and on the kinds that can slow them down.

use crate::bench::{Bench, noise, unit};
use cluda::Result;
use cluda::prelude::*;
use std::cell::LazyCell;

pub fn run_all(bench: &mut Bench<'_>) -> Result<()> {
    selections(bench)?;
    sorts(bench)
}

fn selections(b: &mut Bench<'_>) -> Result<()> {
    let (device, len) = (b.device, b.len);
    let x = b.unit::<f32>(1, len)?;
    let mut out = Array::zeros(device, [len])?;
    let check = || {
        let (kept, expected) =
            (x.filter(x.lt(0.5))?, (0..len).map(|i| unit(1, i) as f32).filter(|&x| x < 0.5));
        assert_eq!(
            (kept.len(), Some(kept.slice(s![-1])?.item()?)),
            (expected.clone().count(), expected.clone().next_back())
        );
        Ok(())
    };
    b.time_checked("filter_f32", check, || x.filter_into(x.lt(0.5), &mut out).map(drop));
    drop(out);

    for (name, size) in [("", 100), ("_tiny", 2), ("_huge", len)] {
        let keys = (Expr::<i32>::coordinate(device, [len], 0) / size as i32).eval()?;
        let sum = |first: usize, end: usize| (first..end.min(len)).map(|i| unit(1, i)).sum();
        b.time(
            &format!("segmented_scan{name}_f32"),
            1e-4,
            || x.segmented_by_key(&keys).cumsum(),
            |i| sum(i - i % size, i + 1),
        );
    }
    for (name, size, repeats) in
        [("", 100, 1), ("_empty", 400, 4), ("_tiny", 16, 1), ("_huge", len, 1)]
    {
        let count = len.div_ceil(size) * repeats;
        let offset = |s: usize| (s / repeats * size).min(len);
        let offsets = (Expr::<u32>::coordinate(device, [count + 1], 0) / repeats as u32
            * size as u32)
            .minimum(len as u32)
            .eval()?;
        let segments = x.segmented_by_offsets(&offsets)?;
        b.time(
            &format!("segmented_sum{name}_f32"),
            1e-4,
            || segments.sum(),
            |s| (offset(s)..offset(s + 1)).map(|i| unit(1, i)).sum(),
        );
    }

    b.time(
        "histogram_f32",
        0.0,
        || x.histogram(256, 0.0..=1.0),
        |bin| (0..len).filter(|&i| noise(1, i) as usize >> 16 == bin).count() as f64,
    );
    let same = Array::full(device, [len], 0.0f32)?;
    b.time(
        "histogram_constant_f32",
        0.0,
        || same.histogram(256, 0.0..=1.0),
        |bin| if bin == 0 { len as f64 } else { 0.0 },
    );
    Ok(())
}

fn sorts(b: &mut Bench<'_>) -> Result<()> {
    let (device, len) = (b.device, b.len);
    let (uniform, index) =
        (b.noise(1, len) << 8 ^ b.noise(2, len), Expr::<u32>::coordinate(device, [len], 0));
    for (name, keys) in [
        ("", uniform.clone()),
        ("_constant", index.minimum(0)),
        ("_few", &uniform & 0x8080_8080),
        ("_sorted", index),
    ] {
        let keys = keys.eval()?;
        let check = || {
            let sorted = keys.sorted(0)?;
            assert!(sorted.slice(s![..-1])?.le(sorted.slice(s![1..])?).all()?.item()?);
            assert_eq!(sorted.square().sum()?.item()?, keys.square().sum()?.item()?);
            Ok(())
        };
        b.time_checked(&format!("sort{name}_u32"), check, || keys.sorted(0).map(drop));
    }

    for row_len in [16, 1024].into_iter().filter(|&row_len| row_len <= len) {
        let keys = LazyCell::new(|| uniform.eval().expect("keys"));
        let rows = || keys.reshape([len / row_len, row_len]);
        let check = || {
            let sorted = rows()?.sorted(1)?;
            assert!(sorted.slice(s![.., ..-1])?.le(sorted.slice(s![.., 1..])?).all()?.item()?);
            assert!(sorted.sum_axis(1)?.eq(rows()?.sum_axis(1)?).all()?.item()?);
            Ok(())
        };
        b.time_checked(&format!("sort_rows_of_{row_len}_u32"), check, || {
            rows()?.sorted(1).map(drop)
        });
    }

    // This sorts in place, so each call first copies the keys back, as the peer's does too.
    let (original, mut keys) = (uniform.eval()?, uniform.eval()?);
    let mut values = Array::arange(device, 0..len as u32)?;
    let check = || {
        let (mut keys, mut values) = (original.eval()?, Array::arange(device, 0..len as u32)?);
        keys.sort_pairs(0, &mut values)?;
        assert!(
            original.take(0, &values)?.eq(&keys).all()?.item()?
                && keys.eq(original.sorted(0)?).all()?.item()?
        );
        Ok(())
    };
    b.time_checked("sort_pairs_u32", check, || {
        keys.assign(&original).and_then(|()| keys.sort_pairs(0, &mut values))
    });
    Ok(())
}
