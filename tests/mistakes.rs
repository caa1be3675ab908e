//! Mistakes that new users make, for `conformance/cases/compile_errors.rs`. This file is not meant to compile.
//!
//! A line with `//~ TEXT` must give an error that has the text, and one with `//~ not TEXT` an error that lacks it. Any other
//! line must compile. The texts are cluda's own sentences or rustc's error codes, since rustc's wording may change.

use cluda::solver::ConjugateGradients;
use cluda::{Result, prelude::*};

fn copying(x: &Array<f32>, owned: Array<f32>) {
    let _ = owned.clone(); //~ E0599 //~ try_clone //~ not cast
    let _ = x + &x.clone();
}

fn references_to_references(x: &Array<f32>, terms: &[&Array<f32>], views: &[&ArrayView<f32>]) {
    let _: Expr<f32> = terms.iter().map(|term| term * 0.5 + 2.0 * term - x * term).sum();
    let _ = terms.iter().map(|term| x.maximum(term) - term.exp());
    let _ = cluda::stack(0, terms);
    let _ = views.iter().map(|view| x + view); //~ a reference to a reference
}

fn a_mutable_reference(x: &mut Array<f32>, y: &mut Array<f32>) {
    let _ = y.assign(x); //~ as in `&*x`
    let _ = y.assign(&x); //~ as in `&*x`
    let _ = x * 2.0; //~ E0369
}

fn an_owned_array(x: Array<f32>, out: Array<f32>) {
    let _ = x.sum_into(0, out); //~ E0277 //~ not cast
}

fn a_moved_array(x: Array<f32>) {
    let _doubled = x * 2.0;
    let _ = x.sum(); //~ E0382
}

fn mixed_types(x: &Array<f32>, wide: &Array<f64>, owned: Array<f32>, other: Array<f32>, out: &mut Array<f32>) {
    let _ = x + wide; //~ is not an array, an expression or a scalar of `f32` //~ `.cast::<f32>()`
    let _ = out.assign(wide.exp()); //~ `.cast::<f32>()`
    let _ = owned + wide; //~ E0277
    let _ = x * 2; //~ floats need `2.0`
    let _ = x.gt(0); //~ floats need `2.0`
    let _ = other * 2; //~ E0277
    let _ = 2 * x; //~ E0277
    let _ = 2.0f64 * x; //~ E0277
    let _ = (x, x.sum()).eval(); //~ E0599
}

fn a_forgotten_question_mark(x: &Array<f32>, out: &mut Array<f32>) {
    let _ = x - x.mean(); //~ if it is a `Result`, add `?`
    let _ = out.assign(x.slice(s![1..])); //~ if it is a `Result`, add `?`
    let _ = cluda::stack(0, [x.flip(0)]); //~ if it is a `Result`, add `?`
    let _ = x.sum().item(); //~ E0599
}

fn the_wrong_class(device: &Device, n: &Array<i32>, x: &Array<f32>, mask: &Array<bool>) {
    let _ = n.sqrt(); //~ needs floats or complex numbers, not `i32` //~ `.cast::<f32>()`
    let _ = n.mean(); //~ needs floats or complex numbers, not `i32`
    let _ = n.floor(); //~ needs real floats, not `i32`
    let _ = x.take(0, x); //~ needs integers, not `f32`
    let _ = mask.sum(); //~ needs numbers, not `bool`
    let _ = n.if_else(1, 2); //~ needs a mask of `bool`, not `i32`
    let _ = x.fft(0).max(); //~ needs elements that have an order
    let _ = Array::from_slice(device, &[1usize]); //~ an array cannot hold `usize`
    let _ = Array::<usize>::zeros(device, [1]); //~ Element
    let _ = n.cast::<usize>(); //~ numbers of a fixed size, not `usize`
}

fn a_dropped_temporary(x: &Array<f32>) -> Result<f32> {
    let root = x.sum()?.sqrt(); //~ E0716
    root.item()
}

fn temporaries_that_need_no_binding(x: &Array<f32>) -> Result<Array<f32>> {
    let shares = x / x.sum()?;
    let clipped = x.flip(0)?.abs().minimum(x.mean()?);
    (shares + clipped).eval()
}

fn a_dense_matrix_as_an_operator(b: &Array<f32>, x: &mut Array<f32>, dense: &Array<f32>) {
    let _ = ConjugateGradients::new(1e-6).solve(dense, b, x); //~ is not a linear operator //~ `solve_fn`
}

struct Undeclared {
    x: Array<f32>,
}

fn a_struct_as_a_state(state: Undeclared, x: Array<f32>) {
    let _ = Replay::record(state, |_| Ok(())); //~ cannot be part of a replay's state //~ `cluda::replay_state!`
    let _ = Replay::record((x, 0.5f32), |_| Ok(())); //~ `f32` cannot be part of a replay's state
}

cluda::replay_state! { struct Timed { x: Array<f32>, time: f32 } struct TimedViews; } //~ `f32` cannot be part of a replay's state

cluda::replay_state! { struct Pair { now: Array<f32>, next: Array<f32> } struct PairViews; }

fn replacing_an_array_of_a_state(mut replay: Replay<Pair>, other: Array<f32>) {
    replay.views().now = other; //~ E0308
}

fn a_borrowed_state(mut state: Pair) -> Result<()> {
    Replay::record(&mut state, |mut pair| pair.next.assign(&pair.now))?.run(1)
}
