//! The table of tensor cores' instructions, and which of them a problem can use on a target.

use super::finished_sum_type;
use crate::ir::Type::{self, Bf16, F16, F32, F64};
use crate::plan::ProductForm::{self, Mma, Registers, Wgmma};
use crate::plan::Target;
use std::ops::RangeInclusive;

/// An instruction that a multiply core is built on.
#[derive(Clone, Debug)]
pub(super) struct Instruction {
    pub(super) form: ProductForm,
    /// The type of the factors' real parts in memory.
    scalar: Type,
    /// The PTX type that the instruction multiplies them as. It is empty without tensor cores.
    pub(super) operand: &'static str,
    /// The type of its accumulators.
    pub(super) sum: Type,
    /// The `k` of its shape: the products that it adds to each sum.
    pub(super) depth: usize,
    /// The throughput of a compute unit, in real multiply-adds.
    pub(super) products_per_cycle: usize,
    /// The compute capabilities on which it is worth using.
    capabilities: RangeInclusive<u32>,
}

impl Instruction {
    /// The values of K in one k-step of the core. `cores/mma.cl` makes a k-step of two of Ampere's shallow `f64` instructions.
    pub(super) fn k_step_depth(&self) -> usize {
        if self.form == Mma { self.depth.max(8) } else { self.depth }
    }
}

macro_rules! instructions {
    ($($form:ident, $scalar:ident as $operand:literal into $sum:ident, $depth:literal, $rate:literal, $capabilities:expr;)*) => {
        static TENSOR_CORES: &[Instruction] = &[$(Instruction {
            form: $form, scalar: $scalar, operand: $operand, sum: $sum, depth: $depth, products_per_cycle: $rate, capabilities: $capabilities,
        }),*];
    };
}

instructions! {
    // Form, types, depth, products per cycle, compute capabilities. The best form comes first.
    Wgmma, F16 as "f16" into F32, 16, 2048, 90..=90;
    Wgmma, Bf16 as "bf16" into F32, 16, 2048, 90..=90;
    Wgmma, F32 as "tf32" into F32, 8, 1024, 90..=90;
    Mma, F16 as "f16" into F32, 16, 1024, 80..=u32::MAX;
    Mma, Bf16 as "bf16" into F32, 16, 1024, 80..=u32::MAX;
    Mma, F32 as "tf32" into F32, 8, 512, 80..=u32::MAX;
    // These need a GPU that is fast at `f64`. Hopper's `f64` tensor cores are faster even than its plain `f32`
    // arithmetic, so there an `f32` product without TF32 is widened and run on them.
    Mma, F64 as "f64" into F64, 4, 64, 80..=80;
    Mma, F64 as "f64" into F64, 8, 128, 90..=100;
    Mma, F32 as "f64" into F64, 8, 128, 90..=90;
}

/// The instructions to choose among: the tensor cores' if any suit, and else plain multiply-adds. If the target forces a form,
/// only the best form that suits is kept.
pub(super) fn usable(ty: Type, allows_tf32: bool, target: &Target) -> Vec<Instruction> {
    let scalar = ty.real();
    let is_usable = |instruction: &&Instruction| {
        instruction.scalar == scalar
            && instruction.form <= target.product_form
            && target.ptx.is_some_and(|own| instruction.capabilities.contains(&own))
            && (instruction.operand != "tf32" || allows_tf32)
            && (instruction.operand != "f64" || !target.is_slow_at_f64)
            // `wgmma` reads local memory itself, and cannot separate a complex element's parts.
            && (instruction.form != Wgmma || ty == scalar)
    };
    let mut usable = Vec::from_iter(TENSOR_CORES.iter().filter(is_usable).cloned());
    if let Some(best) = usable.first().map(|best| best.form).filter(|_| target.forces_product_form)
    {
        usable.retain(|instruction| instruction.form == best);
    }
    if usable.is_empty() {
        let sum = finished_sum_type(ty);
        let products_per_cycle = match sum {
            F64 if target.is_slow_at_f64 => 2,
            _ if sum.size() == 8 => 32,
            _ => 96,
        };
        usable.push(Instruction {
            form: Registers,
            scalar,
            operand: "",
            sum,
            depth: 4,
            products_per_cycle,
            capabilities: 0..=0,
        });
    }
    usable
}
