//! GMRES, BiCGSTAB, MINRES and LSMR, and what all the methods have in common.

use super::prelude::*;
use super::{assert_blames, assert_solved, matrix, scipy};
use cluda::solver::{
    BiCgStab, Cause, ConjugateGradients, Gmres, LinearOperator, Lsmr, Minres, Outcome::*, Report,
};
use cluda::{Complex, Error, Result};

cases! {
    Device: [each_method_solves_its_kind_of_system_however_often_the_host_checks],
    Device(Full): [
        complex_systems_take_as_many_steps_as_in_scipy,
        least_squares_agree_with_dense_ones,
        the_preconditioner_of_gmres_may_be_another_solver,
        an_unsuitable_method_stops_early_and_names_a_better,
        bad_options_are_errors,
    ],
}

type C64 = Complex<f64>;

/// A second difference, less `shift`, with some advection.
struct Line {
    shift: f32,
    wind: f32,
}

impl LinearOperator<f32> for Line {
    fn apply(&self, x: ArrayView<'_, f32>, mut y: ArrayViewMut<'_, f32>) -> Result<()> {
        let [behind, ahead] = [1, -1].map(|by| x.shift(0, by, Boundary::Constant(0.0)));
        y.assign((2.0 - self.shift) * &x - (1.0 + self.wind) * behind - (1.0 - self.wind) * ahead)
    }

    fn apply_adjoint(&self, x: ArrayView<'_, f32>, y: ArrayViewMut<'_, f32>) -> Result<()> {
        Self { wind: -self.wind, ..*self }.apply(x, y)
    }
}

fn each_method_solves_its_kind_of_system_however_often_the_host_checks(device: &Device) -> Outcome {
    type Solve = fn(usize, &Line, &Array<f32>, &mut Array<f32>) -> Result<Report>;
    let (windy, indefinite) = (Line { shift: -0.5, wind: 0.4 }, Line { shift: 0.3, wind: 0.0 });
    let methods: [(&Line, Solve); 4] = [
        (&windy, |every, a, b, x| Gmres::new(1e-4).restart(3).check_every(every).solve(a, b, x)),
        (&windy, |every, a, b, x| BiCgStab::new(1e-4).check_every(every).solve(a, b, x)),
        (&windy, |every, a, b, x| Lsmr::new(1e-4).check_every(every).solve(a, b, x)),
        (&indefinite, |every, a, b, x| Minres::new(1e-4).check_every(every).solve(a, b, x)),
    ];
    let expected = Vec::from_iter((0..20).map(|at| (at * 7 % 11) as f32 - 5.0));
    for (a, solve) in methods {
        let mut b = Array::zeros(device, [20])?;
        a.apply(Array::from_slice(device, &expected)?.view(), b.view_mut())?;
        let mut results = Vec::new();
        for every in [1, 50] {
            let mut x = Array::zeros(device, [20])?;
            results.push((solve(every, a, &b, &mut x)?, x.to_vec()?));
        }
        let (report, x) = &results[0];
        assert!(report.outcome == Converged && results[0] == results[1], "{results:?}");
        assert_slices(x, &expected, |got, expected| (got - *expected).abs() < 0.02, report);
    }
    Ok(())
}

fn complex_systems_take_as_many_steps_as_in_scipy(device: &Device) -> Outcome {
    let (scipy, steps) = scipy(
        device,
        "
definite, general = twisted(plate(14)), twisted(plate(14, 0.3) + 0.2j * sparse.eye(196))
indefinite, b = twisted(plate(14) - 0.3 * sparse.eye(196)), rng.random(196) + 1j * rng.random(196)
keep(definite=definite, indefinite=indefinite, general=general, b=b)
for solve, a in (linalg.cg, definite), (linalg.minres, indefinite), (linalg.gmres, general), (linalg.bicgstab, general):
    print(steps(solve, a, b, sparse.diags(1 / a.diagonal())))",
    )?;
    let b = Array::<C64>::load_npy(device, scipy.path("b"))?;
    type Solve = fn(&Csr<C64>, Array<C64>, &Array<C64>, &mut Array<C64>) -> Result<Report>;
    let methods: [(&str, Solve); 4] = [
        ("definite", |a, own, b, x| ConjugateGradients::new(1e-9).jacobi(own).solve(a, b, x)),
        ("indefinite", |a, own, b, x| Minres::new(1e-9).jacobi(own).solve(a, b, x)),
        ("general", |a, own, b, x| Gmres::new(1e-9).restart(12).jacobi(own).solve(a, b, x)),
        ("general", |a, own, b, x| BiCgStab::new(1e-9).jacobi(own).solve(a, b, x)),
    ];
    for ((name, solve), steps) in methods.into_iter().zip(steps) {
        let (a, mut x) = (matrix(device, &scipy, name)?, Array::zeros_like(&b)?);
        let report = solve(&a, a.to_diagonal()?, &b, &mut x)?;
        assert_solved(report, &a, [&b, &x], 1e-9)?;
        assert!(
            (report.iterations as f64 / steps - 1.0).abs() < 0.1,
            "{name}: {report}, not {steps}"
        );
    }
    Ok(())
}

