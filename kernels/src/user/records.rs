//! Records under the names that users' C knows them by.
//!
//! Those are Rust's names, with an underscore after any that C has taken. Where only some compilers
//! have taken a name, a macro makes both spellings work on the others.

use super::reserved::{self, Condition};
use crate::{Record, Type, records_in};
use std::fmt::Write;

impl Record {
    /// Its name in users' C, on every back end.
    pub(crate) fn portable_name(&self) -> String {
        let suffix = if reserved::for_record(self.name).is_some() { "_" } else { "" };
        format!("{}{suffix}", self.name)
    }
}

/// The C that declares the records among some types, for users' text and generated text alike.
pub fn declare_records(types: impl IntoIterator<Item = Type>) -> String {
    let mut text = String::new();
    for record in records_in(types) {
        let name = record.portable_name();
        if let Some(condition) = reserved::for_record(record.name) {
            text += &alias(&name, record.name, &condition);
        }
        let mut fields = Vec::new();
        for field in record.fields {
            let mut name = field.name.to_owned();
            if let Some(condition) = reserved::for_field(field.name) {
                while record.fields.iter().any(|other| other.name == name) {
                    name.push('_');
                }
                text += &alias(&name, field.name, &condition);
            }
            fields.push(name);
        }
        text += &record.declaration(&fields);
        let _ = writeln!(text, "typedef {} {name};\n", record.c_name);
    }
    text
}

/// Makes a name with an underscore mean the plain one, where that is free.
fn alias(portable: &str, plain: &str, is_free: &Condition) -> String {
    format!("#if {is_free}\n#define {portable} {plain}\n#endif\n")
}
