//! Sparse matrices and solvers across the ranks, against one rank's on the whole matrix. With three ranks, rank 1 has no rows.

use crate::{Outcome, assert_fails};
use cluda::mpi::{DistributedCsr, World};
use cluda::prelude::*;
use cluda::solver::{
    BiCgStab, Cause, ConjugateGradients, Gmres, LinearOperator, Lobpcg, Lsmr, Minres, Multigrid,
    Report,
};
use cluda::{Error, Result};
use std::ops::Range;

const SIDE: usize = 24;
const LEN: usize = SIDE * SIDE;

fn own_rows(world: &World, len: usize) -> Range<usize> {
    let cuts: &[usize] = match world.size() {
        1 => &[0, 7],
        2 => &[0, 3, 7],
        _ => &[0, 4, 4, 7],
    };
    cuts[world.rank()] * len / 7..cuts[world.rank() + 1] * len / 7
}

/// Some rows of diffusion on a square grid with any advection, without the columns from `width` on.
fn plate(
    device: &Device,
    side: usize,
    rows: Range<usize>,
    width: usize,
    wind: f64,
) -> Result<Csr<f64>> {
    let mut entries = Vec::new();
    for row in rows.clone() {
        let neighbours = [
            (Some(row), 4.0),
            (row.checked_sub(side), -1.0 - wind),
            (Some(row + side), -1.0 + wind),
            ((row % side > 0).then(|| row - 1), -1.0),
            ((row % side < side - 1).then_some(row + 1), -1.0),
        ];
        for (column, value) in neighbours {
            let column = column.filter(|&column| column < width);
            entries.extend(column.map(|column| ((row - rows.start) as u32, column as u32, value)));
        }
    }
    let (own_rows, columns, values): (Vec<_>, Vec<_>, Vec<_>) = entries.into_iter().collect();
    let [own_rows, columns] = [own_rows, columns].map(|own| Array::from_slice(device, &own));
    Csr::from_triplets(
        [rows.len(), width],
        own_rows?,
        columns?,
        Array::from_slice(device, &values)?,
    )
}

fn noise(device: &Device, shape: &[usize]) -> Result<Array<f64>> {
    Random::new(device, 1).uniform(shape).eval()
}

#[track_caller]
fn assert_near(got: &Array<f64>, expected: &Array<f64>, bound: f64) -> Result<()> {
    let error = (got - expected).norm()?.item()? / expected.norm()?.item()?;
    assert!(error <= bound, "an error of {error:e}");
    Ok(())
}

pub fn agreement(world: &World, device: &Device) -> Outcome {
    type Solve = fn(&dyn LinearOperator<f64>, &Array<f64>, &mut Array<f64>) -> Result<Report>;
    let methods: [(usize, f64, Solve); 5] = [
        (LEN, 0.0, |a, b, x| ConjugateGradients::new(1e-10).solve(a, b, x)),
        (LEN, 0.0, |a, b, x| Minres::new(1e-10).solve(a, b, x)),
        (LEN, 0.3, |a, b, x| BiCgStab::new(1e-10).solve(a, b, x)),
        (LEN, 0.3, |a, b, x| Gmres::new(1e-10).restart(8).solve(a, b, x)),
        (LEN - 100, 0.3, |a, b, x| Lsmr::new(1e-10).solve(a, b, x)),
    ];
    let (rows, b) = (own_rows(world, LEN), noise(device, &[LEN])?);
    let own_b = b.slice(s![rows.clone()])?.eval()?;
    for (width, wind, solve) in methods {
        let whole = plate(device, SIDE, 0..LEN, width, wind)?;
        let split = DistributedCsr::new(world, &plate(device, SIDE, rows.clone(), width, wind)?)?;
        assert_eq!((split.shape(), split.rows()), ([LEN, width], rows.clone()));
        let (mut x, mut own_x) =
            (Array::zeros(device, [width])?, Array::zeros(device, [split.columns().len()])?);
        let (alone, together) = (solve(&whole, &b, &mut x)?, solve(&split, &own_b, &mut own_x)?);
        let ratio = together.iterations as f64 / alone.iterations as f64;
        assert!(together.residual <= 1e-10 && (ratio - 1.0).abs() < 0.1, "{together}, and {alone}");
        assert_near(&world.all_gather(&own_x)?, &x, 1e-7)?;
        assert_near(
            &world.all_gather(split.dot(x.slice(s![split.columns()])?)?)?,
            &whole.dot(&x)?,
            1e-13,
        )?;
    }

    let (whole, part) =
        (plate(device, SIDE, 0..LEN, LEN, 0.0)?, plate(device, SIDE, rows.clone(), LEN, 0.0)?);
    let (split, mut own_x) = (DistributedCsr::new(world, &part)?, Array::zeros_like(&own_b)?);
    let multigrid = Multigrid::new(split.own_block())?;
    let mut solver = ConjugateGradients::new(1e-10).across(world).preconditioner(&multigrid);
    let report = solver.solve_fn(|x, y| split.apply(x, y), &own_b, &mut own_x)?;
    assert!(report.iterations < 40, "{report}");
    assert_near(&whole.dot(world.all_gather(&own_x)?)?, &b, 1e-10)?;

    let mut vectors = noise(device, &[LEN, 3])?.slice(s![rows])?.eval()?;
    let (values, report) =
        Lobpcg::new(1e-8).preconditioner(&multigrid).solve(&split, &mut vectors)?;
    let mode = |number: f64| 2.0 - 2.0 * (number * std::f64::consts::PI / (SIDE + 1) as f64).cos();
    let expected = [1.0, 2.0, 2.0].map(|number| mode(1.0) + mode(number));
    assert!(report.residual <= 1e-8, "{report}");
    Ok(assert_near(&values, &Array::from_slice(device, &expected)?, 1e-10)?)
}

