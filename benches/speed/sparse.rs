//! Sparse products and solver steps. At 2^28, each matrix has 50 million entries.

use crate::bench::{Bench, noise_on, unit};
use cluda::prelude::*;
use cluda::solver::{BiCgStab, ConjugateGradients, Gmres, Lobpcg, Lsmr, Minres, Multigrid, Report};
use cluda::{Order, Result};
use std::cell::LazyCell;

/// The steps in one timed solve.
const STEPS: usize = 100;
/// The steps in a cycle of GMRES, which is the peers' default.
const RESTART: usize = 20;
const EIGENPAIRS: usize = 4;
const EIGEN_STEPS: usize = 20;

pub fn run_all(b: &mut Bench<'_>) -> Result<()> {
    if b.len >= 1 << 24 {
        products::<f32>(b, "f32", 1e-4);
        products::<f64>(b, "f64", 1e-12);
        dense_products(b);
        solves(b, entries(b), "");
        multigrid(b);
    }
    Ok(())
}

fn entries(b: &Bench<'_>) -> usize {
    50_000_000 / ((1 << 28) / b.len.min(1 << 28))
}

/// The five-point stencil on a square grid.
fn poisson<T: Float>(device: &Device, entries: usize) -> Result<Csr<T>> {
    let side = (entries / 5).isqrt() as i32;
    let row = Expr::<i32>::coordinate(device, [(side * side) as usize, 5], 0);
    let step = Array::from_slice(device, &[0, -1, 1, -side, side])?;
    let column = &row + &step;
    let is_inside = column.ge(0)
        & column.lt(side * side)
        & (step.abs().ne(1) | (&column / side).eq(&row / side));
    let values = row.eq(&column).if_else(4, -1).cast::<T>();
    Csr::from_triplets(
        [(side * side) as usize; 2],
        row.filter(&is_inside)?,
        column.filter(&is_inside)?,
        values.filter(&is_inside)?,
    )
}

/// Ten entries a row on average, in random columns. The longest row has a fiftieth of them all.
fn power_law<T: Float>(device: &Device, entries: usize) -> Result<Csr<T>> {
    let len = entries / 10;
    let rank = noise_on(device, 1, entries).cast::<f64>() / f64::from(1 << 24);
    let rows = (rank.square().square() * len as f64).cast::<u64>() * 7919 % len as u64;
    let columns = noise_on(device, 2, entries).cast::<u64>() % len as u64;
    Csr::from_triplets([len; 2], rows, columns, T::from_f64(0.5))
}

fn products<T: Float>(b: &mut Bench<'_>, ty: &str, tolerance: f64) {
    let (device, entries) = (b.device, entries(b));
    for (name, build) in [("poisson", poisson::<T> as fn(_, _) -> _), ("power_law", power_law)] {
        let inputs = LazyCell::new(|| {
            let a: Csr<T> = build(device, entries).expect("a matrix");
            let x = (noise_on(device, 3, a.shape()[1]).cast::<f64>() / f64::from(1 << 24))
                .cast::<T>()
                .eval();
            (a, x.expect("a vector"))
        });
        let expected = |row: usize| {
            let a = &inputs.0;
            let ends = a.offsets().slice(s![row..row + 2])?.to_vec()?;
            let own = s![ends[0] as usize..ends[1] as usize];
            let (columns, values) = (
                a.columns().slice(own)?.to_vec()?,
                a.values().slice(own)?.cast::<f64>().eval()?.to_vec()?,
            );
            Ok::<_, cluda::Error>(
                columns
                    .iter()
                    .zip(values)
                    .map(|(&column, value)| value * unit(3, column as usize))
                    .sum(),
            )
        };
        b.time(
            &format!("{name}_product_{ty}"),
            tolerance,
            || inputs.0.dot(&inputs.1),
            |row| expected(row).expect("a row"),
        );
    }
}

/// A Poisson matrix of two fifths as many entries, times some columns.
fn dense_products(b: &mut Bench<'_>) {
    let (device, entries) = (b.device, entries(b) * 2 / 5);
    let a = LazyCell::new(|| poisson::<f32>(device, entries).expect("a matrix"));
    for (width, order, name) in
        [(4, Order::C, "4"), (32, Order::C, "32"), (32, Order::F, "32_column_major")]
    {
        let dense = LazyCell::new(|| {
            let rows = a.shape()[1];
            let values = noise_on(device, 3, rows * width).cast::<f32>() / 16_777_216.0;
            values.reshape([rows, width]).to_order(order).expect("a matrix")
        });
        let check = || {
            let expected = a.dot(dense.slice(s![.., -1])?)?;
            let agrees = a.matmul(&*dense)?.slice(s![.., -1])?.all_close(&expected, 0.0, 1e-5)?;
            agrees.item().map(|agrees| assert!(agrees))
        };
        b.time_checked(&format!("poisson_by_{name}_f32"), check, || a.matmul(&*dense).map(drop));
    }
}

