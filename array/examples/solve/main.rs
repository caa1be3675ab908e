//! Solves `A x = 1` for a symmetric, positive definite matrix in a Matrix Market file: `solve FILE.mtx`.

mod matrix_market;

use cluda::prelude::*;
use cluda::solver::{ConjugateGradients, Outcome};
use indicatif::{ProgressBar, ProgressStyle};
use matrix_market::Triplets;
use std::{error::Error, fs::File, process::ExitCode};

fn solve<T: Float<Real = T> + Into<f64>>(
    device: &Device,
    matrix: &Triplets,
    tolerance: f64,
) -> Result<(), Box<dyn Error>> {
    let values: Vec<_> = matrix.values.iter().map(|&value| T::from_f64(value)).collect();
    let [rows, columns] =
        [&matrix.rows, &matrix.columns].map(|indices| Array::from_slice(device, indices));
    let a = Csr::from_triplets(matrix.shape, rows?, columns?, Array::from_slice(device, &values)?)?;
    let len = matrix.shape[0];
    let (b, mut x) = (Array::full(device, [len], T::from_f64(1.0))?, Array::zeros(device, [len])?);

    // The bar counts the digits that the residual has lost.
    let bar = ProgressBar::new(100).with_style(ProgressStyle::with_template("{wide_bar} {msg}")?);
    let report = ConjugateGradients::new(tolerance)
        .jacobi(a.to_diagonal()?)
        .on_progress(|progress| {
            bar.set_position((100.0 * progress.residual.ln() / tolerance.ln()) as u64);
            bar.set_message(format!(
                "iteration {}, residual {:.1e}",
                progress.iterations, progress.residual
            ));
        })
        .solve(&a, &b, &mut x)?;
    bar.finish_and_clear();

    let (iterations, residual) = (report.iterations, report.residual);
    let why = match report.outcome {
        Outcome::Converged => {
            println!(
                "iterations: {iterations}\nresidual: {residual:.3e}\nsolution norm: {:.9e}",
                x.norm()?.item()?.into()
            );
            return Ok(());
        }
        Outcome::BrokeDown => "broke down, so the matrix is not symmetric and positive definite",
        Outcome::Stagnated => "did not converge: the matrix is too ill-conditioned",
        _ => "did not converge: the matrix may not be symmetric",
    };
    Err(format!("conjugate gradients {why} ({iterations} iterations, residual {residual:.3e})")
        .into())
}

fn run() -> Result<(), Box<dyn Error>> {
    let [path] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: solve FILE.mtx".into());
    };
    let file =
        File::open(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    let matrix =
        matrix_market::read(file).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let [rows, columns] = matrix.shape;
    if rows != columns {
        return Err(format!(
            "{} has {rows} rows and {columns} columns, so it is not square",
            path.display()
        )
        .into());
    }
    let device = Device::from_config()?;
    if device.info().fp64 {
        solve::<f64>(&device, &matrix, 1e-8)
    } else {
        solve::<f32>(&device, &matrix, 1e-4)
    }
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("solve: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
