//! The types that users' C declares its parameters with, and which Rust types may be passed for each.

use super::types::{Family, Type};
use super::vector::vector;

/// A C type, as far as it matters for passing arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CType {
    /// A scalar or a vector whose element type Rust has too.
    Known {
        /// Its name in C.
        name: String,
        /// The type of its elements.
        ty: Type,
        /// The number of elements, which is 1 for a scalar.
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

/// How an argument reaches a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassedBy {
    /// The parameter is the value itself.
    Value,
    /// The parameter points to an array of such values.
    Pointer,
}

impl CType {
    pub(crate) fn known(name: &str, ty: Type, lanes: usize) -> Self {
        Self::Known { name: name.into(), ty, lanes }
    }

    /// A scalar or a vector, by one of its usual names.
    pub fn built_in(name: &str) -> Option<Self> {
        SCALARS.iter().find_map(|scalar| match name.strip_prefix(scalar.name) {
            _ if scalar.aliases.contains(&name) => Some(Self::known(name, scalar.ty, 1)),
            Some("") => Some(Self::known(name, scalar.ty, 1)),
            Some(lanes @ ("2" | "3" | "4" | "8" | "16")) => {
                Some(Self::known(name, scalar.ty, lanes.parse().ok()?))
            }
            _ => None,
        })
    }

    /// Whether a value of a Rust type can be passed as this type, or an array of such values as a pointer to this type.
    pub fn accepts(&self, given: Type, passed_by: PassedBy) -> bool {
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
                (passed_by == PassedBy::Pointer && given == ty)
                    || vector(ty, lanes).map(Type::Record) == Some(given)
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

    /// The alignment in bytes that a pointer to a vector needs, or 1 if aligned elements are enough.
    pub fn alignment(&self) -> usize {
        match *self {
            Self::Known { ty, lanes, .. } if lanes > 1 => (ty.size() * lanes).next_power_of_two(),
            _ => 1,
        }
    }
}

impl CType {
    /// The number that it is, if it is one. A vector of two floats counts as a complex number.
    pub fn number(&self) -> Option<Type> {
        match *self {
            Self::Known { ty, lanes: 1, .. } if ty.family() != Family::Record => Some(ty),
            Self::Known { ty: ty @ (Type::F32 | Type::F64), lanes: 2, .. } => Some(ty.complex()),
            _ => None,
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

/// The names of one scalar type.
pub(crate) struct ScalarNames {
    /// OpenCL's name, which is also the stem of its vectors' names.
    pub(crate) name: &'static str,
    pub(crate) ty: Type,
    pub(crate) cuda_spellings: &'static [&'static str],
    /// Its other names in the CLUDA vocabulary and in standard headers.
    aliases: &'static [&'static str],
}

pub(crate) const SCALARS: [ScalarNames; 13] = [
    ScalarNames { name: "char", ty: Type::I8, cuda_spellings: &["char"], aliases: &[] },
    ScalarNames {
        name: "signed char",
        ty: Type::I8,
        cuda_spellings: &["signed char"],
        aliases: &["ga_byte", "int8_t"],
    },
    ScalarNames {
        name: "uchar",
        ty: Type::U8,
        cuda_spellings: &["unsigned char"],
        aliases: &["ga_ubyte", "ga_bool", "uint8_t"],
    },
    ScalarNames {
        name: "short",
        ty: Type::I16,
        cuda_spellings: &["short"],
        aliases: &["ga_short", "int16_t"],
    },
    ScalarNames {
        name: "ushort",
        ty: Type::U16,
        cuda_spellings: &["unsigned short"],
        aliases: &["ga_ushort", "uint16_t"],
    },
    ScalarNames {
        name: "int",
        ty: Type::I32,
        cuda_spellings: &["int"],
        aliases: &["ga_int", "int32_t"],
    },
    ScalarNames {
        name: "uint",
        ty: Type::U32,
        cuda_spellings: &["unsigned"],
        aliases: &["ga_uint", "uint32_t"],
    },
    ScalarNames {
        name: "long",
        ty: Type::I64,
        cuda_spellings: &["long long", "long"],
        aliases: &["ga_long", "ga_ssize", "int64_t"],
    },
    ScalarNames {
        name: "ulong",
        ty: Type::U64,
        cuda_spellings: &["unsigned long long", "unsigned long"],
        aliases: &["ga_ulong", "ga_size", "SIZE_T", "VSIZE_T", "size_t", "uint64_t"],
    },
    ScalarNames {
        name: "float",
        ty: Type::F32,
        cuda_spellings: &["float"],
        aliases: &["ga_float"],
    },
    ScalarNames {
        name: "double",
        ty: Type::F64,
        cuda_spellings: &["double"],
        aliases: &["ga_double"],
    },
    ScalarNames { name: "bool", ty: Type::Bool, cuda_spellings: &["bool"], aliases: &[] },
    ScalarNames { name: "half", ty: Type::F16, cuda_spellings: &[], aliases: &["ga_half"] },
];
