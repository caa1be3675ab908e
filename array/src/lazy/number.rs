//! Numbers on the host, before they have an element type.

use crate::floats;
use crate::ops::value::Value;
use crate::term::{Bytes, Term};
use cluda_kernels::ir::{Family, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    Integer(i128),
    Real(f64),
    Complex(f64, f64),
}

impl Number {
    /// The element in some bytes.
    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Self {
        match ty.family() {
            Family::Bool => Self::Bool(bytes[0] != 0),
            Family::Complex => {
                let (re, im) = bytes.split_at(ty.real().size());
                Self::Complex(floats::from_bytes(ty.real(), re), floats::from_bytes(ty.real(), im))
            }
            _ => {
                let value = Value::from_bytes(ty, bytes);
                value.to_i128().map_or_else(|| Self::Real(value.to_f64()), Self::Integer)
            }
        }
    }

    /// The bytes of the nearest element of a type. An integer wraps, and a real type drops an imaginary part.
    pub(super) fn to_bytes(self, ty: Type) -> Bytes {
        let (whole, re, im) = match self {
            Self::Bool(value) => (value.into(), u8::from(value).into(), 0.0),
            Self::Integer(value) => (value, value as f64, 0.0),
            Self::Real(value) => (value as i128, value, 0.0),
            Self::Complex(re, im) => (re as i128, re, im),
        };
        match ty.family() {
            Family::Bool => Bytes::from_slice(&[u8::from(re != 0.0 || im != 0.0)]),
            Family::Signed | Family::Unsigned => {
                Bytes::from_slice(&whole.to_le_bytes()[..ty.size()])
            }
            Family::Complex => {
                [re, im].into_iter().flat_map(|part| floats::to_bytes(ty.real(), part)).collect()
            }
            _ => floats::to_bytes(ty, re),
        }
    }

    pub(super) fn to_term(self, ty: Type) -> Term {
        Term::from_bytes(ty, self.to_bytes(ty))
    }
}