fn least_squares_agree_with_dense_ones(device: &Device) -> Outcome {
    let (scipy, _) = scipy(
        device,
        "
tall = sparse.random(90, 40, 0.2, rng=rng) + 1j * sparse.random(90, 40, 0.2, rng=rng)
b, dense = rng.random(90) + 1j, tall.toarray()
damped = np.linalg.solve(dense.conj().T @ dense + 4 * np.eye(40), dense.conj().T @ b)
keep(tall=tall, b=b, plain=np.linalg.pinv(dense) @ b, damped=damped, shortest=np.linalg.pinv(dense.T) @ b[:40])
keep(squares=(abs(dense) ** 2).sum(0) + 4 + 0j)",
    )?;
    let load = |name| Array::<C64>::load_npy(device, scipy.path(name));
    let (tall, b) = (matrix::<C64>(device, &scipy, "tall")?, load("b")?);
    let check = |report: Report, x: &Array<C64>, name| {
        let error = (x - load(name)?).norm()?.item()?;
        assert!(report.outcome == Converged && report.residual <= 1e-10, "{name}: {report}");
        assert!(error < 1e-8, "{name}: {report}, but an error of {error:e}");
        Ok::<_, Error>(())
    };
    let mut x = Array::zeros(device, [40])?;
    check(Lsmr::new(1e-10).solve(&tall, &b, &mut x)?, &x, "plain")?;
    // The guess is now the solution without damping.
    let mut damped = Lsmr::new(1e-10).damping(2.0).jacobi(load("squares")?);
    check(damped.solve(&tall, &b, &mut x)?, &x, "damped")?;

    let (wide, mut x) = (tall.to_transposed()?, Array::zeros(device, [90])?);
    let report = Lsmr::new(1e-10).solve_fn(
        |x, y| wide.dot_into(x, y),
        |x, mut y| y.assign(tall.dot(x.conj())?.conj()),
        b.slice(s![..40])?,
        &mut x,
    )?;
    Ok(check(report, &x, "shortest")?)
}

fn the_preconditioner_of_gmres_may_be_another_solver(device: &Device) -> Outcome {
    let (scipy, _) = scipy(device, "keep(a=plate(20, 0.3))")?;
    let (a, b) = (matrix::<f64>(device, &scipy, "a")?, Array::ones(device, [400])?);
    let mut x = Array::zeros_like(&b)?;
    let plain = Gmres::new(1e-9).restart(8).solve(&a, &b, &mut x)?;
    x.fill(0.0)?;
    let flexible = Gmres::new(1e-9)
        .restart(8)
        .preconditioner_fn(|r, mut z| {
            z.fill(0.0)?;
            Gmres::new(0.1).restart(8).solve(&a, r, z).map(drop)
        })
        .solve(&a, &b, &mut x)?;
    assert_solved(flexible, &a, [&b, &x], 1e-9)?;
    assert!(flexible.iterations <= 9 && plain.iterations > 50, "{flexible}, and {plain}");
    Ok(())
}

