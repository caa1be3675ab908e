//! Floats of a type that is known only at run time. Each is held in an `f64`, which has all their values.

use cluda_kernels::ir::Type;
use half::{bf16, f16};
use smallvec::SmallVec;

/// The value of a float type that is nearest to a number.
#[inline]
pub(crate) fn nearest(ty: Type, value: f64) -> f64 {
    match ty {
        Type::F16 => f16::from_f64(value).into(),
        Type::Bf16 => bf16::from_f64(value).into(),
        Type::F32 => f64::from(value as f32),
        _ => value,
    }
}

/// Replaces each number with its [`nearest`].
pub(crate) fn round_all(ty: Type, values: &mut [f64]) {
    match ty {
        Type::F32 => values.iter_mut().for_each(|value| *value = f64::from(*value as f32)),
        _ => values.iter_mut().for_each(|value| *value = nearest(ty, *value)),
    }
}

/// The value of a float type that comes before a finite one.
pub(crate) fn next_down(ty: Type, value: f64) -> f64 {
    const SIGN: u16 = 0x8000;
    let step = |bits: u16| if value > 0.0 { bits - 1 } else { (bits | SIGN) + 1 };
    match ty {
        Type::F16 => f16::from_bits(step(f16::from_f64(value).to_bits())).into(),
        Type::Bf16 => bf16::from_bits(step(bf16::from_f64(value).to_bits())).into(),
        Type::F32 => (value as f32).next_down().into(),
        _ => value.next_down(),
    }
}

/// The least positive `f32` or `f64` that has all its digits.
pub(crate) fn least_normal(ty: Type) -> f64 {
    if ty == Type::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
}

/// The bytes of the value of a real float type that is [`nearest`] to a number.
pub(crate) fn to_bytes(ty: Type, value: f64) -> SmallVec<[u8; 16]> {
    match ty {
        Type::F16 => f16::from_f64(value).to_le_bytes()[..].into(),
        Type::Bf16 => bf16::from_f64(value).to_le_bytes()[..].into(),
        Type::F32 => (value as f32).to_le_bytes()[..].into(),
        _ => value.to_le_bytes()[..].into(),
    }
}

/// The value in the bytes of a real float type.
pub(crate) fn from_bytes(ty: Type, bytes: &[u8]) -> f64 {
    match ty {
        Type::F16 => bytemuck::pod_read_unaligned::<f16>(bytes).into(),
        Type::Bf16 => bytemuck::pod_read_unaligned::<bf16>(bytes).into(),
        Type::F32 => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
        _ => bytemuck::pod_read_unaligned(bytes),
    }
}
