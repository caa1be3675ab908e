//! The types of a compiled kernel's parameters, as its compiler sees them.
//!
//! Names can hide behind `typedef`s and templates, so a probe asks the compiler which entry of a table
//! each type is. The answers are constants of the probe's program: nothing is run.

use crate::{Family, Record, Type};
use std::fmt::Write;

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
            Self::Known { ty, lanes, .. } if lanes > 1 => by_pointer && given == ty,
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
const SCALARS: [(&str, Type, &[&str], &[&str]); 13] = [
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

/// The types that a program might use, each with its spellings there.
#[derive(Debug)]
pub struct TypeTable(Vec<(CType, Vec<String>)>);

fn known(name: &str, ty: Type, lanes: usize) -> CType {
    CType::Known { name: name.into(), ty, lanes }
}

impl TypeTable {
    /// A scalar or a vector, by one of its usual names.
    pub fn built_in(name: &str) -> Option<CType> {
        SCALARS.iter().find_map(|&(base, ty, _, aliases)| match name.strip_prefix(base) {
            _ if aliases.contains(&name) => Some(known(name, ty, 1)),
            Some("") => Some(known(name, ty, 1)),
            Some(lanes @ ("2" | "3" | "4" | "8" | "16")) => {
                Some(known(name, ty, lanes.parse().ok()?))
            }
            _ => None,
        })
    }

    /// The table for a program that declares these records, and `ga_half` if it has the vocabulary.
    pub fn new(records: &[&'static Record], has_vocabulary: bool) -> Self {
        let mut table = Vec::new();
        for (name, ty, spellings, _) in SCALARS {
            table.push((
                known(name, ty, 1),
                spellings.iter().map(|&spelling| spelling.into()).collect(),
            ));
            let has_vectors = !matches!(name, "signed char" | "bool" | "half");
            for lanes in [2, 3, 4].into_iter().filter(|_| has_vectors) {
                table.push((
                    known(&format!("{name}{lanes}"), ty, lanes),
                    vec![format!("{name}{lanes}")],
                ));
            }
        }
        table.extend(
            has_vocabulary.then(|| (known("ga_half", Type::F16, 1), vec!["ga_half".into()])),
        );
        table.extend(records.iter().map(|record| {
            (known(record.name, Type::Record(record), 1), vec![record.c_name.into()])
        }));
        Self(table)
    }

    /// A constant expression for 1 more than the number of a type's entry, or 0.
    fn lookup(&self, same: impl Fn(&str) -> String, usable: impl Fn(&str) -> bool) -> String {
        let mut text = String::new();
        for (number, (_, spellings)) in (1..).zip(&self.0) {
            for spelling in spellings.iter().filter(|spelling| usable(spelling)) {
                let _ = write!(text, "{} ? {number} : ", same(spelling));
            }
        }
        text + "0"
    }

    /// The type that a probe found, by its entry and its size.
    pub fn decode(&self, entry: usize, size: usize) -> CType {
        match entry.checked_sub(1).and_then(|index| self.0.get(index)) {
            // `long` has 32 bits under CUDA on Windows, in vectors too.
            Some(&(CType::Known { ref name, ty: Type::I64, lanes }, _)) if size == 4 * lanes => {
                known(name, Type::I32, lanes)
            }
            Some(&(CType::Known { ref name, ty: Type::U64, lanes }, _)) if size == 4 * lanes => {
                known(name, Type::U32, lanes)
            }
            Some((found, _)) => found.clone(),
            None if size == 0 => CType::Any,
            None => CType::Opaque { size },
        }
    }

    /// CUDA C++ that defines the constant `cluda_signature`: four words for each of a kernel's
    /// parameters (its entry, its size, whether it is a pointer, whether to `const`), and one more.
    pub fn cuda_probe(&self, kernel: &str) -> String {
        let lookup =
            self.lookup(|spelling| format!("cluda_same<cluda_t, {spelling}>::cluda_yes"), |_| true);
        include_str!("../../templates/signature.cu")
            .replace("LOOKUP", &lookup)
            .replace("KERNEL_NAME", kernel)
    }

    /// OpenCL C with the kernels `cluda_entry_N` and `cluda_size_N` for each of some types. The first
    /// requires work-groups of 1 more than the type's entry, and the second of its size.
    pub fn opencl_probe(&self, type_names: &[&str], has_fp64: bool) -> String {
        let usable = |spelling: &str| {
            !spelling.contains("long long") && (has_fp64 || !spelling.starts_with("double"))
        };
        let kernel = |(number, name): (usize, &&str)| {
            let entry = self.lookup(
                |spelling| format!("__builtin_types_compatible_p({name}, {spelling})"),
                usable,
            );
            let tell = |what: &str, value: String| {
                let size = format!("__attribute__((reqd_work_group_size({value}, 1, 1)))");
                format!(
                    "\n__kernel {size} void cluda_{what}_{number}(__global int* cluda_p) {{ *cluda_p = 0; }}\n"
                )
            };
            tell("entry", format!("1 + ({entry})")) + &tell("size", format!("sizeof({name})"))
        };
        type_names.iter().enumerate().map(kernel).collect()
    }
}
