//! `concatenate` and `stack` of many parts.

use super::prelude::*;
use ndarray::Axis;

cases! {
    Shapes: [many_small_arrays_share_launches],
    Device: [thin_parts_are_one_launch, views_expressions_and_empty_parts_keep_their_places],
}

fn many_small_arrays_share_launches(device: &Device) -> Outcome {
    for rows in [1, 3] {
        let lengths = random(200, |rng| rng.usize(1..700));
        let part = |&len: &usize| random_array(device, &[rows, len], |rng| rng.u16(..));
        let (hosts, parts): (Vec<_>, Vec<_>) = lengths.iter().map(part).unzip();
        let (joined, work) = work_of(|| cluda::concatenate(1, &parts))?;
        assert!(work.launches.len() <= 7, "{work:?}");
        let expected =
            ndarray::concatenate(Axis(1), &Vec::from_iter(hosts.iter().map(|host| host.view())))?;
        assert_holds(&joined, expected.iter().copied(), rows);
    }
    Ok(())
}

fn thin_parts_are_one_launch(device: &Device) -> Outcome {
    let x = Array::arange(device, 0..2_000_003)?;
    let from = |first: usize| x.slice(s![first..first + 2_000_001]);
    let (of_arrays, work) = work_of(|| cluda::stack(1, [from(2)?, from(0)?, from(1)?]))?;
    assert_eq!(work.launches.len(), 1);
    assert_holds(&of_arrays, (0..2_000_001).flat_map(|k| [k + 2, k, k + 1]), "arrays");
    let (of_expressions, work) = work_of(|| cluda::stack(1, [&x + 1, -&x]))?;
    assert_eq!(work.launches.len(), 1);
    assert_holds(&of_expressions, (0..2_000_003).flat_map(|k| [k + 1, -k]), "expressions");
    Ok(())
}

fn views_expressions_and_empty_parts_keep_their_places(device: &Device) -> Outcome {
    let x = Array::arange(device, 0..4)?.into_shape([2, 2])?;
    let none = Array::<i32>::zeros(device, [2, 0])?;
    let row = x.slice(s![1])?;
    let parts: [Expr<'_, i32>; 8] = [
        (&x).into(),
        (&none).into(),
        (&x).into(),
        x.t().into(),
        &x * 10,
        x.over(1).sum(),
        row.broadcast([2, 2])?.into(),
        (&x).into(),
    ];
    let expected =
        [[0, 1, 0, 1, 0, 2, 0, 10, 1, 2, 3, 0, 1], [2, 3, 2, 3, 1, 3, 20, 30, 5, 2, 3, 2, 3]];
    assert_holds(&cluda::concatenate(1, parts)?, expected.concat(), "mixed");
    Ok(())
}
