//! One element on the host, of a type that is known only at run time.

use super::transfer::download;
use crate::term::Bytes;
use crate::term::{Storage, Term};
use crate::{Element, Result, floats};
use cluda_kernels::ir::{Family, Type};
use smallvec::smallvec;
use std::fmt::{self, Debug};
use std::ops::RangeInclusive;

/// An element's type and its bytes.
#[derive(Clone)]
pub(crate) struct Value {
    ty: Type,
    bytes: Bytes,
}

/// The values of an integer type.
pub(crate) fn integer_range(ty: Type) -> RangeInclusive<i128> {
    let count = 1i128 << (8 * ty.size());
    let lowest = if ty.family() == Family::Signed { -count / 2 } else { 0 };
    lowest..=lowest + count - 1
}

impl Value {
    pub(crate) fn of<T: Element>(value: T) -> Self {
        Self::from_bytes(T::TYPE, bytemuck::bytes_of(&value))
    }

    pub(crate) fn from_bytes(ty: Type, bytes: &[u8]) -> Self {
        Self { ty, bytes: Bytes::from_slice(bytes) }
    }

    /// Waits for the only element of some storage, and gives it.
    pub(crate) fn read(from: &Storage) -> Result<Self> {
        let mut bytes: Bytes = smallvec![0; from.ty().size()];
        download(from, &mut bytes).map(|()| Self { ty: from.ty(), bytes })
    }

    /// A number as an integer type, into which it wraps.
    pub(crate) fn integer(ty: Type, value: i128) -> Self {
        Self::from_bytes(ty, &value.to_le_bytes()[..ty.size()])
    }

    /// A real number as a float or a complex type, rounded if need be.
    fn inexact(ty: Type, value: f64) -> Self {
        let mut bytes = floats::to_bytes(ty.real(), value);
        bytes.resize(ty.size(), 0);
        Self { ty, bytes }
    }

    /// One, or true, in any type but a record.
    pub(crate) fn one(ty: Type) -> Self {
        match ty.family() {
            Family::Bool | Family::Signed | Family::Unsigned => Self::integer(ty, 1),
            _ => Self::inexact(ty, 1.0),
        }
    }

    /// The lowest value of an ordered type, which for floats is minus infinity.
    pub(super) fn lowest(ty: Type) -> Self {
        match ty.family() {
            Family::Bool => Self::of(false),
            Family::Signed | Family::Unsigned => Self::integer(ty, *integer_range(ty).start()),
            _ => Self::inexact(ty, f64::NEG_INFINITY),
        }
    }

    /// The highest value of an ordered type, which for floats is infinity.
    pub(super) fn highest(ty: Type) -> Self {
        match ty.family() {
            Family::Bool => Self::of(true),
            Family::Signed | Family::Unsigned => Self::integer(ty, *integer_range(ty).end()),
            _ => Self::inexact(ty, f64::INFINITY),
        }
    }

    pub(crate) fn ty(&self) -> Type {
        self.ty
    }

    /// The value of an integer, and None for any other type.
    pub(crate) fn to_i128(&self) -> Option<i128> {
        let fill = match self.ty.family() {
            Family::Signed => (*self.bytes.last()? as i8 >> 7) as u8,
            Family::Unsigned => 0,
            _ => return None,
        };
        let mut all = [fill; 16];
        all[..self.bytes.len()].copy_from_slice(&self.bytes);
        Some(i128::from_le_bytes(all))
    }

    /// The value of an integer or a real float, rounded if need be.
    pub(crate) fn to_f64(&self) -> f64 {
        self.to_i128()
            .map_or_else(|| floats::from_bytes(self.ty, &self.bytes), |whole| whole as f64)
    }

    pub(crate) fn into_term(self) -> Term {
        Term::from_bytes(self.ty, self.bytes)
    }
}