fn an_unsuitable_method_stops_early_and_names_a_better(device: &Device) -> Outcome {
    let (scipy, _) = scipy(
        device,
        "
keep(windy=plate(40, 0.9), nearly=plate(40, 1e-6), indefinite=plate(40) - sparse.eye(1600))
keep(free=plate(40) - sparse.diags(plate(40) @ np.ones(1600)))
keep(cycle=sparse.eye(1600, k=1) + sparse.eye(1600, k=-1599), singular=sparse.diags(np.arange(1600) % 4 * 1.0))",
    )?;
    let load = |name| matrix::<f64>(device, &scipy, name);
    let (ones, zeros) = (Array::ones(device, [1600])?, || Array::zeros(device, [1600]));
    let first = Array::arange(device, 0..1600)?.eq(0).cast::<f64>().eval()?;
    let (cg, windy) = (|| ConjugateGradients::new(1e-8), load("windy")?);

    assert_blames(cg().solve(&windy, &ones, &mut zeros()?)?, Cause::NotSymmetric, "`Gmres`", 256);
    let report = Minres::new(1e-8).solve(&windy, &ones, &mut zeros()?)?;
    assert_blames(report, Cause::NotSymmetric, "`Gmres`", 256);
    let report = cg().solve(&load("indefinite")?, &ones, &mut zeros()?)?;
    assert_blames(report, Cause::NotPositiveDefinite, "`Minres`", 5);
    // A little asymmetry does no harm, except in a preconditioner that has a lot.
    let (nearly, mut x) = (load("nearly")?, zeros()?);
    assert_solved(cg().solve(&nearly, &ones, &mut x)?, &nearly, [&ones, &x], 1e-8)?;
    let report = cg().preconditioner(&windy).solve(&load("singular")?, &ones, &mut zeros()?)?;
    assert_blames(report, Cause::UnsuitablePreconditioner, "`Gmres`", 256);

    // A cyclic shift moves the residual where no earlier step has been.
    let cycle = load("cycle")?;
    let report = Gmres::new(1e-8).restart(8).solve(&cycle, &first, &mut zeros()?)?;
    assert_blames(report, Cause::RestartedTooSoon, "`restart`", 8);
    let report = BiCgStab::new(1e-8).solve(&cycle, &first, &mut zeros()?)?;
    assert_blames(report, Cause::Unstable, "`Gmres`", 0);
    // With free edges, the matrix's columns add up to zero, and the right-hand side does not.
    let report = Minres::new(1e-8).solve(&load("free")?, &first, &mut zeros()?)?;
    assert_blames(report, Cause::Singular, "`Lsmr`", 512);
    // A quarter of the equations are 0 = 1.
    let report = Gmres::new(1e-8).restart(8).solve(&load("singular")?, &ones, &mut zeros()?)?;
    assert!(report.to_string().contains("`Lsmr`") && report.iterations < 30, "{report}");
    assert!(report.outcome != Converged && report.residual >= 0.5 - 1e-12, "{report}");
    Ok(())
}

fn bad_options_are_errors(device: &Device) -> Outcome {
    let a = Line { shift: 0.0, wind: 0.0 };
    let (b, mut x) = (Array::ones(device, [20])?, Array::zeros(device, [20])?);
    assert_error!(Gmres::new(0.1).restart(0).solve(&a, &b, &mut x), Invalid, "not 0");
    assert_error!(Lsmr::new(0.1).damping(-1.0).solve(&a, &b, &mut x), Invalid, "cannot be -1");
    assert_error!(Minres::new(0.1).solve(&a, b.slice(s![..5])?, &mut x), Shape, "`Lsmr`");
    let no_adjoint = |x: ArrayView<'_, f32>, y: ArrayViewMut<'_, f32>| a.apply(x, y);
    assert_error!(Lsmr::new(0.1).solve(&no_adjoint, &b, &mut x), Invalid, "conjugate transpose");
    let spoilt = Line { shift: f32::NAN, wind: 0.0 };
    for report in [
        Gmres::new(0.1).restart(3).solve(&spoilt, &b, &mut x)?,
        BiCgStab::new(0.1).solve(&spoilt, &b, &mut x)?,
        Minres::new(0.1).solve(&spoilt, &b, &mut x)?,
        Lsmr::new(0.1).solve(&spoilt, &b, &mut x)?,
        Gmres::new(0.1).restart(3).jacobi(0.0).solve(&a, &b, &mut x)?,
    ] {
        assert_blames(report, Cause::NotFinite, "not finite", 0);
    }
    assert_holds(&x, [0.0; 20], "after failures");
    Ok(())
}
