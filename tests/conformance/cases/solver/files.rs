//! Matrix Market files, and the `solve` example. The reader's own tests have the ways in which a file can be written.

use super::prelude::*;
use super::{matrix, scipy};
use crate::harness::process::{Said, example, run};
use cluda::Complex;

cases! {
    Device(Full): [
        files_go_to_scipy_and_back_exactly,
        the_example_picks_a_method_that_suits_the_matrix,
    ],
}

fn files_go_to_scipy_and_back_exactly(device: &Device) -> Outcome {
    let script = "a = twisted(plate(5))[:20] * 1e-300\n";
    let (scipy, _) = scipy(device, &format!("{script}keep(a=a)"))?;
    let (mut a, path) =
        (matrix::<Complex<f64>>(device, &scipy, "a")?, scipy.path("back").with_extension("mtx"));
    a.save_mtx(&path)?;
    a.values_mut().fill(Complex::new(0.0, f64::NAN))?;
    assert_error!(a.save_mtx(&path), File, "row 0 holds NaN");
    assert_eq!(scipy.run(&format!("{script}print((io.mmread('back.mtx') != a).nnz)")).trim(), "0");
    assert_error!(
        matrix::<f64>(device, &scipy, "a"),
        Unsupported,
        "as f64: its values are complex"
    );
    assert_error!(matrix::<f64>(device, &scipy, "absent"), File, "absent.mtx");
    Ok(())
}

fn solve_file(device: &Device, text: &str) -> (Said, String) {
    let folder = tempfile::tempdir().expect("a folder");
    let [matrix, chart] = ["a.mtx", "chart.svg"].map(|name| folder.path().join(name));
    std::fs::write(&matrix, format!("%%MatrixMarket matrix {text}")).expect("a file");
    let said = run(example("solve", device).args([&matrix, &chart]));
    (said, std::fs::read_to_string(chart).unwrap_or_default())
}

fn the_example_picks_a_method_that_suits_the_matrix(device: &Device) -> Outcome {
    for (text, method, norm) in [
        // [[4, 1], [1, 3]] takes (2, 3) / 11 to ones.
        ("array integer symmetric\n2 2\n4\n1\n3\n", "conjugate gradients", 13f64.sqrt() / 11.0),
        // Its diagonal is positive, so conjugate gradients are tried first.
        ("array real symmetric\n2 2\n1\n3\n2\n", "MINRES", 5f64.sqrt() / 7.0),
        ("coordinate real skew-symmetric\n2 2 1\n2 1 1\n", "GMRES", 2f64.sqrt()),
        ("array real general\n2 1\n1\n2\n", "LSMR", 0.6),
        (
            "coordinate complex hermitian\n2 2 2\n1 1 2 0\n2 2 2 0\n",
            "conjugate gradients",
            0.5f64.sqrt(),
        ),
    ] {
        let (Said { out, err, .. }, chart) = solve_file(device, text);
        let last = out.split_whitespace().last().and_then(|word| word.parse::<f64>().ok());
        assert!(last.is_some_and(|got| (got / norm - 1.0).abs() < 1e-4), "{text:?}: {out}{err}");
        assert!(out.starts_with(&format!("method: {method}")), "{text:?}: {out}");
        assert!(chart.contains(method) && chart.contains("<polyline"), "{chart}");
    }
    let (said, _) = solve_file(device, "coordinate real general\n2 2 1\n1 3 1");
    assert!(!said.succeeded && said.err.contains("line 3: the column is 3"), "{}", said.err);
    Ok(())
}
