//! Einstein summation, traces, and the outer, cross and Kronecker products. NumPy is the oracle, and integers make it exact.

use super::prelude::*;
use cluda::linalg::{cross, kron, outer, trace};
use cluda::{Complex, einsum};

cases! {
    Device: [
        einsum_agrees_with_numpy,
        einsum_contracts_in_a_cheap_order,
        einsum_takes_expressions_and_placeholders,
        wrong_subscripts_are_errors_that_say_why,
        traces_and_small_products_agree_with_numpy,
    ],
    Device(Full): [random_contractions_agree_with_numpy],
}

/// Twins in which `of(2, 3)` is the same array as [`of`] gives for that shape.
fn twins() -> Twins {
    let of = "of = lambda *shape: (arange(prod(shape, dtype=int)) * 7 % 11 - 5).astype(int32).reshape(shape)";
    Twins::new(NumPy::new().defining(of))
}

fn of(device: &Device, shape: &[usize]) -> cluda::Result<Array<i32>> {
    let values = (0..shape.iter().product::<usize>() as i32).map(|at| at * 7 % 11 - 5);
    Array::from_slice(device, &Vec::from_iter(values))?.into_shape(shape)
}

fn compare(twins: &mut Twins, device: &Device, subscripts: &str, shapes: &[&[usize]]) -> Outcome {
    let operands = shapes.iter().map(|shape| of(device, shape)).collect::<Result<Vec<_>, _>>()?;
    let python = format!("einsum({subscripts:?}, *(of(*shape) for shape in {shapes:?}))");
    twins.equal(einsum(subscripts, &operands), python);
    Ok(())
}

fn einsum_agrees_with_numpy(device: &Device) -> Outcome {
    let mut twins = twins();
    let cases: [(&str, &[&[usize]]); 16] = [
        ("ij,jk", &[&[20, 17], &[17, 33]]),
        ("bij, bjk, kl -> lbi", &[&[3, 20, 17], &[3, 17, 33], &[33, 2]]),
        ("jB", &[&[2, 3]]),
        ("ii", &[&[4, 4]]),
        ("iji,j->ij", &[&[3, 2, 3], &[2]]),
        ("iii->i", &[&[3, 3, 3]]),
        ("ij,k->", &[&[2, 3], &[4]]),
        ("i,j", &[&[2], &[3]]),
        (",i", &[&[], &[3]]),
        ("i,i,i", &[&[5], &[5], &[5]]),
        ("...ij,...jk", &[&[2, 1, 3, 4], &[5, 4, 3]]),
        ("i...j,j->...i", &[&[2, 3, 4, 5], &[5]]),
        ("ij,jk->ik", &[&[2, 1], &[3, 4]]),
        ("ij,jk->ik", &[&[2, 0], &[0, 4]]),
        ("ij,j->ij", &[&[0, 3], &[3]]),
        ("abcd,dbe->eca", &[&[5, 4, 6, 7], &[7, 4, 19]]),
    ];
    for (subscripts, shapes) in cases {
        compare(&mut twins, device, subscripts, shapes)?;
    }
    // More operands than the search takes.
    compare(&mut twins, device, "ab,bc,cd,de,ef,fg,gh,hi,ij,ja", &[&[2, 2][..]; 10])?;
    twins.check();
    Ok(())
}

fn random_contractions_agree_with_numpy(device: &Device) -> Outcome {
    const AXES: [(char, usize); 5] = [('a', 2), ('b', 3), ('c', 1), ('d', 4), ('e', 13)];
    let (mut twins, mut rng) = (twins(), fastrand::Rng::with_seed(5));
    for _ in 0..25 {
        let mut operand = |rank| Vec::from_iter((0..rank).map(|_| AXES[rng.usize(..AXES.len())]));
        let operands = [operand(3), operand(2), operand(4)];
        let is_used = |axis: &(char, usize)| operands.iter().flatten().any(|own| own == axis);
        let mut result =
            Vec::from_iter(AXES.into_iter().filter(|axis| is_used(axis) && rng.bool()));
        rng.shuffle(&mut result);
        let letters = |axes: &Vec<(char, usize)>| String::from_iter(axes.iter().map(|axis| axis.0));
        let subscripts =
            format!("{}->{}", operands.each_ref().map(letters).join(","), letters(&result));
        let shapes = operands.map(|axes| Vec::from_iter(axes.iter().map(|axis| axis.1)));
        compare(&mut twins, device, &subscripts, &shapes.each_ref().map(|shape| &shape[..]))?;
    }
    twins.check();
    Ok(())
}

