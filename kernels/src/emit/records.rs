//! Declares records in C.
//!
//! Users' C knows them by Rust's names, with an underscore after any that C has taken. Where only some compilers
//! have taken a name, a macro makes both spellings work on the others.

use super::reserved::{self, Condition};
use crate::ir::{Record, Type, records_in};
use std::fmt::Write;

/// A type's name in users' C, on every back end.
pub fn user_name(ty: Type) -> String {
    match ty {
        Type::Record(record)
            if !record.is_vector && reserved::for_record(record.name).is_some() =>
        {
            format!("{}_", record.name)
        }
        Type::Record(record) => record.name.into(),
        _ => ty.c_name().into(),
    }
}

/// The C that declares the records among some types, for users' text and generated text alike.
///
/// A record whose name is among `taken` gets only its name in generated text, since the user declares it too.
pub fn declare_records(types: impl IntoIterator<Item = Type>, taken: &[String]) -> String {
    let mut text = String::new();
    for record in records_in(types) {
        let (mut fields, mut aliases) = (Vec::new(), String::new());
        for field in record.fields {
            let mut name = field.name.to_owned();
            if let Some(condition) = reserved::for_field(field.name) {
                while record.fields.iter().any(|other| other.name == name) {
                    name.push('_');
                }
                aliases += &alias(&name, field.name, &condition);
            }
            fields.push(name);
        }
        // The aliases are defined twice. In OpenCL 1.2, Clang takes `pipe` for a keyword until it has seen a field of
        // that name, and a macro that was defined before then still expands to the keyword.
        text += &[&*aliases, &declaration(record, &fields), &aliases].concat();
        let name = user_name(Type::Record(record));
        if record.is_vector || taken.contains(&name) {
            continue;
        }
        if let Some(condition) = reserved::for_record(record.name) {
            text += &alias(&name, record.name, &condition);
        }
        let _ = writeln!(text, "typedef {} {name};\n", record.c_name);
    }
    text
}

/// Defines the `portable` name, which has an underscore, as the `plain` one on the compilers that leave the plain one free.
fn alias(portable: &str, plain: &str, is_free: &Condition) -> String {
    format!("#if {is_free}\n#undef {portable}\n#define {portable} {plain}\n#endif\n")
}

/// The C that declares the records among some types, for a kernel that has no text of a user's.
///
/// Fields go by their numbers, `f0` and so on, so that Rust's names for them cannot upset C.
pub(super) fn declare_numbered(types: impl IntoIterator<Item = Type>) -> String {
    let declare = |record: &Record| {
        let names: Vec<_> = (0..record.fields.len()).map(|number| format!("f{number}")).collect();
        declaration(record, &names) + "\n"
    };
    records_in(types).into_iter().map(declare).collect()
}

/// The C that declares a record, with these names for its fields.
fn declaration(record: &Record, field_names: &[String]) -> String {
    let Record { c_name, size, fields, .. } = record;
    let mut text = String::from("typedef struct {\n");
    for (field, field_name) in fields.iter().zip(field_names) {
        let lengths: String = field.shape.iter().map(|len| format!("[{len}]")).collect();
        let ty = match field.ty {
            // Both back ends have the shorter vectors built in.
            Type::Record(vector) if vector.is_vector && vector.fields[0].shape[0] <= 4 => {
                vector.name
            }
            ty => ty.c_name(),
        };
        let _ = writeln!(text, "    {ty} {field_name}{lengths};");
    }
    // Rust's layout has no padding, so one of the same size has the same offsets too.
    let check = format!(
        "{c_name}_needs_its_fields_aligned_to_their_size[sizeof({c_name}) == {size} ? 1 : -1]"
    );
    let _ = writeln!(text, "}} {c_name};\ntypedef char {check};");
    text
}