/// Times the solvers on a matrix of so many entries, under names that say `size`.
pub fn solves(b: &mut Bench<'_>, entries: usize, size: &str) {
    let device = b.device;
    let inputs = LazyCell::new(|| {
        let a = poisson::<f64>(device, entries).expect("a matrix");
        let (diagonal, ones) = (a.to_diagonal(), Array::full(device, [a.shape()[0]], 1.0));
        (a, diagonal.expect("a diagonal"), ones.expect("a vector"))
    });
    for (name, has_jacobi) in [("cg", false), ("cg_jacobi", true)] {
        let solve = || {
            let (a, diagonal, ones) = &*inputs;
            let solver = ConjugateGradients::new(0.0).max_iterations(STEPS);
            let mut x = Array::zeros(device, ones.shape())?;
            let report =
                if has_jacobi { solver.jacobi(diagonal) } else { solver }.solve(a, ones, &mut x)?;
            assert_eq!(report.iterations, STEPS);
            Ok::<_, cluda::Error>(x)
        };
        // From a start of zero, each step leaves the residual at right angles to the solution.
        let check = || {
            let x = solve()?;
            let (energy, total) = (inputs.0.dot(&x)?.dot(&x)?.item()?, x.sum()?.item()?);
            assert!(total > 0.0 && (energy / total - 1.0).abs() < 1e-6);
            Ok(())
        };
        b.time_checked(&format!("{name}_100_steps{size}_f64"), check, || solve().map(drop));
    }

    type Solve = fn(&Csr<f64>, &Array<f64>, &mut Array<f64>) -> Result<Report>;
    let methods: [(&str, Solve); 4] = [
        ("minres", |a, b, x| Minres::new(0.0).max_iterations(STEPS).solve(a, b, x)),
        ("bicgstab", |a, b, x| BiCgStab::new(0.0).max_iterations(STEPS).solve(a, b, x)),
        ("gmres", |a, b, x| Gmres::new(0.0).restart(RESTART).max_iterations(STEPS).solve(a, b, x)),
        ("lsmr", |a, b, x| Lsmr::new(0.0).max_iterations(STEPS).solve(a, b, x)),
    ];
    for (name, method) in methods {
        let solve = || method(&inputs.0, &inputs.2, &mut Array::zeros_like(&inputs.2)?);
        let check = || solve().map(|report| assert_eq!(report.iterations, STEPS, "{report}"));
        b.time_checked(&format!("{name}_100_steps{size}_f64"), check, || solve().map(drop));
    }

    let find = || {
        let len = inputs.2.len();
        let guess = noise_on(device, 3, len * EIGENPAIRS).cast::<f64>().reshape([len, EIGENPAIRS]);
        Lobpcg::new(0.0).max_iterations(EIGEN_STEPS).solve(&inputs.0, &mut guess.eval()?)
    };
    // The matrix's eigenvalues are between 0 and 8, and a few steps bring the estimates near the lower end.
    let check = || {
        let (values, report) = find()?;
        assert!(report.iterations == EIGEN_STEPS && (0.0..0.2).contains(&values.max()?.item()?));
        Ok(())
    };
    b.time_checked(&format!("lobpcg_20_steps{size}_f64"), check, || find().map(drop));
}

/// The seven-point stencil on a cube.
fn cube(device: &Device, side: i32) -> Result<Csr<f64>> {
    let len = side.pow(3) as usize;
    let row = Expr::<i32>::coordinate(device, [len, 7], 0);
    let strides = Array::from_slice(device, &[side * side, side, 1, 1, 1, side, side * side])?;
    let steps = Array::from_slice(device, &[-1, -1, -1, 0, 1, 1, 1])?;
    let along = &row / &strides % side + &steps;
    let is_inside = along.ge(0) & along.lt(side);
    Csr::from_triplets(
        [len; 2],
        row.filter(&is_inside)?,
        (&row + &steps * &strides).filter(&is_inside)?,
        steps.eq(0).if_else(6.0, -1.0).filter(&is_inside)?,
    )
}

/// Whole solves of Poisson's equation on a cube, with each preconditioner's set-up. At 2^28, its side is 200.
fn multigrid(b: &mut Bench<'_>) {
    let (device, side) = (b.device, (b.scaled(200 * 200 * 200) as f64).cbrt().round() as i32);
    let a = LazyCell::new(|| cube(device, side).expect("a matrix"));
    type Solve = fn(&Csr<f64>, &Array<f64>, &mut Array<f64>) -> Result<Report>;
    let methods: [(&str, Solve); 2] = [
        ("multigrid", |a, b, x| {
            ConjugateGradients::new(1e-8).preconditioner(&Multigrid::new(a)?).solve(a, b, x)
        }),
        ("jacobi", |a, b, x| ConjugateGradients::new(1e-8).jacobi(a.to_diagonal()?).solve(a, b, x)),
    ];
    for (name, method) in methods {
        let solve = || {
            let ones = Array::ones(device, [a.shape()[0]])?;
            method(&a, &ones, &mut Array::zeros_like(&ones)?)
        };
        let check = || solve().map(|report| assert!(report.residual <= 1e-8, "{report}"));
        b.time_checked(&format!("cube_by_{name}_f64"), check, || solve().map(drop));
    }
}