fn einsum_contracts_in_a_cheap_order(device: &Device) -> Outcome {
    let (matrix, thin) = (Array::<f32>::ones(device, [600, 600])?, Array::ones(device, [600, 16])?);
    let plan = einsum("ij,jk,kl", [&matrix, &matrix, &thin]).explain()?;
    assert!(
        plan.peak_bytes() < size_of::<f32>() * matrix.len(),
        "no square product is stored:\n{plan}"
    );
    Ok(())
}

fn einsum_takes_expressions_and_placeholders(device: &Device) -> Outcome {
    let (mut twins, mut x) = (twins(), of(device, &[14, 14])?);
    let z = x.cast::<f64>().with_im(x.t().cast::<f64>());
    let squared: Expr<'_, Complex<f64>> = einsum("ij,ki->jk", [z.conj(), z.flip(0)]);
    twins.equal(
        squared,
        "(lambda z: einsum('ij,ki->jk', z.conj(), z[::-1]))(of(14, 14) + 1j * of(14, 14).T)",
    );
    drop(z);
    x.update(|x| einsum("ij,kj->ki", [x, x]) + einsum("ji", [x]) + trace(x))?;
    twins.equal(&x, "(lambda x: x @ x.T + x.T + trace(x, dtype=int32))(of(14, 14))");
    twins.check();
    Ok(())
}

fn wrong_subscripts_are_errors_that_say_why(device: &Device) -> Outcome {
    let x = of(device, &[2, 3])?;
    assert_error!(einsum("ij,jk", [&x]).eval(), Invalid, "for 2 operands, not 1");
    assert_error!(einsum::<i32>("", [&x; 0]).eval(), Invalid, "for 1 operands, not 0");
    assert_error!(einsum("i", [&x]).eval(), Shape, "operand 0 has 2 axes");
    assert_error!(einsum("...ijk", [&x]).eval(), Shape, "operand 0 has 2 axes");
    assert_error!(einsum("ié", [&x]).eval(), Invalid, "has 'é'");
    assert_error!(einsum("...i...", [&x]).eval(), Invalid, "has '.'");
    assert_error!(einsum("ij->k", [&x]).eval(), Invalid, "the result's axis `k`");
    assert_error!(einsum("ij->ii", [&x]).eval(), Invalid, "the axis `i` twice");
    assert_error!(einsum("...j->j", [&x]).eval(), Shape, "needs `...`");
    assert_error!(einsum("ii", [&x]).eval(), Shape, "no diagonal");
    assert_error!(
        einsum("ij,jk", [&x, &x]).eval(),
        Shape,
        "`j` has the length 3 in one operand, and 2"
    );
    assert_error!(trace(x.slice(s![0])?).eval(), Shape, "two axes");
    assert_error!(outer(&x, 2).eval(), Shape, "scalar");
    assert_error!(cross(&x, x.t()).eval(), Shape, "a last axis of 3");
    Ok(())
}

fn traces_and_small_products_agree_with_numpy(device: &Device) -> Outcome {
    let (mut twins, of) = (twins(), |shape: &[usize]| of(device, shape));
    twins.equal(trace(of(&[4, 5, 3])?), "linalg.trace(of(4, 5, 3))");
    twins.equal(trace(of(&[2, 0, 3])?), "linalg.trace(of(2, 0, 3))");
    twins.equal(outer(of(&[2, 3])?, of(&[4])?), "of(2, 3)[:, :, None] * of(4)");
    twins.equal(cross(of(&[4, 1, 3])?, of(&[3, 5])?.t()), "cross(of(4, 1, 3), of(3, 5).T)");
    twins.equal(kron(of(&[2, 3])?, of(&[4, 2, 5])?), "kron(of(2, 3), of(4, 2, 5))");
    twins.equal(kron(of(&[2, 0])?, of(&[])?), "kron(of(2, 0), of())");
    twins.check();
    assert_eq!(kron(of(&[20, 30])?, of(&[4, 5])?).explain()?.launches(), 1);
    Ok(())
}