/// Prints it as its Rust type's `Debug` does.
impl Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nested = |ty, shape, offset| Nested { ty, shape, bytes: &self.bytes[offset..] };
        match self.ty {
            Type::Record(record) if record.is_vector => {
                let lanes = &record.fields[0];
                f.debug_tuple("Vector").field(&nested(lanes.ty, lanes.shape, 0)).finish()
            }
            Type::Record(record) => {
                let mut text = f.debug_struct(record.name);
                for field in record.fields {
                    text.field(field.name, &nested(field.ty, field.shape, field.offset));
                }
                text.finish()
            }
            Type::C32 | Type::C64 => {
                let part = self.ty.real();
                let [re, im] = [0, part.size()].map(|offset| nested(part, &[], offset));
                f.debug_struct("Complex").field("re", &re).field("im", &im).finish()
            }
            Type::Bool => (self.bytes[0] != 0).fmt(f),
            Type::F64 => self.to_f64().fmt(f),
            _ => match self.to_i128() {
                Some(whole) => whole.fmt(f),
                None => (self.to_f64() as f32).fmt(f),
            },
        }
    }
}

/// A field of a record, at the start of some bytes: an element, or nested arrays of them.
struct Nested<'a> {
    ty: Type,
    shape: &'static [usize],
    bytes: &'a [u8],
}

impl Debug for Nested<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ty, shape, bytes } = *self;
        let Some((&len, shape)) = shape.split_first() else {
            return Value::from_bytes(ty, &bytes[..ty.size()]).fmt(f);
        };
        let entries = bytes.chunks(ty.size() * shape.iter().product::<usize>()).take(len);
        f.debug_list().entries(entries.map(|bytes| Self { ty, shape, bytes })).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Complex, Vector, bf16, f16};

    crate::record! { struct Inner { r#type: Complex<f32>, lanes: Vector<i16, 4> } }
    crate::record! {
        struct Outer { inner: [Inner; 2], grid: [[f32; 3]; 2], half: f16, flag: bool, tiny: i8 }
    }

    #[test]
    fn a_value_prints_as_its_rust_type_does() {
        fn assert_same<T: Element>(value: T) {
            assert_eq!(format!("{:?}", Value::of(value)), format!("{value:?}"));
        }
        assert_same(i64::MIN);
        assert_same(u64::MAX);
        assert_same(0.1f32);
        assert_same(1e300);
        assert_same(f32::NAN);
        assert_same(bf16::from_f32(-0.1));
        assert_same(Complex::new(0.1, f64::NEG_INFINITY));
        let inner = |re| Inner { r#type: Complex::new(re, -0.0), lanes: Vector([1, -2, 3, -4]) };
        assert_same(Outer {
            inner: [inner(0.3), inner(1e-9)],
            grid: [[1.0, 2.0, 3.0], [4.0, 5.0, 6.5]],
            half: f16::from_f32(0.1),
            flag: true,
            tiny: -128,
        });
    }

    #[test]
    fn constants_have_the_bytes_of_rusts_own() {
        fn assert_same<T: Element>(one: T, extremes: [T; 2]) {
            let bytes = |value: Value| value.bytes;
            assert_eq!(bytes(Value::one(T::TYPE)), bytes(Value::of(one)));
            let own = [Value::lowest(T::TYPE), Value::highest(T::TYPE)];
            assert_eq!(own.map(bytes), extremes.map(Value::of).map(bytes));
        }
        assert_same(true, [false, true]);
        assert_same(1, [i8::MIN, i8::MAX]);
        assert_same(1, [i64::MIN, i64::MAX]);
        assert_same(1, [u64::MIN, u64::MAX]);
        assert_same(f16::ONE, [f16::NEG_INFINITY, f16::INFINITY]);
        assert_same(bf16::ONE, [bf16::NEG_INFINITY, bf16::INFINITY]);
        assert_same(1.0, [f64::NEG_INFINITY, f64::INFINITY]);
        assert_eq!(Value::one(Type::C32).bytes, Value::of(Complex::new(1.0f32, 0.0)).bytes);
    }
}
