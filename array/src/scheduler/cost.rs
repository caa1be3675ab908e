//! The cost model: the four estimates behind the scheduler's choices.
//!
//! All it knows of the device is its peak [`Rates`]. To weigh arithmetic against memory traffic,
//! the time of one load or store is expressed as the instructions that could have run in it:
//!
//! ```text
//! access_instructions = max(element_bytes, 4) × instructions_per_second / bytes_per_second
//! ```
//!
//! An H100 runs about 10 instructions in the time that it moves a byte, so an access to an `f32`
//! costs 40. An *instruction* is one operation on one element, as [`own_instructions`] counts them.
//! `repeats` is the average number of times that each point of a value is computed if all its uses
//! are fused.

use super::uses::Uses;
use crate::runtime::Step;
use crate::term::{Points, Primitive, Proxy, Term, in_order, own_instructions};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Rates;
use std::slice::from_ref;

/// The extra cost of a load at computed indices, which cannot be part of a vector load and needs an
/// offset of its own.
const GATHER_INSTRUCTIONS: usize = 12;
/// An access to a narrower element takes as long as one of this size.
const LEAST_ACCESS_BYTES: usize = 4;

/// The instructions that the device could run while one element goes to or from its memory.
fn access_instructions(ty: Type, rates: &Rates) -> f64 {
    rates.instructions_per_byte() * ty.size().max(LEAST_ACCESS_BYTES) as f64
}

/// Whether a shared elementwise value costs more to recompute for each use than to store once and
/// load. Both sides are in instructions for each point:
///
/// ```text
/// (repeats - 1) × instructions_per_point > 2 × access_instructions
/// ```
pub(super) fn is_cheaper_materialised(value: &Term, uses: &Uses<'_>, rates: &Rates) -> bool {
    let extra_repeats = uses.repeats() - 1.0;
    let store_and_load_instructions = 2.0 * access_instructions(value.ty(), rates);
    let is_gathered = uses.proxies.iter().any(|proxy| proxy.is_gather());
    let mut instructions_per_point = 0;
    // The count stops as soon as it is high enough to decide.
    extra_repeats > 0.0
        && in_order(from_ref(value)).any(|term| {
            instructions_per_point += own_instructions(term, rates);
            if is_gathered && term.layout().is_some() {
                instructions_per_point += GATHER_INSTRUCTIONS;
            }
            extra_repeats * instructions_per_point as f64 > store_and_load_instructions
        })
}

/// Whether a primitive costs no more to expand and recompute than to materialise, which takes a
/// pass over its inputs, and a store and a load of each result. Both sides are in instructions for
/// all the points:
///
/// ```text
/// (repeats - 1) × primitive_instructions ≤ (input_points + 2 × result_points) × access_instructions
/// ```
pub(super) fn is_cheaper_expanded(
    primitive: &dyn Primitive,
    inputs: &[Term],
    repeats: f64,
    rates: &Rates,
) -> bool {
    let points = |shape: &[usize]| shape.iter().product::<usize>() as f64;
    let (result_type, result_shape) = &primitive.results()[0];
    let accesses = points(&primitive.domain()) + 2.0 * points(result_shape);
    (repeats - 1.0) * primitive.instructions(inputs, rates)
        <= accesses * access_instructions(*result_type, rates)
}

/// The memory traffic that is avoided if a proxy's primitive leads a kernel whose epilogue runs at
/// `points`:
///
/// ```text
/// saved_bytes = (2 × result_points + reread_points) × element_bytes
/// ```
///
/// The results need no store and no load. An epilogue at the points of the primitive's input, as in
/// `x / sum(x)`, is also taken to save reading that input a second time.
pub(super) fn bytes_saved_by_leading(
    proxy: &Proxy,
    primitive: &dyn Primitive,
    points: &Points,
) -> usize {
    let reread_points = match points {
        Points::OfResults | Points::SplitAxes(_) => 0,
        Points::OfDomain => primitive.domain().iter().product(),
    };
    (2 * proxy.source_len() + reread_points).saturating_mul(proxy.source.ty().size())
}

/// The estimate by which whole schedules for one expression are compared:
///
/// ```text
/// seconds = Σ over steps (launch_seconds + traffic_bytes / bytes_per_second)
///         + primitive_instructions / instructions_per_second
/// ```
///
/// `primitive_instructions` counts a primitive once for each kernel that computes it, except where it is expanded into
/// a consumer.
pub(super) fn schedule_seconds(steps: &[Step], primitive_instructions: f64, rates: &Rates) -> f64 {
    let step_seconds = |step: &Step| {
        rates.launch_seconds + step.plan.traffic_bytes as f64 / rates.bytes_per_second
    };
    let arithmetic_seconds = primitive_instructions / rates.instructions_per_second;
    steps.iter().map(step_seconds).sum::<f64>() + arithmetic_seconds
}
