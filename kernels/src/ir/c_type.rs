//! Types as users' C names them.

use super::types::{Family, Type};
use super::vector::vector;

/// A C type, as far as it matters for passing arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CType {
    /// Some elements of a type that Rust has too: one, or a vector's.
    Known {
        /// Its name in C.
        name: String,
        /// The type of its elements.
        ty: Type,
        /// How many there are.
        lanes: usize,
    },
    /// A struct that only the program declares.
    Opaque {
        /// Its size in bytes.
        size: usize,
    },
    /// `void`, or a type about which nothing could be learned.
    Any,
}

impl CType {
    pub(crate) fn known(name: &str, ty: Type, lanes: usize) -> Self {
        Self::Known { name: name.into(), ty, lanes }
    }

    /// A scalar or a vector, by one of its usual names.
    pub fn built_in(name: &str) -> Option<Self> {
        SCALARS.iter().find_map(|&(base, ty, _, aliases)| match name.strip_prefix(base) {
            _ if aliases.contains(&name) => Some(Self::known(name, ty, 1)),
            Some("") => Some(Self::known(name, ty, 1)),
            Some(lanes @ ("2" | "3" | "4" | "8" | "16")) => {
                Some(Self::known(name, ty, lanes.parse().ok()?))
            }
            _ => None,
        })
    }

    /// Whether values of a Rust type can be passed as this, or through a pointer to it.
    pub fn accepts(&self, given: Type, by_pointer: bool) -> bool {
        match *self {
            Self::Any => true,
            Self::Opaque { size } => {
                given.size() == size
                    && !matches!(given.family(), Family::Signed | Family::Unsigned | Family::Float)
            }
            Self::Known { ty, lanes: 2, .. } if given.family() == Family::Complex => {
                given.real() == ty
            }
            Self::Known { ty, lanes, .. } if lanes > 1 => {
                (by_pointer && given == ty) || vector(ty, lanes).map(Type::Record) == Some(given)
            }
            // C has no type for `bf16` or, portably, for `bool`, and plain `char` has either sign.
            Self::Known { ty, ref name, .. } => match given {
                Type::Bool => ty.size() == 1 && ty.family() != Family::Record,
                Type::Bf16 => ty == Type::U16,
                Type::U8 if name == "char" => true,
                _ => given == ty,
            },
        }
    }

    /// The alignment that a pointer to it needs beyond that of its elements.
    pub fn alignment(&self) -> usize {
        match *self {
            Self::Known { ty, lanes, .. } if lanes > 1 => (ty.size() * lanes).next_power_of_two(),
            _ => 1,
        }
    }
}

impl std::fmt::Display for CType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Known { name, .. } => f.write_str(name),
            Self::Opaque { size } => write!(f, "a struct of {size} bytes"),
            Self::Any => f.write_str("void"),
        }
    }
}

/// The scalar types: OpenCL's name, CUDA's spellings, and other names in the vocabulary.
pub(crate) const SCALARS: [(&str, Type, &[&str], &[&str]); 13] = [
    ("char", Type::I8, &["char"], &[]),
    ("signed char", Type::I8, &["signed char"], &["ga_byte", "int8_t"]),
    ("uchar", Type::U8, &["unsigned char"], &["ga_ubyte", "ga_bool", "uint8_t"]),
    ("short", Type::I16, &["short"], &["ga_short", "int16_t"]),
    ("ushort", Type::U16, &["unsigned short"], &["ga_ushort", "uint16_t"]),
    ("int", Type::I32, &["int"], &["ga_int", "int32_t"]),
    ("uint", Type::U32, &["unsigned"], &["ga_uint", "uint32_t"]),
    ("long", Type::I64, &["long long", "long"], &["ga_long", "ga_ssize", "int64_t"]),
    (
        "ulong",
        Type::U64,
        &["unsigned long long", "unsigned long"],
        &["ga_ulong", "ga_size", "SIZE_T", "VSIZE_T", "size_t", "uint64_t"],
    ),
    ("float", Type::F32, &["float"], &["ga_float"]),
    ("double", Type::F64, &["double"], &["ga_double"]),
    ("bool", Type::Bool, &["bool"], &[]),
    ("half", Type::F16, &[], &["ga_half"]),
];
