//! Structs that are declared in Rust and used in kernels.

use crate::Type;
use std::fmt::Write;
use std::hash::{Hash, Hasher};

/// A `repr(C)` struct with no padding.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    /// Its name, in Rust and in C.
    pub name: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// Its fields, in order.
    pub fields: &'static [Field],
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
    /// The lengths of the arrays that it is, outermost first.
    pub shape: &'static [usize],
}

impl Hash for Record {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.size, self.fields.len()).hash(state);
    }
}

/// The records among some types and within them, each once, and after those that it contains.
pub fn records_in(types: impl IntoIterator<Item = Type>) -> Vec<&'static Record> {
    fn add(ty: Type, found: &mut Vec<&'static Record>) {
        if let Type::Record(record) = ty
            && !found.contains(&record)
        {
            record.fields.iter().for_each(|field| add(field.ty, found));
            found.push(record);
        }
    }
    let mut found = Vec::new();
    types.into_iter().for_each(|ty| add(ty, &mut found));
    found
}

/// The C that declares the records among some types.
pub fn declare_records(types: impl IntoIterator<Item = Type>) -> String {
    let mut text = String::new();
    for Record { name, size, fields } in records_in(types) {
        text += "typedef struct {\n";
        for field in *fields {
            let lengths: String = field.shape.iter().map(|len| format!("[{len}]")).collect();
            let _ = writeln!(text, "    {} {}{lengths};", field.ty.c_name(), field.name);
        }
        // Rust's layout has no padding, so one of the same size has the same offsets too.
        let check = format!(
            "{name}_needs_its_fields_aligned_to_their_size[sizeof({name}) == {size} ? 1 : -1]"
        );
        let _ = writeln!(text, "}} {name};\ntypedef char {check};\n");
    }
    text
}
