//! LOBPCG.

use super::prelude::*;
use super::{assert_blames, matrix, scipy};
use cluda::solver::{Cause, Lobpcg, Multigrid, Outcome::*, Report};
use cluda::{Complex, Inexact, Result};

cases! {
    Device(Full): [
        either_end_of_a_spectrum_agrees_with_dense_eigenvalues,
        a_hermitian_operator_has_complex_eigenvectors,
    ],
}

/// Checks three eigenvalues, and that their vectors are orthonormal and belong to them.
#[track_caller]
fn assert_eigenpairs<T: Inexact<Real = f64>>(
    (values, report): &(Array<f64>, Report),
    a: &Csr<T>,
    vectors: &Array<T>,
    expected: &[f64],
) -> Result<()> {
    assert_eq!(report.outcome, Converged, "{report}");
    assert_each(values, expected, |got, expected| (got - *expected).abs() < 1e-10, report);
    let miss = (a.matmul(vectors)? - vectors * values.cast::<T>()).norm()?.item()?;
    let gram = vectors.t().conj().matmul(vectors) - Array::eye(vectors.device(), 3)?;
    assert!(miss < 1e-7 && gram.norm()?.item()? < 1e-12, "{report}, but a miss of {miss:e}");
    Ok(())
}

fn either_end_of_a_spectrum_agrees_with_dense_eigenvalues(device: &Device) -> Outcome {
    let (scipy, spectrum) = scipy(
        device,
        "
keep(a=plate(16), windy=plate(16, 0.5), small=line(4))
for a in plate(16), line(4): print(*np.linalg.eigvalsh(a.toarray()))",
    )?;
    let (a, (spectrum, of_small)) = (matrix::<f64>(device, &scipy, "a")?, spectrum.split_at(256));
    let guess = || Random::new(device, 0).uniform::<f64>([256, 3]).eval();

    // The second eigenvalue from each end is a double one.
    let mut vectors = guess()?;
    let plain = Lobpcg::new(1e-9).solve(&a, &mut vectors)?;
    assert_eigenpairs(&plain, &a, &vectors, &spectrum[..3])?;
    assert_eq!(Lobpcg::new(1e-8).solve(&a, &mut vectors)?.1.iterations, 0);
    let mut vectors = guess()?;
    let quick = Lobpcg::new(1e-9).preconditioner(&Multigrid::new(&a)?).solve(&a, &mut vectors)?;
    assert_eigenpairs(&quick, &a, &vectors, &spectrum[..3])?;
    assert!(3 * quick.1.iterations < plain.1.iterations, "{}, and {}", quick.1, plain.1);
    let mut vectors = guess()?;
    let largest = Lobpcg::new(1e-9).largest().solve_fn(|x, y| a.dot_into(x, y), &mut vectors)?;
    assert_eigenpairs(&largest, &a, &vectors, &[255, 254, 253].map(|at| spectrum[at]))?;
    // The three blocks have more vectors than this has unknowns.
    let (small, mut vectors) = (matrix(device, &scipy, "small")?, guess()?.slice(s![..4])?.eval()?);
    assert_eigenpairs(
        &Lobpcg::new(1e-9).solve(&small, &mut vectors)?,
        &small,
        &vectors,
        &of_small[..3],
    )?;

    let (_, report) = Lobpcg::new(0.0).solve(&a, &mut guess()?)?;
    assert!(report.outcome == Stagnated && report.residual < 1e-12, "{report}");
    let (_, report) = Lobpcg::new(1e-9).solve(&matrix(device, &scipy, "windy")?, &mut guess()?)?;
    assert_blames(report, Cause::NotSymmetric, "not symmetric", 256);
    let solve = |shape: &[usize]| Lobpcg::new(1e-9).solve(&a, &mut Array::ones(device, shape)?);
    assert_error!(solve(&[256, 3]), Invalid, "not independent");
    assert_error!(solve(&[256]), Shape, "a last axis for the eigenvectors");
    Ok(())
}

fn a_hermitian_operator_has_complex_eigenvectors(device: &Device) -> Outcome {
    let (scipy, spectrum) = scipy(
        device,
        "
a = twisted(plate(16))
keep(a=a, guess=rng.random((256, 3)) + 0j)
print(*np.linalg.eigvalsh(a.toarray())[:3])",
    )?;
    let a = matrix::<Complex<f64>>(device, &scipy, "a")?;
    let mut vectors = Array::load_npy(device, scipy.path("guess"))?;
    let found = Lobpcg::new(1e-9).jacobi(a.to_diagonal()?).solve(&a, &mut vectors)?;
    Ok(assert_eigenpairs(&found, &a, &vectors, &spectrum)?)
}
