//! C's vector types. Generated code only moves them, so to it they are records.

use super::types::{Field, Record, Type};

macro_rules! vectors {
    ($($name:literal $ty:ident $size:literal,)*) => {
        const VECTORS: &[[Record; 5]] = &[$(vectors!(@each $name $ty $size: 2 3 4 8 16)),*];
    };
    (@each $name:literal $ty:ident $size:literal: $($lanes:literal)*) => {
        [$(Record {
            name: concat!($name, $lanes),
            c_name: concat!("cluda_vector_", $name, $lanes),
            size: $size * $lanes,
            fields: &[Field { name: "lanes", offset: 0, ty: Type::$ty, shape: &[$lanes] }],
            is_vector: true,
        }),*]
    };
}

vectors! {
    "char" I8 1, "uchar" U8 1, "short" I16 2, "ushort" U16 2, "int" I32 4, "uint" U32 4,
    "long" I64 8, "ulong" U64 8, "float" F32 4, "double" F64 8,
}

/// The vector of this many lanes of a type, if C has one.
pub const fn vector(lane: Type, lanes: usize) -> Option<&'static Record> {
    let mut rest = VECTORS.as_flattened();
    while let [record, others @ ..] = rest {
        let field = &record.fields[0];
        if field.ty.number() == lane.number() && field.shape[0] == lanes {
            return Some(record);
        }
        rest = others;
    }
    None
}
