//! Block Jacobi, Chebyshev's polynomial and multigrid.

use super::prelude::*;
use super::{assert_solved, matrix, scipy};
use cluda::solver::{BlockJacobi, Chebyshev, ConjugateGradients, Gmres, LinearOperator, Multigrid};
use cluda::{Error, Result};

cases! {
    Device(Full): [
        block_jacobi_inverts_each_block,
        each_is_symmetric_and_saves_steps,
        multigrid_takes_few_steps_on_any_grid,
        a_matrix_that_does_not_suit_is_an_error,
    ],
}

fn applied(inverse: &dyn LinearOperator<f64>, x: &Array<f64>) -> Result<Array<f64>> {
    let mut y = Array::zeros_like(x)?;
    inverse.apply(x.view(), y.view_mut()).map(|()| y)
}

fn block_jacobi_inverts_each_block(device: &Device) -> Outcome {
    let (scipy, expected) = scipy(
        device,
        "
a = sparse.random(23, 23, 0.5, rng=rng) + 3 * sparse.eye(23)
keep(a=a)
blocks = np.arange(23) // 5
print(*np.linalg.solve(a.toarray() * (blocks[:, None] == blocks), np.arange(23)))",
    )?;
    let inverse = BlockJacobi::new(&matrix(device, &scipy, "a")?, 5)?;
    let got = applied(&inverse, &Array::arange(device, 0.0..23.0)?)?;
    assert_each(&got, expected, |got, expected| (got - expected).abs() < 1e-12, inverse);
    Ok(())
}

fn each_is_symmetric_and_saves_steps(device: &Device) -> Outcome {
    let (scipy, _) = scipy(device, "keep(a=plate(40))")?;
    let a = matrix::<f64>(device, &scipy, "a")?;
    let mut random = Random::new(device, 0);
    let (b, other) = (random.uniform([1600]).eval()?, random.uniform([1600]).eval()?);
    let plain = ConjugateGradients::new(1e-9).solve(&a, &b, &mut Array::zeros_like(&b)?)?;
    let inverses: [(&dyn LinearOperator<f64>, f64); 3] = [
        (&BlockJacobi::new(&a, 5)?, 0.95),
        (&Chebyshev::new(&a, 4)?, 0.3),
        (&Multigrid::new(&a)?, 0.1),
    ];
    for (inverse, share) in inverses {
        let [one_way, other_way] =
            [[&b, &other], [&other, &b]].map(|[u, v]| applied(inverse, u)?.dot(v)?.item());
        assert!((one_way? / other_way? - 1.0).abs() < 1e-12);

        let (mut replayed, mut called) = (Array::zeros_like(&b)?, Array::zeros_like(&b)?);
        let report =
            ConjugateGradients::new(1e-9).preconditioner(inverse).solve(&a, &b, &mut replayed)?;
        assert_solved(report, &a, [&b, &replayed], 1e-9)?;
        assert!(
            (report.iterations as f64) < share * plain.iterations as f64,
            "{report}, and {plain}"
        );
        let mut by_calls =
            ConjugateGradients::new(1e-9).preconditioner_fn(|r, z| inverse.apply(r, z));
        assert_eq!(
            (by_calls.solve(&a, &b, &mut called)?, called.to_vec()?),
            (report, replayed.to_vec()?)
        );
    }
    Ok(())
}

fn multigrid_takes_few_steps_on_any_grid(device: &Device) -> Outcome {
    let (scipy, _) = scipy(
        device,
        "
cube = lambda side: sparse.kronsum(plate(side), line(side))
edges = -sparse.triu(plate(50), 1)
weights = sparse.diags(10.0 ** (4 * (np.arange(2500) % 50 > 25)))
free = lambda edges: sparse.csgraph.laplacian(edges + edges.T)
keep(small=cube(12), large=cube(36), stretched=sparse.kronsum(line(50), 1e-3 * line(50)), windy=plate(50, 0.2))
keep(layered=free(weights @ edges) + 1e-3 * sparse.eye(2500), diagonal=weights)
keep(singular=sparse.block_diag([free(edges)] + [free(sparse.eye(2, k=1))] * 100))",
    )?;
    let steps = |name| {
        let a = matrix::<f64>(device, &scipy, name)?;
        let b = a.dot(Random::new(device, 0).uniform([a.shape()[0]]).eval()?)?;
        let (inverse, mut x) = (Multigrid::new(&a)?, Array::zeros_like(&b)?);
        let report = match name {
            "windy" => Gmres::new(1e-8).restart(8).preconditioner(&inverse).solve(&a, &b, &mut x),
            _ => ConjugateGradients::new(1e-8).preconditioner(&inverse).solve(&a, &b, &mut x),
        }?;
        assert_solved(report, &a, [&b, &x], 1e-8)?;
        assert!(report.iterations <= 15, "{name}: {report}, with {inverse:?}");
        Ok::<_, Error>(report.iterations)
    };
    assert!(2 * steps("large")? <= 3 * steps("small")?);
    assert_eq!(steps("diagonal")?, 1);
    Ok(["stretched", "layered", "singular", "windy"]
        .into_iter()
        .try_for_each(|name| steps(name).map(drop))?)
}

fn a_matrix_that_does_not_suit_is_an_error(device: &Device) -> Outcome {
    let (scipy, _) =
        scipy(device, "keep(a=sparse.diags(1.0 * (np.arange(23) != 21)), wide=sparse.eye(2, 3))")?;
    let (mut a, wide) =
        (matrix::<f64>(device, &scipy, "a")?, matrix::<f64>(device, &scipy, "wide")?);
    assert_error!(Multigrid::new(&a), Linalg, "zero in row 21");
    assert_error!(BlockJacobi::new(&a, 5), Linalg, "rows 20..23 is singular");
    assert_error!(BlockJacobi::new(&a, 0), Invalid, "0 rows");
    assert_error!(Chebyshev::new(&wide, 2), Shape, "square matrix, not [2, 3]");
    assert_error!(Chebyshev::new(&a, 5000), Invalid, "not 5000");
    a.values_mut().slice_mut(s![7])?.fill(f64::NAN)?;
    assert_error!(Chebyshev::new(&a, 2), Linalg, "row 7 is not");

    let identity = Csr::from_triplets(
        [3, 3],
        Array::arange(device, 0..3)?,
        Array::arange(device, 0..3)?,
        1.0,
    )?;
    let long = Array::ones(device, [4])?;
    assert_error!(
        applied(&Multigrid::new(&identity)?, &long),
        Shape,
        "3 unknowns cannot take the shape [4]"
    );
    Ok(())
}
