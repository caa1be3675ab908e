//! Solves `A x = 1` for the matrix in a Matrix Market file, by a method that suits it: `solve FILE.mtx [RESIDUALS.svg]`.

mod plot;

use cluda::prelude::*;
use cluda::solver::{
    Cause, ConjugateGradients, Gmres, Lsmr, Minres, Multigrid, Outcome, Progress, Report,
};
use cluda::{Complex, HostFloat, Inexact};
use indicatif::{ProgressBar, ProgressStyle};
use std::{error::Error, path::Path, path::PathBuf, process::ExitCode};

/// With fewer rows, multigrid takes longer to set up than it saves.
const FEWEST_FOR_MULTIGRID: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    MultigridCg,
    JacobiCg,
    Minres,
    Gmres,
    Lsmr,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::MultigridCg => "conjugate gradients with multigrid",
            Self::JacobiCg => "conjugate gradients with Jacobi",
            Self::Minres => "MINRES",
            Self::Gmres => "GMRES",
            Self::Lsmr => "LSMR",
        }
    }

    /// The quickest that the matrix's shape, symmetry and diagonal allow.
    fn first_for<T: Inexact<Real: HostFloat>>(a: &Csr<T>) -> cluda::Result<Self> {
        let [rows, columns] = a.shape();
        if rows != columns {
            return Ok(Self::Lsmr);
        }
        let mut negated_adjoint = a.to_transposed()?;
        negated_adjoint.values_mut().update(|values| -values.conj())?;
        let one = Array::<T>::ones(a.values().device(), [])?.item()?;
        let asymmetry = a.add_scaled(one, &negated_adjoint)?.values().norm()?.item()?;
        let is_symmetric = asymmetry.widen() <= 1e-12 * a.values().norm()?.item()?.widen();
        let has_positive_diagonal =
            a.to_diagonal()?.re().gt(T::Real::from_f64(0.0)).all()?.item()?;
        Ok(match (is_symmetric, has_positive_diagonal) {
            (true, true) if rows >= FEWEST_FOR_MULTIGRID => Self::MultigridCg,
            (true, true) => Self::JacobiCg,
            (true, false) => Self::Minres,
            (false, _) => Self::Gmres,
        })
    }

    /// What to try once this has failed. Only a solve can show that a matrix is indefinite.
    fn next(self, report: &Report) -> Option<Self> {
        match (self, report.cause?) {
            (
                Self::MultigridCg | Self::JacobiCg,
                Cause::NotPositiveDefinite | Cause::UnsuitablePreconditioner,
            ) => Some(Self::Minres),
            (Self::Minres | Self::Gmres, Cause::Singular | Cause::RestartedTooSoon) => {
                Some(Self::Lsmr)
            }
            _ => None,
        }
    }

    fn solve<T: Inexact>(
        self,
        a: &Csr<T>,
        x: &mut Array<T>,
        tolerance: f64,
        on_progress: impl FnMut(Progress),
    ) -> cluda::Result<Report> {
        let b = Array::ones(x.device(), [a.shape()[0]])?;
        match self {
            Self::MultigridCg => ConjugateGradients::new(tolerance)
                .preconditioner(&Multigrid::new(a)?)
                .on_progress(on_progress)
                .solve(a, &b, x),
            Self::JacobiCg => ConjugateGradients::new(tolerance)
                .jacobi(a.to_diagonal()?)
                .on_progress(on_progress)
                .solve(a, &b, x),
            Self::Minres => Minres::new(tolerance).on_progress(on_progress).solve(a, &b, x),
            Self::Gmres => Gmres::new(tolerance).on_progress(on_progress).solve(a, &b, x),
            Self::Lsmr => Lsmr::new(tolerance).on_progress(on_progress).solve(a, &b, x),
        }
    }
}

fn solve<T: Inexact<Real: HostFloat>>(
    a: &Csr<T>,
    tolerance: f64,
    picture: Option<&Path>,
) -> Result<(), Box<dyn Error>> {
    let mut method = Method::first_for(a)?;
    loop {
        // The bar counts the digits that the residual has lost.
        let bar =
            ProgressBar::new(100).with_style(ProgressStyle::with_template("{wide_bar} {msg}")?);
        let (mut x, mut history) = (Array::zeros(a.values().device(), [a.shape()[1]])?, Vec::new());
        let report = method.solve(a, &mut x, tolerance, |progress| {
            let Progress { iterations, residual, .. } = progress;
            bar.set_position((100.0 * residual.ln() / tolerance.ln()) as u64);
            bar.set_message(format!(
                "{}: step {iterations}, residual {residual:.1e}",
                method.name()
            ));
            history.push(progress);
        })?;
        bar.finish_and_clear();
        if let Some(next) = method.next(&report) {
            eprintln!("{} {report}", method.name());
            method = next;
            continue;
        }

        if let Some(path) = picture {
            std::fs::write(path, plot::chart(method.name(), &history))
                .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
        }
        if report.outcome != Outcome::Converged {
            return Err(format!("{} {report}", method.name()).into());
        }
        // Least squares can converge where there is no solution, so this is the system's own residual.
        let b = Array::<T>::ones(x.device(), [a.shape()[0]])?;
        let miss = (&b - a.dot(&x)?).norm()?.item()?.widen() / (b.len().max(1) as f64).sqrt();
        println!("method: {}\niterations: {}", method.name(), report.iterations);
        println!("residual: {miss:.3e}\nsolution norm: {:.9e}", x.norm()?.item()?);
        return Ok(());
    }
}

fn load_and_solve<T: HostFloat>(
    device: &Device,
    path: &Path,
    tolerance: f64,
    picture: Option<&Path>,
) -> Result<(), Box<dyn Error>>
where
    Complex<T>: Inexact<Real = T>,
{
    match Csr::<T>::load_mtx(device, path) {
        Err(cluda::Error::Unsupported { .. }) => {
            solve(&Csr::<Complex<T>>::load_mtx(device, path)?, tolerance, picture)
        }
        real => solve(&real?, tolerance, picture),
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let (path, picture) = match &paths[..] {
        [path] => (path, None),
        [path, picture] if picture.extension().is_some_and(|own| own == "svg") => {
            (path, Some(&**picture))
        }
        _ => return Err("usage: solve FILE.mtx [RESIDUALS.svg]".into()),
    };
    let device = Device::from_config()?;
    if device.info().fp64 {
        load_and_solve::<f64>(&device, path, 1e-8, picture)
    } else {
        load_and_solve::<f32>(&device, path, 1e-4, picture)
    }
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("solve: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
