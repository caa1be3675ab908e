//! The types of a compiled kernel's parameters, as its compiler sees them.
//!
//! Names can hide behind `typedef`s and templates, so a probe asks the compiler which entry of a table
//! each type is. The answers are constants of the probe's program: nothing is run.

use crate::ir::{CType, Record, SCALARS, ScalarNames, Type};
use crate::syntax::text::normalized;
use std::fmt::Write;

/// The types that a program might use, each with its spellings there.
#[derive(Debug)]
pub struct TypeTable(Vec<(CType, Vec<String>)>);

impl TypeTable {
    /// The table for a program that declares these records, and `ga_half` if it has the vocabulary.
    pub fn new(records: &[&'static Record], has_vocabulary: bool) -> Self {
        let mut table = Vec::new();
        for ScalarNames { name, ty, cuda_spellings: spellings, .. } in SCALARS {
            table.push((
                CType::known(name, ty, 1),
                spellings.iter().map(|&spelling| spelling.into()).collect(),
            ));
            let has_vectors = !matches!(name, "signed char" | "bool" | "half");
            for lanes in [2, 3, 4].into_iter().filter(|_| has_vectors) {
                table.push((
                    CType::known(&format!("{name}{lanes}"), ty, lanes),
                    vec![format!("{name}{lanes}")],
                ));
            }
        }
        table.extend(
            has_vocabulary.then(|| (CType::known("ga_half", Type::F16, 1), vec!["ga_half".into()])),
        );
        table.extend(records.iter().map(|record| {
            (CType::known(record.name, Type::Record(record), 1), vec![record.c_name.into()])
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
                CType::known(name, Type::I32, lanes)
            }
            Some(&(CType::Known { ref name, ty: Type::U64, lanes }, _)) if size == 4 * lanes => {
                CType::known(name, Type::U32, lanes)
            }
            Some((found, _)) => found.clone(),
            None if size == 0 => CType::Any,
            None => CType::Opaque { size },
        }
    }

    /// CUDA C++ that defines the constant `cluda_signature`: four words for each of a kernel's
    /// parameters (its entry, its size, its form, whether it points to `const`), and one more. The form is 0 for a value,
    /// 1 for a pointer, 1 more than its dimensions for an image, and 5 for an offset into local memory.
    pub fn cuda_probe(&self, kernel: &str) -> String {
        let lookup =
            self.lookup(|spelling| format!("cluda_same<cluda_t, {spelling}>::cluda_yes"), |_| true);
        normalized(include_str!("probe.cu"))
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

/// The type of an image's samples on OpenCL, if `parameter` is the sampler that CLUDA has declared with it.
pub fn sampled_as(image: &str, parameter: &str) -> Option<CType> {
    let (ty, name) = parameter.strip_prefix("cluda_sampler_")?.split_once('_')?;
    CType::built_in(ty).filter(|_| name == image)
}
