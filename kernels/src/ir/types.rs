//! The types of values in kernels.

use std::hash::{Hash, Hasher};

/// Types that share their arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Family {
    Bool,
    Signed,
    Unsigned,
    /// 16-bit floats, which are only stored and converted.
    Half,
    Float,
    Complex,
    /// Structs, which are only moved.
    Record,
}

macro_rules! types {
    ($($(#[$doc:meta])* $variant:ident: $name:literal, $c:literal, $size:literal, $family:ident;)*) => {
        /// The type of a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Type { $($(#[$doc])* $variant,)* Record(&'static Record) }

        impl Type {
            /// A short name, which can end an identifier.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* Self::Record(record) => record.name }
            }

            /// The type in generated CLUDA.
            pub fn c_name(self) -> &'static str {
                match self { $(Self::$variant => $c,)* Self::Record(record) => record.c_name }
            }

            /// A number that no other type has, except that all records share one.
            #[inline]
            pub const fn number(self) -> u8 {
                enum Row { $($variant,)* Record }
                match self { $(Self::$variant => Row::$variant as u8,)* Self::Record(_) => Row::Record as u8 }
            }

            /// The size in bytes.
            pub fn size(self) -> usize {
                match self { $(Self::$variant => $size,)* Self::Record(record) => record.size }
            }

            /// The arithmetic that it has.
            pub fn family(self) -> Family {
                match self { $(Self::$variant => Family::$family,)* Self::Record(_) => Family::Record }
            }
        }
    };
}

types! {
    Bool: "bool", "uchar", 1, Bool;
    U8: "u8", "uchar", 1, Unsigned;
    U16: "u16", "ushort", 2, Unsigned;
    U32: "u32", "uint", 4, Unsigned;
    U64: "u64", "ga_ulong", 8, Unsigned;
    I8: "i8", "signed char", 1, Signed;
    I16: "i16", "short", 2, Signed;
    I32: "i32", "int", 4, Signed;
    I64: "i64", "ga_long", 8, Signed;
    F16: "f16", "ga_half", 2, Half;
    Bf16: "bf16", "ushort", 2, Half;
    F32: "f32", "float", 4, Float;
    F64: "f64", "double", 8, Float;
    C32: "c32", "float2", 8, Complex;
    C64: "c64", "double2", 16, Complex;
    /// An offset or a coordinate: 32 bits where the job allows, else 64. Never stored in memory.
    Index: "index", "index_t", 8, Signed;
}

impl Type {
    /// The type of a complex number's parts, and otherwise the type itself.
    pub fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            other => other,
        }
    }

    /// The complex type that holds a float or a complex number of this type.
    pub fn complex(self) -> Self {
        if self.needs_fp64() { Self::C64 } else { Self::C32 }
    }

    /// The type in which arithmetic on this one is done.
    pub fn computed(self) -> Self {
        if self.family() == Family::Half { Self::F32 } else { self }
    }

    /// Whether it is `bool` or has one within, so that not all bytes are a value of it.
    pub fn holds_bool(self) -> bool {
        match self {
            Self::Record(record) => record.fields.iter().any(|field| field.ty.holds_bool()),
            _ => self == Self::Bool,
        }
    }

    /// Whether a device needs `f64` to handle it.
    pub fn needs_fp64(self) -> bool {
        match self {
            Self::Record(record) => record.fields.iter().any(|field| field.ty.needs_fp64()),
            _ => self.real() == Self::F64,
        }
    }

    /// The letter in the names of the type's atomic operations, for one of 32 or 64 bits.
    pub(crate) fn atomic_letter(self) -> &'static str {
        match self {
            Self::I32 => "i",
            Self::U32 => "I",
            Self::I64 => "l",
            Self::U64 => "L",
            Self::F32 => "f",
            Self::F64 => "d",
            other => unreachable!("{} is widened before it is added atomically", other.name()),
        }
    }

    /// The type in which an integer wraps. It is at least `uint`, which C does not promote to `int`.
    pub(crate) fn c_unsigned(self) -> &'static str {
        match self {
            Self::Index => "uindex_t",
            Self::U64 | Self::I64 => "ga_ulong",
            _ => "uint",
        }
    }
}

/// A `repr(C)` struct with no padding, which is declared in Rust and used in kernels.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its name in generated C, which no keyword, macro or other type has.
    pub c_name: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// Its fields, in order.
    pub fields: &'static [Field],
    /// Whether it stands for one of C's vectors, such as `float4`. Its one field is then an array of the lanes.
    pub is_vector: bool,
}

/// One field of a [`Record`].
#[derive(Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name.
    pub name: &'static str,
    /// Where it starts, in bytes.
    pub offset: usize,
    /// Its type, or that of its elements.
    pub ty: Type,
    /// Its lengths if it is an array, outermost first, and otherwise empty.
    pub shape: &'static [usize],
}

impl Hash for Record {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.size, self.fields.len()).hash(state);
    }
}

/// The records that are among some types or nested in them. Each comes once, after the records that it contains, which
/// is the order in which C must declare them.
pub fn records_in(types: impl IntoIterator<Item = Type>) -> Vec<&'static Record> {
    fn add(ty: Type, found: &mut Vec<&'static Record>) {
        if let Type::Record(record) = ty
            && !found.contains(&record)
        {
            for field in record.fields {
                add(field.ty, found);
            }
            found.push(record);
        }
    }
    let mut found = Vec::new();
    for ty in types {
        add(ty, &mut found);
    }
    found
}