/// A rank's matrix and solve take memory in proportion to its rows.
pub fn memory(world: &World, device: &Device) -> Outcome {
    let (side, len) = (100, 100 * 100);
    let held = |a: &dyn LinearOperator<f64>, len: usize, before: u64| {
        // The pool would otherwise hand out blocks that are up to twice too large.
        device.release_idle_memory();
        let (b, mut x, mut most) = (Array::ones(device, [len])?, Array::zeros(device, [len])?, 0);
        let mut solver =
            BiCgStab::new(0.1).on_progress(|_| most = device.memory_usage().in_use - before);
        solver.solve(a, &b, &mut x).map(drop)?;
        drop(solver);
        Ok::<_, Error>(most)
    };
    let before = device.memory_usage().in_use;
    let alone = held(&plate(device, side, 0..len, len, 0.0)?, len, before)?;
    let rows = world.rank() * len / world.size()..(world.rank() + 1) * len / world.size();
    device.release_idle_memory();
    let split = DistributedCsr::new(world, &plate(device, side, rows.clone(), len, 0.0)?)?;
    let together = held(&split, rows.len(), before)?;
    assert!((together as f64) < 1.2 * alone as f64 / world.size() as f64, "{together} of {alone}");
    Ok(())
}

/// Every rank gets an error, and the next solve works.
pub fn failures(world: &World, device: &Device) -> Outcome {
    let (rows, is_odd_one) = (own_rows(world, LEN), world.rank() == 0);
    let told = |own| if is_odd_one { own } else { "failed on rank 0" };
    let part = |width, wind| plate(device, SIDE, rows.clone(), width, wind);
    assert_fails(DistributedCsr::new(world, &part(LEN - usize::from(is_odd_one), 0.0)?), "did not");

    let a = DistributedCsr::new(world, &part(LEN, 0.0)?)?;
    let (b, mut x) = (Array::ones(device, [rows.len()])?, Array::zeros(device, [rows.len()])?);
    let mut wrong = Array::zeros(device, [rows.len() + usize::from(is_odd_one)])?;
    let solver = || ConjugateGradients::new(1e-8);
    assert_fails(a.dot(&wrong), told("cannot multiply"));
    assert_fails(solver().solve(&a, &b, &mut wrong), told("cannot solve for the shape"));
    assert_fails(
        solver().solve(&a, Array::ones_like(&wrong)?, &mut wrong),
        told("cannot multiply"),
    );
    assert_fails(solver().check_every(1 + world.rank()).solve(&a, &b, &mut x), "did not");
    assert_fails(solver().solve(&a, &b / f64::from(!is_odd_one), &mut x), "holds inf");
    for fails_at in [1, 2, 9] {
        let mut calls = 0;
        let failing = solver().preconditioner_fn(|r, mut z| {
            calls += 1;
            if is_odd_one && calls == fails_at {
                Err(Error::other("it gave up"))
            } else {
                z.assign(r)
            }
        });
        assert_fails({ failing }.solve(&a, &b, &mut x), told("it gave up"));
    }

    let windy = DistributedCsr::new(world, &part(LEN, 0.9)?)?;
    assert_eq!(
        solver().solve(&windy, &b, &mut Array::zeros_like(&b)?)?.cause,
        Some(Cause::NotSymmetric)
    );
    assert!(solver().solve(&a, &b, &mut x)?.residual <= 1e-8);
    Ok(())
}
