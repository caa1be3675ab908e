//! Reductions of products that store no table, against the same reductions of a stored one.

use super::prelude::*;
use super::products::{forms, small};
use cluda::{Element, bf16};

cases! {
    Device: [nearest_centres_and_a_loss_store_no_table],
    Device(Full): [
        every_fold_agrees_along_either_side,
        sizes_on_each_side_of_every_tile_agree,
        nan_and_infinity_reach_only_their_own_rows,
        the_best_few_come_from_slabs,
    ],
}

/// Evaluates something that must have one product, whose kernel folds it.
#[track_caller]
fn folded<T: Element>(result: Expr<'_, T>) -> cluda::Result<Vec<T>> {
    let (result, work) = work_of(|| result.to_vec())?;
    let products = Vec::from_iter(work.launches.iter().filter(|kernel| kernel.contains("product")));
    assert!(matches!(products[..], [only] if only.starts_with("folded")), "{:?}", work.launches);
    Ok(result)
}

/// Factors whose product is exact, and has many ties.
fn factors<T: Number>(
    device: &Device,
    [rows, columns, depth]: [usize; 3],
) -> cluda::Result<[Array<T>; 2]> {
    Ok([
        small(device, &[rows, depth]).cast().eval()?,
        small(device, &[depth, columns]).cast().eval()?,
    ])
}

fn nearest_centres_and_a_loss_store_no_table(device: &Device) -> Outcome {
    let [rows, columns] = [1100, 1000];
    let [x, w] = factors::<f32>(device, [rows, columns, 12])?;
    let labels = random_array(device, &[rows, 1], |rng| rng.i64(0..columns as i64)).1;
    let nearest = (w.square().over(0).sum() - 2.0 * x.matmul(&w)).over(1).argmin();
    let logits = x.matmul(&w) / 4.0;
    let losses = [
        logits.logsumexp(Axes::keep(1)) - logits.take_along_with(1, &labels, Boundary::Edge),
        -logits.log_softmax(1).take_along_with(1, &labels, Boundary::Edge),
    ];

    let mut twins = Twins::new(NumPy::new().with("x", &x).with("w", &w).with("labels", &labels));
    assert!(nearest.explain()?.peak_bytes() < rows * columns, "{}", nearest.explain()?);
    twins.equal(nearest, "((w**2).sum(0) - 2 * x @ w).argmin(1, keepdims=True)");
    for loss in losses {
        assert!(loss.explain()?.peak_bytes() < rows * columns, "{}", loss.explain()?);
        twins.close(loss, "np.log(np.exp(s := x.astype(float) @ w / 4).sum(1, keepdims=True)) - np.take_along_axis(s, labels, 1)", 1e-5);
    }
    twins.check();
    Ok(())
}

fn every_fold_agrees_along_either_side(device: &Device) -> Outcome {
    for (device, _) in &forms(device) {
        let [a, b] = factors::<f32>(device, [3 * 350, 1030, 20])?;
        let a = a.into_shape([3, 350, 20])?;
        let weights = small(device, &[3, 350, 1030]).cast::<f32>().eval()?;
        let (table, stored) = (a.matmul(&b), a.matmul(&b).eval()?);
        for axes in [&[2][..], &[1], &[0, 1], &[0, 1, 2]] {
            let sums = |table: Expr<'_, f32>| (table * &weights).over(axes).sum().to_vec();
            assert_eq!(
                folded((&table * &weights).over(axes).sum())?,
                sums(stored.view().into())?,
                "{axes:?}"
            );
        }
        assert_eq!(folded(table.over(1).argmax())?, stored.over(1).argmax().to_vec()?);
        assert_eq!(
            folded(table.over(2).max() - table.over(2).min())?,
            (stored.over(2).max() - stored.over(2).min()).to_vec()?
        );
        assert_eq!(folded(table.gt(50.0).over(2).any())?, stored.gt(50.0).over(2).any().to_vec()?);
        let variances = stored.over(2).var(1).to_vec()?;
        assert_slices(
            &folded(table.over(2).var(1))?,
            variances,
            |a, b| (a / b - 1.0).abs() < 1e-5,
            "variances",
        );

        macro_rules! check {
            ($($t:ty),*) => {$(
                let [a, b] = factors::<$t>(device, [1050, 1030, 20])?;
                assert_eq!(folded(a.matmul(&b).over(1).argmin())?, a.matmul(&b).eval()?.argmin_axis(1)?.to_vec()?);
            )*};
        }
        check!(bf16, f64, i32);
    }
    Ok(())
}

fn sizes_on_each_side_of_every_tile_agree(device: &Device) -> Outcome {
    let is_gpu = device.info().kind == cluda::DeviceKind::Gpu;
    for (device, kernel) in &forms(device) {
        // A CPU takes seconds to compile each of a GPU's tilings.
        let is_native = is_gpu != (kernel == "product_panels");
        let lengths = [2, 5, 15, 17, 33, 63, 64, 65, 127, 129, 255, 257, 769, 70_001];
        for len in lengths.into_iter().rev().step_by(if is_native { 1 } else { 4 }) {
            let [a, b] = factors::<f32>(device, [(1 << 20) / len + 7, len, 19])?;
            let (table, stored) = (a.matmul(&b), a.matmul(&b).eval()?);
            let both = table.over(1).argmin().cast::<f32>() + table.over(1).sum() * 2.0;
            let expected = stored.over(1).argmin().cast::<f32>() + stored.over(1).sum() * 2.0;
            assert_slices(&folded(both)?, expected.to_vec()?, f32::eq, (kernel, len));
        }
    }
    Ok(())
}

fn nan_and_infinity_reach_only_their_own_rows(device: &Device) -> Outcome {
    for (device, _) in &forms(device) {
        let [mut a, b] = factors::<f32>(device, [1100, 1000, 16])?;
        let mut bias = Array::<f32>::zeros(device, [1100, 1000])?;
        a.slice_mut(s![1099, 3])?.assign(f32::NAN)?;
        bias.slice_mut(s![5, 999])?.assign(f32::NAN)?;
        bias.slice_mut(s![6, 500..502])?.assign(f32::INFINITY)?;
        bias.slice_mut(s![7, ..])?.assign(f32::NEG_INFINITY)?;
        let table = a.matmul(&b) * 1000.0 + &bias;
        let stored = table.eval()?;
        let is_close =
            |a: &f32, b: &f32| a == b || (a.is_nan() && b.is_nan()) || (a / b - 1.0).abs() < 1e-6;
        assert_slices(
            &folded(table.logsumexp(1))?,
            stored.logsumexp(1).to_vec()?,
            is_close,
            "logsumexp",
        );
        assert_eq!(folded(table.over(1).argmax())?, stored.argmax_axis(1)?.to_vec()?);
    }
    Ok(())
}

fn the_best_few_come_from_slabs(device: &Device) -> Outcome {
    for [rows, columns] in [[100, 270_001], [270_001, 100]] {
        let [a, b] = factors::<f32>(device, [rows, columns, 10])?;
        let nearness = 2.0 * a.matmul(&b) - b.square().over(0).sum();
        let ((values, indices), work) = work_of(|| nearness.top_k(1, 5))?;
        let expected = nearness.eval()?.top_k(1, 5)?;
        assert_eq!(
            (values.to_vec()?, indices.to_vec()?),
            (expected.0.to_vec()?, expected.1.to_vec()?)
        );
        assert_eq!(work.launches.iter().filter(|kernel| kernel.starts_with("product")).count(), 3);
    }
    Ok(())
}
