//! The classes of element types, as values that can be checked at run time.

use cluda_kernels::ir::Type::{self, *};
use std::fmt;

/// A set of element types. Each but the last two has the types that implement the public trait of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Class {
    Element = u32::MAX,
    Scalar = BOOL | INTEGERS | FLOATS | COMPLEX,
    Ordered = BOOL | INTEGERS | FLOATS,
    Number = INTEGERS | FLOATS | COMPLEX,
    Real = INTEGERS | FLOATS,
    Bits = BOOL | INTEGERS,
    Integer = INTEGERS,
    Inexact = FLOATS | COMPLEX,
    Float = FLOATS,
    Mask = BOOL,
    /// The floats that can be the parts of a complex number.
    WideFloat = WIDE_FLOATS,
    /// Those, and their complex numbers.
    WideInexact = WIDE_FLOATS | COMPLEX,
}

const BOOL: u32 = bits(&[Bool]);
/// Operations pass each other coordinates as indices, so those count as integers too.
const INTEGERS: u32 = bits(&[U8, U16, U32, U64, I8, I16, I32, I64, Index]);
const WIDE_FLOATS: u32 = bits(&[F32, F64]);
const FLOATS: u32 = bits(&[F16, Bf16]) | WIDE_FLOATS;
const COMPLEX: u32 = bits(&[C32, C64]);

/// A bit for each of some types, at its number.
const fn bits(types: &[Type]) -> u32 {
    match types {
        [first, rest @ ..] => 1 << first.number() | bits(rest),
        [] => 0,
    }
}

impl Class {
    #[inline]
    pub(crate) fn contains(self, ty: Type) -> bool {
        self as u32 >> ty.number() & 1 == 1
    }
}

/// Its types, as they follow "takes" in an error.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Element => "any type",
            Self::Scalar => "bool, integers, floats or complex numbers",
            Self::Ordered => "bool, integers or floats",
            Self::Number => "integers, floats or complex numbers",
            Self::Real => "integers or floats",
            Self::Bits => "bool or integers",
            Self::Integer => "integers",
            Self::Inexact => "floats or complex numbers",
            Self::Float => "floats",
            Self::Mask => "bool",
            Self::WideFloat => "f32 or f64",
            Self::WideInexact => "f32, f64 or their complex numbers",
        })
    }
}
