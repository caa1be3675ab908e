//! Structs that are declared in Rust and used in kernels.

use crate::Type;
use std::fmt::Write;
use std::hash::{Hash, Hasher};

/// A `repr(C)` struct with no padding.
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

/// The C that declares the records among some types, for a kernel that has no text of a user's.
///
/// Fields go by their numbers, `f0` and so on, so that Rust's names for them cannot upset C.
pub(crate) fn declare_numbered(types: impl IntoIterator<Item = Type>) -> String {
    let declare = |record: &Record| {
        let names: Vec<_> = (0..record.fields.len()).map(|number| format!("f{number}")).collect();
        record.declaration(&names) + "\n"
    };
    records_in(types).into_iter().map(declare).collect()
}

impl Record {
    /// The C that declares it, with these names for its fields.
    pub(crate) fn declaration(&self, field_names: &[String]) -> String {
        let Self { name, c_name, size, fields } = self;
        let mut text = String::from("typedef struct {\n");
        for (field, field_name) in fields.iter().zip(field_names) {
            let lengths: String = field.shape.iter().map(|len| format!("[{len}]")).collect();
            let _ = writeln!(text, "    {} {field_name}{lengths};", field.ty.c_name());
        }
        // Rust's layout has no padding, so one of the same size has the same offsets too.
        let check = format!(
            "{name}_needs_its_fields_aligned_to_their_size[sizeof({c_name}) == {size} ? 1 : -1]"
        );
        let _ = writeln!(text, "}} {c_name};\ntypedef char {check};");
        text
    }
}
